"""Reads the work in a benchmark, in a repository's history and in agents' transcripts."""

import difflib
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from operator import itemgetter
from pathlib import Path

from more_itertools import map_reduce

from swt_audit.benchmarks.facts import TaskMetadata, day_of
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.claims.changes import ChangeKind
from swt_audit.claims.requests import Request, read_requests
from swt_audit.claims.transcripts.model import Edit
from swt_audit.core.cache import Cache, digest
from swt_audit.core.errors import InputError, TaskError
from swt_audit.core.text import counted
from swt_audit.source.commit_prefixes import kind_by_prefix, without_prefix
from swt_audit.source.patches.line_changes import LineChanges, line_changes
from swt_audit.workflows.mine.history import history, merged_by, open_history
from swt_audit.workflows.mine.statements.messages import commit_messages
from swt_audit.workflows.profile.kinds import kind_of_change, kind_of_request, kind_of_task
from swt_audit.workflows.profile.work import Work, work_of

REFERENCE = "reference"

Warn = Callable[[str], None]

_LONGEST_TITLE = 120


def _title(text: str) -> str:
    return text.strip().partition("\n")[0].strip()[:_LONGEST_TITLE]


def of_tasks(name: str, tasks: Sequence[Task | BadRow], warn: Warn) -> Iterator[Work]:
    if bad := [task.instance_id for task in tasks if isinstance(task, BadRow)]:
        warn(f"{counted(bad, 'row')} of {name} cannot be read, and are left out")
    for task in (task for task in tasks if isinstance(task, Task)):
        prompt, files = task.problem_statement, line_changes(task.patch)
        kind = kind_of_task(prompt, [*files, *line_changes(task.test_patch)])
        repo, day = TaskMetadata.of(task).repo, day_of(task.created_at)
        title = _title(prompt)
        yield work_of(
            name, task.instance_id, kind, files, prompt=prompt, title=title, repo=repo, day=day
        )


def of_history(
    repo: str, since: date | None, most: int, cache: Cache, warn: Warn
) -> Iterator[Work]:
    """Yields the changes that no bot made: the newest `most`, or as many at random since a day."""
    try:
        repository = open_history(repo, cache, warn)
        commits = [one for one in history(repository, "HEAD", since, None) if not one.is_by_bot]
    except TaskError as error:
        raise InputError(str(error)) from error
    if since and len(commits) > most:
        commits = random.Random(0).sample(commits, most)
    name = repository.github_name() or Path(repository.name).name.removesuffix(".git")
    unread = []
    for commit in commits[:most]:
        diff = repository.diff(commit.parents[0], commit.sha)
        unread += [commit.sha[:10]] if diff is None else []
        if files := line_changes(diff or ""):
            merged = merged_by(repository, commit)
            text = commit_messages(commit, [one for one in merged if not one.is_by_bot])
            if merged and not text:
                continue  # a bot's pull request
            kind = kind_by_prefix(text) or kind_of_change(without_prefix(text), files)
            # A commit's message was written afterwards, so it says nothing of prompts.
            id, day = f"{name}@{commit.sha[:10]}", commit.when.date()
            yield work_of(REFERENCE, id, kind, files, title=_title(text), repo=name, day=day)
    if unread:
        warn(f"this copy of {name} lacks files of {counted(unread, 'commit')}, which are left out")


def _edited(path: str, edits: Iterable[Edit]) -> LineChanges:
    added, removed, is_new = list[str](), list[str](), False
    for edit in edits:
        if edit.old is None:  # the whole file, which replaces the earlier edits
            added, removed, is_new = [], [], True
        old, new = (edit.old or "").splitlines(), edit.new.splitlines()
        for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new).get_opcodes():
            removed += old[i:j] if tag != "equal" else ()
            added += new[k:m] if tag != "equal" else ()
    return LineChanges(path, tuple(added), tuple(removed), is_new)


def _in_project(path: str, folder: str) -> str:
    """Returns the path from the project's root, or "" if it is outside."""
    path, folder = (one.replace("\\", "/").rstrip("/") for one in (path, folder))
    if folder and path.startswith(f"{folder}/"):
        return re.sub(r"^\.claude/worktrees/[^/]+/", "", path.removeprefix(f"{folder}/"))
    if not re.match(r"[/~]|\w:", path):
        return path
    return "" if folder else "/".join(path.split("/")[-3:])


def _files(requests: Sequence[Request]) -> list[LineChanges]:
    edits = (
        (_in_project(change.edit.path, request.folder), change.edit)
        for request in requests
        for change in request.changes()
        if change and change.kind is ChangeKind.EDIT and not change.is_scratch
    )
    by_path = map_reduce(edits, itemgetter(0), itemgetter(1))
    return [_edited(path, own) for path, own in by_path.items() if path]


def of_transcripts(sources: Sequence[str], since: date | None, warn: Warn) -> Iterator[Work]:
    """Yields a piece of work for each request, together with its follow-ups."""

    def first_of(request: Request) -> Request:
        while (
            request.previous
            and not request.is_command
            and (request.is_follow_up or request.cites_the_agent)
        ):
            request = request.previous
        return request

    for first, requests in map_reduce(read_requests(sources, warn), first_of).items():
        files, day = _files(requests), first.when and first.when.date()
        if not (since and day and day < since):
            # A file's path may hold the developer's name.
            id = f"{Path(first.place).name}, turn {first.turn} ({digest(first.place)[:4]})"
            kind = kind_of_request(first.text, files)
            yield work_of(REFERENCE, id, kind, files, prompt=first.text, day=day)
