"""Splits a patch into small edits that can be inspected and undone one by one."""

import ast
import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

from swt_audit.core.lazy import lazy
from swt_audit.source.changes import Changes, File
from swt_audit.source.grammars import owners_by_line, syntax_of
from swt_audit.source.python_source import Ancestors, Function, Source, lines_of
from swt_audit.source.syntax import parse
from swt_audit.source.trees import Tree


@dataclass(frozen=True)
class Edit:
    """A run of lines that a patch replaces, inserts or deletes."""

    path: str
    old: tuple[bytes, ...]
    new: tuple[bytes, ...]
    line: int  # in the new file: the first added line, or the line after a deletion
    owner: str  # the dotted name of the function or class that it is in

    @property
    def lines(self) -> range:
        return range(self.line, self.line + len(self.new))

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_code(self) -> bool:
        return any(line.strip()[:1] not in (b"", b"#") for line in self.old + self.new)


class EditedFile:
    def __init__(self, path: str, before: File | None, after: File | None) -> None:
        self.path = path
        self.before = before.content if before else b""
        self.after = after.content if after else b""
        self.is_new = before is None

    @lazy
    def source(self) -> Source | None:
        return Source.of(self.after) if self.path.endswith(".py") else None

    @lazy
    def old_source(self) -> Source | None:
        return Source.of(self.before) if self.path.endswith(".py") else None

    @lazy
    def added(self) -> set[int]:
        return {line for edit in self.edits for line in edit.lines}

    @lazy
    def edits(self) -> list[Edit]:
        old, new = self.before.splitlines(True), self.after.splitlines(True)
        # Large files differ in few places, and the comparison is quadratic.
        same = min(len(old), len(new))
        head = next((n for n in range(same) if old[n] != new[n]), same)
        tail = next((n for n in range(same - head) if old[-n - 1] != new[-n - 1]), same - head)
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 3000)
        return [
            edit
            for tag, i, j, k, m in matcher.get_opcodes()
            if tag != "equal"
            for edit in self._split(tuple(old[i:j]), tuple(new[k:m]), head + k + 1)
        ]

    def _split(self, old: tuple[bytes, ...], new: tuple[bytes, ...], line: int) -> Iterator[Edit]:
        """Yields one edit, or one for each statement of an insertion."""
        lines = range(line, line + len(new))
        cuts = self._statement_starts(lines)[1:] if self.source and not old else []
        for start, end in pairwise([line, *cuts, lines.stop]):
            part = new[start - line : end - line]
            fallback = start if part else start - 1  # a deletion belongs with the line above it
            first = next((start + n for n, text in enumerate(part) if text.strip()), fallback)
            yield Edit(self.path, old, part, start, self._owner_of(first))

    @lazy
    def _owners(self) -> dict[int, str]:
        root = syntax_of(self.path, self.after)
        return owners_by_line(root) if root else {}

    def _owner_of(self, line: int) -> str:
        around = self.source.around(line) if self.source else []
        return around[-1][0] if around else self._owners.get(line, "")

    def _statement_starts(self, lines: range) -> list[int]:
        assert self.source
        whole = [
            lines_of(node)
            for node, _ in self.source.nodes_on_lines(set(lines))
            if isinstance(node, ast.stmt) and lines_of(node)[0] in lines
        ]
        return sorted({own[0] for own in whole if not any(own[0] in o[1:] for o in whole)})

    def without(self, edits: Collection[Edit]) -> bytes:
        """Returns the patched content with those edits undone."""
        lines = self.after.splitlines(True)
        for edit in reversed(self.edits):
            if edit in edits:
                lines[edit.line - 1 : edit.lines.stop - 1] = edit.old
        return b"".join(lines)


class EditedTree:
    """The edits that some changes make to a tree's text files."""

    def __init__(self, tree: Tree, changes: Changes) -> None:
        self._tree = tree
        self._changes = changes
        self.files = {
            path: EditedFile(path, tree.file(path), file)
            for path, file in changes.items()
            if not (file and (file.kind == "link" or b"\0" in file.content))
        }

    @lazy
    def sources(self) -> list[tuple[EditedFile, Source]]:
        return [(file, file.source) for file in self.files.values() if file.source]

    @lazy
    def edits(self) -> list[Edit]:
        return [edit for file in self.files.values() for edit in file.edits if edit.is_code]

    @lazy
    def functions(self) -> list[tuple[str, str]]:
        """The path and name of each changed function, except `__hash__`, which may vary freely."""
        found = [
            (file.path, node.name)
            for file, source in self.sources
            for edit in file.edits
            for line in (edit.lines or [edit.line])
            for _, node in source.around(line)
            if isinstance(node, Function) and node.name != "__hash__"
        ]
        return list(dict.fromkeys(found))

    @lazy
    def owners(self) -> list[tuple[str, str]]:
        """The path and dotted name of each function or class that an edit is directly in."""
        return list(dict.fromkeys((edit.path, edit.owner) for edit in self.edits if edit.owner))

    @lazy
    def old_text(self) -> str:
        """The text of the lines that are replaced or removed."""
        return b"".join(line for edit in self.edits for line in edit.old).decode(errors="replace")

    @lazy
    def new_text(self) -> str:
        return b"".join(line for edit in self.edits for line in edit.new).decode(errors="replace")

    def new_nodes(self) -> Iterator[tuple[EditedFile, ast.AST, Ancestors]]:
        """Yields the syntax nodes on added lines, each with its file and its ancestors."""
        for file, source in self.sources:
            yield from ((file, node, above) for node, above in source.nodes_on_lines(file.added))

    def rewritten(self, path: str, content: bytes) -> Changes:
        file = self._changes[path] or self._tree.file(path)
        return {path: File(content, file.kind if file else "plain")}

    def undoing(self, edits: Collection[Edit]) -> Changes | None:
        """Returns the changes that undo those edits, or None if a file would no longer parse."""
        changes: dict[str, File | None] = {}
        for path in dict.fromkeys(edit.path for edit in edits):
            content = self.files[path].without(edits)
            if self.files[path].source and parse(content) is None:
                return None
            is_gone = self.files[path].is_new and not content
            changes |= {path: None} if is_gone else self.rewritten(path, content)
        return changes
