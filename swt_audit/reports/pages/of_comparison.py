"""Builds the report page for a result folder of `swt-audit compare`."""

from collections.abc import Iterator
from functools import partial

from swt_audit.core.estimates import Estimate
from swt_audit.core.tables import Row, shown
from swt_audit.reports.pages import plots
from swt_audit.reports.pages.listing import Entry, Listing, Sentence, Text, Value
from swt_audit.reports.pages.page import Page, Section
from swt_audit.reports.pages.plots import Point
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import count_of, in_words, verdict_word
from swt_audit.workflows.compare.comparison import TaskVerdicts

# The audited leaderboard's columns, and their labels. Each is a score on another set of tasks.
_VIEWS = {"published": "published", "without_flawed": "unflawed tasks", "repaired": "with repairs"}


def _sections(row: TaskVerdicts) -> Iterator[Section]:
    yield Section("", {"Repository": row.repo, "The audit's decision": row.decision})
    yield Section("Verdicts", {name: verdict_word(one) for name, one in row.resolved.items()})


def _entry(row: TaskVerdicts) -> Entry:
    solvers = [name for name, resolved in row.resolved.items() if resolved]
    cells: dict[str, Value] = {
        "Repository": row.repo,
        "Solvers": len(solvers),
        "Solved by": solvers,
        "Audit": row.decision or "",
    }
    tags = {"Flawed": "yes" if row.decision in ("fix", "drop") else "no"}
    return Entry(row.instance_id, row.instance_id, cells, partial(_sections, row), tags)


def _linked(tasks: Listing, table: str, row: Row, column: str) -> Text | None:
    cell, repo = row.get(column), str(row.get("repository"))
    among = {
        ("models", "success"): {},
        ("by_repository", "success"): {"Repository": "" if repo == "unknown" else repo},
        ("leaderboard", "published"): {},
        ("leaderboard", "without_flawed"): {"Flawed": "no"},
    }.get((table, column))
    if among is None or not (isinstance(cell, Estimate) and tasks.entries):
        return None
    return tasks.rate(cell, {"Solved by": str(row["model"])}, among)


def _answer(source: ReportSource, tasks: Listing) -> Iterator[Text]:
    """Yields the headline, on the two best models, and then the sentences that back it.

    The tables list the best first, and fixes before tests. A difference is "real" if its interval
    excludes zero and it passes McNemar's test, adjusted for the number of pairs.
    """
    models, pairs = source.table("models").rows, source.table("differences").rows
    named = models[:2]
    if pairs:
        first, second = pairs[0]["first"], pairs[0]["second"]
        named = [row for row in models if row["model"] in (first, second)]
        if pairs[0]["real"]:
            yield f"{first} leads {second}, and the difference is real."
        else:
            yield f"{first} and {second} cannot be told apart on these tasks."
        yield f"Their difference, with its 95% interval: {shown(pairs[0]['difference'])}."
    for row in named:
        if isinstance(success := row["success"], Estimate):
            name = str(row["model"])
            score = tasks.in_words({"Solved by": name}, {}) if tasks.entries else in_words(success)
            yield Sentence("{} succeeds on {}.", name, score)
    if len(pairs) > 1:
        real = sum(bool(row["real"]) for row in pairs)
        yield f"Real differences: {real} of {len(pairs)} pairs."


def _steps(source: ReportSource, tasks: Listing) -> Iterator[Text]:
    if not source.table("leaderboard").rows:  # only --audit makes it
        yield "Audit these tasks, and compare again with --audit: flaws can change ranks."
    if changes := len(source.table("rank_changes").rows):
        yield f"Read the {count_of(changes, 'change')} of rank under the audit, in Figures."
    for decision in ("drop", "fix"):
        yield from tasks.step(f"Doubt the verdicts on the {{}} to {decision}.", {"Audit": decision})
    yield from tasks.step("Read the {} that no model solves.", {"Solvers": "0"})


def page(source: ReportSource) -> Page:
    entries = list(map(_entry, source.optional_rows("verdicts.jsonl", TaskVerdicts)))
    tasks = Listing("task", entries, ("Repository", "Solvers", "Solved by", "Audit"))
    answer, *reasons = [*_answer(source, tasks)] or ["This folder has no scores."]

    def point(table: str, row: Row, column: str, label: object, series: object = "") -> Point:
        return Point(str(label), str(series), row.get(column), _linked(tasks, table, row, column))

    audited = (
        point("leaderboard", row, view, row["model"], label)
        for row in source.table("leaderboard").rows
        for view, label in _VIEWS.items()
    )
    scores = [point("models", row, "success", row["model"]) for row in source.table("models").rows]
    by_repository = (
        point("by_repository", row, "success", row["repository"], row["model"])
        for row in source.table("by_repository").rows
        if row["model"] in {one.label for one in scores[:3]}
    )
    return Page(
        title=f"Comparison: {source.name}",
        answer=answer,
        reasons=reasons,
        steps=[*_steps(source, tasks)],
        plots=[
            plots.rates("Success", scores),
            plots.rates("Scores before and after the audit", audited),
            plots.rates("The leaders, by repository", by_repository),
        ],
        figures=source.figures,
        linked=partial(_linked, tasks),
        listings=[tasks],
    )
