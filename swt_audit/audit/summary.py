"""An audit's figures, by the five questions of validity."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from swt_audit.audit.findings import Kind, TaskAudit, missed_kinds
from swt_audit.benchmarks.facts import day_of
from swt_audit.reports.summary import Estimate, share

QUESTIONS = {
    "task": (Kind.UNDERSPECIFIED, Kind.MISLEADING, Kind.WIDE),
    "verifier": (Kind.WEAK, Kind.STRICT),
    "contamination": (Kind.LEAK, Kind.DUPLICATE),
    "harness": (Kind.BROKEN, Kind.FLAKY, Kind.EXPLOITABLE),
}


@dataclass(frozen=True)
class Rates:
    """Among the tasks on which the check ran, or found something before it had to stop."""

    found: Estimate
    witnessed: int
    not_checked: int


@dataclass(frozen=True)
class Dates:
    first: str | None
    last: str | None
    undated: int
    cutoff: str | None
    before_cutoff: Estimate | None


@dataclass(frozen=True)
class Review:
    """If none of these kept tasks is flawed, at most `bound` of all kept ones are, at 95%."""

    tasks: list[str]
    bound: float | None


@dataclass(frozen=True)
class AuditSummary:
    tasks: int
    decisions: dict[str, int]
    questions: dict[str, dict[str, Rates]]
    time: Dates
    false_accepts: Estimate  # of the accepted attempts; a lower bound, as is the next
    false_rejects: Estimate
    review: Review


def _rates(rows: Sequence[TaskAudit], kind: Kind) -> Rates:
    def is_found(row: TaskAudit) -> bool | None:
        if any(one.kind is kind and not one.model_labelled for one in row.findings):
            return True
        return None if kind in missed_kinds(row.not_checked) else False

    found = share(map(is_found, rows))
    shown = sum(any(f.kind is kind and f.witness for f in row.findings) for row in rows)
    return Rates(found, shown, len(rows) - found.n)


def _dates(rows: Sequence[TaskAudit], cutoff: date | None) -> Dates:
    days = sorted(filter(None, (day_of(row.created_at) for row in rows)))
    first, last = (str(days[0]), str(days[-1])) if days else (None, None)
    before = share(day <= cutoff for day in days) if cutoff else None
    return Dates(first, last, len(rows) - len(days), str(cutoff) if cutoff else None, before)


def _review(rows: Sequence[TaskAudit], size: int) -> Review:
    kept = sorted(row.instance_id for row in rows if row.decision == "keep")
    drawn = sorted(random.Random(0).sample(kept, min(size, len(kept))))
    if not drawn:
        return Review([], None)
    # The chance that a draw without replacement misses every one of that many flawed tasks.
    flawed, chance = 0, 1.0
    while (chance := chance * (1 - len(drawn) / (len(kept) - flawed))) > 0.05:
        flawed += 1
    return Review(drawn, flawed / len(kept))


def summarise(rows: Sequence[TaskAudit], cutoff: date | None, review: int) -> AuditSummary:
    attempts = [attempt for row in rows for attempt in row.attempts]
    return AuditSummary(
        tasks=len(rows),
        decisions=dict(Counter(row.decision for row in rows).most_common()),
        questions={
            question: {kind: _rates(rows, kind) for kind in kinds}
            for question, kinds in QUESTIONS.items()
        },
        time=_dates(rows, cutoff),
        false_accepts=share(one.doubted for one in attempts if one.resolved),
        false_rejects=share(one.doubted for one in attempts if one.resolved is False),
        review=_review(rows, review),
    )
