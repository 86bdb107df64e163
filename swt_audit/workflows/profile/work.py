"""A piece of work, described alike whether it is a task, a commit or a request to an agent."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from swt_audit.auditing.static.described_fix import code_words
from swt_audit.source.patches.line_changes import LineChanges
from swt_audit.workflows.profile.files import language_of, role_of

_DETAILS = (
    re.compile(r"```|^\s*(>>>|\$) |^(    |\t)\S", re.MULTILINE),  # code
    re.compile(r"\b[\w-]+/[\w./-]+\.\w{1,4}\b|\b\w+\.(py|[jt]sx?|go|rs|java|rb|c|cpp)\b"),  # a file
    re.compile(r"Traceback|\w(Error|Exception)\b|\bpanic|\berror:"),
    re.compile(r"(?i)\b(expect(ed|s)?|should|must|instead)\b"),
)


@dataclass(frozen=True, kw_only=True)
class Work:
    """A row of a profile. A field is None where its source does not tell."""

    set: str  # the benchmark's name, or "reference"
    id: str
    title: str = ""  # a request has none, so that no words from a transcript are written
    repo: str | None = None
    day: str | None = None
    kind: str
    language: str | None = None
    lines: int | None = None
    files: int | None = None
    folders: int | None = None
    words: int | None = None
    specificity: int | None = None  # how many of five kinds of detail the prompt has
    bands: dict[str, str] = field(default_factory=dict)  # by dimension
    has_like_task: dict[str, bool] | None = None  # for the reference, by benchmark
    separates: str | None = None  # for a task with results, how it tells models apart


def _counted(files: Sequence[LineChanges]) -> list[LineChanges]:
    """Returns the files that carry a change. Tests do not count, as a gold patch has none."""
    roles = ("source", "tests", "docs", "settings", "generated")
    groups = ([file for file in files if role_of(file.path) == role] for role in roles)
    return next(filter(None, groups), [])


def work_of(
    name: str,
    id: str,
    kind: str,
    files: Sequence[LineChanges],
    *,
    prompt: str | None = None,
    title: str = "",
    repo: str | None = None,
    day: date | None = None,
) -> Work:
    counted, languages = _counted(files), Counter[str]()
    for file in counted:
        if language := language_of(file.path):
            languages[language] += file.size + 1
    paths = {file.path for file in counted}
    details = (bool(detail.search(prompt or "")) for detail in _DETAILS)
    return Work(
        set=name,
        id=id,
        title=title,
        repo=repo or None,
        day=str(day) if day else None,
        kind=kind,
        language=max(sorted(languages), key=languages.__getitem__, default=None),
        lines=sum(file.size for file in counted) if counted else None,
        files=len(paths) or None,
        folders=len(set(map(posixpath.dirname, paths))) or None,
        words=len(prompt.split()) if prompt else None,
        specificity=sum(details) + bool(code_words(prompt)) if prompt else None,
    )
