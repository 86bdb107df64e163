"""Grades one task's predictions. An error ends only one prediction."""

import threading
from dataclasses import dataclass, replace
from typing import NamedTuple

from swt_audit.benchmarks.task import Mode, Prediction, Task
from swt_audit.benchmarks.verifiers import for_generated_tests
from swt_audit.core.errors import GoldFails, Status, TaskError, as_task_error
from swt_audit.core.text import some
from swt_audit.engine.environments.extension import missing_optional_packages, with_added_packages
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.evaluation.fixes import FixEvaluator
from swt_audit.engine.evaluation.generated_tests import TestsEvaluator
from swt_audit.engine.evaluation.judgement import Judgement
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.job import Job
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

_EMPTY = Verdict(False, "the patch is empty")


class Graded(NamedTuple):
    result: Result
    is_lasting: bool = False  # no trouble of the machine or the network went into it


def _not_graded(prediction: Prediction, error: TaskError) -> Result:
    return Result(
        instance_id=prediction.instance_id,
        model=prediction.model,
        status=error.status,
        reason=str(error),
        log=error.log,
    )


@dataclass(frozen=True, kw_only=True)
class RunJob(Job[list[Graded]]):
    mode: Mode
    stores_rows = True

    def run(self, session: Session, task: Task) -> list[Graded]:
        return _Grading(self, session, task).results()

    def failed(self, error: TaskError) -> list[Graded]:
        return [Graded(_not_graded(prediction, error)) for prediction in self.predictions]

    def inputs(self) -> object:
        return self.mode

    def is_lasting(self, output: list[Graded]) -> bool:
        return all(one.is_lasting for one in output)


class _Grading:
    """The predictions are graded side by side, and share the task's gold runs."""

    def __init__(self, job: RunJob, session: Session, task: Task) -> None:
        self._job, self._session, self._mode = job, session, job.mode
        self._task = for_generated_tests(task) if job.mode == "tests" else task
        self._has_solution = language_of(task, session.cache).has_solution_script
        self._proven: tuple[GoldRuns, Proof] | TaskError | None = None
        self._proving = threading.Lock()
        self._site: Site
        self._prepared: PreparedTask

    def results(self) -> list[Graded]:
        predictions = list(self._job.predictions)
        graded = list(map(self._without_running, predictions))
        try:
            if None in graded:
                self._site = self._session.site(self._task, self._job.lock)
                graded = [
                    one or self._stored(p) for one, p in zip(graded, predictions, strict=True)
                ]
            if None in graded:
                self._prepared = PreparedTask(self._site, self._session)
            left = [p for one, p in zip(graded, predictions, strict=True) if one is None]
            new = iter(self._session.each(self._graded, left))
            return [one or next(new) for one in graded]
        except Exception as error:
            failed = self._job.failed(as_task_error(error))
            return [one or other for one, other in zip(graded, failed, strict=True)]

    def _without_running(self, prediction: Prediction) -> Graded | None:
        if prediction.fault:
            return Graded(
                _not_graded(prediction, TaskError(Status.BAD_ROW, prediction.fault)), True
            )
        if prediction.patch.strip() or self._is_solution(prediction):
            return None
        empty = Judgement(_EMPTY, Status.EMPTY_PATCH, official=_EMPTY, applied=False)
        return Graded(self._row(prediction, empty), True)

    def _key(self, prediction: Prediction) -> str:
        given = (self._mode, prediction.patch, prediction.is_gold)
        return inputs_key(
            self._job, self._session.settings, given, self._session.circumstances(self._site)
        )

    def _stored(self, prediction: Prediction) -> Graded | None:
        result: Result | None = self._session.store.output(self._key(prediction))
        may_improve = (
            result and self._session.settings.retry_partial and result.proof in (None, "partial")
        )
        if result is None or may_improve:
            return None
        return Graded(replace(result, model=prediction.model), True)

    def _graded(self, prediction: Prediction) -> Graded:
        try:
            result = self._row(prediction, self._judge(prediction))
        except GoldFails as error:
            result = _not_graded(prediction, error)
        except Exception as error:
            return Graded(_not_graded(prediction, as_task_error(error)))
        if is_lasting := not self._session.transient_errors:
            self._session.store.save_output(self._key(prediction), result)
        return Graded(result, is_lasting)

    def _gold(self) -> GoldRuns:
        """Finds the task's environment, once. A patch that does not apply never asks for it."""
        with self._proving:
            if self._proven is None:
                try:
                    self._proven = gold, _ = prove(self._prepared, self._job.lock)
                    task, seconds = self._task, gold.after().outcome.seconds
                    self._session.store.save_duration(task.repo, task.instance_id, seconds)
                except TaskError as error:
                    self._proven = error
        if isinstance(self._proven, TaskError):
            raise self._proven
        return self._proven[0]

    def _is_solution(self, prediction: Prediction) -> bool:
        return prediction.is_gold and self._mode == "fixes" and self._has_solution

    def _judge(self, prediction: Prediction) -> Judgement:
        if self._is_solution(prediction):
            return FixEvaluator(self._prepared, self._gold).judge_solution()
        if self._mode == "tests" and not self._prepared.has(Feature.CHOSEN_TESTS):
            reason = "its own verifier cannot be given generated tests"
            raise TaskError(Status.UNSUPPORTED, reason)
        evaluation = FixEvaluator if self._mode == "fixes" else TestsEvaluator
        judgement = evaluation(self._prepared, self._gold).judge(prediction.patch)
        if judgement.sound.resolved or not judgement.new_errors:
            return judgement
        packages = missing_optional_packages(
            self._prepared, self._gold().environment, judgement.new_errors
        )
        if not packages:
            return judgement
        richer = with_added_packages(self._gold(), packages)
        if richer is None:
            unknown = Verdict(None, f"it needs {some(packages)}, which cannot be added here")
            return replace(judgement, sound=unknown, official=unknown)
        judgement = evaluation(self._prepared, lambda: richer).judge(prediction.patch)
        judgement.warnings.append(f"added to the environment for this patch: {some(packages)}")
        return judgement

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
            judgement.warnings += site.warnings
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
