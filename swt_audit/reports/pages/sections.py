"""Builds the diffs and logs that a report shows for one task."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import split_before

from swt_audit.grading.marks import Marks
from swt_audit.reports.pages.page import Diff, DiffLine, Section
from swt_audit.source.patches.headers import unquote

_LONGEST_LOG = 20_000  # characters
_MOST_DIFF_LINES = 2_000
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_HEADINGS = ("diff ", "index ", "--- ", "+++ ", "@@", "new file ", "deleted file ", "\\")


def _numbered(lines: Sequence[str]) -> Iterator[DiffLine]:
    """A hunk's counts tell a removed line that starts with dashes from a file's heading."""
    path, old, new, old_left, new_left = "", 0, 0, 0, 0
    for text in lines:
        sign = text[:1]
        is_in_hunk = {"-": old_left, "+": new_left}.get(sign, 0) > 0
        if not is_in_hunk and text.startswith(_HEADINGS):
            if hunk := _HUNK.match(text):
                old, old_left, new, new_left = map(int, hunk.groups("1"))
            elif text.startswith("+++ "):
                path = unquote(text[4:].partition("\t")[0]).removeprefix("b/")
            elif sign in "d@":
                old = new = old_left = new_left = 0
            yield DiffLine(text, "heading")
            continue
        in_old, in_new = sign != "+", sign != "-"
        numbers = (old or None) if in_old else None, (new or None) if in_new else None
        yield DiffLine(
            text,
            "context" if in_old and in_new else "added" if in_new else "removed",
            "",
            path,
            *numbers,
        )
        old, old_left = old + (in_old and old > 0), old_left - in_old
        new, new_left = new + (in_new and new > 0), new_left - in_new


def _lines(patch: str, marks: Marks) -> Iterator[DiffLine]:
    covered, missed = set(marks.covered), set(marks.missed)
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    for number, line in enumerate(_numbered(lines[:_MOST_DIFF_LINES]), 1):
        code = line.text[1:].strip()
        is_code = line.kind in ("added", "removed") and code and not code.startswith(("#", "//"))
        is_marked = is_code and (number in covered or number in missed)
        yield (
            replace(line, mark="covered" if number in covered else "missed") if is_marked else line
        )
    if rest := len(lines[_MOST_DIFF_LINES:]):
        yield DiffLine(f"… and {rest:,} more lines", "heading")


def diff(title: str, patch: str) -> list[Diff]:
    """Returns the patch as a list of one `Diff`, or an empty list for an empty patch."""
    return [Diff(title, list(_lines(patch, Marks())))] if patch.strip() else []


def gold_diff(patch: str, marks: Marks, meaning: str) -> list[Diff]:
    """Like `diff`, with coverage. `meaning` ends the caption "N of M changed lines ..."."""
    lines = list(_lines(patch, marks))
    covered, missed = (sum(line.mark == kind for line in lines) for kind in ("covered", "missed"))
    caption = f"{covered} of {covered + missed} changed lines {meaning}."
    caption = caption if covered or missed else "No lines were counted."
    return [Diff("Gold", lines, caption)] if patch.strip() else []


def _changed(lines: Sequence[DiffLine]) -> Counter[tuple[str, str]]:
    return Counter((one.path, one.text) for one in lines if one.kind in ("added", "removed"))


def unlike(shown: Diff, other: Diff) -> Diff:
    """Marks the changed lines that the other diff does not have."""
    shared, lines = _changed(other.lines), []
    for line in shown.lines:
        is_own = line.kind in ("added", "removed") and shared[line.path, line.text] <= 0
        shared[line.path, line.text] -= 1
        lines.append(replace(line, mark="differs" if is_own and line.text[1:].strip() else ""))
    return Diff(shown.title, lines)


def side_by_side(title: str, patch: str, gold: str) -> list[Diff]:
    """Returns the patch and gold, each with the lines marked in which it differs from the other."""
    both = [*diff(title, patch), *diff("Gold", gold)]
    return [unlike(*both), unlike(*reversed(both))] if len(both) == 2 else both


def added_hunks(title: str, patch: str, original: str) -> list[Diff]:
    """Returns the hunks of a patch that have a line which the original patch lacks."""
    for shown in diff(title, patch):
        lines = unlike(shown, Diff("", list(_lines(original, Marks())))).lines
        kept: list[DiffLine] = []
        for hunk in split_before(lines, lambda line: line.text.startswith(("@@", "diff "))):
            if own := next((line for line in hunk if line.mark), None):
                kept += [DiffLine(own.path, "heading"), *hunk[1:]]
        return [Diff(title, kept)] if kept else []
    return []


def log_section(title: str, log: str, file: str) -> Section:
    if len(log) > _LONGEST_LOG:
        start, end = log[: _LONGEST_LOG // 4], log[-_LONGEST_LOG * 3 // 4 :]
        log = f"{start}\n\n… the whole log is in {file} …\n\n{end}"
    return Section(title, text=log, is_folded=True)
