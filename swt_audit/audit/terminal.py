"""An audit, for people."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from swt_audit.audit.findings import Finding, TaskAudit
from swt_audit.audit.summary import AuditSummary, Dates
from swt_audit.reports.terminal import cells, percent, printable


def finding_lines(findings: Sequence[Finding]) -> Text:
    text = Text()
    for finding in findings:
        text.append(f"\n    {finding.kind}, {finding.evidence}{', waived' * bool(finding.waiver)}")
        text.append(", model-labelled" * finding.model_labelled)
        text.append(f": {printable(finding.summary)}", "dim")
    return text


def row_details(row: TaskAudit) -> Text:
    text = Text(f": {printable(row.error)}" if row.error else "", "dim")
    return text + finding_lines(row.findings)


def dates_line(dates: Dates) -> str:
    if dates.first is None:
        return "Time: no task has a date."
    line = f"Time: the tasks date from {dates.first} to {dates.last}"
    line += f", and {dates.undated} have no date" * bool(dates.undated)
    if dates.before_cutoff is None:
        return f"{line}. --cutoff compares that with a model's training."
    return f"{line}. {cells(dates.before_cutoff)[0]} are no later than {dates.cutoff}."


def print_audit(console: Console, summary: AuditSummary, shared: Sequence[Finding]) -> None:
    table = Table(
        Column("Question", overflow="fold"),
        Column("Finding", no_wrap=True),
        box=None,
        pad_edge=False,
    )
    for heading in ("Tasks", "Rate", "95% interval", "Witnessed", "Not run"):
        table.add_column(heading, justify="right", no_wrap=True)
    for question, kinds in summary.questions.items():
        for number, (kind, rates) in enumerate(kinds.items()):
            counts = (str(rates.witnessed), str(rates.not_checked))
            table.add_row("" if number else question.title(), kind, *cells(rates.found), *counts)
    console.print()
    console.print(table)
    console.print(dates_line(summary.time))
    if shared:
        console.print(Text("In the grader that the tasks share:") + finding_lines(shared))
    doubted = {"accepted": summary.false_accepts, "rejected": summary.false_rejects}
    for verdict, estimate in doubted.items():
        if estimate.n:
            count, rate, interval = cells(estimate)
            console.print(f"Fixes wrongly {verdict}, at the least: {count}, {rate} ({interval})")
    if summary.review.bound is not None:
        drawn = len(summary.review.tasks)
        console.print(
            f"To review: {drawn} kept task{'s' * (drawn != 1)}, drawn at random. If none is "
            f"flawed, at most {percent(summary.review.bound)} of the kept ones are, at 95%."
        )
    decisions = ", ".join(f"{count} {word}" for word, count in summary.decisions.items())
    console.print(f"{summary.tasks} {'task' if summary.tasks == 1 else 'tasks'}: {decisions}")
