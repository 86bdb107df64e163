"""What an audit knows of one task so far, and the row that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

from swt_audit.auditing.check import all_checks, all_kinds
from swt_audit.auditing.decisions import decide
from swt_audit.auditing.drafts import Note
from swt_audit.auditing.findings import (
    Attempt,
    Finding,
    Grader,
    MutantRecord,
    NotChecked,
    RepairRecord,
    TaskAudit,
)
from swt_audit.auditing.plan import Plan
from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import file_name
from swt_audit.source.changes import File

GOLD_ERROR = ""  # stands for the gold runs among the names of checks
OUT_OF_TIME = "the budget ran out"

_Item = Finding | NotChecked | Attempt | Grader | MutantRecord | Note


def _mutation_score(mutants: Sequence[MutantRecord]) -> float | None:
    killed = [
        one.result == "killed" for one in mutants if one.in_fix and one.result != "equivalent"
    ]
    return round(sum(killed) / len(killed), 3) if killed else None


@dataclass
class AuditState:
    """What is known of a task so far. Under a budget, several jobs add to it."""

    not_run: set[str]  # the checks that have yet to get their trials
    reported: dict[str, list[_Item]] = field(default_factory=dict)  # by check
    errors: dict[str, str] = field(default_factory=dict)  # by check
    shared: list[Finding] = field(default_factory=list)  # holes in a grader that tasks share
    repairs: dict[str, Any] = field(default_factory=dict)  # the fields of the repaired task
    repair: RepairRecord | None = None  # the same, for a report
    after_repair: list[bool | None] = field(default_factory=list)  # its verdicts on `--fixes`
    files: dict[str, File] = field(default_factory=dict)  # yet to be written to the result folder
    seconds: float = 0

    @property
    def is_finished(self) -> bool:
        """Whether every check that was asked for ran to its end."""
        return not (self.not_run or self.errors)

    def has_failed(self, check: str) -> bool:
        return check in self.errors or GOLD_ERROR in self.errors

    def fail(self, name: str, reason: str) -> None:
        """Records that a check broke off. Whatever it reported before that still stands."""
        check = all_checks()[name]
        self.errors[name] = reason
        gap = NotChecked(check.adds_to or name, reason, partial=name == "review")
        self.reported.setdefault(name, []).append(gap)

    def new_witness_folder(self, instance_id: str, name: str) -> str:
        """Returns a witness's folder. It is numbered if another finding of the task has it."""
        items = chain(self.shared, *self.reported.values())
        taken = {item.witness for item in items if isinstance(item, Finding)}
        first = f"witnesses/{file_name(instance_id)}/{name}"
        folders = chain([first], (f"{first}-{number}" for number in count(2)))
        return next(folder for folder in folders if folder not in taken)

    def row(self, task: Task, plan: Plan) -> TaskAudit:
        items = [item for items in self.reported.values() for item in items]
        if plan.reviewer and "review" not in self.reported:
            items.append(NotChecked("weak", f"no model reviewed it: {OUT_OF_TIME}", partial=True))
        left_out = (kind for kind in all_kinds() if not plan.includes(kind))
        items += (NotChecked(kind, "--checks leaves it out") for kind in left_out)
        findings = [item for item in items if isinstance(item, Finding)]
        findings.sort(key=lambda finding: finding.evidence != "witnessed")
        gaps = tuple(item for item in items if isinstance(item, NotChecked))
        mutants = tuple(item for item in items if isinstance(item, MutantRecord))
        attempts = [item for item in items if isinstance(item, Attempt)]
        verdicts = self.after_repair or [attempt.resolved for attempt in attempts]
        return TaskAudit(
            instance_id=task.instance_id,
            decision=decide(findings, gaps, is_finished=self.is_finished),
            findings=tuple(findings),
            not_checked=gaps,
            notes=tuple(item.text for item in items if isinstance(item, Note)),
            attempts=tuple(
                replace(attempt, resolved_after_repair=verdict)
                for attempt, verdict in zip(attempts, verdicts, strict=False)
            ),
            mutants=mutants,
            mutation_score=_mutation_score(mutants),
            repair=self.repair,
            grader=next((item for item in items if isinstance(item, Grader)), None),
            error=next(iter(self.errors.values()), None),
            seconds=round(self.seconds, 2),
            created_at=task.created_at,
        )
