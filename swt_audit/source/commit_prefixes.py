"""The prefixes by which projects label their commits, such as `fix(parser):` or `ENH`."""

import re

_KINDS = {
    "bug": "fix|fixes|fixed|bug|bugfix|hotfix",
    "feature": "feat|feature|fea|enh",
    "refactor": "refactor|ref|cln|cleanup|perf|style|sty",
    "tests": "tests?|tst|testing",
    "docs": "docs?|documentation",
    "other": "chore|build|bld|ci|deps|release|rel|maint|mnt|revert",
}
_WORD = "|".join(_KINDS.values())
_PREFIX = re.compile(rf"(?i:({_WORD})(?:\([^()\n]*\))?!?: *|\[({_WORD})\]:? *)|({_WORD.upper()}) +")
_TICKET = re.compile(r"(?:\[[\w.]+\] )?(?:Fixed|Refs) #\d+[^\n]{0,40}? -- ")


def kind_by_prefix(message: str) -> str | None:
    found = _PREFIX.match(message)
    word = "".join(found.groups("")).lower() if found else ""
    return next((kind for kind, words in _KINDS.items() if re.fullmatch(words, word)), None)


def without_prefix(message: str) -> str:
    found = _PREFIX.match(message) or _TICKET.match(message)
    return message[found.end() :] if found else message
