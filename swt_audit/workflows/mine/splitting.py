"""Splits a commit's diff into a gold patch and a test patch, or raises `Dropped`."""

from collections.abc import Sequence

from swt_audit.core.cache import Cache
from swt_audit.source.changes import Changes, File
from swt_audit.source.classifier import FileClassifier
from swt_audit.source.inline_tests import inline_tests, with_tests_of
from swt_audit.source.patches.apply import Patcher
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.patches.refusal import PatchRefused
from swt_audit.source.roles import (
    has_test_name,
    has_test_path,
    is_always_test,
    is_compiler_input,
    is_in_test_folder,
    language_of_file,
)
from swt_audit.source.trees import Tree
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason

_MOST_FILES = 30
_MOST_LINES = 1000


def _require_both(fix: Sequence[str], tests: Sequence[str]) -> None:
    code = (p for p in fix if p.split("/")[0] not in ("doc", "docs") and p != "setup.py")
    languages = {"python" if is_compiler_input(path) else language_of_file(path) for path in code}
    if not languages - {None}:
        raise Dropped(DropReason.NO_SOURCE)
    tested = {language_of_file(path) for path in tests if not path.endswith("conftest.py")}
    if not (tested & languages) - {None}:
        raise Dropped(DropReason.NO_TESTS)


def classify_paths(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the possible fix files and test files by name alone, before any tree is read."""
    fix = [
        p for p in paths if not (is_always_test(p) or (is_in_test_folder(p) and has_test_name(p)))
    ]
    tests = [p for p in paths if has_test_path(p) or {"test", "testing"} & set(p.split("/"))]
    _require_both(fix, [*tests, *(path for path in fix if path.endswith(".rs"))])
    return fix, tests


def _split(paths: Sequence[str], roles: FileClassifier) -> tuple[list[str], list[str]]:
    """Returns the fix's files and the tests' files. Data beside a test file counts as tests."""
    folders = {path.rpartition("/")[0] for path in paths if roles.is_test_file(path)}
    homes = tuple(f"{one}/" for one in folders if one.rpartition("/")[2] in ("test", "testing"))
    tests = [
        path
        for path in paths
        if roles.is_test(path) or (path.startswith(homes) and not roles.is_source(path))
    ]
    return [path for path in paths if path not in tests], tests


def _inline_tests_apart(before: Tree, fix: Changes) -> tuple[Changes, Changes]:
    """Returns the fix without its changes to the tests in Rust's source files, and those."""
    code, tests = dict(fix), {}
    for path, new in fix.items():
        old = before.file(path) if path.endswith(".rs") else None
        if old and new and inline_tests(old.content) != inline_tests(new.content):
            code[path] = File(with_tests_of(new.content, old.content, new.content), new.kind)
            tests[path] = File(with_tests_of(old.content, new.content, old.content), old.kind)
    return {path: file for path, file in code.items() if file != before.file(path)}, tests


def _as_patch(patcher: Patcher, changes: Changes) -> str:
    """Returns the changes as a diff, having checked that applying it gives them back."""
    patch = patcher.as_unicode_diff(changes)
    try:
        if patcher.apply_with_repairs(patch).changes == changes:
            return patch
    except PatchRefused as refusal:
        raise Dropped(DropReason.UNWRITABLE, str(refusal)) from refusal
    raise Dropped(DropReason.UNWRITABLE, "its patch reads as another change")


def patches(before: Tree, after: Tree, paths: Sequence[str], cache: Cache) -> tuple[str, str]:
    """Returns the gold patch and the test patch between two trees, which differ in `paths`."""
    source, own_files = (
        {path: after.file(path) for path in side if after.file(path) != before.file(path)}
        for side in _split(
            paths, FileClassifier(before, {path: after.file(path) for path in paths})
        )
    )
    fix, inline = _inline_tests_apart(before, source)
    tests = {**own_files, **inline}
    _require_both(list(fix), list(tests))
    if len(fix) > _MOST_FILES:
        raise Dropped(DropReason.TOO_LARGE, f"its fix changes {len(fix)} files")
    edits = [edit for edit in EditedTree(before, fix).edits if edit.is_code]
    if not (edits or any(map(is_compiler_input, fix))):
        raise Dropped(DropReason.NO_SOURCE, "only comments or layout")
    if (lines := sum(len(edit.old) + len(edit.new) for edit in edits)) > _MOST_LINES:
        raise Dropped(DropReason.TOO_LARGE, f"its fix changes {lines} lines of code")
    patcher = Patcher(before, cache)
    patch, test_patch = _as_patch(patcher, fix), _as_patch(patcher, tests)
    try:
        patcher.apply_with_repairs(test_patch, fix)
    except PatchRefused as refusal:
        raise Dropped(DropReason.UNWRITABLE, "its tests and its fix share lines") from refusal
    return patch, test_patch
