"""Shows an audit's rows and summary in the terminal. The HTML report shares these sentences."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from swt_audit.auditing.decisions import is_lead
from swt_audit.auditing.findings import Finding, TaskAudit
from swt_audit.core.estimates import Estimate
from swt_audit.core.tables import cells
from swt_audit.core.text import percent, printable
from swt_audit.reports.pages.wording import count_of
from swt_audit.reports.terminal.console import Line, detail_text
from swt_audit.workflows.audit.summary import AuditSummary, Dates
from swt_audit.workflows.audit.workflow import Audit

FALSE_ACCEPTS = "Accepted fixes that were shown to be wrong"
# It avoids "false reject": a fix that fails on a name has not been shown to be right.
FALSE_REJECTS = "Rejected fixes that fail only on what the prompt leaves open"


def evidence_words(finding: Finding) -> str:
    if finding.model_labelled:
        return f"{finding.evidence}, model-labelled"
    return f"{finding.evidence}, only a lead" if is_lead(finding) else finding.evidence


def finding_lines(findings: Sequence[Finding]) -> Text:
    text = Text()
    for finding in findings:
        text.append(f"\n    {finding.kind}, {evidence_words(finding)}")
        if finding.waiver:
            text.append(", waived")
        text.append(f": {printable(finding.summary)}", "dim")
    return text


def audit_line(row: TaskAudit) -> Line:
    details = detail_text(row.error) + finding_lines(row.findings)
    return Line(row.instance_id, row.decision, details, [row.to_json()])


def dates_line(dates: Dates) -> str:
    if dates.first is None:
        return "Time: no task has a date."
    line = f"Time: the tasks date from {dates.first} to {dates.last}"
    if dates.undated:
        line += f", and {dates.undated} have no date"
    if dates.before_cutoff is None:
        return f"{line}. --cutoff compares that with a model's training."
    return f"{line}. {cells(dates.before_cutoff)[0]} are no later than {dates.cutoff}."


def rate_notes(summary: AuditSummary) -> Iterator[str]:
    """Yields a sentence on each kind of task that the table of rates does not show."""
    rates = {kind: one for kinds in summary.questions.values() for kind, one in kinds.items()}
    if leads := [f"{kind} {one.leads}" for kind, one in rates.items() if one.leads]:
        yield f"Tasks with only a lead, which counts as no flaw: {', '.join(leads)}."
    partly = [f"{kind} {one.partly_checked}" for kind, one in rates.items() if one.partly_checked]
    if partly:
        yield f"Tasks on which only some rules ran: {', '.join(partly)}."


def attempt_shares(summary: AuditSummary) -> dict[str, Estimate]:
    """Returns the rates of doubtful verdicts on --fixes, each under a label of what it measures."""
    shares = {FALSE_ACCEPTS: summary.false_accepts, FALSE_REJECTS: summary.false_rejects}
    return {words: estimate for words, estimate in shares.items() if estimate.n}


def score_lines(summary: AuditSummary) -> Iterator[str]:
    """Yields a sentence on each model whose score the repairs change."""
    for model, score in summary.scores.items():
        if score.after.count != score.before.count:
            counts = f"{score.before.count:,} to {score.after.count:,} of {score.before.n:,}"
            yield f"The repairs take the resolved fixes of {printable(model)} from {counts}."


def review_line(summary: AuditSummary) -> str:
    """Says which kept tasks a person should review. It is empty if none was drawn."""
    review, kept = summary.review, summary.decisions.get("keep", 0)
    if not review.tasks:
        return ""
    if len(review.tasks) == kept:
        return "Review the kept task." if kept == 1 else f"Review the {kept:,} kept tasks."
    line = f"Review {len(review.tasks):,} of the {kept:,} kept tasks, drawn at random."
    if review.bound:
        line += " Until then their flawed share is unknown; a review that finds no flaw would"
        line += f" bound it at {percent(review.bound)}, with 95% confidence."
    return line


def print_audit(console: Console, audit: Audit) -> None:
    summary, shared = audit.summary, audit.shared.findings
    table = Table(Column("Finding", no_wrap=True), box=None, pad_edge=False)
    for heading in ("Tasks", "Rate", "95% interval", "Witnessed", "Not run"):
        table.add_column(heading, justify="right", no_wrap=True)
    # Each question has a row of its own, since a column for them leaves no room in 80 characters.
    for question, kinds in summary.questions.items():
        table.add_row(question.title(), style="bold")
        for kind, rates in kinds.items():
            counts = (str(rates.witnessed), str(rates.not_checked))
            table.add_row(f"  {kind}", *cells(rates.found), *counts)
    console.print()
    console.print(table)
    for line in (*rate_notes(summary), dates_line(summary.time)):
        console.print(line)
    if shared:
        console.print(Text("In the grader that the tasks share:") + finding_lines(shared))
    for words, estimate in attempt_shares(summary).items():
        count, rate, interval = cells(estimate)
        console.print(f"{words}: {count}, {rate} ({interval})")
    for line in score_lines(summary):
        console.print(Text(line))
    if line := review_line(summary):
        console.print(line)
    decisions = ", ".join(f"{count} {word}" for word, count in summary.decisions.items())
    console.print(f"{count_of(summary.tasks, 'task')}: {decisions}")
    console.print(f"Results and witnesses: {audit.folder}")
    if audit.exports:
        console.print(audit.exports)
