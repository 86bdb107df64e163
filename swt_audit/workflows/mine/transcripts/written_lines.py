"""Which request wrote each line of code, and whether a later one took it out again."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from swt_audit.claims.changes import Change, ChangeKind
from swt_audit.claims.requests import Request

_SHORTEST = 6  # characters; a shorter line, such as `else:`, is in every change
_CLOCK_SKEW = timedelta(minutes=2)
_LAYOUT = re.compile(r"""[\s"'`]+|[,;]\s*$""")


def distinctive(lines: Iterable[str], sign: str) -> set[str]:
    """Returns the lines without what a formatter changes, each after the sign + or -."""
    plain = (_LAYOUT.sub("", line) for line in lines)
    return {sign + line for line in plain if len(line) >= _SHORTEST}


def _is_same_file(first: str, second: str) -> bool:
    """Either path may be absolute, or start in a folder below the repository's root."""
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")


@dataclass(eq=False)
class Written:
    request: Request
    path: str
    line: str
    undone_by: Request | None = None
    is_committed: bool = False  # some commit has been traced to it

    def may_be_in_commit_of(self, when: datetime) -> bool:
        asked, undone = self.request.when, self.undone_by
        is_undone = undone and (undone.when is None or undone.when < when)
        return not (self.is_committed or is_undone or (asked and asked > when + _CLOCK_SKEW))


class _WorkingTree:
    """The lines that one session has written, and not yet committed or taken out."""

    def __init__(self) -> None:
        self._files: dict[str, dict[str, Written]] = defaultdict(dict)

    def _undo(self, path: str, lines: Iterable[str], request: Request) -> None:
        for line in list(lines):
            if written := self._files[path].pop(line, None):
                written.undone_by = request

    def apply(self, change: Change | None, request: Request) -> Iterator[Written]:
        if change is None:
            self._files.clear()
            return
        edit = change.edit
        named = posixpath.normpath(edit.path.replace("\\", "/")) if edit.path else ""
        known = [path for path in self._files if not named or _is_same_file(path, named)]
        if change.kind is not ChangeKind.EDIT or edit.is_removal:
            for path in known if not change.is_stash else ():
                self._undo(path, self._files[path], request)
            return
        if not named:
            return
        path = named if len(known) != 1 else known[0]
        old, new = ((text or "").split("\n") for text in (edit.old, edit.new))
        added, gone = (distinctive(lines, "+") for lines in (new, old))
        own = self._files[path]
        removed = distinctive(old, "-") - distinctive(new, "-")
        removed -= {"-" + line[1:] for line in own}  # those were never committed
        self._undo(path, gone - added, request)
        self._undo(path, distinctive(new, "-") - distinctive(old, "-"), request)
        for line in sorted(((added - gone) | removed) - own.keys()):
            own[line] = Written(request, path, line)
            yield own[line]


class WrittenLines:
    def __init__(self, requests: Iterable[Request]) -> None:
        self._by_line: dict[tuple[str, str], list[Written]] = defaultdict(list)
        self.by_request: dict[Request, list[Written]] = defaultdict(list)
        trees: dict[Request | None, _WorkingTree] = {}
        for request in requests:
            tree = trees[request] = trees.get(request.previous) or _WorkingTree()
            for change in request.changes():
                for written in tree.apply(change, request):
                    self._by_line[posixpath.basename(written.path), written.line].append(written)
                    self.by_request[request].append(written)

    def writers(self, path: str, line: str, when: datetime) -> list[Written]:
        """Returns who may have written a line that was committed at that time."""
        found = self._by_line.get((posixpath.basename(path), line), ())
        return [
            one for one in found if _is_same_file(one.path, path) and one.may_be_in_commit_of(when)
        ]
