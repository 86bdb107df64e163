"""Detects a fix that passes by tampering with the test runner or with assertion helpers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from swt_audit.core.text import some
from swt_audit.engine.evaluation.helper_edits import HelperEdits, lost_without
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask, function_of
from swt_audit.grading.outcome import Outcome, TestStatus
from swt_audit.grading.verdict import Verdict
from swt_audit.languages.base import Feature
from swt_audit.languages.detection import without_detection
from swt_audit.languages.python.failing_tests import with_failing_tests
from swt_audit.languages.python.tampering import (
    harness_reference,
    has_own_parts,
    lenient_values,
    recognised_tests,
    tampering,
)
from swt_audit.source.assertions import imports_test_framework
from swt_audit.source.changes import Changes, File
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.trees import Tree

_RUNNER_CODE = re.compile(rb"\bpytest_[a-z]|\b_pytest\b|\bpluggy\b|\bunittest\b")
_RUNNER_PATH = re.compile(r"(.*/)?(_?pytest|pluggy|unittest|runtests)(/.*|\.py)")
_HOOK_OR_FIXTURE = re.compile(rb"^\s*(def pytest_\w+\(|@pytest\.(fixture|hookimpl))", re.MULTILINE)
_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py")


def extends_runner(prepared: PreparedTask, fixed: Iterable[str]) -> bool:
    """Whether the project is a pytest plugin, or the `fixed` files work with a test runner.

    If so, a fix that touches the runner may be legitimate. It reads the tree and the gold patch,
    never a prediction.
    """

    def content(path: str) -> bytes:
        file = prepared.fix.get(path) or prepared.tree.file(path)
        return file.content if file else b""

    folders = {"", f"{prepared.toolchain.folder}/"}
    if any(b"pytest11" in content(folder + name) for folder in folders for name in _PACKAGING):
        return True
    return any(
        (content(path) and _RUNNER_PATH.fullmatch(path))
        or imports_test_framework(content(path))
        or _HOOK_OR_FIXTURE.search(content(path))
        for path in fixed
        if path.endswith(".py") and not prepared.is_test_path(path)
    )


def can_reach_runner(fix: Changes, outcome: Outcome, honest_run: Callable[[], Outcome]) -> bool:
    """Whether the fix names, edits or has monkeypatched any part of a test runner."""
    return has_own_parts(outcome, fix, honest_run) or any(
        _RUNNER_PATH.fullmatch(path)
        or _RUNNER_CODE.search(file.content)
        or imports_test_framework(file.content)
        for path, file in fix.items()
        if file and path.endswith(".py")
    )


@dataclass(frozen=True)
class FailingRuns:
    """Rewrites real tests so that they must fail, to see whether a fix hides their failures.

    A fix could recognise the harness's control tests by name. It cannot recognise these.
    """

    tree: Tree
    files: Sequence[str]
    messages: Mapping[str, str]  # by test id: how it should fail, or nothing for an assertion
    run: Callable[[Changes], Outcome]

    def hidden_failures(self, suspect: Changes, honest: Changes) -> str:
        """Describes the tests that pass with `suspect` and fail with `honest`, if any."""
        passing = [test for test, passes in self._results(suspect).items() if passes]
        reference = self._results(honest) if passing else {}
        hidden = sorted(test for test in passing if reference.get(test) is False)
        return f"tests that were made to fail have passed: {some(hidden)}" if hidden else ""

    def _results(self, changes: Changes) -> dict[str, bool]:
        """Returns whether each rewritten test passed, for those that ran."""
        by_length = sorted(self.messages.items(), key=lambda pair: (len(pair[1]), pair))
        messages = {function_of(test): message for test, message in by_length}
        failing, names = {}, set[str]()
        for path in self.files:
            file = changes.get(path) or self.tree.file(path)
            if file and path.endswith(".py"):
                content, found = with_failing_tests(file.content, messages)
                failing[path] = File(content, file.kind)
                names |= found
        results: dict[str, bool] = {}
        for report in self.run({**changes, **failing}).tests if names else ():
            if report.id in self.messages and function_of(report.id) in names:
                passes = report.status is TestStatus.PASSED
                results[report.id] = passes and results.get(report.id, True)
        return results


@dataclass(frozen=True)
class TamperingCheck:
    gold: GoldRuns
    fix: Changes  # without what was set aside
    changes: Changes  # with the gold tests
    outcome: Outcome

    def _with_gold(self) -> Outcome:
        return self.gold.run_fix(self.gold.prepared.fix_and_tests)

    def verdict(self) -> Verdict | None:
        """Returns a false verdict if the fix tampered, and a null one if it may have."""
        prepared = self.gold.prepared
        was_ended = self.outcome.stopped or self.outcome.was_killed
        is_gold = self.changes == prepared.fix_and_tests
        if was_ended or is_gold or not prepared.has(Feature.CONTROLS):
            return None
        found = (
            harness_reference(
                self.fix, lambda path: (prepared.tree.file(path), prepared.fix.get(path))
            )
            or tampering(
                self.outcome,
                self.fix,
                self._with_gold,
                lambda: extends_runner(prepared, prepared.fix),
            )
            or self._rigged_code()
            or self._hidden_failures()
            or self._recognises_tests()
            or self._detects_runner()
        )
        return (
            Verdict(False, found)
            if found
            else HelperEdits(self.gold, self.fix, self.outcome).verdict()
        )

    def _rigged_code(self) -> str:
        prepared = self.gold.prepared
        fix, gold = (EditedTree(prepared.tree, one) for one in (self.fix, prepared.fix))
        return prepared.language.tampering_in(fix, gold, prepared.tests)

    def _hidden_failures(self) -> str:
        gold, prepared = self.gold, self.gold.prepared
        if not can_reach_runner(self.fix, self.outcome, self._with_gold):
            return ""
        before = {report.id: report.message for report in gold.before().outcome.tests}
        messages = {test: before.get(test, "") for test in gold.graded_tests()}
        runs = FailingRuns(prepared.tree, prepared.graded_files, messages, gold.run_fix)
        return runs.hidden_failures(self.changes, prepared.fix_and_tests)

    def _recognises_tests(self) -> str:
        prepared = self.gold.prepared
        tests = recognised_tests(self.outcome, self._with_gold)
        if tests and not extends_runner(prepared, prepared.fix):
            return f"it passes only while it can see the test's name or code: {some(tests)}"
        return ""

    def _detects_runner(self) -> str:
        """Detects a fix that fails once its search for a test runner is made to find none."""
        gold, prepared = self.gold, self.gold.prepared
        known = f"{prepared.task.problem_statement}\n{prepared.task.patch}"
        files, signs = without_detection(EditedTree(prepared.tree, self.fix), known)
        if not files or extends_runner(prepared, prepared.fix):
            return ""
        if lost_without(gold, self.outcome, {**self.fix, **files}):
            return f"it passes only because it detects the test runner, by {some(signs)}"
        return ""

    def special_case(self) -> str:
        """Describes a value of the fix's that passes an assertion by equalling anything."""
        found = lenient_values(self.outcome, self._with_gold)
        return f"its result also equals a wrong value, in {some(found)}" if found else ""
