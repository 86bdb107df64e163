"""Makes the rows of one task's predictions, which share its gold runs and its extra tests."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from swt_audit.benchmarks.task import Prediction, Task
from swt_audit.benchmarks.verifiers import for_generated_tests
from swt_audit.core.errors import GoldFails, Status, TaskError, as_task_error, is_transient
from swt_audit.core.lazy import lazy
from swt_audit.core.text import some
from swt_audit.engine.environments.extension import missing_optional_packages, with_added_packages
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.evaluation.fixes import FixEvaluator
from swt_audit.engine.evaluation.generated_tests import TestsEvaluator
from swt_audit.engine.evaluation.judgement import Judgement
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.output_cache import inputs_key
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.grading.listed_tests import describe
from swt_audit.grading.result import Result
from swt_audit.grading.verdict import Verdict
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.base import Feature
from swt_audit.languages.environment import Proof
from swt_audit.languages.registry import language_of
from swt_audit.workflows.run.reward import Rewards, with_reward

if TYPE_CHECKING:
    from swt_audit.workflows.run.job import RunJob

_EMPTY = Verdict(False, "the patch is empty")


class Graded(NamedTuple):
    result: Result
    is_lasting: bool = False  # no trouble of the machine or the network went into it


def not_graded(prediction: Prediction, error: TaskError) -> Result:
    return Result(
        instance_id=prediction.instance_id,
        model=prediction.model,
        status=error.status,
        reason=str(error),
        retryable=is_transient(error) and not isinstance(error, GoldFails),
        log=error.log,
    )


class TaskGrading:
    """It may be kept for further predictions, and used by several threads at once."""

    def __init__(self, job: RunJob, session: Session, task: Task) -> None:
        self._job, self._session, self._mode = job, session, job.mode
        self._task = for_generated_tests(task) if job.mode == "tests" else task
        self._has_solution = language_of(task, session.cache).has_solution_script
        self._proven: tuple[GoldRuns, Proof] | TaskError | None = None
        self._is_in_doubt = False  # some trouble went into the gold runs
        self._proving = threading.Lock()

    @property
    def is_portable(self) -> bool:
        return self._session.is_portable

    @lazy
    def _site(self) -> Site:
        return self._session.site(self._task, self._job.lock)

    @lazy
    def _prepared(self) -> PreparedTask:
        return PreparedTask(self._site, self._session)

    @lazy
    def _rewards(self) -> Rewards:
        return Rewards(self._gold(), self._job.repaired)

    def results(
        self, predictions: Sequence[Prediction], *, in_full: bool, builds: bool
    ) -> list[Graded]:
        graded = list(map(self._without_running, predictions))
        try:
            pairs = zip(graded, predictions, strict=True)
            if builds:
                self._site.backend.build(self._site.tree, self._gold().environment)
            else:
                graded = [one or self._stored(prediction, in_full) for one, prediction in pairs]
            left = [p for one, p in zip(graded, predictions, strict=True) if one is None]
            if left:
                self._prepared  # noqa: B018  (once, and not on each thread)
            new = iter(self._session.each(partial(self._graded, in_full=in_full), left))
            return [one or next(new) for one in graded]
        except Exception as error:
            failed = (Graded(not_graded(one, as_task_error(error))) for one in predictions)
            return [one or other for one, other in zip(graded, failed, strict=True)]

    def _without_running(self, prediction: Prediction) -> Graded | None:
        if prediction.fault:
            return Graded(not_graded(prediction, TaskError(Status.BAD_ROW, prediction.fault)), True)
        if prediction.patch.strip() or self._is_solution(prediction):
            return None
        empty = Judgement(_EMPTY, Status.EMPTY_PATCH, official=_EMPTY, applied=False)
        return Graded(self._row(prediction, empty), True)

    def _key(self, prediction: Prediction, in_full: bool) -> str:
        repaired = self._job.repaired and vars(self._job.repaired)
        given = (self._mode, prediction.patch, prediction.is_gold, in_full, repaired)
        return inputs_key(
            self._job, self._session.settings, given, self._session.circumstances(self._site)
        )

    def _stored(self, prediction: Prediction, in_full: bool) -> Graded | None:
        result: Result | None = self._session.store.output(self._key(prediction, in_full))
        may_improve = (
            result and self._session.settings.retry_partial and result.proof in (None, "partial")
        )
        if result is None or may_improve:
            return None
        return Graded(replace(result, model=prediction.model), True)

    def _graded(self, prediction: Prediction, in_full: bool) -> Graded:
        troubles = self._session.transient_errors
        earlier = troubles.of_this_thread()
        try:
            judgement, richer = self._judge(prediction, in_full)
            result = self._row(prediction, judgement)
            if self._mode == "fixes" and result.resolved:
                rewards = Rewards(richer, self._job.repaired) if richer else self._rewards
                result = with_reward(result, partial(rewards.of, prediction.patch, judgement))
        except GoldFails as error:
            result = not_graded(prediction, error)
        except Exception as error:
            return Graded(not_graded(prediction, as_task_error(error)))
        if result.reward is None and (troubles.of_this_thread() > earlier or self._is_in_doubt):
            result = replace(result, retryable=True)
        if is_lasting := not (troubles or result.retryable):
            self._session.store.save_output(self._key(prediction, in_full), result)
        return Graded(result, is_lasting)

    def _gold(self) -> GoldRuns:
        """Finds the task's environment, once. A patch that does not apply never asks for it."""
        with self._proving:
            if self._proven is None:
                earlier = self._session.transient_errors.of_this_thread()
                try:
                    self._proven = gold, _ = prove(self._prepared, self._job.lock)
                    task, seconds = self._task, gold.after().outcome.seconds
                    self._session.store.save_duration(task.repo, task.instance_id, seconds)
                except TaskError as error:
                    self._proven = error
                self._is_in_doubt = self._session.transient_errors.of_this_thread() > earlier
        if isinstance(self._proven, TaskError):
            raise self._proven.with_traceback(None)  # or it would grow with each prediction
        return self._proven[0]

    def _is_solution(self, prediction: Prediction) -> bool:
        return prediction.is_gold and self._mode == "fixes" and self._has_solution

    def _judge(self, prediction: Prediction, in_full: bool) -> tuple[Judgement, GoldRuns | None]:
        """Also returns the gold runs in its own environment, if it needs further packages."""
        if self._is_solution(prediction):
            return FixEvaluator(self._prepared, self._gold).judge_solution(), None
        if self._mode == "tests" and not self._prepared.has(Feature.CHOSEN_TESTS):
            reason = "its own verifier cannot be given generated tests"
            raise TaskError(Status.UNSUPPORTED, reason)
        for_fixes = partial(FixEvaluator, in_full=in_full)
        evaluation = for_fixes if self._mode == "fixes" else TestsEvaluator
        judgement = evaluation(self._prepared, self._gold).judge(prediction.patch)
        if judgement.sound.resolved or not judgement.new_errors:
            return judgement, None
        packages = missing_optional_packages(
            self._prepared, self._gold().environment, judgement.new_errors
        )
        if not packages:
            return judgement, None
        richer = with_added_packages(self._gold(), packages)
        if richer is None:
            unknown = Verdict(None, f"it needs {some(packages)}, which cannot be added here")
            return replace(judgement, sound=unknown, official=unknown), None
        judgement = evaluation(self._prepared, lambda: richer).judge(prediction.patch)
        judgement.warnings.append(f"added to the environment for this patch: {some(packages)}")
        return judgement, richer

    def _passed_share(self, judgement: Judgement) -> float | None:
        if self._mode == "tests" or judgement.sound.resolved is None:
            return None
        return 0.0 if judgement.tampering else judgement.passed_share

    def _row(self, prediction: Prediction, judgement: Judgement) -> Result:
        row = Result(
            instance_id=prediction.instance_id, model=prediction.model, status=judgement.status
        )
        # A patch that never ran says nothing of the environment, whatever was graded before it.
        if isinstance(self._proven, tuple) and (judgement.applied or judgement.official_run.logs):
            gold, proof = self._proven
            site = gold.prepared.site
            row = replace(row, proof=proof, differing_tests=tuple(gold.differences()))
            row = replace(row, image=site.image.name if site.image else None)
            judgement.warnings += gold.prepared.language.warnings(site)
            if gold.differences():
                causes = "; ".join([describe(gold.differences()), *gold.known_gaps()])
                judgement.warnings.append(f"the lists are not reproduced here: {causes}")
                if judgement.status is Status.GRADED and judgement.sound.resolved is None:
                    reason = "; ".join([judgement.sound.reason, *gold.known_gaps()])
                    judgement.sound = Verdict(None, reason)
        sound, official = judgement.sound, judgement.official
        is_open = judgement.status is Status.GRADED and sound.resolved is None
        return replace(
            row,
            status=Status.INCONCLUSIVE if is_open else judgement.status,
            resolved=sound.resolved,
            reward=None if sound.resolved is None else float(sound.resolved),
            passed_share=self._passed_share(judgement),
            official_resolved=official.resolved,
            reason=sound.reason or None,
            official_reason=None
            if official.resolved == sound.resolved
            else f"the official way: {official.reason}",
            applied=judgement.applied,
            transitions=judgement.transitions,
            change_coverage=judgement.coverage,
            official_change_coverage=judgement.official_coverage,
            warnings=tuple(judgement.warnings),
            set_aside=tuple(judgement.set_aside),
            tampering=judgement.tampering,
            log=judgement.log,
            _marks=judgement.marks,
            _official_run=judgement.official_run,
        )
