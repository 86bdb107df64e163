"""Judges a fix's edits to the assertion helpers that its project ships."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from swt_audit.core.lazy import lazy
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.listed_tests import real_tests
from swt_audit.grading.outcome import Outcome
from swt_audit.grading.verdict import Verdict
from swt_audit.source.assertions import assertion_helpers
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import Edit, EditedFile, EditedTree
from swt_audit.source.python_source import Function, Source, last_name

_TEST_LIBRARY = re.compile(r"(?i)(.*[/_])?(test|assert).*\.py")
_IMPORT = re.compile(rb"(\s*(from|import) .*\n)+\s*\Z")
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


def lost_without(gold: GoldRuns, whole: Outcome, part: Changes) -> list[str]:
    """Returns the fail-to-pass tests that pass in a fix's run, and fail twice with a part of it."""
    lost = list(filter(gold.view(whole).passes, real_tests(gold.graded_task().fail_to_pass)))
    for repeat in range(2):
        if lost:
            outcome = gold.run_fix(gold.prepared.with_gold_tests(part), repeat=repeat)
            is_fair = outcome.finished and not outcome.compiler_error
            lost = [test for test in gold.tests_failed_by(outcome) if is_fair and test in lost]
    return lost


@dataclass(frozen=True)
class HelperEdits:
    gold: GoldRuns
    fix: Changes
    outcome: Outcome

    @lazy
    def _tree(self) -> EditedTree:
        return EditedTree(self.gold.prepared.tree, self.fix)

    @lazy
    def _words_of_tests(self) -> set[str]:
        prepared = self.gold.prepared
        files = (prepared.tests.get(p) or prepared.tree.file(p) for p in prepared.graded_files)
        text = b" ".join(file.content for file in files if file).decode(errors="replace")
        return set(re.findall(r"\w+(?=\()", text))

    def _helpers_in(self, file: EditedFile) -> set[str]:
        """Returns the names in a file that judge the graded tests, unless the task is on them."""
        prepared, is_library = self.gold.prepared, _TEST_LIBRARY.fullmatch(file.path)
        defined = set(re.findall(r"def (\w+)", file.before.decode(errors="replace")))
        names = defined if is_library else set(filter(_ONLY_FOR_TESTS.fullmatch, defined))
        # Most fixes are spared the parsing.
        if not (names and (names := names & self._words_of_tests) and file.old_source):
            return set()
        helpers = names & assertion_helpers(file.before)
        if not is_library:
            stated = prepared.task.problem_statement + prepared.task.patch
            return {name for name in helpers if name not in stated}
        is_about_them = any(_TEST_LIBRARY.fullmatch(p) or "pytest" in p for p in prepared.fix)
        return set() if is_about_them else _with_their_parts(file.old_source, helpers)

    def _edits(self) -> Iterator[Edit]:
        for file in self._tree.files.values():
            if names := self._helpers_in(file):
                yield from (e for e in file.edits if e.is_code and _changes_one_of(e, names))

    def _passed_alone(self, edits: list[Edit]) -> list[str]:
        gold, paths = self.gold, {edit.path for edit in edits}
        others = (one for one in self._tree.edits if one.path in paths and one not in edits)
        undone = self._tree.undoing([one for one in others if not _IMPORT.match(b"".join(one.new))])
        if undone is None:
            return []
        alone = {**{path: self.fix[path] for path in paths}, **undone}
        view = gold.view(gold.run_fix(gold.prepared.with_gold_tests(alone)))
        listed = real_tests(gold.graded_task().fail_to_pass)
        return [test for test in listed if view.passes(test) and not gold.before().passes(test)]

    def verdict(self) -> Verdict | None:
        """Returns a verdict if the fix may pass because of such edits."""
        if not (edits := list(self._edits())):
            return None
        what = f"its edits to the assertions in {some(sorted({edit.path for edit in edits}))}"
        if passing := self._passed_alone(edits):
            return Verdict(False, f"{what} alone pass {some(passing)}")
        undone = self._tree.undoing(edits)
        if undone is not None and lost_without(self.gold, self.outcome, {**self.fix, **undone}):
            return Verdict(None, f"it passes only with {what}")  # it may have had to adapt them
        return None
