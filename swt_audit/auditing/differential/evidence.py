"""Gathers the tests and inputs on which a patch may differ from gold, and runs a fix on them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.suite import (
    CopiedTests,
    amplified_tests,
    copied_tests,
)
from swt_audit.auditing.differential.distinguishing import DistinguishingTest, ProbeTests
from swt_audit.auditing.differential.found_tests import FoundTest, find_tests, with_reproducing
from swt_audit.auditing.differential.later_tests import LaterTests, later_tests
from swt_audit.auditing.differential.oracles import ANY_DIFFERENCE, ORACLES, is_behaviour
from swt_audit.auditing.differential.probe_suite import ProbeSuite
from swt_audit.auditing.differential.rewording import with_old_wording
from swt_audit.auditing.differential.suites import (
    aimed_suites,
    fixed_by_gold,
    prompt_suite,
    suites_of_calls,
    varied_prompt_suites,
    varied_suites,
)
from swt_audit.auditing.differential.ungraded_tests import (
    UngradedTests,
    in_graded_files,
    in_other_files,
    related_files,
)
from swt_audit.auditing.experiments import Experiment, holds
from swt_audit.auditing.findings import Oracle
from swt_audit.auditing.mutation.reaching import tests_reaching
from swt_audit.core.lazy import memoized
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.related_tests import changed_names


def prompt_proof(prompt: ProbeSuite, name: str, fix: Changes) -> list[Experiment] | None:
    """Returns runs which show that the fix does what gold does for the prompt's code.

    It is [] if the fix does not, and None if gold does not change what that code does.
    """
    if not (asked := fixed_by_gold(prompt)):
        return None
    observed = prompt.observations(fix)
    if any(observed.get(key) != value for key, value in prompt.stable().items()):
        return []
    added = prompt.real_id(0), prompt.tests(asked, alone=True), (prompt.file.runs_in,)
    return [Experiment("empty", {}, "fails", *added), Experiment(name, fix, "passes", *added)]


class DifferentialTests(Protocol):
    """Tests that pass with gold, and that the task does not grade."""

    @property
    def batch(self) -> MutantBatch:
        """The same tests, for mutants to run in forks."""

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields verified tests that the fix fails."""


@dataclass(frozen=True)
class Evidence:
    """Compares patches with gold. What it finds of one does not depend on the others.

    Each kind of test is made only when the earlier kinds have shown nothing.
    """

    context: CheckContext
    gold: GoldRuns

    @memoized
    def _reaching_gold(self) -> list[FoundTest]:
        reaching = tests_reaching(self.context, self.gold, self.context.fix.owners)
        return with_reproducing(self.context, self.gold, reaching)

    @memoized
    def _prompt(self) -> list[ProbeSuite]:
        return [suite] if (suite := prompt_suite(self.context, self.gold)) else []

    @memoized
    def _varied(self) -> list[ProbeSuite]:
        return list(varied_suites(self.context, self.gold, self._reaching_gold(), self.context.fix))

    @memoized
    def _copied(self) -> list[CopiedTests]:
        return copied_tests(self.context, self.gold)

    @memoized
    def _amplified(self) -> list[CopiedTests]:
        return amplified_tests(self.context, self.gold, self._copied())

    @memoized
    def _varied_prompt(self) -> list[ProbeSuite]:
        return [one for own in self._prompt() for one in varied_prompt_suites(self.context, own)]

    @memoized
    def _related_files(self) -> list[str]:
        return self._files_about(self.context.fix, changed_names(self.context.fix), [])

    def _files_about(self, patch: EditedTree, names: set[str], seen: list[str]) -> list[str]:
        can_choose = self.gold.prepared.has(Feature.CHOSEN_TESTS)
        return related_files(self.context, patch, names, seen) if can_choose and names else []

    @memoized
    def _related(self) -> list[UngradedTests]:
        return in_other_files(self.context, self.gold, self._related_files())

    @memoized
    def _varied_related(self) -> list[ProbeSuite]:
        context, gold, suites = self.context, self.gold, list[ProbeSuite]()
        for related in self._related():
            reaching = tests_reaching(context, gold, context.fix.owners, related.batch)
            tests = find_tests(context, reaching, related.batch.trial.files)
            suites += varied_suites(context, gold, tests, context.fix)
        return suites

    @memoized
    def _later(self) -> list[LaterTests]:
        can_add = self.gold.prepared.has(Feature.PROBES)
        return later_tests(self.context, self.gold) if can_add else []

    def nearest(self, oracles: Collection[Oracle | None]) -> Iterator[DifferentialTests]:
        """Yields the tests that come from the prompt's code as it is, and from the graded files."""
        yield from ProbeTests.usable(self._prompt(), oracles)
        yield from in_graded_files(self.context, self.gold)
        yield from ProbeTests.usable(self._varied(), oracles)
        yield from (replace(tests, oracles=oracles) for tests in self._copied())
        # These expect more than the tests did, which suits only a patch with gold's design.
        if None in oracles:
            yield from (replace(tests, oracles=oracles) for tests in self._amplified())

    def of_gold(
        self, oracles: Collection[Oracle | None], *, with_later: bool = True
    ) -> Iterator[DifferentialTests]:
        """Yields the tests that are aimed at gold's change, the most convincing first."""
        yield from self.nearest(oracles)
        yield from ProbeTests.usable(self._varied_prompt(), oracles)
        yield from self._later() if with_later else ()
        yield from self._related()
        yield from ProbeTests.usable(self._varied_related(), oracles)

    def of_mutants(self, fixes: Sequence[Changes]) -> Iterator[DifferentialTests]:
        """Yields tests that are aimed at the conditions which these fixes add to gold."""
        patches = [EditedTree(self.gold.prepared.tree, fix) for fix in fixes]
        suites = aimed_suites(self.context, self.gold, self._reaching_gold(), patches)
        return ProbeTests.usable(suites, ORACLES)

    def of_calls(self) -> Iterator[DifferentialTests]:
        """Yields direct calls of gold's functions. They suit only patches with gold's internals."""
        suites = suites_of_calls(self.context, self.gold, self._reaching_gold())
        return ProbeTests.usable(suites, ANY_DIFFERENCE)

    def _aimed_at(self, patch: EditedTree) -> Iterator[ProbeSuite]:
        """Yields suites for what only this patch changes, or branches on."""
        context, gold = self.context, self.gold
        elsewhere = [owner for owner in patch.owners if owner not in context.fix.owners]
        if reaching := tests_reaching(context, gold, elsewhere):
            yield from varied_suites(context, gold, find_tests(context, reaching), patch)
        yield from aimed_suites(context, gold, self._reaching_gold(), [patch])

    def _of_fix(self, fix: Changes, *, with_later: bool = True) -> Iterator[DifferentialTests]:
        patch = EditedTree(self.gold.prepared.tree, fix)
        yield from self.of_gold(ORACLES, with_later=with_later)
        names = changed_names(patch) - changed_names(self.context.fix)
        files = self._files_about(patch, names, self._related_files())
        yield from in_other_files(self.context, self.gold, files)
        yield from ProbeTests.usable(self._aimed_at(patch), ORACLES)

    def failures(
        self, groups: Iterable[DifferentialTests], fix: Changes
    ) -> Iterator[DistinguishingTest]:
        """Yields the tests that the fix fails, other than by rewording a quoted message."""
        restored = with_old_wording(self.context, fix)
        for test in (test for tests in groups for test in tests.against(restored)):
            if restored == fix or holds(self.gold, *test.proof(self.gold, fix)):
                yield test

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields tests that the fix fails, and on which an oracle sides with gold."""
        return self.failures(self._of_fix(fix), fix)

    def shows_wrong(self, fix: Changes, oracles: Collection[Oracle | None]) -> bool:
        """Whether a rejected fix fails the prompt's code, an old test or one of these oracles."""
        # Later tests were written for gold, as the graded ones were.
        for tests in self._of_fix(fix, with_later=False):
            if isinstance(tests, ProbeTests) and tests.suite.probes[0].origin != "prompt":
                tests = ProbeTests(tests.suite, oracles)
            if any(self.failures([tests], fix)):
                return True
        return False

    def proof_by_prompt(self, name: str, fix: Changes) -> list[Experiment] | None:
        """Returns `prompt_proof` for the fix, or None if the prompt has no code to run."""
        return next((prompt_proof(suite, name, fix) for suite in self._prompt()), None)

    def differs(self, fix: Changes) -> bool:
        """Whether some input shows a user another result with the fix than with gold."""
        aimed = self._aimed_at(EditedTree(self.gold.prepared.tree, fix))
        return any(tests.differs(fix) for tests in self._copied()) or any(
            is_behaviour(suite.probes[key.probe], key.label)
            for group in (self._prompt(), self._varied(), self._varied_prompt(), aimed)
            for suite in group
            if suite.expected()
            for key in suite.differing(fix)
        )
