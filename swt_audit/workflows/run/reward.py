"""Decides whether a fix that resolves its task also earns the reward."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from swt_audit.auditing.extra_tests import ExtraTests
from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import Status, TaskError, as_task_error, is_transient
from swt_audit.core.lazy import lazy
from swt_audit.engine.evaluation.fixes import FixEvaluator
from swt_audit.engine.evaluation.judgement import Judgement
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.result import Result

_REPAIRED = ("test_patch", "fail_to_pass", "pass_to_pass", "eval_script", "test_command")


class Reward(NamedTuple):
    objection: str = ""  # why it is 0, if it is
    has_extra_tests: bool = False


@dataclass
class Rewards:
    """One task's rewards."""

    gold: GoldRuns
    repaired: Task | None
    _making: threading.Lock = field(default_factory=threading.Lock)
    _are_incomplete: bool = False  # the extra tests, by some trouble as they were made

    @lazy
    def _extra(self) -> ExtraTests:
        return ExtraTests(self.gold)

    @lazy
    def _repaired_gold(self) -> GoldRuns | None:
        prepared = self.gold.prepared
        if self.repaired is None:
            return None
        task = replace(prepared.task, **{name: getattr(self.repaired, name) for name in _REPAIRED})
        return replace(self.gold, prepared=prepared.for_task(task))

    def _by_repair(self, patch: str) -> str:
        if not (gold := self._repaired_gold):
            return ""
        verdict = FixEvaluator(gold.prepared, lambda: gold, in_full=False).judge(patch).sound
        if verdict.resolved is None:
            raise TaskError(Status.INCONCLUSIVE, f"with the audit's repair, {verdict.reason}")
        return "" if verdict.resolved else f"it fails the audit's repair: {verdict.reason}"

    def of(self, patch: str, judgement: Judgement) -> Reward:
        """Returns the reward for a resolved fix, or raises if that cannot be told."""
        prepared, fix = self.gold.prepared, judgement.fix
        if objection := judgement.special_case or self._by_repair(patch):
            return Reward(objection, has_extra_tests=not judgement.special_case)
        is_gold, wanted = fix in ({}, prepared.fix), prepared.session.settings.extra_tests
        if wanted is None:
            wanted = not is_gold and self._extra.suspects(fix)
        if not wanted:
            return Reward(has_extra_tests=bool(self.repaired))
        troubles = prepared.session.transient_errors
        earlier = troubles.of_this_thread()
        with self._making:
            has_some = bool(self._extra.made() or self.repaired)
            self._are_incomplete |= troubles.of_this_thread() > earlier
        objection = "" if is_gold else self._extra.failure(fix)
        # To the search for a failure, such a run seems to show nothing.
        if not objection and (self._are_incomplete or troubles.of_this_thread() > earlier):
            raise TaskError(Status.CRASH, "a run of the extra tests timed out or was killed")
        return Reward(objection, has_some)


def with_reward(row: Result, find: Callable[[], Reward]) -> Result:
    """Returns a resolved fix's row with its reward, which is null if finding it fails."""
    try:
        reward = find()
    except Exception as error:
        failure = as_task_error(error)
        warnings = (*row.warnings, f"no reward could be given: {failure}")
        row = replace(row, reward=None, status=failure.status, warnings=warnings)
        return replace(row, retryable=is_transient(failure))
    objections = [f"no reward, as {reward.objection}"] if reward.objection else []
    row = replace(row, reward=float(not objections), has_extra_tests=reward.has_extra_tests)
    return replace(row, warnings=(*row.warnings, *objections))
