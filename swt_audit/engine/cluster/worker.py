"""What runs on a Dask worker. It uses the worker's own cache, mirrors and backend."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from distributed import get_client, get_worker

from swt_audit.benchmarks.task import Task
from swt_audit.benchmarks.task_files import unpack_folders
from swt_audit.core import cancellation
from swt_audit.core.errors import SwtAuditError, as_task_error
from swt_audit.core.resources import code_digest
from swt_audit.core.settings import Settings
from swt_audit.engine.cluster.calls import Proxy
from swt_audit.engine.job import Job
from swt_audit.engine.session import Session
from swt_audit.engine.store import StoredLock
from swt_audit.source.changes import File
from swt_audit.source.trees import Tree, Trees, add_to_pool

_POLL_SECONDS = 0.5
_opening = threading.Lock()


@dataclass(frozen=True)
class Request:
    job: Job[Any]
    settings: Settings
    sandbox: bool
    folders: Mapping[str, Mapping[str, File]]  # of the task's verifier and Dockerfile, by path
    commit: str | None  # given if the coordinator has the repository, and can send its files
    open_session: str | None = None  # the name of the coordinator's, if it stays open


@dataclass(frozen=True)
class Reply:
    output: Any
    is_lasting: bool = False  # whether another worker, on another day, would give the same
    proven: Sequence[StoredLock] = ()


@dataclass(frozen=True)
class Unfit:
    """A worker can run no job."""

    address: str
    reason: str


@lru_cache(maxsize=4)
def _session(name: str, settings: Settings, sandbox: bool, stays_open: bool) -> Session:
    """Returns one session for each call of `run_jobs`, or for each session that stays open."""
    return Session(settings, sandbox=sandbox, stays_open=stays_open)


def _tree(task: Task, commit: str, trees: Trees, coordinator: Proxy) -> Tree:
    """Returns the task's tree, fetching from the coordinator the files that this worker lacks."""
    if tree := trees.nearby(task.repo, commit):
        return tree
    tree = Tree(coordinator.listing(task.repo, commit), commit, trees.pool(task.repo), trees)
    if missing := [path for path in tree.paths if not tree.pooled(path).exists()]:
        for path, content in coordinator.files(task.repo, commit, missing).items():
            add_to_pool(tree.pool, tree.entries[path], content)
    return tree


def _reply(request: Request, session: Session, coordinator: Proxy) -> Reply:
    job, trees = request.job, session.backends.trees
    assert isinstance(task := job.task, Task)
    with session.holding(task), ExitStack() as stack:
        if request.commit:
            tree = _tree(task, request.commit, trees, coordinator)
            stack.enter_context(trees.using(task.repo, task.base_commit, tree))
        task = unpack_folders(task, request.folders, session.cache)
        output = session.run_job(replace(job, task=task))
        is_lasting = job.is_lasting(output) and session.is_portable and not session.transient_errors
        return Reply(output, is_lasting, session.store.proven(task.repo, task.instance_id))


def _run(coordinator: Proxy, queue: str, number: int, threads: int, address: str) -> Reply | Unfit:
    request: Request | Reply = coordinator.request(number)
    if isinstance(request, Reply):  # the job ended as it began
        return request
    jobs = request.settings.jobs or threads
    settings = replace(request.settings, jobs=jobs, cache=None, scheduler=None)
    try:
        with _opening:
            name = request.open_session
            session = _session(name or queue, settings, request.sandbox, bool(name))
    except SwtAuditError as error:
        return Unfit(address, str(error))
    try:
        return _reply(request, session.for_job(), coordinator)
    except Exception as error:
        return Reply(request.job.failed(as_task_error(error)))


def run_job(number: int, code: str, queue: str) -> Reply | Unfit:
    """Runs a job as a Dask task. It ends early if its future is cancelled or its client dies."""
    worker, cancelled = get_worker(), threading.Event()
    if code != code_digest():
        return Unfit(worker.address, "it has another version of swt-audit than the coordinator")
    own = worker.state.tasks[worker.get_current_task()]
    arguments = (Proxy(get_client(), queue), queue, number, worker.state.nthreads, worker.address)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(cancellation.bind(_run, cancelled), *arguments)
        while not wait([running], _POLL_SECONDS).done:
            if own.state == "cancelled":
                cancelled.set()
    return running.result()
