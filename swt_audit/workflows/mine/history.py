"""Lists the commits and merged pull requests in a Git history that could become tasks."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError
from swt_audit.core.urls import without_credentials
from swt_audit.source.git.repository import Repositories, Repository

_FIELDS = "%H%n%P%n%ct%n%an%n%B"
_PULL_REQUEST = re.compile(r"Merge pull request #(\d+)\b|.*\(#(\d+)\)\s*$")
_BOT = re.compile(r"(?i)\bbot\b|dependabot|renovate|github.actions|semantic.release")


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    when: datetime
    message: str
    is_by_bot: bool = False

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def pull_request(self) -> str | None:
        found = _PULL_REQUEST.match(self.subject)
        return found and (found[1] or found[2])


def _commits(repository: Repository, *arguments: str) -> list[Commit]:
    commits = []
    for entry in repository.log(_FIELDS, *arguments):
        sha, parents, seconds, author, message = entry.split("\n", 4)
        when = datetime.fromtimestamp(int(seconds), UTC)
        is_by_bot = bool(_BOT.search(author))
        commits.append(Commit(sha, tuple(parents.split()), when, message.strip(), is_by_bot))
    return commits


def merged_by(repository: Repository, commit: Commit) -> list[Commit]:
    """Returns the commits that a merge brings in, oldest first."""
    if len(commit.parents) < 2:
        return []
    return _commits(repository, "--no-merges", "--reverse", f"{commit.parents[0]}..{commit.sha}")


def _changes(repository: Repository, span: str, since: date | None) -> Iterator[Commit]:
    """Yields each commit or merged pull request. Any other merge is replaced by what it merged."""
    recent = [f"--since={since}T00:00:00Z"] if since else []
    spans = [span]
    while spans:
        for commit in _commits(repository, "--first-parent", *recent, spans.pop()):
            if len(commit.parents) == 1 or (commit.parents and commit.pull_request):
                yield commit
            else:
                spans += (f"{commit.parents[0]}..{side}" for side in commit.parents[1:])


def history(
    repository: Repository, branch: str, since: date | None, until: date | None
) -> list[Commit]:
    """Returns the changes on a branch between two days, newest first."""
    units = {one.sha: one for one in _changes(repository, repository.resolve(branch), since)}
    chosen = (one for one in units.values() if until is None or one.when.date() <= until)
    return sorted(chosen, key=lambda one: one.when, reverse=True)


def named_commits(repository: Repository, revisions: Sequence[str]) -> list[Commit]:
    """Returns the commits that `--commit` names."""
    shas = dict.fromkeys(map(repository.resolve, revisions))
    commits = [one for sha in shas for one in _commits(repository, "-1", sha)]
    for commit in commits:
        if not commit.parents:
            raise InputError(f"{commit.sha[:10]} has no parent here, so it has no base commit")
    return commits


def open_history(repo: str, cache: Cache, warn: Callable[[str], None]) -> Repository:
    """Opens a path, a URL or an owner/name, and updates it if it is our own clone."""
    path = Path(repo).expanduser()
    repository = Repositories(cache).open(str(path.resolve()) if path.is_dir() else repo)
    if gap := repository.update():
        warn(f"the history of {without_credentials(repo)} is not whole: {gap}")
    return repository
