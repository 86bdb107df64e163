"""The options of an audit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from swt_audit.auditing.findings import GRADER
from swt_audit.benchmarks.task import Prediction, Task
from swt_audit.models.client import Model

if TYPE_CHECKING:
    from swt_audit.auditing.waivers import Waiver


@dataclass(frozen=True, kw_only=True)
class Plan:
    kinds: Collection[str] = ()  # none means all
    is_static: bool = False
    effort: int = 1  # multiplies the counts of mutants, inputs and tests
    attempts: Sequence[Prediction] = ()
    solvers: Mapping[str, Collection[str]] = field(default_factory=dict)  # by task
    few_solvers: int = 0  # up to this many solvers of a task may have guessed right
    others: Mapping[str, Sequence[Task]] = field(default_factory=dict)  # datasets, by name
    reviewer: Model | None = None
    waivers: Sequence[Waiver] = ()

    def includes(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds

    def for_task(self, instance_id: str, attempts: Sequence[Prediction]) -> Plan:
        """Returns the part of the plan that one task's job needs."""
        solvers = {instance_id: self.solvers[instance_id]} if instance_id in self.solvers else {}
        waivers = [one for one in self.waivers if one.instance_id in (None, GRADER, instance_id)]
        return replace(self, attempts=attempts, solvers=solvers, others={}, waivers=waivers)

    def deciding(self) -> list[object]:
        """Returns the options that can change a row."""
        solvers = {name: sorted(models) for name, models in self.solvers.items()}
        others = [task.instance_id for tasks in self.others.values() for task in tasks]
        given = (list(map(vars, self.attempts)), solvers, self.few_solvers, others, self.waivers)
        reviewer = self.reviewer.name if self.reviewer else None
        return [sorted(self.kinds), self.is_static, self.effort, reviewer, *given]
