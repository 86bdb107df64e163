"""The lines that a diff adds and removes, by file. It needs no tree."""

from dataclasses import dataclass

from swt_audit.source.patches.diff_text import Section, read_diff
from swt_audit.source.patches.refusal import PatchRefused


@dataclass(frozen=True)
class LineChanges:
    path: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    is_new: bool = False

    @property
    def size(self) -> int:
        return len(self.added) + len(self.removed)


def _of(section: Section) -> LineChanges:
    name = section.new or section.old or ""
    lines = [line for hunk in section.hunks for line in hunk.lines]
    added, removed = (
        tuple(line.text.rstrip("\r\n") for line in lines if line.marker == marker)
        for marker in "+-"
    )
    path = name[2:] if name.startswith(("a/", "b/")) else name
    return LineChanges(path, added, removed, is_new=section.old is None)


def line_changes(diff: str) -> list[LineChanges]:
    """Returns nothing for text that cannot be read as a diff."""
    try:
        return list(map(_of, read_diff(diff)[0])) if diff.strip() else []
    except PatchRefused:
        return []
