"""A source repository, read through GitPython. Mirrors and local paths are never written."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import git
from filelock import FileLock

from swt_audit.cache import Cache, make_once
from swt_audit.errors import Status, TaskError, blame_full_disk

GITHUB = "https://github.com"
SUBMODULE_MODE = "160000"
WITHOUT_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

_GITHUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
GITHUB_URL = re.compile(r"(?:https?://|git://|git@)github\.com[/:](\w[\w.-]*/[\w.-]+?)(?:\.git)?/?")
_URL = re.compile(r"(?:https?|git|ssh|file)://.+|\w[\w.-]*@[\w.-]+:.+")
_NO_ROUTE = re.compile(r"(?i)timeout|timed out|not resolve|failed to connect|unreachable")
_LISTED = re.compile(r"(\d+) \w+ (\w+)\t([^\0]*)\0")
_WITH_USER = re.compile(r"^(?:https?|ssh)://[^/@]*@")
_PROBE_SECONDS = 8
_FETCH_SECONDS = 600
_ADVICE = "To use local copies, set SWT_AUDIT_MIRRORS to a folder of <owner>__<name> repositories."


class Entry(NamedTuple):
    mode: str
    sha: str
    path: str


def _github_name(location: str) -> str | None:
    if on_github := GITHUB_URL.fullmatch(location):
        return on_github.group(1)
    return location if _GITHUB_NAME.fullmatch(location) else None


def _first_line(error: git.GitCommandError) -> str:
    return str(error.stderr).strip().removeprefix("stderr: '").rstrip("'").strip().split("\n")[0]


def create_repository(folder: Path, files: Mapping[str, bytes], when: str) -> None:
    """A repository with one commit on `main`, whose id depends on nothing but the arguments."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    commit_folder(folder, when)


def commit_folder(folder: Path, when: str) -> None:
    command = git.Git(folder)
    identity = {"NAME": "swt-audit", "EMAIL": "sample@example.invalid", "DATE": when}
    command.update_environment(
        **WITHOUT_USER_SETTINGS,
        GIT_DIR=str(folder / ".git"),
        GIT_WORK_TREE=str(folder),
        **{
            f"GIT_{who}_{key}": identity[key] for who in ("AUTHOR", "COMMITTER") for key in identity
        },
    )
    command.init("--initial-branch=main")
    command.add("--all", "--force")
    command.commit("--message=Add the project")


@dataclass(frozen=True)
class Repository:
    name: str
    folder: Path
    remote: str | None = None

    def _git(self) -> git.Git:
        command = git.Git(self.folder)
        # Naming the Git folder stops Git from settling on a repository further up.
        inner = self.folder / ".git"
        git_dir = inner if inner.exists() else self.folder
        command.update_environment(GIT_DIR=str(git_dir), GIT_TERMINAL_PROMPT="0")
        return command

    def resolve(self, revision: str) -> str:
        """The commit's full id, fetching it if the repository is our own clone."""
        found = self._lookup(revision)
        if found is None and self.remote:
            with FileLock(f"{self.folder}.lock"):
                try:
                    self._git().fetch("--", self.remote, revision)
                    found = self._lookup(revision) or self._lookup("FETCH_HEAD")
                except git.GitCommandError as error:
                    blame_full_disk(str(error))
                    found = self._lookup(revision)  # another process may have fetched it
        if found is None:
            source = self.remote or self.folder
            raise TaskError(Status.REPOSITORY_UNAVAILABLE, f"commit {revision} is not in {source}")
        return found

    def _lookup(self, revision: str) -> str | None:
        arguments = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return self._git().rev_parse(*arguments, with_exceptions=False) or None

    def date(self, commit: str) -> date:
        seconds = self._git().show("--no-patch", "--no-show-signature", "--format=%ct", commit)
        return datetime.fromtimestamp(int(seconds), UTC).date()

    def describe(self, commit: str) -> str:
        """`<tag>-<distance>-g<id>`, or nothing where no tag comes before the commit."""
        arguments = ("--tags", "--long", "--match", "*[0-9].[0-9]*", commit)
        return str(self._git().describe(*arguments, with_exceptions=False))

    def log(self, form: str, *arguments: str) -> list[str]:
        options = ("-z", "--no-show-signature", "--encoding=UTF-8", f"--format={form}")
        output = self._git().log(*options, *arguments, "--", stdout_as_string=False)
        return list(filter(None, output.decode(errors="replace").split("\0")))

    def differing(self, first: str, second: str) -> list[str]:
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules")
        output = self._git().diff_tree(*options, first, second, stdout_as_string=False)
        return list(filter(None, os.fsdecode(output).split("\0")))

    def update(self) -> str | None:
        """Bring our own clone up to date. Returns why its history may not be whole."""
        if self.remote:
            try:
                with FileLock(f"{self.folder}.lock"):
                    self._follow(self.remote)
            except git.GitCommandError as error:
                return f"its newest commits could not be fetched ({_first_line(error)})"
        if self._git().rev_parse("--is-shallow-repository") == "true":
            return "it is a shallow clone; `git fetch --unshallow` brings the rest"
        return None

    def _follow(self, remote: str) -> None:
        """Tags move, branches are replaced, and the default one is renamed."""
        command, options = self._git(), ("--quiet", "--tags", "--force", "--prune", "--")
        listed = command.ls_remote(
            "--symref", "--", remote, "HEAD", kill_after_timeout=_PROBE_SECONDS
        )
        command.fetch(
            *options, remote, "refs/heads/*:refs/heads/*", kill_after_timeout=_FETCH_SECONDS
        )
        if default := re.match(r"ref: (refs/heads/\S+)", str(listed)):
            command.symbolic_ref("HEAD", default[1])

    def github_name(self) -> str | None:
        """By what it was called, or by its origin."""
        origin = self._git().config("--get", "remote.origin.url", with_exceptions=False)
        by_origin = GITHUB_URL.fullmatch(_WITH_USER.sub("https://", origin))
        return _github_name(_WITH_USER.sub("https://", self.name)) or (by_origin and by_origin[1])

    def entries(self, commit: str) -> list[Entry]:
        listing = self._git().ls_tree("-r", "-z", commit, stdout_as_string=False)
        return list(map(Entry._make, _LISTED.findall(os.fsdecode(listing))))

    def blobs(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
        """Each entry's content; None where a partial copy of the repository lacks it."""
        command = self._git()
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
        listing = self._git().config(*arguments, with_exceptions=False)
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
        self._unreachable: dict[str, str] = {}

    def nearby(self, location: str, *, public: bool = False) -> Repository | None:
        """A mirror or a path."""
        name = _github_name(location)
        if name and (mirrors := os.environ.get("SWT_AUDIT_MIRRORS")):
            for suffix in ("", ".git"):
                mirror = Path(mirrors).expanduser() / (name.replace("/", "__") + suffix)
                if mirror.is_dir():
                    return Repository(location, mirror.resolve())
        path = Path(os.path.expanduser(location))
        is_local = (path / ".git").exists() or (path / "HEAD").exists()
        return Repository(location, path.resolve()) if is_local and not public else None

    def open(self, location: str, *, public: bool = False) -> Repository:
        """A `public` one is never read from a path, nor cloned with the user's credentials."""
        if repository := self.nearby(location, public=public):
            return repository
        if name := _github_name(location):
            return self._clone(
                location, f"{GITHUB}/{name}", WITHOUT_USER_SETTINGS if public else {}
            )
        if _URL.fullmatch(location):
            return self._clone(location, location, {})
        message = f"{location} is not a Git repository, a URL or an owner/name on GitHub"
        raise TaskError(Status.REPOSITORY_UNAVAILABLE, message)

    def _clone(self, name: str, url: str, settings: dict[str, str]) -> Repository:
        host = urlsplit(url).hostname or url

        def clone(folder: Path) -> None:
            reason = self._unreachable.get(host)
            if reason is None:
                command = git.Git()
                command.update_environment(GIT_TERMINAL_PROMPT="0", **settings)
                try:
                    command.ls_remote("--", url, "HEAD", kill_after_timeout=_PROBE_SECONDS)
                    command.clone("--bare", "--quiet", "--", url, str(folder))
                    return
                except git.GitCommandError as error:
                    blame_full_disk(str(error))
                    reason = _first_line(error)
                    if _NO_ROUTE.search(reason):  # the host's other repositories need no wait
                        self._unreachable[host] = reason
            raise TaskError(
                Status.REPOSITORY_UNAVAILABLE, f"cannot reach {url} ({reason}). {_ADVICE}"
            )

        return Repository(name, make_once(self._cache.of_repository(name) / "git", clone), url)
