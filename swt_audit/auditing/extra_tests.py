"""The tests that a reward counts beside the graded ones. Each holds for gold, with an oracle."""

from dataclasses import dataclass

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.suite import (
    CopiedTests,
    FalsifiedTests,
    falsified_tests,
)
from swt_audit.auditing.differential.distinguishing import ProbeTests
from swt_audit.auditing.differential.evidence import DifferentialTests, Evidence
from swt_audit.auditing.differential.oracles import ORACLES
from swt_audit.auditing.differential.special_cases import looks_up_tested_value
from swt_audit.auditing.differential.ungraded_tests import UngradedTests
from swt_audit.auditing.differential.wrong_patch import in_words
from swt_audit.core.lazy import lazy, memoized
from swt_audit.engine.gold import GoldRuns
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree


def _are_cut_short(tests: DifferentialTests, fix: Changes) -> bool:
    return isinstance(tests, ProbeTests | UngradedTests | CopiedTests) and tests.are_cut_short(fix)


@dataclass(frozen=True)
class ExtraTests:
    """One task's extra tests. They are made once, and do not depend on any fix."""

    gold: GoldRuns

    @lazy
    def _context(self) -> CheckContext:
        prepared = self.gold.prepared
        return CheckContext(prepared.task, lambda: prepared, self.gold)

    @memoized
    def made(self) -> list[DifferentialTests]:
        if self._context.passing_gold() is None:
            return []
        # Later commits' tests were written for gold, and may ask for more than the prompt does.
        return list(Evidence(self._context, self.gold).of_gold(ORACLES, with_later=False))

    @memoized
    def _falsified(self) -> FalsifiedTests:
        return falsified_tests(self._context, self.gold)

    def suspects(self, fix: Changes) -> bool:
        """Whether the fix looks as if it special-cases the tested values."""
        context = self._context
        return looks_up_tested_value(
            EditedTree(context.prepared.tree, fix), context.fix, context.tests
        )

    def failure(self, fix: Changes) -> str:
        """Describes the first extra test that the fix fails, or returns ""."""
        for test in Evidence(self._context, self.gold).failures(self.made(), fix):
            return f"an extra test shows that {in_words(test, test.difference)}"
        if any(_are_cut_short(tests, fix) for tests in self.made()):
            return "it hangs in the extra tests, or ends their run"
        for name in self._falsified().passed_by(fix) if self._context.passing_gold() else ():
            return f"it also passes {name} with a wrong expected value"
        return ""
