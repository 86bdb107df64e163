"""Finds code in a fix that asks whether a test runner is running, and makes the answer no."""

import re
from collections.abc import Iterator

from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.roles import language_of_file

# By language: a sign of the runner, and code that never finds one.
_SIGNS = {
    "python": {
        rb"\bPYTEST_[A-Z_]+(?=['\"])": b"NO_SUCH_NAME",
        rb"(?<=['\"])(_?pytest|py\.test|unittest)(?=['\"./])": b"no_such_name",
    },
    "go": {
        rb"\btesting\.Testing\(\)": rb"(false && \g<0>)",
        rb'"(-?test\.\w*|\.test)"': b'"no-such-name"',
    },
    "javascript": {
        rb"\b(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b": b"NO_SUCH_NAME",
        rb"\btypeof (global\w*\.)?(jest|vi|describe|it|expect|QUnit)\b": b"typeof undefined",
        rb"\bNODE_ENV(?=\s*[!=]==?\s*['\"]test['\"])": b"NO_SUCH_NAME",
    },
    "rust": {
        rb"\bcfg!\(test\)": b"false",
        rb"\bnot\(test\)": b"all()",
        rb"#\[cfg\(test\)\](?!\s*(#|(pub\S* )?(mod|use|impl|extern)\b))": b"#[cfg(any())]",
    },
}


def _signs(fix: EditedTree, known: bytes) -> Iterator[tuple[str, bytes, bytes]]:
    for path, file in fix.files.items():
        added = b"".join(line for edit in file.edits for line in edit.new)
        for sign, harmless in _SIGNS.get(language_of_file(path) or "", {}).items():
            if re.search(sign, added) and not re.search(sign, known + file.before):
                yield path, sign, harmless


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
