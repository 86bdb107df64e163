"""Sums up an audit's rows: the rate of each kind of flaw, the tasks' dates, a review sample."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import get_args

from swt_audit.auditing.check import Question, all_checks, all_kinds
from swt_audit.auditing.decisions import is_lead, unchecked_kinds
from swt_audit.auditing.findings import Attempt, Finding, TaskAudit
from swt_audit.benchmarks.facts import day_of
from swt_audit.core.estimates import Estimate, share


@dataclass(frozen=True)
class Rates:
    """Task counts for one kind of finding. `found` is among the tasks where the check answered."""

    found: Estimate
    witnessed: int
    not_checked: int
    partly_checked: int = 0  # of those in `found.n`
    leads: int = 0  # tasks with only findings that are too doubtful to count


@dataclass(frozen=True)
class Dates:
    """When the tasks were created, and the share that is no later than `--cutoff`."""

    first: str | None
    last: str | None
    undated: int
    cutoff: str | None
    before_cutoff: Estimate | None


@dataclass(frozen=True)
class Review:
    """A random sample of the kept tasks, for a person to review.

    If it shows no flaw, at most `bound` of all kept tasks are flawed, with 95% confidence.
    `bound` is None if the sample leaves too few tasks out for such an estimate.
    """

    tasks: list[str]
    bound: float | None


@dataclass(frozen=True)
class Score:
    """The share of one model's `--fixes` that are resolved, before and after the repairs."""

    before: Estimate
    after: Estimate


@dataclass(frozen=True)
class AuditSummary:
    tasks: int
    decisions: dict[str, int]
    questions: dict[str, dict[str, Rates]]  # by a check's question, then by its kind
    time: Dates
    false_accepts: Estimate  # doubted ones among the accepted --fixes; a lower bound
    false_rejects: Estimate  # the same among the rejected ones
    review: Review
    scores: dict[str, Score] = field(default_factory=dict)  # by model


@dataclass(frozen=True)
class Answer:
    """What one kind of check says of one task."""

    is_flawed: bool | None
    is_witnessed: bool = False
    has_lead: bool = False


def _is_doubtful(finding: Finding) -> bool:
    """Leads are doubtful, and so is a suspected `broken`: our environment may be at fault."""
    return is_lead(finding) or (finding.kind == "broken" and finding.evidence == "suspected")


def _answer(row: TaskAudit, kind: str, has_hole: Mapping[str, bool]) -> Answer:
    own = [one for one in row.findings if one.kind == kind and not one.model_labelled]
    if flaws := [one for one in own if not _is_doubtful(one)]:
        return Answer(True, is_witnessed=any(one.witness for one in flaws))
    if kind == "exploitable" and row.grader:
        is_open = has_hole.get(row.grader.id)
        return Answer(is_open, is_witnessed=bool(is_open))
    is_unknown = kind in unchecked_kinds(row.not_checked) or (kind == "broken" and bool(own))
    return Answer(None if is_unknown else False, has_lead=bool(own))


def _tried_graders(rows: Sequence[TaskAudit]) -> dict[str, bool]:
    """Returns whether each grader that was attacked has a hole, by the grader's id."""
    has_hole: dict[str, bool] = {}
    for grader in (row.grader for row in rows):
        if grader and grader.holes is not None:
            has_hole[grader.id] = has_hole.get(grader.id, False) or bool(grader.holes)
    return has_hole


def answers_by_task(rows: Sequence[TaskAudit]) -> dict[str, dict[str, Answer]]:
    """Returns what each check says, by task and kind."""
    has_hole = _tried_graders(rows)
    return {r.instance_id: {kind: _answer(r, kind, has_hole) for kind in all_kinds()} for r in rows}


def _rates(rows: Sequence[TaskAudit], kind: str) -> Rates:
    has_hole = _tried_graders(rows)
    answers = [_answer(row, kind, has_hole) for row in rows]
    found = share(answer.is_flawed for answer in answers)
    return Rates(
        found,
        witnessed=sum(answer.is_witnessed for answer in answers),
        not_checked=len(rows) - found.n,
        partly_checked=sum(
            answer.is_flawed is not None and any(gap.kind == kind for gap in row.not_checked)
            for row, answer in zip(rows, answers, strict=True)
        ),
        leads=sum(answer.has_lead for answer in answers),
    )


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
    return Review(drawn, flawed / len(kept) if flawed else None)


def _scores(attempts: Sequence[Attempt]) -> dict[str, Score]:
    by_model: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        if None not in (attempt.resolved, attempt.resolved_after_repair):
            by_model.setdefault(attempt.model, []).append(attempt)
    return {
        model: Score(
            share(one.resolved for one in own), share(one.resolved_after_repair for one in own)
        )
        for model, own in sorted(by_model.items())
    }


def summarise(rows: Sequence[TaskAudit], cutoff: date | None, review: int) -> AuditSummary:
    attempts = [attempt for row in rows for attempt in row.attempts]
    return AuditSummary(
        tasks=len(rows),
        decisions=dict(Counter(row.decision for row in rows).most_common()),
        questions={
            question: {
                k: _rates(rows, k) for k in all_kinds() if all_checks()[k].question == question
            }
            for question in get_args(Question)
        },
        time=_dates(rows, cutoff),
        false_accepts=share(one.doubted for one in attempts if one.resolved),
        false_rejects=share(one.doubted for one in attempts if one.resolved is False),
        review=_review(rows, review),
        scores=_scores(attempts),
    )
