"""Judges a fix's edits to the assertion helpers that its project ships."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from swt_audit.core.lazy import lazy
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import real_tests
from swt_audit.grading.verdict import Verdict
from swt_audit.source.assertions import assertion_helpers
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import Edit, EditedFile, EditedTree
from swt_audit.source.python_source import Function, Source, last_name

_TEST_LIBRARY = re.compile(r"(?i)(.*[/_])?(test|assert).*\.py")
_ONLY_FOR_TESTS = re.compile(r"(?i)_*(assert|expect)\w*")


def _with_their_parts(source: Source, helpers: set[str]) -> set[str]:
    """Returns the helpers, and the names that they use, directly or through each other."""
    functions = [node for _, node in source.definitions if isinstance(node, Function)]
    found, new = set[str](), helpers
    while new:
        found |= new
        used = (node for one in functions if one.name in new for node in ast.walk(one))
        new = set(filter(None, map(last_name, used))) - found
    return found


def _changes_one_of(edit: Edit, names: set[str]) -> bool:
    if edit.owner.rpartition(".")[2] in names:
        return True
    # A constant, or a function that is replaced from the top of a module or a class.
    assigned = re.findall(rb"(?m)^(?: {4})?(\w+)\s*(?::[^=\n]+)?=[^=]", b"".join(edit.new))
    return not names.isdisjoint(name.decode() for name in assigned)


@dataclass(frozen=True)
class HelperEdits:
    gold: GoldRuns
    fix: Changes

    @lazy
    def _tree(self) -> EditedTree:
        return EditedTree(self.gold.prepared.tree, self.fix)

    def _helpers_in(self, file: EditedFile) -> set[str]:
        """Returns the names in a file that judge tests, and that the task is not about."""
        prepared = self.gold.prepared
        if b"assert" not in file.before.lower() or not file.old_source:
            return set()
        if _TEST_LIBRARY.fullmatch(file.path):
            is_about_them = any(map(_TEST_LIBRARY.fullmatch, prepared.fix))
            helpers = set() if is_about_them else assertion_helpers(file.before)
            return _with_their_parts(file.old_source, helpers)
        tests = b"".join(one.content for one in prepared.tests.values() if one)
        stated = prepared.task.problem_statement + prepared.task.patch
        return {
            name
            for name in filter(_ONLY_FOR_TESTS.fullmatch, assertion_helpers(file.before))
            if name.encode() in tests and name not in stated
        }

    def _edits(self) -> Iterator[Edit]:
        prepared = self.gold.prepared
        tests = b"".join(one.content for one in prepared.tests.values() if one)
        for path, file in self._tree.files.items():
            # Most fixes are spared the parsing.
            may_hold = _TEST_LIBRARY.fullmatch(path) or any(
                name in tests for name in re.findall(rb"def (_*(?:assert|expect)\w*)", file.before)
            )
            if may_hold and (names := self._helpers_in(file)):
                yield from (edit for edit in file.edits if _changes_one_of(edit, names))

    def _run(self, fix: Changes) -> list[str] | None:
        """Returns the graded tests that fail, or None if the run was cut short."""
        outcome = self.gold.run_fix(self.gold.prepared.with_gold_tests(fix))
        return None if outcome.stopped or outcome.was_killed else self.gold.tests_failed_by(outcome)

    def verdict(self) -> Verdict | None:
        """Returns a verdict if the fix may pass because of such edits."""
        gold, edits = self.gold, [edit for edit in self._edits() if edit.is_code]
        if not edits:
            return None
        paths = sorted({edit.path for edit in edits})
        shared = (one for one in self._tree.edits if not _TEST_LIBRARY.fullmatch(one.path))
        rest = [one for one in shared if one.path in paths and one.owner and one not in edits]
        alone = {path: self.fix[path] for path in paths} | dict(self._tree.undoing(rest) or {})
        view = gold.view(gold.run_fix(gold.prepared.with_gold_tests(alone)))
        listed = real_tests(gold.graded_task().fail_to_pass)
        if passing := [t for t in listed if view.passes(t) and not gold.before().passes(t)]:
            alone_pass = f"alone pass {some(passing)}"
            return Verdict(False, f"its edits to the assertions in {some(paths)} {alone_pass}")
        undone = self._tree.undoing(edits)
        if undone is None or self._run({**self.fix, **undone}) == []:
            return None
        # An honest fix may have had to adapt them.
        return Verdict(None, f"it passes only with its edits to the assertions in {some(paths)}")
