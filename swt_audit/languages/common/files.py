"""A tree with changes laid over it, for reading."""

import json
import posixpath
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from swt_audit.core.lazy import lazy
from swt_audit.source.changes import Changes
from swt_audit.source.trees import Tree


def join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def relative(path: str, folder: str) -> str:
    """Returns the path from that folder, in a form that no program reads as an option."""
    return f"./{posixpath.relpath(path, folder)}"


def in_folder(folder: str, words: Iterable[str]) -> str:
    """Returns the shell command that runs these words in a folder of the tree."""
    start = "" if folder == "." else f"cd {shlex.quote(f'./{folder}')} && "
    return start + shlex.join(words)


def is_under(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def table(document: object, *keys: str) -> dict[str, Any]:
    """Returns the table at these keys of a manifest, or {} if something else is there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


@dataclass(frozen=True)
class Files:
    tree: Tree
    changes: Changes = field(default_factory=dict)

    @lazy
    def paths(self) -> list[str]:
        return sorted(path for path in {*self.tree.paths, *self.changes} if path in self)

    @lazy
    def folders(self) -> set[str]:
        return {folder for path in self.paths for folder in self.above(path)}

    def __contains__(self, path: str) -> bool:
        return self.changes[path] is not None if path in self.changes else path in self.tree.entries

    def text(self, path: str) -> str:
        if path not in self.changes:
            return self.tree.text(path)
        file = self.changes[path]
        return file.content.decode("utf-8-sig", errors="replace") if file else ""

    def document(self, path: str) -> dict[str, Any]:
        """Returns a TOML or JSON file's content, or {} if it is missing or malformed."""
        try:
            return table((tomllib.loads if path.endswith(".toml") else json.loads)(self.text(path)))
        except (ValueError, RecursionError):
            return {}

    @staticmethod
    def above(path: str) -> Iterator[str]:
        """Yields the folders that hold the path, the innermost first."""
        while path != ".":
            yield (path := folder_of(path))

    def folders_with(self, path: str, *names: str) -> list[str]:
        """Returns the folders above the path that have one of these files, the innermost first."""
        return [one for one in self.above(path) if any(join(one, name) in self for name in names)]
