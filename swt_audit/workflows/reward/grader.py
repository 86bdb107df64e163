"""`Grader`: gives rewards for patches, one at a time, and keeps their tasks ready."""

import asyncio
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from swt_audit.benchmarks.task import BadRow, Prediction, Task
from swt_audit.core import cancellation
from swt_audit.core.errors import (
    Cancelled,
    InputError,
    Status,
    SwtAuditError,
    TaskError,
    Unreachable,
    as_task_error,
)
from swt_audit.core.settings import Settings
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.grading.result import Result
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.locks import LockFile
from swt_audit.source.working_folder import changes_in
from swt_audit.workflows.compare.leaderboard import AuditResults
from swt_audit.workflows.options import AnyPath, Options
from swt_audit.workflows.reward.shared_calls import SharedCalls, Work, settle
from swt_audit.workflows.run.grading import not_graded
from swt_audit.workflows.run.job import RunJob
from swt_audit.workflows.run.predictions import gather

Patch = str | os.PathLike[str]

_MODEL = "policy"
_MOST_THREADS = 256  # nearly all of them wait for a free slot or a sandbox
_CLOSED = TaskError(Status.CANCELLED, "the grader was closed")


def _as_null(error: Exception) -> TaskError:
    """Converts even an error that would end a batch, since a training run must go on."""
    if isinstance(error, Cancelled):
        return _CLOSED
    try:
        return as_task_error(error)
    except Exception:
        return Unreachable(str(error))


class Grader:
    """Grades patches for some tasks, from any number of threads or coroutines.

    It takes the tasks and options of `run`. `audit` is a finished audit's folder, whose repairs
    then count for the reward. Use it in a `with` block, or call `close`.
    """

    def __init__(
        self,
        tasks: Iterable[Task | BadRow] | None = None,
        *,
        audit: AnyPath | None = None,
        settings: Settings | None = None,
        **options: Any,
    ) -> None:
        chosen = Options(settings, None, {"official": False, **options})
        if chosen.settings.shard or chosen.settings.script:
            raise InputError("a grader takes neither a shard nor a script")
        self.settings = replace(
            chosen.settings, extra_tests=chosen.settings.extra_tests is not False
        )
        self._tasks = {task.instance_id: task for task in chosen.load(tasks).tasks}
        repaired = AuditResults.read(Path(audit)).repaired if audit else ()
        self._repaired = {task.instance_id: task for task in repaired if isinstance(task, Task)}
        self._locks = LockFile.given(self.settings.environments)
        self._session = Session(self.settings, stays_open=True)
        self._closed = threading.Event()
        self._calls = SharedCalls[Result]()
        self._grading = ThreadPoolExecutor(_MOST_THREADS, "swt-audit-grading")
        at_once = _MOST_THREADS if self.settings.scheduler else self._session.jobs
        self._preparing = ThreadPoolExecutor(at_once, "swt-audit-preparing")
        self._preparations: dict[str, Future[Result]] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends all work. Calls that were waiting get a null reward that can be retried."""
        with self._lock:
            self._closed.set()
        self._calls.cancel_all()
        self._preparing.shutdown()
        self._grading.shutdown()
        self._session.close()

    @property
    def instance_ids(self) -> list[str]:
        return list(self._tasks)

    def describe(self) -> str:
        """Says where the tests run."""
        return self._session.describe()

    def _task(self, instance_id: str) -> Task | BadRow:
        if instance_id not in self._tasks:
            raise InputError(f"{instance_id!r} is not one of this grader's tasks")
        return self._tasks[instance_id]

    def _result(self, prediction: Prediction, *, in_full: bool = True) -> Result:
        task, session = self._task(prediction.instance_id), self._session
        job = RunJob(
            task=task,
            lock=self._locks.find(task),
            predictions=[prediction],
            mode="fixes",
            in_full=in_full,
            builds=prediction.is_gold,
            repaired=self._repaired.get(task.instance_id),
        )
        try:
            cancellation.check()
            if not self.settings.scheduler:
                return session.for_job().run_job(job)[0].result
            with closing(session.run_jobs([job], lambda begun: begun)) as outputs:
                return next(outputs)[1][0].result
        except Exception as error:
            return not_graded(prediction, _as_null(error))

    def _preparation(self, instance_id: str) -> Future[Result]:
        """Grades gold, which builds the task. No deadline ends that, or it might never finish."""
        with self._lock:
            if self._closed.is_set():
                raise SwtAuditError(str(_CLOSED))
            known = self._preparations.get(instance_id)
            if known is None or (known.done() and known.result().retryable):
                (gold,) = gather(["gold"], [self._task(instance_id)], "fixes")
                graded = cancellation.bind(self._result, self._closed)
                known = self._preparing.submit(lambda: replace(graded(gold), log=""))
                self._preparations[instance_id] = known
            return known

    def prepare(self) -> Iterator[Result]:
        """Builds every task and makes its extra tests. Yields gold's results as they come."""
        return (one.result() for one in as_completed(list(map(self._preparation, self._tasks))))

    def _read(self, instance_id: str, folder: Path) -> str | Result:
        """Returns a working folder's diff, or the null result if the task cannot be had."""
        task, session = self._task(instance_id), self._session.for_job()
        try:
            if isinstance(task, BadRow):
                raise TaskError(Status.BAD_ROW, task.reason)
            with session.holding(task):
                if self.settings.scheduler:
                    site = Site(task, session.backends.default, session.backends.tree_of(task))
                else:
                    site = session.site(task, self._locks.find(task))
                prepared = PreparedTask(site, session)
                return prepared.patcher.as_diff(changes_in(prepared.tree, folder))
        except InputError:
            raise
        except Exception as error:
            unread = Prediction(instance_id=instance_id, model=_MODEL, patch="")
            return not_graded(unread, _as_null(error))

    def submit(
        self, instance_id: str, patch: Patch, *, deadline: float | None = None, share: bool = False
    ) -> Future[Result]:
        """Starts `grade`, and returns its future, which can be cancelled. A folder is read now."""
        if deadline is not None and not 0 < deadline < threading.TIMEOUT_MAX:
            raise InputError("a deadline is a number of seconds above 0")
        preparation = self._preparation(instance_id)
        text = patch if isinstance(patch, str) else self._read(instance_id, Path(patch))
        if isinstance(text, Result):
            settle(unread := Future[Result](), text)
            return unread
        prediction = Prediction(instance_id=instance_id, model=_MODEL, patch=text)

        def grade(work: Work[Result]) -> None:
            graded = cancellation.bind(self._result, work.cancelled)
            settle(work.result, graded(prediction, in_full=share))

        def when_ready(work: Work[Result]) -> None:
            gold = preparation.result()
            with self._lock:
                if not (self._closed.is_set() or gold.retryable):
                    self._grading.submit(grade, work)
                    return
            error = TaskError(gold.status, gold.reason or "") if gold.retryable else _CLOSED
            settle(work.result, replace(not_graded(prediction, error), retryable=True))

        call = self._calls.join(
            (instance_id, text, share),
            lambda work: preparation.add_done_callback(lambda _: when_ready(work)),
        )
        if deadline is not None:
            late = TaskError(Status.DEADLINE, f"it was not graded in {deadline:g} s")
            timer = threading.Timer(deadline, settle, [call, not_graded(prediction, late)])
            call.add_done_callback(lambda _: timer.cancel())
            timer.start()
        return call

    def grade(
        self, instance_id: str, patch: Patch, *, deadline: float | None = None, share: bool = False
    ) -> Result:
        """Returns the result of a diff, or of a working folder that is given as a `Path`.

        After `deadline` seconds the reward is null. A run may end at the first failure that
        settles it, unless `share` asks for `passed_share` in any case.
        """
        call = self.submit(instance_id, patch, deadline=deadline, share=share)
        try:
            return call.result()
        finally:
            call.cancel()

    async def grade_async(
        self, instance_id: str, patch: Patch, *, deadline: float | None = None, share: bool = False
    ) -> Result:
        """Is `grade` for a coroutine. Cancelling it ends the run, if no equal call waits."""
        if not isinstance(patch, str):
            read = await asyncio.to_thread(self._read, instance_id, Path(patch))
            if isinstance(read, Result):
                return read
            patch = read
        return await asyncio.wrap_future(
            self.submit(instance_id, patch, deadline=deadline, share=share)
        )
