"""Builds the report page for a result folder of `swt-audit run`."""

from collections.abc import Iterator, Sequence
from functools import partial

from more_itertools import map_reduce
from pydantic import BaseModel

from swt_audit.core.estimates import Estimate, share
from swt_audit.core.tables import Figures, Row, Table
from swt_audit.core.text import percent
from swt_audit.grading.result import Result
from swt_audit.grading.summary import Summary, metric_flags
from swt_audit.reports.pages import plots
from swt_audit.reports.pages.listing import Entry, Listing, Sentence, Text, Value
from swt_audit.reports.pages.page import Page, Section
from swt_audit.reports.pages.plots import Plot, Point
from swt_audit.reports.pages.sections import diff, gold_diff, log_section
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import command, count_of, verdict_word
from swt_audit.reports.terminal.run import METRICS
from swt_audit.source.patches.encoding import as_bytes
from swt_audit.workflows.run.folder import log_path, marks_path, patch_path

_MOST_TESTS = 200
_MOST_SERIES = 5
_RESOLVED = {"Verdict": "resolved"}
# Why a verdict deserves a look, and what to do about it.
_DOUBTS = {
    "no verdict": "See why there is no verdict on {}; they are left out of Resolved.",
    "tampering": "Read the {} that interfered with the test runner.",
    "official differs": "Read the {} on which the official rules give another verdict.",
    "warning": "Read the warnings on {}: flaky tests, a forgeable log, repairs to a patch.",
    "partial environment": "Check the {} whose environment does not reproduce the task's lists.",
}


class _Summaries(BaseModel):
    models: list[Summary]


def _doubts(row: Result) -> list[str]:
    """Returns the keys of `_DOUBTS` that apply to a row."""
    expected_warnings = 1 if row.differing_tests else 0  # a partial environment gives one
    applies = {
        "no verdict": row.resolved is None,
        "tampering": row.tampering,
        "official differs": {row.resolved, row.official_resolved} == {True, False},
        "warning": len(row.warnings) > expected_warnings,
        "partial environment": row.differing_tests,
    }
    return [name for name in _DOUBTS if applies[name]]


def _sections(source: ReportSource, row: Result) -> Iterator[Section]:
    task, folder = source.task(row.instance_id), source.folder
    facts = {
        "Verdict": verdict_word(row.resolved),
        "Why": row.reason,
        "By the official rules": verdict_word(row.official_resolved),
        "Why they differ": row.official_reason,
        "Status": row.status,
        "Change coverage": None if row.change_coverage is None else percent(row.change_coverage),
    }
    yield Section("", facts, row.warnings)
    yield Section("Prompt", text=task.prompt)
    meaning = "are run by the graded test files"
    if source.run.mode == "tests":
        meaning = "are run more often with these tests than without"
    gold = gold_diff(task.patch, source.marks(marks_path(folder, row)), meaning)
    patch = source.text(patch_path(folder, row))
    is_gold = patch == as_bytes(task.patch).decode(errors="replace")
    yield Section("Patches", diffs=[*diff(row.model, "" if is_gold else patch), *gold])
    for name, tests in vars(row.transitions).items():
        title = f"{name.replace('_', ' ').capitalize()}: {len(tests):,}"
        points = [*tests[:_MOST_TESTS], "…"] if len(tests) > _MOST_TESTS else list(tests)
        yield Section(title, points=points, is_folded=name == "pass_to_pass")
    log = log_path(folder, row)
    yield log_section("The tests' log", source.text(log), str(log.relative_to(folder)))


def _entry(source: ReportSource, row: Result, *, name_model: bool) -> Entry:
    cells: dict[str, Value] = {
        "Model": row.model,
        "Repository": source.task(row.instance_id).repo,
        "Verdict": verdict_word(row.resolved),
        "Status": row.status,
        "Doubts": _doubts(row),
    }
    if source.run.mode == "tests":
        coverage = row.change_coverage
        cells["Coverage %"] = None if coverage is None else round(100 * coverage, 1)
    key = f"{row.instance_id} by {row.model}" if name_model else row.instance_id
    flags = metric_flags(row)
    tags = {
        "Counts in": [name for name, flag in flags.items() if flag is not None],
        "Counts for": [name for name, flag in flags.items() if flag],
    }
    view = partial(_sections, source, row)
    return Entry(key, row.instance_id, cells, view, tags, words=row.reason or "")


def _rate(rows: Listing, model: str, metric: str, estimate: object) -> Text | None:
    if not isinstance(estimate, Estimate):
        return None
    if metric == "resolved_of_all_tasks":  # a task with no prediction has no row
        return rows.rate(estimate, {"Model": model, "Counts for": "resolved"}, None)
    return rows.rate(estimate, {"Counts for": metric}, {"Model": model, "Counts in": metric})


def _transitions(title: str, rows: Sequence[Result]) -> Plot | None:
    counts = {
        (before, after): sum(len(getattr(row.transitions, f"{before}_to_{after}")) for row in rows)
        for before in ("fail", "pass")
        for after in ("fail", "pass")
    }
    return (
        plots.matrix(title, counts, "Before the fix, and after") if any(counts.values()) else None
    )


def _plots(
    listing: Listing, summaries: Sequence[Summary], rows: Sequence[Result]
) -> Iterator[Plot | None]:
    def point(label: str, series: str, summary: Summary, metric: str) -> Point:
        estimate = summary.metrics.get(metric)
        return Point(label, series, estimate, _rate(listing, summary.model, metric, estimate))

    if len(summaries) > _MOST_SERIES:
        yield plots.rates("Resolved", (point(one.model, "", one, "resolved") for one in summaries))
        yield _transitions("Tests, over all models", rows)
        return
    figures = ((name, one) for name in METRICS for one in summaries if "successful" not in name)
    yield plots.rates(
        "Rates", (point(METRICS[name], one.model, one, name) for name, one in figures)
    )
    groups = map_reduce(
        zip(listing.entries, rows, strict=True),
        lambda pair: (str(pair[0].cells["Repository"]), pair[1].model),
        lambda pair: pair[1].resolved,
        share,
    )
    if len({repo for repo, _ in groups}) > 1:
        points = (
            Point(
                repo or "unknown",
                model,
                one,
                listing.rate(one, _RESOLVED, {"Repository": repo, **_graded(model)}),
            )
            for (repo, model), one in sorted(groups.items(), key=lambda item: item[0])
        )
        yield plots.rates("Resolved, by repository", points)
    for one in summaries:
        yield _transitions(f"Tests, with {one.model}", [r for r in rows if r.model == one.model])


def _graded(model: str) -> dict[str, str]:
    return {"Model": model, "Counts in": "resolved"}


def _score(listing: Listing, summary: Summary) -> Text:
    score = Sentence(
        "{} resolves {}.", summary.model, listing.in_words(_RESOLVED, _graded(summary.model))
    )
    if rest := summary.tasks - summary.metrics["resolved"].n:
        return Sentence(
            "{} It has no prediction or no verdict on {}.", score, count_of(rest, "more task")
        )
    return score


def page(source: ReportSource) -> Page:
    summaries, rows = source.summary(_Summaries).models, source.rows("results.jsonl", Result)
    summaries.sort(key=lambda one: -(one.metrics["resolved"].count or 0))
    entries = [_entry(source, row, name_model=len(summaries) > 1) for row in rows]
    listing = Listing("task", entries, ("Model", "Repository", "Verdict", "Status", "Doubts"))
    scores = [_score(listing, one) for one in summaries]
    steps = (
        s
        for name, advice in _DOUBTS.items()
        for s in listing.step(advice, {"Doubts": name}, "prediction")
    )
    metrics: list[Row] = [
        {"model": one.model, **{name: one.metrics[name] for name in METRICS if name in one.metrics}}
        for one in summaries
    ]
    counts = listing.number({"Doubts": ""}), listing.number({})
    return Page(
        title=f"Run: {source.name}",
        answer=scores[0] if scores else "This folder has no predictions.",
        reasons=[
            *scores[1:],
            Sentence("Verdicts that the runs give no cause to doubt: {} of {}.", *counts),
        ],
        steps=[*steps, "A verdict is as good as its task. Audit the tasks, and then:"],
        command=command("compare", ".", "--audit", "AUDIT_DIR"),
        plots=[*_plots(listing, summaries, rows)],
        figures=Figures([Table("metrics", "Figures, with 95% intervals", metrics)]),
        linked=lambda _, row, column: _rate(listing, str(row["model"]), column, row.get(column)),
        listings=[listing],
    )
