"""Measures how much of the other fixes' changes each fix makes too.

A fix that leaves out a place which others mend overlaps them less.
"""

from collections.abc import Sequence
from statistics import fmean

from swt_audit.source.patches.edits import EditedTree


def _changed_lines(fix: EditedTree) -> set[tuple[str, bool, bytes]]:
    """Returns each line of code with its file, and whether it is added or removed."""
    return {
        (edit.path, is_added, line)
        for edit in fix.edits
        if edit.path.endswith((".py", ".pyx"))
        for is_added, lines in ((False, edit.old), (True, edit.new))
        for line in map(bytes.strip, lines)
        if line and not line.startswith(b"#")
    }


def overlaps(fixes: Sequence[EditedTree]) -> list[float]:
    """Returns, for each fix, the mean share of another's changed lines that it has too."""
    lines = list(map(_changed_lines, fixes))

    def overlap(own: set[tuple[str, bool, bytes]]) -> float:
        shares = [len(own & other) / len(other) for other in lines if other and other is not own]
        return round(fmean(shares or [0]), 4)

    return list(map(overlap, lines))
