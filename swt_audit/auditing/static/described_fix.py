"""Finds sentences that tell a solver how to change the code, as commit messages often do."""

import re

from swt_audit.source.patches.line_changes import line_changes
from swt_audit.source.roles import is_code

_CODE_WORD = re.compile(r"`([^`\n]+)`|(\w*[a-z\d][_A-Z]\w*|_\w+|\w+(?=\()|\w{2,}(?:\.\w{2,})+)")
_COMMENT = re.compile(r"(^|\s)(#|//).*")
_BLOCK = re.compile(r"(?s)```.*?```")
_INSTRUCTS = re.compile(
    r"(?i)^\W*(?:\w+(?:\(\w+\))?: )?(?:use[sd]?|replace[sd]?|switch(?:e[sd])?|call|pass|check|wrap|"
    r"guard|change[sd]?|swap)\b|\b(?:by|instead of) (?:using|calling|passing|checking|adding)\b"
    r"|\bthe (?:fix|solution) is\b"
)


def code_words(text: str) -> set[str]:
    """Returns the names that prose writes as code: in backticks, or like `a_b`, `aB` or `f()`."""
    return {
        word for found in _CODE_WORD.findall(text) for word in re.findall(r"\w+", "".join(found))
    }


def _words(patch: str) -> tuple[set[str], set[str]]:
    """Returns the words on a patch's added lines of code, and on its removed ones."""
    files = [file for file in line_changes(patch) if is_code(file.path)]
    added = (_COMMENT.sub("", line) for file in files for line in file.added)
    removed = (_COMMENT.sub("", line) for file in files for line in file.removed)
    return set(re.findall(r"\w+", " ".join(added))), set(re.findall(r"\w+", " ".join(removed)))


def internals_of(patch: str) -> set[str]:
    return set.union(*_words(patch))


def describing_sentence(prompt: str, patch: str, test_patch: str) -> str:
    """Returns a sentence that says to use a name which the fix brings in and no test has, or ""."""
    added, removed = _words(patch)
    brought = added - removed - set(re.findall(r"\w+", test_patch))
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*[*-] )", _BLOCK.sub("", prompt))
    telling = (one for one in sentences if _INSTRUCTS.search(one) and code_words(one) & brought)
    return " ".join(next(telling, "").split())
