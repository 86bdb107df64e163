"""Traces the lines of each commit back to the requests that produced them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from more_itertools import map_reduce

from swt_audit.claims.requests import Request
from swt_audit.source.git.repository import Repository
from swt_audit.source.patches.line_changes import line_changes
from swt_audit.source.roles import has_test_path, is_code
from swt_audit.workflows.mine.history import Commit
from swt_audit.workflows.mine.transcripts.written_lines import Written, WrittenLines, distinctive

_LEAST_TRACED = 0.5  # of a change's lines
_LEAST_OF_CHANGE = 0.25  # a request counts if it wrote this share of a commit,
_LEAST_OF_REQUEST = 0.5  # or if the commit has this share of what it wrote
_MOSTLY = 2 / 3
_SOON = timedelta(days=2)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,40})")

_Line = tuple[str, str]  # a path, and a line as `distinctive` gives it


@dataclass(frozen=True)
class Trace:
    """Consecutive commits, with the requests behind them."""

    commits: Sequence[Commit]  # the oldest first
    written: Sequence[Written] = ()
    is_split: bool = False  # much of a request's code is in other commits
    is_reverted: bool = False

    @property
    def change(self) -> Commit:
        """The commits as one."""
        first, last = self.commits[0], self.commits[-1]
        return replace(first, sha=last.sha, when=last.when)

    @property
    def requests(self) -> list[Request]:
        return in_order({one.request for one in self.written})


def in_order(requests: Iterable[Request]) -> list[Request]:
    return sorted(requests, key=lambda r: (r.when.timestamp() if r.when else 0, r.place, r.turn))


def _lines(repository: Repository, commit: Commit) -> set[_Line]:
    """Returns the lines that a commit adds and removes, without those that only move."""
    found: set[_Line] = set()
    for file in line_changes(repository.diff(commit.parents[0], commit.sha) or ""):
        added = distinctive(file.added, "+") - distinctive(file.removed, "+")
        removed = distinctive(file.removed, "-") - distinctive(file.added, "-")
        found |= {(file.path, line) for line in added | removed}
    return found


def _of_fix(lines: set[_Line]) -> set[_Line]:
    """Returns the lines by which a change is judged: if it adds any to the source, those."""
    code = {one for one in lines if is_code(one[0])}
    source = {one for one in code if not has_test_path(one[0])} or code
    return {one for one in source if one[1].startswith("+")} or source


def _attributed(lines: set[_Line], commit: Commit, index: WrittenLines) -> dict[_Line, Written]:
    """Gives each line to its latest writer, among the requests that the commit clearly holds."""
    writers = {line: index.writers(*line, commit.when) for line in sorted(lines)}
    counts = Counter(r for found in writers.values() for r in {one.request for one in found})

    def is_held(request: Request, count: int) -> bool:
        live = index.by_request[request]
        own = sum(w.may_be_in_commit_of(commit.when) for w in live)
        return count >= min(_LEAST_OF_CHANGE * len(lines), _LEAST_OF_REQUEST * own)

    held = in_order(request for request, count in counts.items() if is_held(request, count))
    found: dict[_Line, Written] = {}
    for request in reversed(held):
        own = {
            line: w
            for line in writers.keys() - found
            for w in writers[line]
            if w.request is request
        }
        # An attempt that was dropped and made again keeps few lines that the later one lacks.
        if own and (is_held(request, len(own)) or 2 * len(own) >= counts[request]):
            found |= own
    return found


@dataclass
class _Group:
    commits: list[Commit]
    lines: set[_Line]
    found: dict[_Line, Written]

    def is_continued_by(self, other: "_Group") -> bool:
        """Whether the next commit has more of the same requests' code, or only touches it up."""
        last, commit = self.commits[-1], other.commits[0]
        if commit.parents[0] != last.sha or not self.found:
            return False
        if other.found:
            requests = ({w.request for w in one.found.values()} for one in (self, other))
            return bool(set.intersection(*requests))
        removed = {(path, "+" + line[1:]) for path, line in other.lines if line.startswith("-")}
        is_inside = {path for path, _ in other.lines} <= {path for path, _ in self.lines}
        is_small = len(other.lines) <= 2 * len(self.lines) and len(other.lines) <= 4 * len(removed)
        is_soon = commit.when - last.when <= _SOON
        return bool(removed) and removed <= self.lines and is_inside and is_small and is_soon


def traces(
    repository: Repository, commits: Sequence[Commit], requests: Sequence[Request]
) -> list[Trace]:
    """Returns a trace for each change. Both commits and traces have the newest first."""
    index, groups = WrittenLines(requests), list[_Group]()
    for commit in reversed(commits):
        lines = _lines(repository, commit)
        group = _Group([commit], lines, _attributed(lines, commit, index))
        for written in group.found.values():
            written.is_committed = True
        if groups and (last := groups[-1]).is_continued_by(group):
            last.commits.append(commit)
            last.lines = _lines(repository, Trace(last.commits).change)
            last.found |= group.found
        else:
            groups.append(group)
    committed = Counter(w.request for group in groups for w in group.found.values())
    reverted = tuple(sha for commit in commits for sha in _REVERTS.findall(commit.message))

    def trace(group: _Group) -> Trace:
        judged = _of_fix(group.lines)
        if not judged or len(judged & group.found.keys()) < _LEAST_TRACED * len(judged):
            return Trace(group.commits)
        own = map_reduce(group.found.values(), lambda written: written.request, reducefunc=len)
        return Trace(
            group.commits,
            list(group.found.values()),
            is_split=any(count < _MOSTLY * committed[request] for request, count in own.items()),
            is_reverted=any(commit.sha.startswith(reverted) for commit in group.commits),
        )

    return list(map(trace, reversed(groups)))
