"""Chooses the changes of a history that `mine` looks at, and names their tasks."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from swt_audit.claims.requests import read_requests
from swt_audit.core.cache import Cache, file_name
from swt_audit.core.errors import InputError, TaskError
from swt_audit.source.git.repository import Repository
from swt_audit.workflows.mine.history import Commit, history, named_commits, open_history
from swt_audit.workflows.mine.refresh import EarlierTasks
from swt_audit.workflows.mine.transcripts.prompts import Prompts
from swt_audit.workflows.mine.transcripts.tracing import Trace, traces


@dataclass(frozen=True, kw_only=True)
class HistorySpan:
    """Which changes of a history to look at."""

    branch: str = "HEAD"
    since: date | None = None
    until: date | None = None
    commits: Sequence[str] = ()
    limit: int | None = None  # stop at this many new tasks; dropped changes do not count
    transcripts: Sequence[str] = ()  # only the changes that their requests produced
    redact: bool = True
    refresh: Path | None = None  # an earlier result folder, whose tasks are carried over
    retire_before: date | None = None


@dataclass(frozen=True)
class ChosenChanges:
    span: HistorySpan
    repository: Repository
    on_github: str | None
    project: str
    commits: Sequence[Commit]  # the newest first
    names: Mapping[str, str]  # of their tasks, by sha
    prompts: Prompts | None
    earlier: EarlierTasks


def _traces(repository: Repository, span: HistorySpan, warn: Callable[[str], None]) -> list[Trace]:
    """Traces the whole history since the first request, so that no span changes a pair."""
    requests = read_requests(span.transcripts, warn)
    days = [request.when.date() for request in requests if request.when]
    first = min(days) - timedelta(days=1) if len(days) == len(requests) else None
    return traces(repository, history(repository, span.branch, first, None), requests)


def _names(project: str, found: Sequence[Trace], taken: set[str]) -> dict[str, str]:
    """Names each task by its first commit, which later commits do not change."""
    firsts = {trace.change.sha: trace.commits[0] for trace in found}
    numbers = Counter(commit.pull_request for commit in firsts.values())

    def name_of(commit: Commit) -> str:
        number = commit.pull_request
        is_free = number and numbers[number] == 1 and f"{project}-{number}" not in taken
        return f"{project}-{number if is_free else commit.sha[:10]}"

    return {sha: name_of(commit) for sha, commit in firsts.items()}


def read_changes(
    repo: str, span: HistorySpan, cache: Cache, warn: Callable[[str], None]
) -> ChosenChanges:
    if span.commits and (span.since or span.until):
        raise InputError("give --commit, or --since and --until, but not both")
    if re.match(r"https?://[^/]*@", repo):
        raise InputError(
            "the tasks would hold that URL's user or token; let Git's credential helper give it"
        )
    earlier = EarlierTasks.read(span.refresh) if span.refresh else EarlierTasks()
    since = max(filter(None, (span.since, span.retire_before)), default=None)
    try:
        repository = open_history(repo, cache, warn)
        if span.commits:
            commits = named_commits(repository, span.commits)
        else:
            commits = history(repository, span.branch, since, span.until)
        found = (
            _traces(repository, span, warn) if span.transcripts else [Trace([c]) for c in commits]
        )
    except TaskError as error:
        raise InputError(str(error)) from error
    prompts = Prompts(found, redact=span.redact) if span.transcripts else None
    wanted, mined = (
        {one.sha for one in commits},
        earlier.commits([c for t in found for c in t.commits]),
    )
    shas = ({commit.sha for commit in trace.commits} for trace in found)
    new = [t for t, own in zip(found, shas, strict=True) if own & wanted and own.isdisjoint(mined)]
    on_github, location = repository.github_name(), repository.name.rstrip("/").removesuffix(".git")
    project = file_name(
        (on_github or re.split(r"[/:]", location.rstrip("/"))[-1]).replace("/", "__")
    )
    names = _names(project, new, set(earlier.locks))
    chosen = [trace.change for trace in new]
    return ChosenChanges(span, repository, on_github, project, chosen, names, prompts, earlier)
