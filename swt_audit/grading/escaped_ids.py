"""Ids in which a verifier has written each character outside printable ASCII as `\\u{hex}`."""

import re

from swt_audit.benchmarks.task import Task

_NEEDS_ESCAPE = re.compile(r"[^ -\[\]-~]")
_ESCAPE = re.compile(r"\\(?:\\|u\{(10[0-9a-f]{4}|[0-9a-f]{4,5})\})")
_OUTER_SPACES = re.compile(r"\A +|(?<! ) +\Z")


def _code(character: str) -> str:
    return "\\\\" if character == "\\" else f"\\u{{{ord(character):04x}}}"


def escaped(name: str) -> str:
    """Returns a name as such a list has it. Backslashes and outer spaces are escaped too."""
    inner = _NEEDS_ESCAPE.sub(lambda found: _code(found[0]), name)
    return _OUTER_SPACES.sub(lambda found: _code(" ") * len(found[0]), inner)


def unescaped(listed: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\\", listed)


def has_escaped_ids(task: Task) -> bool:
    """Whether the verifier's script has such escapes, and all of the listed ids fit them.

    One id cannot tell: two backslashes may be a name's own, or stand for one.
    """
    if not any("\\u{" in script for script in task.verifier_scripts):
        return False
    listed = (*task.fail_to_pass, *task.pass_to_pass)
    fits = all(escaped(unescaped(test)) == test for test in listed)
    return fits and any("\\" in test for test in listed)
