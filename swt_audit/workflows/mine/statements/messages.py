"""Keeps the part of a commit message that says what changes for a user, and not how."""

import re
from collections.abc import Collection, Iterator, Sequence

from more_itertools import unique_everseen

from swt_audit.auditing.static.described_fix import code_words
from swt_audit.source.commit_prefixes import without_prefix
from swt_audit.workflows.mine.history import Commit

_BOTS_PART = re.compile(
    r"(?ims)<!--.*?-->|<details>.*?</details>|```.*?```"
    r"|^\W*(?:summary by \w+|walkthrough|checklist|test plan|testing)\W*$.*"
)
_NOISE = re.compile(
    r"(?im)^[\s*>-]*(?:(?:[\w-]+-(?:by|id|url|on|to)|refs?|cc|link|bug|issues?|pr|reviewers|"
    r"changelog|see(?: also)?|made-with): .*|.*\b(?:generated|created|made) (?:with|by) \[?"
    r"(?:claude|codex|copilot|cursor|devin).*|\(cherry.picked from .*|\[[ x]\] .*|#+ .*|[-=_]{3,}"
    r"|\[?pre-commit\.ci\b.*|for more information, see .*|merge (?:branch|remote|pull) .*)$"
)
_REFERENCE = re.compile(
    r"(?i),? *\(?\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|see|for|in)\b:? *(?:issue *)?"
    r"(?:[\w./-]*#\d+|gh-\d+|https?://\S+)\)?\.?(?: --)?| *\(?(?:issue *)?(?<!\w)#\d+\)?| *https?://\S+"
    r"| *\[(?:skip ci|ci skip)\]"
)
_HOUSEKEEPING = re.compile(
    r"(?i)\b(?:tests?|testing|changelog|release notes?|news entry|readme|docs|docstrings?|typos?|"
    r"lint\w*|mypy|ruff|coverage|review\w*|feedback|wip|thanks|clean ?up|refactor\w*|bump|"
    r"comments? from|apply suggestions?|update \S+\.\w{1,4}$)\b"
)
_MEANS = re.compile(r"(?i),? (?:by (?:\w+ly |not )?\w+ing|via|using|with a call)\b.*")
_METHOD = re.compile(
    r"(?i)(?:(?:we|this(?: \w+)?|it|now|also|so|instead,?|just|simply|and) )*(?:us(?:e|ing)|replac|"
    r"switch|mov(?:e|ing)|extract|cach|call|pass(?:es|ing)?\b|wrap|guard|track|stor(?:e|ing)|"
    r"reorder|swap|check|compar|initiali|reset|cop(?:y|ie)|cast|look ?up|iterat|"
    r"add(?:s|ed)? (?:an? |the )?(?:\w+ )?(?:check|guard|helper|call|branch|condition))"
    r"|.*\b(?:the (?:fix|solution)|to fix (?:this|it)|root cause|regexp?|helper)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+")
_MOST_SENTENCES = 6


def without_noise(text: str) -> str:
    """Removes trailers, checklists and what bots add."""
    return re.sub(r"\n{3,}", "\n\n", _NOISE.sub("", _BOTS_PART.sub("", text))).strip()


def commit_messages(commit: Commit, merged: Sequence[Commit]) -> str:
    """Joins a change's commit messages, without a merge's stock subject."""
    is_plain = len(commit.parents) > 1 and commit.subject.startswith("Merge ")
    own = commit.message.partition("\n")[2] if is_plain else commit.message
    texts = (text.strip() for text in (own, *(one.message for one in merged if not one.is_by_bot)))
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


def _sentences(messages: str) -> Iterator[str]:
    for part in re.split(r"\n\s*\n|\n(?=\s*[*-] )", without_noise(messages)):
        line = without_prefix(" ".join(part.split()).lstrip("*- "))
        yield from _SENTENCE_END.split(_REFERENCE.sub("", line).strip())


def summary_of(messages: str, internals: Collection[str]) -> str:
    """Returns the sentences that name none of the fix's `internals`, nor its method."""
    shortened = (_MEANS.sub("", sentence).strip(" ,;:-") for sentence in _sentences(messages))
    kept = [
        sentence[0].upper() + sentence[1:] if sentence.split()[0].isalpha() else sentence
        for sentence in unique_everseen(shortened, key=lambda one: one.lower().rstrip("."))
        if len(sentence.split()) > 1 and code_words(sentence).isdisjoint(internals)
        if not (_METHOD.match(sentence) or _HOUSEKEEPING.search(sentence))
    ][:_MOST_SENTENCES]
    body = " ".join(one if one.endswith((".", "!", "?")) else f"{one}." for one in kept[1:])
    return "\n\n".join(filter(None, [*kept[:1], body]))
