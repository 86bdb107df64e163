"""`mine`: makes tasks from a repository's history.

A "change" is one commit, or one merged pull request. Each becomes a task, or is dropped.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import InputError, as_task_error
from swt_audit.engine.job import Job
from swt_audit.engine.pipeline import Listener, Workflow, execute
from swt_audit.engine.results.origin import RunInputs
from swt_audit.engine.results.shards import choose_shard
from swt_audit.engine.session import Session
from swt_audit.languages.locks import LockFile
from swt_audit.models.client import Model, ModelUnusable
from swt_audit.models.endpoint import Endpoint
from swt_audit.workflows.finished import Finished
from swt_audit.workflows.mine.changes import ChosenChanges, HistorySpan, read_changes
from swt_audit.workflows.mine.folder import ROWS, MiningFolder
from swt_audit.workflows.mine.github import GitHub
from swt_audit.workflows.mine.history import Commit, merged_by
from swt_audit.workflows.mine.job import Candidate, Mined, MineJob
from swt_audit.workflows.mine.splitting import classify_paths, patches
from swt_audit.workflows.mine.statements.issues import Issues
from swt_audit.workflows.mine.statements.writer import Statement, Writer
from swt_audit.workflows.options import DefaultFolder, result_folder


class _MineWorkflow(Workflow[Candidate, Candidate, Finished[dict[str, Any]]]):
    """Git and GitHub are read here, and only the tests run in jobs."""

    in_order = True

    def __init__(
        self,
        changes: ChosenChanges,
        jobs: Sequence[MineJob],
        issues: Issues,
        model: Model | None,
        open_folder: Callable[[str], MiningFolder],
    ) -> None:
        self.rounds, self.total = [jobs], len(jobs)
        self._changes, self._repository = changes, changes.repository
        self._issues, self._model = issues, model
        self._tasks_wanted, self._open_folder = changes.span.limit, open_folder
        self._waiting = deque(job.commit.sha for job in jobs)
        self._held_back: dict[str, Candidate] = {}  # by sha, until earlier jobs end
        self._all_ran = True

    def begin(self, session: Session) -> None:
        self._session, self._locks = session, LockFile.given(session.settings.environments)
        self._folder = self._open_folder(session.backend_name)
        self._changes.earlier.carry_over(self._folder, self._changes.span.retire_before)

    def start(self, job: Job[Candidate]) -> Job[Candidate]:
        """Returns the job with its change split into a fix and tests, or raises `Dropped`."""
        assert isinstance(job, MineJob) and isinstance(job.task, Task)
        commit, session, prompts = job.commit, self._session, self._changes.prompts
        if prompts:
            prompts.requests_of(commit.sha)  # it drops a change that has none
        paths = self._repository.differing(commit.parents[0], commit.sha)
        classify_paths(paths)  # it drops most changes, which saves listing their trees
        with session.holding(job.task):
            before, after = (
                session.backends.trees.at(job.repo, sha) for sha in (commit.parents[0], commit.sha)
            )
            fix, tests = patches(before, after, paths, session.cache)
            version = re.search(r"\d+\.\d+", before.description)
        draft = replace(
            job.task,
            instance_id=self._changes.names[commit.sha],
            base_commit=before.commit,
            patch=fix,
            test_patch=tests,
            version=version[0] if version else "",
        )
        if prompts:
            prompts.text_of(commit.sha, fix + tests)  # it drops one with a secret
        return replace(job, task=draft, lock=self._locks.find(draft))

    def _with_statement(self, job: Job[Candidate], mined: Mined) -> Candidate:
        commit, prompts = mined.commit, self._changes.prompts
        try:
            if prompts:
                patches = mined.task.patch + mined.task.test_patch
                found = Statement(prompts.text_of(commit.sha, patches), "transcript")
            else:
                found = self._issues.of(commit, merged_by(self._repository, commit))
            writer = Writer(mined.task, mined.demands, mined.behaviour)
            statement = writer.written(found, self._model)
        except ModelUnusable:
            raise
        except Exception as error:
            return job.failed(as_task_error(error))
        task = replace(mined.task, problem_statement=statement.text, hints_text=statement.hints)
        whole = replace(mined, task=task, statement=statement)
        return Candidate(
            mined.commit, whole, None, statement.failure, is_error=bool(statement.failure)
        )

    def add(self, job: Job[Candidate], output: Candidate) -> Iterator[Candidate]:
        """Yields in the history's order, so that a limit gives the same tasks with any `--jobs`."""
        self._held_back[output.commit.sha] = (
            self._with_statement(job, output.mined) if output.mined else output
        )
        while self._waiting and self._waiting[0] in self._held_back and not self.has_enough():
            candidate = self._held_back.pop(self._waiting.popleft())
            self._folder.add(candidate)
            self._all_ran &= not candidate.is_error
            if candidate.mined and self._tasks_wanted:
                self._tasks_wanted -= 1
            yield candidate

    def has_enough(self) -> bool:
        return self._tasks_wanted == 0

    def finish(self) -> Finished[dict[str, Any]]:
        return self._folder.finish(all_ran=self._all_ran)


def mine(
    repo: str,
    span: HistorySpan,
    session: Session,
    *,
    github: bool,
    for_harbor: bool,
    endpoint: Endpoint | None = None,
    out: Path | DefaultFolder,
    listener: Listener,
) -> Finished[dict[str, Any]]:
    """Writes the tasks that the span's changes make to a result folder, and returns their rows.

    `github` takes statements from linked issues. `for_harbor` also writes a Harbor folder per task.
    The `endpoint`'s model rewrites the statements that are built from commit messages and tests.
    """
    settings = session.settings
    if span.limit and settings.shard:
        raise InputError(
            "a shard cannot tell which tasks are the newest; give --since, not --limit"
        )
    if span.refresh and settings.shard:
        raise InputError("each shard would carry the same tasks over; refresh without --shard")
    changes = read_changes(repo, span, session.cache, partial(listener.note, kind="warning"))
    for_harbor |= changes.earlier.has_harbor_folders
    repository, commits, on_github = changes.repository, changes.commits, changes.on_github

    def job_for(commit: Commit) -> MineJob:
        when = f"{commit.when:%Y-%m-%dT%H:%M:%SZ}"
        task = Task(  # a placeholder, which `_MineWorkflow.start` fills in
            instance_id=commit.sha,
            repo=repository.name,
            base_commit="",
            patch="",
            test_patch="",
            fail_to_pass=(),
            created_at=when,
        )
        return MineJob(
            task=task, commit=commit, for_harbor=for_harbor, has_request=bool(span.transcripts)
        )

    jobs, shas = list(map(job_for, commits)), [commit.sha for commit in commits]
    shard, shard_shas = choose_shard(settings, [job.task for job in jobs], shas, for_harbor, github)
    origin = RunInputs.of(
        repo,
        chosen=[[str(span)]],
        also_read=[settings.environments, span.refresh and span.refresh / ROWS],
    )
    part = "-{}-of-{}".format(*settings.shard) if settings.shard else ""
    path = result_folder(out, f"{changes.project}-mined{part}", origin)
    open_folder = partial(
        MiningFolder,
        path,
        repository.name,
        origin=origin.including(shas, for_harbor, github, endpoint and endpoint.model),
        shard=shard,
    )
    client = GitHub(on_github, session.cache.folder("github")) if github and on_github else None
    shard_jobs = [job for job in jobs if job.commit.sha in shard_shas]
    model = Model(endpoint, path) if endpoint else None
    workflow = _MineWorkflow(changes, shard_jobs, Issues(client), model, open_folder)
    finished = execute(workflow, session, listener)
    if model:
        listener.note(str(model.spending))
    return finished
