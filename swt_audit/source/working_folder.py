"""Reads what has changed in a checkout. Git is not run there: its settings can name programs."""

import os
import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from swt_audit.core.errors import InputError
from swt_audit.source.changes import Changes, File
from swt_audit.source.trees import Tree

_ALWAYS_IGNORED = (
    "__pycache__/",
    "*.py[co]",
    ".pytest_cache/",
    "*.egg-info/",
    ".venv/",
    "node_modules/",
    "/target/",
)
_MOST_BYTES = 256 << 20  # of all changed files together


class _Ignored:
    """The base commit's rules, which the folder's own could not have widened."""

    def __init__(self, tree: Tree) -> None:
        rules = {
            posixpath.dirname(path): tree.text(path).splitlines()
            for path in tree.paths
            if posixpath.basename(path) == ".gitignore"
        }
        rules[""] = [*_ALWAYS_IGNORED, *rules.get("", ())]
        self._specs = {
            posixpath.join(folder, ""): GitIgnoreSpec.from_lines(lines)
            for folder, lines in sorted(rules.items(), reverse=True)
        }

    def __contains__(self, path: str) -> bool:
        owners = (folder for folder in self._specs if path.startswith(folder))
        found = (self._specs[one].check_file(path.removeprefix(one)).include for one in owners)
        return next((one for one in found if one is not None), False)


def _entries(tree: Tree, root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the files and links that are tracked, or new and not ignored. It follows no link."""
    ignored, paths = _Ignored(tree), set(tree.paths)
    tracked = {str(parent) for path in paths for parent in Path(path).parents}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        for entry in os.scandir(root / folder):
            path, status = posixpath.join(folder, entry.name), entry.stat(follow_symlinks=False)
            is_submodule = path in tree.entries and path not in paths
            if entry.name == ".git" or is_submodule:
                continue
            if stat.S_ISDIR(status.st_mode):
                waiting += [path] if path in tracked or f"{path}/" not in ignored else []
            elif (entry.is_symlink() or entry.is_file()) and (path in paths or path not in ignored):
                yield path, status


def _read(path: Path, status: os.stat_result, most: int) -> File:
    if stat.S_ISLNK(status.st_mode):
        return File(os.fsencode(path.readlink()), "link")
    # It may have become a link or a pipe since it was listed.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        content = file.read(min(status.st_size, most))
    return File(content, "executable" if status.st_mode & 0o100 else "plain")


def changes_in(tree: Tree, root: Path) -> Changes:
    """Returns how a folder differs from the tree."""
    changes, missing, left = dict[str, File | None](), set(tree.paths), _MOST_BYTES
    try:
        for path, status in _entries(tree, root):
            missing.discard(path)
            changes[path] = file = _read(root / path, status, left + 1)
            if file == tree.file(path):
                del changes[path]
            elif (left := left - len(file.content)) < 0:
                raise InputError(f"the changes in {root} are over {_MOST_BYTES >> 20} MB")
    except OSError as error:
        raise InputError(f"cannot read {error.filename or root}: {error.strerror}") from error
    if missing and len(missing) == len(tree.paths):
        raise InputError(f"{root} has none of the task's files; give the root of its checkout")
    # A partial copy of the repository lacks some files itself.
    changes |= {path: None for path in missing if tree.file(path)}
    return dict(sorted(changes.items()))
