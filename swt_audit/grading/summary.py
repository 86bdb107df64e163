"""Counts, rates and 95% intervals for each model of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from swt_audit.core.errors import Status
from swt_audit.core.estimates import Estimate, mean, share
from swt_audit.grading.result import Result


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One model's figures. Only `resolved_of_all_tasks` counts null verdicts."""

    model: str
    tasks: int
    predictions: int
    statuses: dict[str, int]
    metrics: dict[str, Estimate]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _coverage(rows: Iterable[Result], field: str) -> Estimate:
    # Tests that never ran cover nothing; leaving them out would reward a patch for not applying.
    return mean(
        getattr(row, field) if row.status is Status.GRADED else getattr(row, field) or 0.0
        for row in rows
    )


def metric_flags(row: Result) -> dict[str, bool | None]:
    """Returns whether a row counts for each share. With None, it is not in that share's total."""
    changes = row.transitions
    of_tests = {
        "fail_to_any": changes.fail_to_pass or changes.fail_to_fail,
        "fail_to_pass": changes.fail_to_pass,
        "pass_to_pass": changes.pass_to_pass,
    }
    has_tried_gold = row.proof or row.resolved is None
    return {
        "resolved": row.resolved,
        "official_resolved": row.official_resolved,
        "applicability": row.applied,
        **{name: None if row.resolved is None else bool(own) for name, own in of_tests.items()},
        "lists_reproduced": bool(row.proof and not row.differing_tests) if has_tried_gold else None,
    }


def _shares(rows: Sequence[Result], *names: str) -> dict[str, Estimate]:
    flags = list(map(metric_flags, rows))
    return {name: share(own[name] for own in flags) for name in names}


def _test_metrics(rows: Sequence[Result], *, coverage: bool) -> dict[str, Estimate]:
    metrics = _shares(rows, "fail_to_any", "fail_to_pass", "pass_to_pass")
    if coverage:
        for prefix in ("", "official_"):
            field, verdict = f"{prefix}change_coverage", f"{prefix}resolved"
            metrics[field] = _coverage((r for r in rows if getattr(r, verdict) is not None), field)
            for name, wanted in (("successful", True), ("unsuccessful", False)):
                chosen = (row for row in rows if getattr(row, verdict) is wanted)
                metrics[f"{field}_{name}"] = _coverage(chosen, field)
    return metrics


def summarise(
    results: Sequence[Result], tasks: int, *, tests: bool, coverage: bool
) -> list[Summary]:
    summaries = []
    for model in dict.fromkeys(result.model for result in results):
        rows = [result for result in results if result.model == model]
        decided = [row for row in rows if row.resolved is not None]
        metrics = {
            **_shares(rows, "resolved", "official_resolved"),
            "resolved_of_all_tasks": share(
                [bool(row.resolved) for row in rows] + [False] * (tasks - len(rows))
            ),
            **_shares(rows, "applicability"),
            **(_test_metrics(decided, coverage=coverage) if tests else {}),
            **_shares(rows, "lists_reproduced"),
        }
        statuses = dict(Counter(str(row.status) for row in rows))
        summaries.append(
            Summary(
                model=model, tasks=tasks, predictions=len(rows), statuses=statuses, metrics=metrics
            )
        )
    return summaries
