"""Shows the rows and the summary of `swt-audit run` in the terminal."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from swt_audit.core.errors import Status
from swt_audit.core.tables import cells
from swt_audit.core.text import printable
from swt_audit.grading.result import Result
from swt_audit.grading.summary import Summary
from swt_audit.reports.pages.wording import count_of, verdict_word
from swt_audit.reports.terminal.console import Line, detail_text
from swt_audit.workflows.run.workflow import Run

METRICS = {
    "resolved": "Resolved",
    "official_resolved": "Resolved, by the official rules",
    "resolved_of_all_tasks": "Resolved, of all tasks",
    "applicability": "Patch applies",
    "fail_to_any": "F→x",
    "fail_to_pass": "F→P",
    "pass_to_pass": "P→P",
    "change_coverage": "Change coverage, all",
    "change_coverage_successful": "  successful",
    "change_coverage_unsuccessful": "  unsuccessful",
    "official_change_coverage": "Change coverage, by the official rules",
    "lists_reproduced": "Gold reproduces the lists",
}


def print_summary(console: Console, summary: Summary) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column(Text(printable(summary.model)), overflow="fold")
    for heading in ("Count", "Rate", "95% interval"):
        table.add_column(heading, justify="right", no_wrap=True)
    all_graded = summary.metrics["resolved"].n == summary.tasks  # then two rates are the same
    for key, label in METRICS.items():
        if key in summary.metrics and not (all_graded and key == "resolved_of_all_tasks"):
            table.add_row(label, *cells(summary.metrics[key]))
    console.print()
    console.print(table)
    counts = [f"{count} {status}" for status, count in Counter(summary.statuses).most_common()]
    if summary.tasks > summary.predictions:
        counts.append(f"{summary.tasks - summary.predictions} with no prediction")
    console.print(f"{count_of(summary.tasks, 'task')}: {', '.join(counts)}")


def result_line(result: Result) -> Line:
    name, word = result.instance_id, str(result.status)
    if result.model != "gold":
        name += f" ({result.model})"
    if result.status is Status.GRADED:
        word = verdict_word(bool(result.resolved))
    is_doubtful = result.differing_tests or result.reward != 1
    reason = result.reason or (result.warnings[-1] if result.warnings and is_doubtful else "")
    return Line(name, word, detail_text(reason), [result.to_json()])


def print_run(console: Console, run: Run) -> None:
    for summary in run.summaries:
        print_summary(console, summary)
    if in_images := sum(row.image is not None for row in run.results):
        console.print(f"Run with Docker, in the task's own image: {in_images}")
    console.print(f"Results and logs: {run.folder}")
    for path in run.official_reports:
        console.print(f"Report written to {path}")
