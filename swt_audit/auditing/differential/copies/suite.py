"""Finds the copies of tests that pass with gold, and tries a patch on them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.making import (
    COPY,
    Copy,
    as_test,
    copies_of_tests,
    falsified_copies,
    for_search,
    search_name,
)
from swt_audit.auditing.differential.copies.reassertion import without_places
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.differential.found_tests import reproducing
from swt_audit.auditing.differential.probe_runtime import OPENINGS
from swt_audit.auditing.differential.special_cases import FEWEST_SIBLINGS
from swt_audit.auditing.experiments import holds
from swt_audit.auditing.findings import Difference, Oracle
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.schemata import Schemata
from swt_audit.grading.outcome import FAILING, Outcome, Report, TestStatus
from swt_audit.languages.base import Feature
from swt_audit.languages.common.marked_code import blamed
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes

_MOST_RUNS = 7  # of which some only find the copies that do not compile
_MOST_ROUNDS = 3  # of those that give results
_REASSERTIONS = 3  # of one failure
_LEAST_YIELD = 0.05
_MOST_AT_ONCE = 600
_TRIES = 2


def _ids(copies: Mapping[int, Copy]) -> dict[int, str]:
    return {number: one.id_as(search_name(one, number)) for number, one in copies.items()}


def _trial(gold: GoldRuns, fix: Changes, copies: Mapping[int, Copy]) -> Trial:
    prepared, tests = gold.prepared, for_search(copies)
    environment, limits = (
        gold.environment.but(only_listed=False),
        prepared.limits(gold.after().outcome),
    )
    trial = prepared.trial(environment, prepared.with_more_tests(fix, tests), list(tests), limits)
    return replace(trial, chosen=list(_ids(copies).values()))


def _reports(outcome: Outcome, copies: Mapping[int, Copy]) -> dict[int, Report]:
    """Returns each copy's result, with the messages of its subtests."""
    by_id, found = {report.id: report for report in outcome.tests}, {}
    failures = [report for report in outcome.tests if report.status in FAILING]
    for number, test in _ids(copies).items():
        if report := by_id.get(test):
            said = [one.message for one in failures if one.id.startswith(f"{test}/")]
            found[number] = report.model_copy(
                update={"message": "\n".join([*said, report.message])}
            )
    return found


def _passing_with_gold(gold: GoldRuns, copies: list[Copy]) -> dict[int, Copy]:
    """Runs the copies. One that fails is tried again, expecting what gold gave."""
    numbers, rounds, passing = count(1), 0, dict[int, Copy]()
    waiting = dict(zip(numbers, copies, strict=False))
    for _ in range(_MOST_RUNS):
        if not waiting or rounds == _MOST_ROUNDS:
            break
        trial = _trial(gold, gold.prepared.fix, waiting)
        outcome = Schemata(gold).once(trial)
        if outcome.compiler_error:
            wrong = blamed(outcome.log, trial.changes, COPY)
            waiting = {n: one for n, one in waiting.items() if wrong and n not in wrong}
            continue
        reports, rounds = _reports(outcome, waiting), rounds + 1
        passing |= {n: waiting[n] for n in reports if reports[n].status is TestStatus.PASSED}
        # One hung or ended the run. If no result names it, it is the first that has none.
        unrun = [one for number, one in waiting.items() if number not in reports]
        is_named = any(one.status is TestStatus.ERROR for one in reports.values())
        again = unrun if is_named else unrun[1:]
        if not reports:  # Jest and Vitest report only at their end, so try half
            again = again[::2]
        failed = (number for number in reports if reports[number].status is TestStatus.FAILED)
        # Where hardly any new expected value was right, further ones would not be.
        tried = [number for number in reports if waiting[number].failure is not None]
        is_fruitful = sum(number in passing for number in tried) >= _LEAST_YIELD * len(tried)
        for number in failed if is_fruitful else ():
            again += islice(waiting[number].reasserted(reports[number].message), _REASSERTIONS)
        waiting = dict(zip(numbers, again[:_MOST_AT_ONCE], strict=False))
    return passing


@dataclass(frozen=True)
class CopiedTests:
    gold: GoldRuns
    copies: Mapping[int, Copy]  # each passes with gold
    oracles: Collection[Oracle | None] = ()  # a difference counts only with one of these

    @property
    def batch(self) -> MutantBatch:
        trial = _trial(self.gold, self.gold.prepared.fix, self.copies)
        return MutantBatch(trial, trial.chosen)

    def _results(self, fix: Changes) -> dict[int, Report]:
        trial = _trial(self.gold, fix, self.copies)
        return _reports(Schemata(self.gold).once(trial), self.copies)

    def _failures(self, fix: Changes) -> dict[int, Report]:
        return {n: one for n, one in self._results(fix).items() if one.status in FAILING}

    def differs(self, fix: Changes) -> bool:
        """Whether the fix fails a copy that gold passes a second time."""
        failures = self._failures(fix)
        again = self._results(self.gold.prepared.fix) if failures else {}
        return any(again[n].status is TestStatus.PASSED for n in failures if n in again)

    def are_cut_short(self, fix: Changes) -> bool:
        """Whether the fix compiles with the copies, and hangs or ends their run before most."""
        outcome = Schemata(self.gold).once(_trial(self.gold, fix, self.copies))
        reached = len(_reports(outcome, self.copies))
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
        for number in sorted(counting, key=clarity)[:_TRIES]:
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
    dialect = Schemata(gold).dialect
    passing = _passing_with_gold(gold, copies_of_tests(context, gold, dialect))
    return [CopiedTests(gold, passing)] if passing else []


@dataclass(frozen=True)
class FalsifiedTests:
    """Copies of the fail-to-pass tests with a wrong expected value, which fail with gold."""

    gold: GoldRuns
    copies: Mapping[int, Copy]

    def _ending(self, fix: Changes, status: TestStatus) -> set[int]:
        outcome = Schemata(self.gold).once(_trial(self.gold, fix, self.copies))
        return {n for n, one in _reports(outcome, self.copies).items() if one.status is status}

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
