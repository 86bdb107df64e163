"""Builds the report page for a result folder of `swt-audit filter`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from more_itertools import map_reduce, unique_everseen
from pydantic import BaseModel

from swt_audit.core.estimates import Estimate
from swt_audit.reports.pages import plots
from swt_audit.reports.pages.listing import Entry, Listing, Sentence, Value
from swt_audit.reports.pages.page import Page, Section
from swt_audit.reports.pages.plots import Point
from swt_audit.reports.pages.sections import diff
from swt_audit.reports.pages.source import ReportSource
from swt_audit.reports.pages.wording import in_words
from swt_audit.workflows.filter.folder import CANDIDATES

_ADVICE = {
    "kept": "Take the kept fixes of {} from kept.jsonl, or one a task from best.jsonl.",
    "not run": "See why no test could be run on {}.",
    "none kept": "Get more fixes or tests for the {} on which no fix is kept.",
}


class _Fix(BaseModel):
    """One row of results.jsonl."""

    instance_id: str
    model: str
    sample: int
    kept: bool
    abstained: bool
    rank: int
    score: float
    reason: str
    error: str | None
    warnings: list[str]

    @property
    def name(self) -> str:
        return f"{self.model}#{self.sample}" if self.sample > 1 else self.model

    @property
    def word(self) -> str:
        return "kept" if self.kept else "abstained" if self.abstained else "rejected"


class _Candidate(BaseModel):
    instance_id: str
    source: str
    model_patch: str


_Patches = Mapping[tuple[str, str], str]  # by the task's id and the fix's name


def _outcome(fixes: Sequence[_Fix]) -> str:
    return "not run" if fixes[0].error else "kept" if any(f.kept for f in fixes) else "none kept"


def _sections(source: ReportSource, fixes: Sequence[_Fix], patches: _Patches) -> Iterator[Section]:
    first = fixes[0]
    yield Section("", {"Outcome": _outcome(fixes), "Error": first.error}, first.warnings)
    yield Section("Prompt", text=source.task(first.instance_id).prompt)
    for fix in fixes:
        patch = diff(fix.name, patches.get((fix.instance_id, fix.name), ""))
        facts = {"Why": fix.reason, "Score": f"{fix.score:g}"}
        yield Section(f"{fix.rank}. {fix.name}, {fix.word}", facts, diffs=patch)


def _entry(source: ReportSource, fixes: Sequence[_Fix], patches: _Patches) -> Entry:
    name = fixes[0].instance_id
    cells: dict[str, Value] = {
        "Repository": source.task(name).repo,
        "Outcome": _outcome(fixes),
        "Fixes": len(fixes),
        "Kept": sum(fix.kept for fix in fixes),
        "First": fixes[0].name,
    }
    return Entry(name, name, cells, partial(_sections, source, fixes, patches))


def _quality(source: ReportSource) -> Iterator[str]:
    """Yields precision and recall. The table starts with the chosen policy, and ends with none."""
    policies = source.table("policies").rows
    if not policies:
        yield "How many are right is not known: --verdicts or --grade measures that."
        return
    figures = {
        "Right, of those kept": policies[0]["precision"],
        "Kept, of those that are right": policies[0]["recall"],
        "Right, with no filter": policies[-1]["precision"],
    }
    yield from (f"{k}: {in_words(v)}." for k, v in figures.items() if isinstance(v, Estimate))


def _fix_entry(task: Entry, fix: _Fix) -> Entry:
    cells: dict[str, Value] = {"Model": fix.model, "Decision": fix.word, "Rank": fix.rank}
    return Entry(task.key, task.title, cells, task.sections, words=fix.reason)


def page(source: ReportSource) -> Page:
    rows = sorted(source.rows("results.jsonl", _Fix), key=lambda fix: fix.rank)
    candidates = source.optional_rows(CANDIDATES, _Candidate)
    patches = {(one.instance_id, one.source): one.model_patch for one in candidates}
    by_task = map_reduce(rows, lambda fix: fix.instance_id)
    entries = {name: _entry(source, own, patches) for name, own in by_task.items()}
    tasks = Listing("task", list(entries.values()), ("Repository", "Outcome", "First"))
    of_fixes = [_fix_entry(entries[name], fix) for name, own in by_task.items() for fix in own]
    fixes, kept = Listing("fix", of_fixes, ("Model", "Decision"), "fixes"), {"Decision": "kept"}
    shares = {
        fix.model: fixes.share(kept, {"Model": fix.model})
        for fix in unique_everseen(rows, lambda fix: fix.model)
    }
    points = (Point(m, "", one, fixes.rate(one, kept, {"Model": m})) for m, one in shares.items())
    picks = (Point(str(row["pick"]), "", row["solved"]) for row in source.table("picks").rows)
    counts = (
        fixes.number(kept),
        fixes.counted({}),
        tasks.number({"Outcome": "kept"}),
        tasks.counted({}),
    )
    return Page(
        title=f"Filter: {source.name}",
        answer=Sentence("The policy {} keeps {} of {}, on {} of {}.", source.run.policy, *counts),
        reasons=[*_quality(source)],
        steps=[
            step
            for name, advice in _ADVICE.items()
            for step in tasks.step(advice, {"Outcome": name})
        ],
        plots=[
            plots.precision_against_recall(*(source.table(n).rows for n in ("curve", "policies"))),
            plots.rates("Tasks solved, picking one fix each", picks),
            plots.rates("Fixes kept", points),
        ],
        figures=source.figures,
        listings=[tasks, fixes],
    )
