"""The cache, the store, the sandbox and the workers, which stay open between commands."""

import copy
import os
import sys
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.core import cancellation
from swt_audit.core.cache import Cache, make_once
from swt_audit.core.errors import InputError, SandboxError, Status, TaskError, as_task_error
from swt_audit.core.settings import Settings
from swt_audit.core.troubles import Troubles
from swt_audit.engine.cache_limit import CacheLimit
from swt_audit.engine.executor import Executor
from swt_audit.engine.job import Job, Output
from swt_audit.engine.order import lanes
from swt_audit.engine.output_cache import output_key
from swt_audit.engine.store import Store
from swt_audit.engine.threads import run_in_lanes
from swt_audit.engine.warm import Warm
from swt_audit.languages.backends.choice import Backends, Site
from swt_audit.languages.backends.cleanup import using_repository
from swt_audit.languages.locks import Lock

if TYPE_CHECKING:
    from swt_audit.engine.cluster.coordinator import Cluster

_Item = TypeVar("_Item")
# Called as a job begins. It returns the job as it should run, or raises `TaskError` to fail it.
Start = Callable[[Job[Output]], Job[Output]]
# An open session has been built on these settings. The others may differ between its commands.
_FIXED = {"backend", "env_source", "base_image", "emulate", "network", "build_network"}
_FIXED |= {"jobs", "cache", "cache_limit_gb", "scheduler"}
_OVERDUE_FOR_A_JOB = 16
_WARM_TASKS = 64


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Session:
    """Pass one as `session=` to several calls, so that they share a sandbox or a cluster.

    With `sandbox=False` it can read tasks' trees, and run none of their code. With `stays_open`
    it keeps tasks ready between calls, and lets other trials pass one that seems to hang.
    """

    def __init__(
        self, settings: Settings | None = None, *, sandbox: bool = True, stays_open: bool = False
    ) -> None:
        self.settings = settings = settings or Settings()
        self.cache = Cache.open(Path(settings.cache) if settings.cache else None)
        self.backends = Backends(settings, self.cache, sandbox=sandbox and not settings.scheduler)
        self.store = Store.of(self.cache)
        self.jobs = settings.jobs or _cores()
        overdue = _OVERDUE_FOR_A_JOB * self.jobs if stays_open else 0
        self.executor = Executor(self.cache, self.store, self.jobs, overdue)
        self._warm = Warm(_WARM_TASKS)
        self._cap = CacheLimit(self.cache, self.backends, settings.cache_limit_gb)
        self._stays_open = stays_open
        self.transient_errors = Troubles()  # see `for_job`
        self.is_portable = True  # whether another machine would give the job's output too
        self._cluster: Cluster | None = None
        if settings.scheduler:
            if find_spec("distributed") is None:
                raise InputError("a scheduler needs Dask: install swt-audit with its extra `dask`")
            from swt_audit.engine.cluster import coordinator

            self._cluster = coordinator.Cluster(
                settings.scheduler, sandbox=sandbox, stays_open=stays_open
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnects from the cluster, if there is one."""
        if self._cluster:
            self._cluster.close()

    def with_settings(self, settings: Settings) -> Self:
        """Returns this session with other settings for one command."""
        for name in sorted(_FIXED):
            if getattr(settings, name) != getattr(self.settings, name):
                raise InputError(f"{name} is fixed when a Session is opened; give it there")
        other = copy.copy(self)
        other.settings = settings
        return other

    def for_job(self) -> Self:
        """Returns this session with its own record of what may change the job's output."""
        other = copy.copy(self)
        other.transient_errors, other.is_portable = Troubles(), True
        return other

    def warm(self, task: Task, key: str, make: Callable[[], _Item]) -> _Item:
        """Returns what an open session keeps for a task. Call it while `holding` the task."""
        if not self._stays_open:
            return make()
        # Pruning the cache removes this file with the task's files, which what is kept relies on.
        mark = self.backends.trees.pool(task.repo or task.instance_id) / "kept"
        make_once(mark, lambda folder: (folder / "id").write_text(uuid.uuid4().hex))
        kept: _Item = self._warm.get(key, (mark / "id").read_text(), make)
        return kept

    def forget(self, key: str) -> None:
        """Drops what is kept, and the timeouts that went into it, so that a retry starts anew."""
        if self._stays_open:
            self._warm.forget(key)
            self.executor.forget_timeouts()

    def site(self, task: Task, lock: Lock | None) -> Site:
        """Returns where a task runs, after getting its tree and its image."""
        site = self.backends.site(task, is_locked=bool(lock))
        # An image's tag can move, and another machine may be able to get a missing submodule.
        if site.image or site.warnings or site.tree.missing_submodules:
            self.is_portable = False
        return site

    @property
    def backend_name(self) -> str:
        return "dask" if self._cluster else self.backends.default.name

    def describe(self) -> str:
        if self._cluster:
            return f"the workers of the Dask scheduler at {self.settings.scheduler}"
        return self.backends.describe()

    @contextmanager
    def holding(self, task: Task | BadRow) -> Iterator[None]:
        """Keeps whatever the task uses in the cache, until the block ends."""
        repo = getattr(task, "repo", "")
        locked = partial(self.store.environments, repo)
        with (
            self._cap.during_task(),
            using_repository(self.cache, repo or task.instance_id, locked),
        ):
            yield

    def each(self, function: Callable[[_Item], Output], items: Sequence[_Item]) -> list[Output]:
        """Maps a function over items of one job, so that their trials can run side by side."""
        if len(items) < 2 or self.jobs == 1:
            return list(map(function, items))
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(cancellation.bind(function), items))

    def run_jobs(
        self, jobs: Sequence[Job[Output]], start: Start[Output], *, in_order: bool = False
    ) -> Generator[tuple[Job[Output], Output], None, None]:
        """Yields each job with its output as it finishes. Closing this cancels the rest."""

        def work(job: Job[Output]) -> tuple[Job[Output], Output]:
            try:
                return job, self.for_job().run_job(start(job))
            except Exception as error:
                return job, job.failed(as_task_error(error))

        waiting = (
            [[(job, 1.0) for job in jobs]]
            if in_order or len(jobs) < 2
            else lanes(jobs, self.store.durations())
        )
        if self._cluster:
            waiting.sort(key=lambda lane: -sum(seconds for _, seconds in lane))
            yield from self._cluster.run_jobs([j for lane in waiting for j, _ in lane], start, self)
        else:
            self.executor.forget_timeouts()
            yield from run_in_lanes(waiting, work, self.jobs)
            self._cap.enforce()

    def run_job(self, job: Job[Output]) -> Output:
        """Runs a job on this thread, unless its output is in the store."""
        if isinstance(task := job.task, BadRow):
            raise TaskError(Status.BAD_ROW, task.reason)
        with self.holding(task):
            # With the network, an output also depends on what answers.
            if job.stores_rows or job.inputs() is None or self.settings.network:
                return job.run(self, task)
            try:
                site = self.site(task, job.lock)
            except (TaskError, SandboxError):  # the job meets it too, and may do a part of its work
                return job.run(self, task)
            output: Output | None = self.store.output(self._key(job, site))
            if output is None or self.settings.retry_partial:
                output = job.run(self, task)
                if job.is_lasting(output) and not self.transient_errors:
                    self.store.save_output(self._key(job, site), output)
            return output

    def _key(self, job: Job[Any], site: Site) -> str:
        return output_key(job, self.settings, self.circumstances(site))

    def circumstances(self, site: Site) -> object:
        """Returns what a task's results rest on here. A search for its environment changes that."""
        locks = [one.lock for one in self.store.proven(site.task.repo, site.task.instance_id)]
        return site.identity, site.tree.key, site.warnings, locks
