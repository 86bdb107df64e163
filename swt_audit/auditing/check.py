"""What a check declares about itself, and the list of all checks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Literal

from swt_audit.auditing.checks import CHECKS
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import Reported
from swt_audit.auditing.plan import Plan
from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import Cache

Question = Literal["task", "verifier", "contamination", "harness"]


@dataclass(frozen=True, kw_only=True)
class Check:
    run: Callable[[CheckContext], Reported]
    description: str
    """What a finding of this kind means, in one sentence."""
    method: str = ""
    """What it tries, in one sentence, for the report."""
    question: Question
    """Which question of validity it is listed under in a summary."""
    cost: Literal["none", "low", "medium", "high"] = "low"
    """How many trials it needs. Under a budget, every task gets the cheaper checks first."""
    lead_rules: Collection[str] = ()
    """Its rules that are right under four times in five. Unconfirmed, they decide nothing."""
    is_needed_to_keep: bool = False
    """Whether a task that it could not check is `unknown`."""
    survey: Callable[[Sequence[Task], Plan, Cache], Mapping[str, object]] | None = None
    """Looks at all tasks first. What it returns for a task's id is in `context.surveys`."""
    adds_to: str | None = None
    """For a check with no kind of its own: the kind that it reports unless it names another."""
    is_asked_for: Callable[[Plan], bool] = lambda plan: False
    """Whether a check that `adds_to` another runs."""


@cache
def all_checks() -> dict[str, Check]:
    return {name: import_module(f"swt_audit.auditing.checks.{name}").CHECK for name in CHECKS}


def all_kinds() -> list[str]:
    """Returns the kinds of finding."""
    return [name for name, check in all_checks().items() if not check.adds_to]


def chosen_checks(plan: Plan) -> dict[str, Check]:
    return {
        name: check
        for name, check in all_checks().items()
        if (check.is_asked_for(plan) if check.adds_to else plan.includes(name))
    }
