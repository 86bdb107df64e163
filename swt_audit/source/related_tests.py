"""Ranks a repository's test files by how likely they are to run some changed code."""

import ast
import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from more_itertools import roundrobin

from swt_audit.source.grammars import has_grammar, names_around
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.paths import nearest
from swt_audit.source.python_source import text_of
from swt_audit.source.trees import Tree

_NEAR = 5  # lines
_SLOW_TEST = 5
_TEST = re.compile(r"""(?m)\bdef test|^func Test|#\[test\]|^\s*(?:it|test)\(['"`]""")
_WAITS = re.compile(r"\b(subprocess|multiprocessing|sleep)\b|\bclient\.(get|post)\(")


def changed_names(fix: EditedTree) -> set[str]:
    """Returns the names of the functions, classes and modules that a fix changes."""
    names = {name for _, name in fix.functions}
    names |= {edit.owner.split(".")[0] for edit in fix.edits}
    names |= {PurePosixPath(path).stem for path in fix.files}
    for file in fix.files.values():
        names |= names_around(
            file.path, file.after, {edit.line for edit in file.edits} | file.added
        )
    return {name for name in names if name and not name.startswith("__")}


def changed_words(fix: EditedTree) -> set[str]:
    """Returns the attributes and strings on a fix's lines, and phrases of the errors near them."""
    named = (getattr(node, "attr", None) or text_of(node) for _, node, _ in fix.new_nodes())
    words = {word for word in named if word and re.fullmatch(r"[\w-]{6,}", word)}
    for file, source in fix.sources:
        near = {line + step for line in file.added for step in range(-_NEAR, _NEAR + 1)}
        for node, above in source.nodes_on_lines(near):
            if any(isinstance(parent, ast.Raise) for parent in above):
                words.update(re.findall(r"\w+ \w+ \w+", text_of(node) or "")[:2])
    return words


def tests_mentioning(tree: Tree, files: Sequence[str], names: set[str]) -> list[str]:
    """Returns those of the test files that mention any of the names, the most relevant first.

    A rare name counts for more, and so does one that is also in the file's path.
    """
    texts = {path: tree.text(path) for path in files}
    scores = dict.fromkeys(texts, 0.0)
    for name in sorted(names):
        word = re.compile(rf"{re.escape(name)}\b")
        having = [path for path, text in texts.items() if name in text and word.search(text)]
        for path in having:
            scores[path] += (2 if name.lower() in path else 1) / len(having)
    return sorted((path for path in texts if scores[path]), key=lambda path: -scores[path])


def tests_beside(paths: Sequence[str], files: Sequence[str]) -> list[str]:
    """Returns the test files that are nearest to each of the paths' folders in turn."""

    def beside(path: str) -> list[str]:
        return sorted(nearest(files, [path]), key=lambda file: file.count("/") != path.count("/"))

    one_each = {posixpath.dirname(path): path for path in paths if has_grammar(path)}
    return list(dict.fromkeys(roundrobin(*map(beside, one_each.values()))))


def cost_of_tests(file: str) -> int:
    """Counts a file's tests. Where some start processes, sleep or make requests, all count more."""
    return len(_TEST.findall(file)) * (_SLOW_TEST if _WAITS.search(file) else 1)
