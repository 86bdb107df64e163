"""Shows the rows of `filter`, `generate`, `probe` and `mine` in the terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from swt_audit.grading.result import Result
from swt_audit.reports.terminal.console import Line, detail_text
from swt_audit.reports.terminal.run import result_line
from swt_audit.workflows.mine.drop_reasons import DropReason

if TYPE_CHECKING:
    from rich.console import Console

    from swt_audit.workflows.filter.contest import Contest, FixDecision
    from swt_audit.workflows.finished import Finished
    from swt_audit.workflows.mine.job import Candidate
    from swt_audit.workflows.probe.job import Answers


def filter_line(row: tuple[Contest, Sequence[FixDecision]] | Result) -> Line:
    if isinstance(row, Result):  # from --grade
        return replace(result_line(row), json_rows=())
    contest, decisions = row
    ranked = sorted(zip(contest.candidates, decisions, strict=True), key=lambda pair: pair[1].rank)
    lines = [f"{one.rank}. {fix.name}, {one.word}: {one.reason}" for fix, one in ranked]
    details = detail_text(contest.matrix.error, [*lines, *contest.matrix.warnings])
    word = "kept" if any(one.kept for one in decisions) else "none kept"
    return Line(contest.instance_id, word, details, [one.to_json() for one in decisions])


def generated_line(row: Mapping[str, Any]) -> Line:
    said = "; ".join(filter(None, [row["reason"], *row["warnings"]]))
    return Line(row["instance_id"], row["status"], detail_text(said), [row])


def probe_line(row: Answers) -> Line:
    word = "error" if row.error else "asked"
    return Line(row.instance_id, word, detail_text(row.error), [asdict(row)])


def mined_line(row: Candidate, *, verbose: bool) -> Line:
    name, details = row.commit.sha[:10], detail_text(row.detail or row.commit.subject)
    is_usual = row.step is DropReason.UNTRACED and not row.detail
    if (is_usual or row.step in (DropReason.NO_SOURCE, DropReason.NO_TESTS)) and not verbose:
        return Line(name, "passed over", details, is_silent=True)
    return Line(name, row.step or "kept", details, [row.mined.row()] if row.mined else [])


def print_finished(console: Console, finished: Finished[Any]) -> None:
    finished.figures.print(console)
    for line in finished.outputs:
        console.print(line)
