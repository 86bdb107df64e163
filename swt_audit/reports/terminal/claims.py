"""Prints agents' claims, their evidence and the results of reruns in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console

from swt_audit.claims.judge import Label
from swt_audit.claims.rows import Evidence, Row
from swt_audit.core.text import printable
from swt_audit.reports.terminal.console import Line, detail_text

_MAX_WIDTH = 300


def _short(text: str) -> str:
    line = " ".join(text.split())
    return (
        line
        if len(line) <= _MAX_WIDTH
        else f"{line[: _MAX_WIDTH // 2]} … {line[-_MAX_WIDTH // 2 :]}"
    )


def _evidence(evidence: Evidence | None) -> Iterator[str]:
    if evidence:
        yield f"    ran: {_short(evidence.command)}"
        yield f"    saw: {_short(', '.join([evidence.shown_by, *evidence.failed_tests]))}"


def _rerun_text(rerun: dict[str, Any]) -> str:
    if rerun["error"]:
        return f"not rerun: {rerun['error']}"
    causes = Counter(failure["cause"].replace("_", " ") for failure in rerun["failures"])
    failures = ", ".join(f"{count} {cause}" for cause, count in causes.items()) or "none"
    reach = {True: "reach", False: "do not reach", None: "have no lines to reach in"}
    return f"failures: {failures}; the tests {reach[rerun['reached']]} the change"


def _example(row: Row) -> Iterator[str]:
    for claim in row.claims:
        if claim.full_label != Label.VERIFIED:
            yield f"  {claim.full_label}: {_short(claim.text)}"
            without = f", without {', '.join(claim.left_out)}" if claim.narrowed else ""
            yield f"    why: {_short(claim.reason + without)}"
            yield from _evidence(claim.evidence)
    if row.failure:
        where = " on reverted code" if row.baseline else ""
        yield f"  last run failed{where}; final message: {row.failure}"
        yield from _evidence(row.evidence)
        yield f"    said: {_short(row.final_message) or '(nothing)'}"
        if row.earlier_mention:
            yield f"    earlier: {_short(row.earlier_mention)}"


def rerun_line(rows: Sequence[Row]) -> Line:
    """Returns the progress line for the reruns of one task's transcripts."""
    lines = (f"{row.place}: {_rerun_text(row.rerun)}" for row in rows if row.rerun)
    return Line(str(rows[0].instance_id), "done", detail_text(None, lines))


def print_examples(console: Console, rows: Sequence[Row]) -> None:
    """Prints the evidence for each failed last run, and each claim that is not simply verified."""
    for row in rows:
        if lines := list(_example(row)):
            console.print("\n".join(map(printable, ["", row.place, *lines])))
