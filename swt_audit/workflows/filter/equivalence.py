"""Decides whether two patches are equivalent, by comparing their normalised syntax trees."""

import ast
import posixpath
import re
from collections.abc import Iterable

from swt_audit.core.cache import digest
from swt_audit.source.changes import Changes, File, fingerprint
from swt_audit.source.python_source import Definition, is_docstring
from swt_audit.source.roles import is_code
from swt_audit.source.syntax import parse
from swt_audit.source.trees import Tree

_SCRIPT = re.compile(r"(?i)repro|test|debug|bug|issue|script|demo|example|te?mp|verif")
DOCUMENT = re.compile(r"docs?/.*|(.*/)?(AUTHORS|CHANGE\w*|ChangeLog|NEWS|README)(\.(md|rst|txt))?")


def _normalised(path: str, file: File | None, *, keeps_prose: bool) -> File | None:
    tree = parse(file.content) if file and file.kind != "link" and path.endswith(".py") else None
    if not (file and tree):
        return file
    if not keeps_prose:
        for node in ast.walk(tree):
            if isinstance(node, Definition | ast.Module):
                node.body = [statement for statement in node.body if not is_docstring(statement)]
    try:
        return File(ast.dump(tree).encode(errors="replace"))
    except RecursionError:
        return file


def equivalence_digest(tree: Tree, changes: Changes, *, keeps_prose: bool) -> str:
    """Returns a digest that ignores comments and layout, or "" if nothing else is changed.

    `keeps_prose` counts docstrings and documentation too. Tests can read those, so they matter for
    sharing runs, but not for voting.
    """
    changed = {}
    for path, file in changes.items():
        if keeps_prose or not DOCUMENT.fullmatch(path):
            normal = _normalised(path, file, keeps_prose=keeps_prose)
            if normal != _normalised(path, tree.file(path), keeps_prose=keeps_prose):
                changed[path] = normal
    return digest(sorted(fingerprint(changed).items())) if changed else ""


def _is_built_unnamed(path: str, file: File | None) -> bool:
    """Whether a compiler takes the file by its place alone. A second `main` would be a script."""
    is_script = file and re.search(rb"(?m)^func main\(", file.content)
    return path == "build.rs" or (path.endswith(".go") and not is_script)


def scratch_files(tree: Tree, fix: Changes, tests: Iterable[Changes]) -> list[str]:
    """Returns new top-level files, such as an agent's reproduce.py, that no new code uses."""
    new = (path for path in fix if "/" not in path and path not in tree.entries)
    top_level = [path for path in new if not _is_built_unnamed(path, fix[path])]
    others = [file for path, file in fix.items() if path not in top_level]
    if not (others or all(map(_SCRIPT.search, top_level))):  # else a new module may be the fix
        return []
    others += (file for patch in tests for file in patch.values())
    text = b"\n".join(file.content for file in others if file).decode(errors="replace")

    def is_named(path: str) -> bool:
        module = re.escape(posixpath.splitext(path)[0] if is_code(path) else path)
        return path in text or bool(re.search(rf"(import|from|require)\b.*\b{module}\b", text))

    return [] if any(map(is_named, top_level)) else top_level  # a used one may use the others
