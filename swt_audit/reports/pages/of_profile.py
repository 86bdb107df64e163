"""Builds the report page for a result folder of `swt-audit profile`."""

from collections.abc import Iterator
from functools import partial

from more_itertools import map_reduce

from swt_audit.core.estimates import Estimate
from swt_audit.core.tables import Row
from swt_audit.reports.pages import plots
from swt_audit.reports.pages.listing import Entry, Listing, Sentence, Text, Value
from swt_audit.reports.pages.page import Page, Section
from swt_audit.reports.pages.plots import Plot, Point
from swt_audit.reports.pages.source import ReportSource
from swt_audit.workflows.profile.sources import REFERENCE
from swt_audit.workflows.profile.work import Work

_LEGEND = {
    "like task": "A task of the same kind, language and band of changed lines.",
    "lines, files, folders": "What the change touches, without its tests and generated files.",
    "specificity": "How many a prompt has of: code, a file, an error, a name, an expectation.",
    "age": "Months before the newest work in this report.",
    "reweighted": "The score with each sort of task weighted as in the reference.",
    "effective sample": "How many equally weighted tasks would be as precise.",
    "total variation": "The share of one side that would have to change to match the other.",
    "Cliff's delta": "From -1, where every task is below the reference's work, to 1.",
    "Simpson's index": "The chance that two pieces of work are from one repository.",
}


def _sections(work: Work) -> Iterator[Section]:
    names = ("title", "repo", "day", "kind", "language", "lines", "files", "folders", "words")
    yield Section("", {n.capitalize(): str(getattr(work, n) or "") for n in (*names, "separates")})


def _entry(work: Work) -> Entry:
    cells: dict[str, Value] = {
        "Set": work.set,
        "Title": work.title,
        "Kind": work.kind,
        "Language": work.language,
        "Lines": work.lines,
        "Separates": work.separates,
    }
    unmatched = [name for name, has_one in (work.has_like_task or {}).items() if not has_one]
    tags: dict[str, Value] = {
        **{f"Band of {name}": band for name, band in work.bands.items()},
        "Tells": [*work.bands, *(["results"] if work.separates else [])],
        "No like task in": unmatched,
    }
    return Entry(f"{work.id} in {work.set}", work.id, cells, partial(_sections, work), tags)


def _linked(work: Listing, table: str, row: Row, column: str) -> Text | None:
    cell, name = row[column], str(row.get("benchmark") or row.get("set"))
    if table == "overlap" and isinstance(cell, int):
        return work.link(f"{cell:,}", cell, {"Set": name})
    if not isinstance(cell, Estimate):
        return None
    if table == "overlap":
        return work.rate(cell, {"No like task in": name}, {"Set": REFERENCE})
    if table == "shares":
        among = {"Set": name, "Tells": str(row["dimension"])}
        return work.rate(cell, {f"Band of {row['dimension']}": str(row["band"])}, among)
    if table == "separation":
        return work.rate(
            cell, {"Separates": str(row["separates"])}, {"Set": name, "Tells": "results"}
        )
    return None


def _plots(source: ReportSource, work: Listing) -> Iterator[Plot | None]:
    for name, rows in map_reduce(source.table("scores").rows, lambda row: row["benchmark"]).items():
        points = (
            Point(str(r["model"]), view, r[view]) for r in rows for view in ("score", "reweighted")
        )
        yield plots.rates(f"Scores on {name}", points)
    for name, rows in map_reduce(source.table("shares").rows, lambda row: row["dimension"]).items():
        points = (
            Point(str(r["band"]), str(r["set"]), r["share"], _linked(work, "shares", r, "share"))
            for r in rows
        )
        yield plots.rates(f"By {name}", points)


def page(source: ReportSource) -> Page:
    entries = list(map(_entry, source.rows("results.jsonl", Work)))
    work = Listing(
        "piece of work", entries, ("Set", "Kind", "Language", "Separates"), "pieces of work"
    )
    names = [str(row["benchmark"]) for row in source.table("overlap").rows]
    answers = [
        Sentence(
            "Real work with no like task in {}: {}.",
            name,
            work.in_words({"No like task in": name}, {"Set": REFERENCE}),
        )
        for name in names
    ]
    return Page(
        title=f"Profile: {source.name}",
        answer=answers[0] if answers else "This folder has no benchmark.",
        reasons=answers[1:],
        steps=[
            Sentence("{} {}.", step, name)
            for name in names
            for step in work.step("Read the {} with no like task in", {"No like task in": name})
        ],
        plots=[*_plots(source, work)],
        figures=source.figures,
        linked=partial(_linked, work),
        listings=[work],
        legend={"Words": _LEGEND},
    )
