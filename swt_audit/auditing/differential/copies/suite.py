"""Tries a patch on the copies of tests that pass with gold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.making import (
    Copy,
    as_test,
    copies_of_tests,
    falsified_copies,
)
from swt_audit.auditing.differential.copies.reassertion import without_places
from swt_audit.auditing.differential.copies.runs import (
    always_pass,
    passing_amplified,
    passing_with_gold,
    reports_of,
    trial_of,
)
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.differential.found_tests import reproducing
from swt_audit.auditing.differential.probe_runtime import OPENINGS
from swt_audit.auditing.differential.special_cases import FEWEST_SIBLINGS
from swt_audit.auditing.experiments import holds
from swt_audit.auditing.findings import Difference, Oracle
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.grading.outcome import FAILING, Report, TestStatus
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes

_TRIES = 2
_CANDIDATES = 4


@dataclass(frozen=True)
class CopiedTests:
    gold: GoldRuns
    copies: Mapping[int, Copy]  # each passes with gold
    oracles: Collection[Oracle | None] = ()  # a difference counts only with one of these

    @property
    def batch(self) -> MutantBatch:
        trial = trial_of(self.gold, self.gold.prepared.fix, self.copies)
        return MutantBatch(trial, trial.chosen)

    def _results(self, fix: Changes) -> dict[int, Report]:
        trial = trial_of(self.gold, fix, self.copies)
        return reports_of(Schemata(self.gold).once(trial), self.copies)

    def _failures(self, fix: Changes) -> dict[int, Report]:
        return {n: one for n, one in self._results(fix).items() if one.status in FAILING}

    def differs(self, fix: Changes) -> bool:
        """Whether the fix fails a copy that gold passes a second time."""
        failures = self._failures(fix)
        again = self._results(self.gold.prepared.fix) if failures else {}
        return any(again[n].status is TestStatus.PASSED for n in failures if n in again)

    def are_cut_short(self, fix: Changes) -> bool:
        """Whether the fix compiles with the copies, and hangs or ends their run before most."""
        outcome = Schemata(self.gold).once(trial_of(self.gold, fix, self.copies))
        reached = len(reports_of(outcome, self.copies))
        is_whole = len(self._results(self.gold.prepared.fix)) == len(self.copies)
        return is_whole and not outcome.compiler_error and 2 * reached < len(self.copies)

    def _unfixed(self, failures: Mapping[int, Report], before: Mapping[int, Report]) -> set[int]:
        """Returns the copies of fail-to-pass tests on which a fix leaves the bug as it was."""
        tested = set(reproducing(self.gold))
        siblings = {
            number: copy
            for number, copy in self.copies.items()
            if copy.original.id in tested and number in before and before[number].status in FAILING
        }
        same = {
            number
            for number in siblings.keys() & failures.keys()
            if without_places(failures[number].message) == without_places(before[number].message)
        }
        # Gold may do more than the prompt asks. So a new expected value counts only if the fix
        # gives none of them.
        new = {number for number, copy in siblings.items() if copy.failure is not None}
        gives_none = len(new) >= FEWEST_SIBLINGS and new <= failures.keys()
        return same if gives_none else same - new

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields the first few copies that the fix fails, if runs verify that."""
        failures = self._failures(fix)
        before = self._results({}) if failures else {}
        old = {number for number in before if before[number].status is TestStatus.PASSED}

        unfixed = self._unfixed(failures, before)

        def clarity(number: int) -> tuple[int, ...]:
            copy = self.copies[number]
            is_degenerate = not copy.change.new.strip("\"'`")
            return number not in old, is_degenerate, copy.failure is not None, len(copy.code)

        counting = (n for n in failures if n in old | unfixed or None in self.oracles)
        clearest = {n: self.copies[n] for n in sorted(counting, key=clarity)[:_CANDIDATES]}
        for number in always_pass(self.gold, clearest)[:_TRIES]:
            copy = self.copies[number]
            said = " ".join(without_places(failures[number].message).split())
            difference = Difference(
                input=copy.description,
                got=OPENINGS["failure"] + said if said else "a failure",
                expected="a pass",
                oracle="regression" if number in old else "unfixed" if number in unfixed else None,
            )
            test_id, files = copy.id_as(copy.own_name()), (copy.original.path,)
            test = DistinguishingTest("input", difference, test_id, as_test(copy), files)
            if holds(self.gold, *test.proof(self.gold, fix)):
                yield test


def copied_tests(context: CheckContext, gold: GoldRuns) -> list[CopiedTests]:
    if not gold.prepared.has(Feature.SCHEMATA):
        return []
    passing = passing_with_gold(gold, copies_of_tests(context, gold, Schemata(gold).dialect))
    return [CopiedTests(gold, passing)] if passing else []


def amplified_tests(
    context: CheckContext, gold: GoldRuns, known: Sequence[CopiedTests]
) -> list[CopiedTests]:
    """Returns the copies that are not among the `known`, with assertions of what gold gives."""
    if not gold.prepared.has(Feature.SCHEMATA):
        return []
    used = {one.code for tests in known for one in tests.copies.values()}
    copies = copies_of_tests(context, gold, Schemata(gold).dialect)
    passing = passing_amplified(gold, [one for one in copies if one.code not in used])
    return [CopiedTests(gold, passing)] if passing else []


@dataclass(frozen=True)
class FalsifiedTests:
    """Copies of the fail-to-pass tests with a wrong expected value, which fail with gold."""

    gold: GoldRuns
    copies: Mapping[int, Copy]

    def _ending(self, fix: Changes, status: TestStatus) -> set[int]:
        outcome = Schemata(self.gold).once(trial_of(self.gold, fix, self.copies))
        return {n for n, one in reports_of(outcome, self.copies).items() if one.status is status}

    def passed_by(self, fix: Changes) -> Iterator[str]:
        """Yields the tests that the fix passes whichever of two wrong values they expect."""
        failing = self._ending(self.gold.prepared.fix, TestStatus.FAILED) if self.copies else set()
        passing = failing & self._ending(fix, TestStatus.PASSED) if failing else set()
        # The two copies of one value follow each other.
        pairs = (number for number in sorted(passing) if number % 2 and number + 1 in passing)
        return (self.copies[number].original.test.name for number in pairs)


def falsified_tests(context: CheckContext, gold: GoldRuns) -> FalsifiedTests:
    """Python has none, as its controls try wrong values in every run."""
    if not gold.prepared.has(Feature.SCHEMATA):
        return FalsifiedTests(gold, {})
    copies = falsified_copies(context, gold, Schemata(gold).dialect)
    return FalsifiedTests(gold, dict(enumerate(copies, 1)))
