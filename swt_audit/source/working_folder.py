"""Reads what has changed in a checkout. Git is not run there: its settings can name programs."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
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


def _is_pattern(line: str) -> bool:
    """Git passes over a line that is not."""
    with suppress(ValueError, re.error):
        return GitIgnoreSpec.from_lines([line]) is not None
    return False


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
            posixpath.join(folder, ""): GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
            for folder, lines in sorted(rules.items(), reverse=True)
        }

    def __contains__(self, path: str) -> bool:
        owners = (folder for folder in self._specs if path.startswith(folder))
        found = (self._specs[one].check_file(path.removeprefix(one)).include for one in owners)
        return next((one for one in found if one is not None), False)


def _read(name: str, folder: int) -> File | None:
    """Returns a file or a link, and None for anything else."""
    with suppress(FileNotFoundError):
        if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            return File(os.fsencode(os.readlink(name, dir_fd=folder)), "link")
        if stat.S_ISREG(mode := os.lstat(name, dir_fd=folder).st_mode):
            # It may have become a link or a pipe since then.
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(name, flags, dir_fd=folder), "rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, _MOST_BYTES + 1))
            return File(content, "executable" if mode & 0o100 else "plain")
    return None


def _refuse(error: OSError) -> None:
    raise error


def _files(tree: Tree, root: Path) -> Iterator[tuple[str, File]]:
    """Yields what is tracked, or new and not ignored. `fwalk` enters no link, even in a race."""
    ignored, paths = _Ignored(tree), set(tree.paths)
    tracked = {str(parent) for path in paths for parent in Path(path).parents}
    for parent, folders, names, descriptor in os.fwalk(root, onerror=_refuse):
        inside = {n: os.path.relpath(os.path.join(parent, n), root) for n in (*folders, *names)}
        # Submodules are entries, and no paths.
        own = {
            n: p for n, p in inside.items() if n != ".git" and (p in paths or p not in tree.entries)
        }
        wanted = (name for name in folders if name in own)
        folders[:] = [n for n in wanted if own[n] in tracked or f"{own[n]}/" not in ignored]
        for name, path in own.items():
            if (path in paths or path not in ignored) and (file := _read(name, descriptor)):
                yield path, file


def changes_in(tree: Tree, root: Path) -> Changes:
    """Returns how a folder differs from the tree."""
    changes, missing, left = dict[str, File | None](), set(tree.paths), _MOST_BYTES
    try:
        for path, file in _files(tree, root.resolve()):
            missing.discard(path)
            if file != tree.file(path):
                changes[path], left = file, left - len(file.content)
            if left < 0:
                raise InputError(f"the changes in {root} are over {_MOST_BYTES >> 20} MB")
    except OSError as error:
        raise InputError(f"cannot read {error.filename} of {root}: {error.strerror}") from error
    if missing and len(missing) == len(tree.paths):
        raise InputError(f"{root} has none of the task's files; give the root of its checkout")
    # A partial copy of the repository lacks some files itself.
    changes |= {path: None for path in missing if tree.file(path)}
    return dict(sorted(changes.items()))
