"""Finds the issues that a change closes, or else its commit messages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import AwareDatetime, BaseModel, ValidationError

from swt_audit.workflows.mine.github import GitHub, GitHubUnavailable
from swt_audit.workflows.mine.history import Commit
from swt_audit.workflows.mine.statements.messages import commit_messages
from swt_audit.workflows.mine.statements.writer import Statement

_CLOSES = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:issue\s+)?"
# HTML comments are removed, as templates keep an example "fixes #123" there. An unclosed one stays.
_COMMENT = re.compile(r"(?s)<!--.*?-->|(<!--.*)")
_MOST_ISSUES = 5
_MOST_FAILURES = 3  # in a row


class _User(BaseModel):
    type: str = ""


class _Post(BaseModel):
    """An issue, a pull request or a comment."""

    title: str = ""
    body: str | None = None
    created_at: AwareDatetime
    merged_at: AwareDatetime | None = None
    pull_request: object = None
    user: _User | None = None

    @property
    def text(self) -> str:
        return _COMMENT.sub(r"\1", f"{self.title}\n{self.body or ''}").replace("\r\n", "\n").strip()


def _closed_by(text: str, repo: str) -> list[int]:
    own = re.escape(repo)
    reference = rf"(?:(?:{own})?#|gh-|https://github\.com/{own}/issues/)(\d{{1,9}})\b"
    return list(dict.fromkeys(map(int, re.findall(_CLOSES + reference, text))))[:_MOST_ISSUES]


def _from_issues(
    github: GitHub, commit: Commit, messages: str, begun: datetime
) -> Statement | None:
    pulls = map(_Post.model_validate, github.items(f"commits/{commit.sha}/pulls"))
    merged = [pull for pull in pulls if pull.merged_at]
    begun = min([begun, *(pull.created_at for pull in merged)])
    numbers = _closed_by("\n".join([*(pull.text for pull in merged), messages]), github.name)
    found = {n: _Post.model_validate(page) for n in numbers for page in github.pages(f"issues/{n}")}
    # Issues and pull requests share their numbers, and other trackers have their own.
    issues = {
        n: one for n, one in found.items() if not one.pull_request and one.created_at < commit.when
    }
    comments = (
        _Post.model_validate(one) for n in issues for one in github.items(f"issues/{n}/comments")
    )
    of_people = (one for one in comments if not (one.user and one.user.type == "Bot"))
    hints = "\n".join(comment.text for comment in of_people if comment.created_at < begun)
    text = "\n\n".join(issue.text for issue in issues.values())
    return Statement(text, "issue", hints, tuple(issues)) if text else None


class Issues:
    """Finds what describes each commit. It stops asking GitHub after several failures in a row."""

    def __init__(self, github: GitHub | None) -> None:
        self._github = github
        self._failures: list[str] = []

    def of(self, commit: Commit, merged: Sequence[Commit]) -> Statement:
        messages, begun = (
            commit_messages(commit, merged),
            min(one.when for one in (commit, *merged)),
        )
        unlinked = Statement(messages, "commit-message")
        if self._github is None:
            return unlinked
        if len(self._failures) < _MOST_FAILURES:
            try:
                linked = _from_issues(self._github, commit, messages, begun)
            except GitHubUnavailable as error:
                self._failures = [*self._failures, str(error)]
            except ValidationError:
                self._failures = [*self._failures, "its answer has another form"]
            else:
                self._failures = []
                return linked or unlinked
        failure = f"GitHub failed ({''.join(self._failures[-1:])}), so its commit messages are used"
        return replace(unlinked, failure=failure)
