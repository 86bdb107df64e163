"""Finds, clones and reads Git repositories. Mirrors and local paths are never written to."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import git
from filelock import FileLock

from swt_audit.core.cache import Cache, make_once
from swt_audit.core.errors import Status, TaskError
from swt_audit.core.urls import Address, without_credentials
from swt_audit.source.git.remotes import RemoteError, Remotes

GITHUB = "https://github.com"
SUBMODULE_MODE = "160000"
WITHOUT_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

_GITHUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_GITHUB_URL = re.compile(
    r"(?:https?://|git://|git@)github\.com[/:](\w[\w.-]*/[\w.-]+?)(?:\.git)?/?"
)
_URL = re.compile(r"(?:https?|git|ssh|file)://.+|\w[\w.-]*@[\w.-]+:.+")
_OVER_SSH = re.compile(r"ssh://|[\w.-]+@")
_LISTED = re.compile(r"(\d+) \w+ (\w+)\t([^\0]*)\0")
_WITH_USER = re.compile(r"^(?:https?|ssh)://[^/@]*@")
_ADVICE = "To use local copies, set SWT_AUDIT_MIRRORS to a folder of <owner>__<name> repositories."

_T = TypeVar("_T")


class Entry(NamedTuple):
    """One line of `git ls-tree`."""

    mode: str
    sha: str
    path: str


def _name_in_github_url(url: str) -> str | None:
    found = _GITHUB_URL.fullmatch(_WITH_USER.sub("https://", url))
    return found[1] if found else None


def _github_name(location: str) -> str | None:
    return location if _GITHUB_NAME.fullmatch(location) else _name_in_github_url(location)


def url_of(location: str) -> str:
    """Returns the GitHub URL for an owner/name, and any other location unchanged."""
    return f"https://github.com/{location}" if _GITHUB_NAME.fullmatch(location) else location


def _try_urls(urls: Sequence[str], ask: Callable[[str], _T]) -> _T:
    """Returns the result for the first URL that works, or raises the first URL's error."""
    errors = []
    for url in urls:
        try:
            return ask(url)
        except RemoteError as error:
            errors.append(error)
    raise errors[0]


def _cannot_reach(url: str, error: RemoteError) -> TaskError:
    message = f"cannot reach {without_credentials(url)} ({error}). {_ADVICE}"
    return TaskError(Status.REPOSITORY_UNAVAILABLE, message)


def create_repository(folder: Path, files: Mapping[str, bytes], when: str) -> None:
    """Writes the files, and commits them with `commit_folder`."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    commit_folder(folder, when)


def commit_folder(folder: Path, when: str) -> None:
    """Makes a repository with one commit on `main`, whose id depends only on files and date."""
    command = git.Git(folder)
    identity = {"NAME": "swt-audit", "EMAIL": "sample@example.invalid", "DATE": when}
    for who in ("AUTHOR", "COMMITTER"):
        command.update_environment(**{f"GIT_{who}_{key}": identity[key] for key in identity})
    folders = {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)}
    command.update_environment(**WITHOUT_USER_SETTINGS, **folders)
    command.init("--initial-branch=main")
    command.add("--all", "--force")
    command.commit("--message=Add the project")


@dataclass(frozen=True)
class Repository:
    name: str
    folder: Path
    urls: tuple[str, ...] = field(default=(), repr=False)  # set for our own clone; tried in order
    remotes: Remotes = field(default_factory=Remotes, compare=False, repr=False)

    def command(self) -> git.Git:
        command = git.Git(self.folder)
        # Naming the Git folder stops Git from settling on a repository further up.
        inner = self.folder / ".git"
        git_dir = inner if inner.exists() else self.folder
        command.update_environment(GIT_DIR=str(git_dir), GIT_TERMINAL_PROMPT="0")
        return command

    def resolve(self, revision: str) -> str:
        """Returns the commit's full id, fetching it if the repository is our own clone."""
        found = self._lookup(revision)
        if found is None and self.urls:
            with FileLock(f"{self.folder}.lock"):
                # Another process may have fetched it meanwhile.
                found = self._lookup(revision) or self._fetch_commit(revision)
        if found is None:
            source = without_credentials(self.urls[0]) if self.urls else self.folder
            raise TaskError(Status.REPOSITORY_UNAVAILABLE, f"commit {revision} is not in {source}")
        return found

    def _fetch(self, refspec: str, *options: str) -> str:
        return _try_urls(
            self.urls, lambda url: self.remotes.fetch(url, self.folder, refspec, *options)
        )

    def _fetch_commit(self, revision: str) -> str | None:
        try:
            self._fetch(revision)
        except RemoteError as error:
            if error.is_refusal:
                return None
            raise _cannot_reach(self.urls[0], error) from error
        return self._lookup(revision) or self._lookup("FETCH_HEAD")

    def _lookup(self, revision: str) -> str | None:
        arguments = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return self.command().rev_parse(*arguments, with_exceptions=False) or None

    def date(self, commit: str) -> date:
        seconds = self.command().show("--no-patch", "--no-show-signature", "--format=%ct", commit)
        return datetime.fromtimestamp(int(seconds), UTC).date()

    def describe(self, commit: str) -> str:
        """Returns `<tag>-<distance>-g<id>`, or "" if no version tag precedes the commit."""
        arguments = ("--tags", "--long", "--match", "*[0-9].[0-9]*", commit)
        return str(self.command().describe(*arguments, with_exceptions=False))

    def log(self, form: str, *arguments: str) -> list[str]:
        options = ("-z", "--no-show-signature", "--encoding=UTF-8", f"--format={form}")
        output = self.command().log(*options, *arguments, "--", stdout_as_string=False)
        return list(filter(None, output.decode(errors="replace").split("\0")))

    def differing(self, first: str, second: str) -> list[str]:
        """Returns the paths that differ between two commits."""
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules")
        output = self.command().diff_tree(*options, first, second, stdout_as_string=False)
        return list(filter(None, os.fsdecode(output).split("\0")))

    def diff(self, first: str, second: str) -> str | None:
        """Returns the diff between two commits, or None where a partial copy lacks a file."""
        options = ("-r", "-p", "-U1", "--find-renames", "--ignore-submodules")
        status, output, _ = self.command().diff_tree(
            *options,
            first,
            second,
            stdout_as_string=False,
            with_extended_output=True,
            with_exceptions=False,
        )
        return None if status else output.decode(errors="replace") + "\n"

    def update(self) -> str | None:
        """Updates our own clone. Returns a warning if the history may be incomplete."""
        if self.urls:
            try:
                with FileLock(f"{self.folder}.lock"):
                    # Forced, since tags move, branches are replaced and the default one is renamed.
                    head = self._fetch("refs/heads/*:refs/heads/*", "--tags", "--force", "--prune")
                    if default := re.match(r"ref: (refs/heads/\S+)", head):
                        self.command().symbolic_ref("HEAD", default[1])
            except RemoteError as error:
                return f"its newest commits could not be fetched ({error})"
        if self.command().rev_parse("--is-shallow-repository") == "true":
            return "it is a shallow clone; `git fetch --unshallow` brings the rest"
        return None

    def github_name(self) -> str | None:
        """Returns its owner/name on GitHub, from the location given or from its origin."""
        origin = self.command().config("--get", "remote.origin.url", with_exceptions=False)
        return _github_name(self.name) or _name_in_github_url(origin)

    def entries(self, commit: str) -> list[Entry]:
        listing = self.command().ls_tree("-r", "-z", commit, stdout_as_string=False)
        return list(map(Entry._make, _LISTED.findall(os.fsdecode(listing))))

    def blobs(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
        """Yields each entry's content, or None where a partial copy of the repository lacks it."""
        command = self.command()
        try:
            for entry in entries:
                try:
                    yield entry, command.get_object_data(entry.sha)[3]
                except ValueError:
                    yield entry, None
        finally:
            command.clear_cache()

    def submodule_urls(self, commit: str) -> dict[str, str]:
        arguments = ("--blob", f"{commit}:.gitmodules", "--list", "-z")
        listing = self.command().config(*arguments, with_exceptions=False)
        values = dict(item.split("\n", 1) for item in listing.split("\0") if "\n" in item)
        return {
            path: values.get(key.removesuffix("path") + "url", "")
            for key, path in values.items()
            if key.endswith(".path")
        }


class Repositories:
    """Finds repositories by GitHub name, URL or path."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._remotes = Remotes()

    def nearby(self, location: str) -> Repository | None:
        """Returns the repository if it is in SWT_AUDIT_MIRRORS or at a local path."""
        location = Address(location)
        name = _github_name(location)
        if name and (mirrors := os.environ.get("SWT_AUDIT_MIRRORS")):
            for suffix in ("", ".git"):
                mirror = Path(mirrors).expanduser() / (name.replace("/", "__") + suffix)
                if mirror.is_dir():
                    return Repository(str(location), mirror.resolve())
        path = Path(os.path.expanduser(location))
        is_local = (path / ".git").exists() or (path / "HEAD").exists()
        if is_local and not _URL.fullmatch(location):
            return Repository(str(location), path.resolve())
        return None

    def open(self, location: str) -> Repository:
        location = Address(location)
        if repository := self.nearby(location):
            return repository
        urls: tuple[str, ...] = (location.full,)
        if (name := _github_name(location)) and location == location.full:
            # Most repositories need no SSH key, and a private one may need it.
            urls = (f"{GITHUB}/{name}", *filter(_OVER_SSH.match, urls))
        elif not _URL.fullmatch(location):
            message = f"{location} is not a Git repository, a URL or an owner/name on GitHub"
            raise TaskError(Status.REPOSITORY_UNAVAILABLE, message)

        def clone(folder: Path) -> None:
            try:
                _try_urls(urls, lambda url: self._remotes.clone(url, folder))
            except RemoteError as error:
                raise _cannot_reach(urls[0], error) from error

        folder = make_once(self._cache.of_repository(location) / "git", clone)
        return Repository(str(location), folder, urls, self._remotes)
