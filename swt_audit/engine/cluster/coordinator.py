"""Hands jobs to a Dask cluster, which places and retries them. No task's code runs here."""

from __future__ import annotations

import logging
import queue
import re
import threading
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from distributed import Client, Future, KilledWorker

from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.benchmarks.task_files import pack_folders
from swt_audit.core import cancellation
from swt_audit.core.cache import digest
from swt_audit.core.coordinator_only import CoordinatorOnly
from swt_audit.core.errors import InputError, Status, SwtAuditError, TaskError, as_task_error
from swt_audit.core.resources import code_digest
from swt_audit.engine.cluster import worker
from swt_audit.engine.cluster.calls import CallServer
from swt_audit.engine.cluster.worker import Reply, Request, Unfit
from swt_audit.engine.job import Job, Output
from swt_audit.engine.output_cache import output_key
from swt_audit.source.snapshots import Snapshot

if TYPE_CHECKING:
    from swt_audit.engine.session import Session, Start

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 600  # for a batch system to start a worker
_POLL_SECONDS = 1
_FULL_ID = re.compile(r"[0-9a-f]{40}")

_log = logging.getLogger(__name__)


class _Jobs(CoordinatorOnly):
    """The jobs of one call. Workers fetch each as they begin it, and then the files they lack."""

    def __init__(
        self, start: Start[Any], session: Session, sandbox: bool, open_session: str | None
    ) -> None:
        self.open_session = open_session
        self.waiting: list[Job[Any]] = []
        self._start, self._session, self._sandbox = start, session, sandbox
        self._trees = session.backends.trees
        self._begun: dict[int, Job[Any]] = {}

    def _commit(self, job: Job[Any]) -> str | None:
        """Returns the task's commit, if its repository is a path or a mirror here."""
        task = job.task
        if not (isinstance(task, Task) and task.repo and job.needs_tree):
            return None
        tree = self._trees.nearby(task.repo, task.base_commit)
        if tree is None and task.setup_patch:
            tree = self._trees.nearby(task.repo, "HEAD")
        return tree.commit if tree else None

    def key(self, job: Job[Any]) -> str | None:
        """Returns the key of its output. A task that names a branch elsewhere has none."""
        if job.inputs() is None or self._session.settings.network:
            return None
        commit, settings = (
            self._commit(job) or getattr(job.task, "base_commit", ""),
            self._session.settings,
        )
        where = ("dask", settings.backend, settings.env_source, settings.base_image, commit)
        return output_key(job, settings, where) if _FULL_ID.fullmatch(commit) else None

    def begun(self, number: int) -> Job[Any]:
        return self._begun.get(number, self.waiting[number])

    def request(self, number: int) -> Request | Reply:
        job = self.waiting[number]
        try:
            if number in self._begun:
                _log.warning("a worker was lost or left out; %s is run again", job.name)
            else:
                self._begun[number] = self._start(job)
            job = self._begun[number]
            if isinstance(job.task, BadRow):
                raise TaskError(Status.BAD_ROW, job.task.reason)
            folders = pack_folders(job.task)
            settings, commit = self._session.settings, self._commit(job)
            return Request(job, settings, self._sandbox, folders, commit, self.open_session)
        except Exception as error:
            return Reply(job.failed(as_task_error(error)))

    def listing(self, repo: str, commit: str) -> Snapshot:
        return Snapshot.of(self._trees.at(repo, commit))

    def files(self, repo: str, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        tree = self._trees.at(repo, commit)
        blobs = tree.repository.blobs([tree.entries[path] for path in paths])
        return {entry.path: content for entry, content in blobs if content is not None}


class Cluster:
    def __init__(self, address: str, *, sandbox: bool, stays_open: bool = False) -> None:
        self._open_session = uuid.uuid4().hex if stays_open else None
        self._connecting = threading.Lock()
        self._address, self._sandbox = address, sandbox
        self._client: Client | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def _connect(self) -> Client:
        try:
            with self._connecting:
                self._client = client = self._client or Client(
                    self._address, timeout=_CONNECT_SECONDS, set_as_default=False
                )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {self._address} ({error}). "
                "`dask scheduler` starts one, and prints its address."
            ) from error
        return client

    def run_jobs(
        self, jobs: Sequence[Job[Output]], start: Start[Output], session: Session
    ) -> Generator[tuple[Job[Output], Output], None, None]:
        """Yields stored outputs first. If all are stored, the scheduler is not needed."""
        sent, store = _Jobs(start, session, self._sandbox, self._open_session), session.store
        for job in jobs:
            key = None if session.settings.retry_partial else sent.key(job)
            if (output := store.output(key) if key else None) is None:
                sent.waiting.append(job)
            else:
                yield job, output
        if not sent.waiting:
            return
        client = self._connect()
        try:
            with closing(_replies(client, sent)) as replies:
                for number, reply in replies:
                    for proven in reply.proven:
                        store.adopt(proven)
                    if reply.is_lasting and (key := sent.key(sent.begun(number))):
                        store.save_output(key, reply.output)
                    yield sent.waiting[number], reply.output
        except Exception as error:
            if isinstance(error, SwtAuditError) or _answers(client):
                raise
            self.close()
            raise SwtAuditError(
                f"the scheduler at {self._address} was lost. "
                "Finished rows are kept, and the same command continues from here."
            ) from error


def _answers(client: Client) -> bool:
    with suppress(Exception):
        return client.nthreads(callback_timeout=2) is not None
    return False


def _fit_workers(client: Client, unfit: Mapping[str, str]) -> list[str]:
    """Returns the workers that may run jobs, after waiting for one if the cluster has none."""
    waited = 0
    while not (present := list(client.nthreads())):
        if not waited:
            _log.warning("the scheduler has no worker; waiting for one")
        if (waited := waited + _POLL_SECONDS) > _PATIENCE_SECONDS:
            raise SwtAuditError(
                f"no worker came in {_PATIENCE_SECONDS} s; `dask worker` starts one"
            )
        cancellation.sleep(_POLL_SECONDS)
    if all(address in unfit for address in present):
        raise SwtAuditError(f"no worker can run tasks. {present[0]}: {unfit[present[0]]}")
    return [address for address in present if address not in unfit]


def _replies(client: Client, jobs: _Jobs) -> Generator[tuple[int, Reply], None, None]:
    """Yields each waiting job's number and reply as it finishes."""
    name = f"swt_audit-{uuid.uuid4().hex}"
    pending: dict[Future, int] = {}
    done: queue.SimpleQueue[Future] = queue.SimpleQueue()
    unfit: dict[str, str] = {}
    homes: dict[Future, str] = {}

    def submit(number: int, workers: list[str] | None = None) -> None:
        placed = {"workers": workers, "allow_other_workers": True} if workers else {}
        if jobs.open_session:
            # Rendezvous hashing: every process picks the same worker, which has built the task.
            task = jobs.waiting[number].name
            home = max(_fit_workers(client, unfit), key=lambda address: digest(address, task))
            placed = {"workers": [home]}
        key = f"swt_audit-{uuid.uuid4().hex}"
        future = client.submit(
            worker.run_job, number, code_digest(), name, key=key, priority=-number, **placed
        )
        pending[future] = number
        homes.update({future: home} if jobs.open_session else {})
        future.add_done_callback(done.put)

    with closing(CallServer(client, name, jobs)):
        try:
            for number in range(len(jobs.waiting)):
                submit(number)
            while pending:
                try:
                    future = done.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    cancellation.check()
                    present = _fit_workers(client, unfit)
                    for stranded in [
                        one for one in pending if homes.get(one) not in (None, *present)
                    ]:
                        stranded.cancel()
                        submit(pending.pop(stranded))
                    continue
                if (number := pending.pop(future, -1)) < 0:
                    continue
                try:
                    reply = future.result()
                except KilledWorker:
                    lost = TaskError(Status.CRASH, "several workers were lost while they ran it")
                    reply = Reply(jobs.begun(number).failed(lost))
                if isinstance(reply, Unfit):
                    if reply.address not in unfit:
                        _log.warning("worker %s is left out: %s", reply.address, reply.reason)
                    unfit[reply.address] = reply.reason
                    submit(number, _fit_workers(client, unfit))
                else:
                    yield number, reply
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.cancel(list(pending))
