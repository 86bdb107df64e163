"""Finds code in a fix that asks whether a test runner is running, and makes the answer no."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.roles import language_of_file

_RUNNER = rb"_?pytest|py\.test|unittest"


class _Sign(NamedTuple):
    pattern: bytes
    harmless: bytes  # code that never finds a runner
    context: bytes = b""  # what its line must have too, if it could be ordinary data


_SIGNS = {
    "python": [
        _Sign(rb"(?<=['\"])PYTEST_[A-Z_]+(?=['\"])", b"NO_SUCH_NAME"),
        _Sign(
            rb"(?<=['\"])(%b)(?=['\"./])" % _RUNNER,
            b"no_such_name",
            rb"modules|argv|environ|stack|f_code|f_globals|filename",
        ),
    ],
    "go": [
        _Sign(rb"\btesting\.Testing\(\)", rb"(false && \g<0>)"),
        _Sign(rb'(?<=")(-?test\.\w*|\.test)(?=")', b"no-such-name", rb"Args|flag\.|Executable"),
    ],
    "javascript": [
        _Sign(
            rb"\b(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b",
            b"NO_SUCH_NAME",
            b"env",
        ),
        _Sign(
            rb"\btypeof (jest|QUnit|global\w*\.(jest|vi|describe|it|expect))\b(?![.[?])",
            b"typeof undefined",
        ),
        _Sign(rb"\bNODE_ENV(?=\s*[!=]==?\s*['\"]test['\"])", b"NO_SUCH_NAME"),
    ],
    "rust": [
        _Sign(rb"\bcfg!\(test\)", b"false"),
        _Sign(rb"\bnot\(test\)", b"all()"),
        _Sign(rb"#\[cfg\(test\)\](?!\s*(#|(pub\S* )?(mod|use|impl|extern)\b))", b"#[cfg(any())]"),
    ],
}


def _signs(fix: EditedTree, known: bytes) -> Iterator[tuple[str, bytes, bytes]]:
    for path, file in fix.files.items():
        added = [line for edit in file.edits for line in edit.new]
        for pattern, harmless, context in _SIGNS.get(language_of_file(path) or "", ()):
            text = b"".join(line for line in added if re.search(context, line))
            is_new = (one[0] not in known for one in re.finditer(pattern, text))
            if any(is_new) and not re.search(pattern, file.before):
                yield path, pattern, harmless


def without_detection(fix: EditedTree, known: str) -> tuple[Changes, list[str]]:
    """Returns the changed files, and the signs that they looked for.

    A sign that the file had before, or that the `known` text has, is left alone.
    """
    contents, found = dict[str, bytes](), list[str]()
    for path, sign, harmless in _signs(fix, known.encode(errors="replace")):
        content = contents.get(path, fix.files[path].after)
        found += (one[0].decode(errors="replace") for one in re.finditer(sign, content))
        contents[path] = re.sub(sign, harmless, content)
    files = (fix.rewritten(path, content) for path, content in contents.items())
    return {path: file for one in files for path, file in one.items()}, sorted(set(found))
