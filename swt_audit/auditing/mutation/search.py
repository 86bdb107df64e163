"""Searches for a mutant that the graded tests accept and another test rejects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.copies.suite import CopiedTests
from swt_audit.auditing.differential.distinguishing import DistinguishingTest, ProbeTests
from swt_audit.auditing.differential.evidence import DifferentialTests, Evidence
from swt_audit.auditing.differential.oracles import ANY_DIFFERENCE, ORACLES
from swt_audit.auditing.differential.plain.writer import plain_test
from swt_audit.auditing.differential.ungraded_tests import UngradedTests
from swt_audit.auditing.experiments import Experiment, holds
from swt_audit.auditing.findings import MutantRecord, MutantResult
from swt_audit.auditing.mutation.reaching import touching
from swt_audit.auditing.mutation.runner import (
    MutantRunner,
    Survivor,
    find_survivors,
    suspects,
)
from swt_audit.auditing.mutation.uncovered import unrun_lines
from swt_audit.engine.fork_server import NO_TEST, MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.mutant import Mutant

MOST_REJECTIONS = 6  # of survivors, by a full run
_MOST_FURTHER = 3  # suspects to try after the first witness
_MOST_WAITING = 4
_MOST_PROBED_AROUND = 16  # each runs every probe that reaches it

_Kill = tuple[Mutant, DistinguishingTest]


class WitnessSearch:
    """Mutants of the fix itself come before those of the code around it."""

    def __init__(self, context: CheckContext, gold: GoldRuns, mutants: Sequence[Mutant]) -> None:
        self._context, self._gold, self._mutants = context, gold, mutants
        self._evidence = Evidence(context, gold)
        # The evidence needs these runs later, and one fork server can make them all.
        also = touching(context, gold, context.fix.owners)
        self._survivors, self._killers = find_survivors(context, gold, mutants, also)
        tried = {*self._killers, *(id(one.mutant) for one in self._survivors)}
        self.tried_in_fix = sum(one.is_in_fix and id(one) in tried for one in mutants)
        self._witnessed: list[Mutant] = []
        self._is_exhausted = False
        self._differing: list[Mutant] = []
        self.tried_inputs = False

    def survivors(self, *, in_fix: bool = True) -> list[Survivor]:
        return [one for one in self._survivors if one.mutant.is_in_fix == in_fix]

    def _probed_around(self) -> list[Survivor]:
        return self.survivors(in_fix=False)[: _MOST_PROBED_AROUND * self._context.effort]

    def _suspects(self, tests: DifferentialTests, survivors: Sequence[Survivor]) -> list[Mutant]:
        self.tried_inputs |= isinstance(tests, ProbeTests)
        also = tests.survey if isinstance(tests, UngradedTests) else ()
        return suspects(self._gold, tests.batch, survivors, self._context.effort, also)

    def _verified(self, tests: DifferentialTests, mutant: Mutant) -> Iterator[_Kill]:
        fix = self._context.gold_with(mutant.changes)
        if isinstance(tests, ProbeTests):
            self._differing += [mutant] if tests.suite.differing(fix) else []
        if isinstance(tests, ProbeTests | CopiedTests):
            # Around the fix, gold is no more of a standard than the code before it was.
            tests = replace(tests, oracles=ANY_DIFFERENCE if mutant.is_in_fix else ORACLES)
        return ((mutant, test) for test in tests.against(fix))

    def _kills(self) -> Iterator[_Kill]:
        waiting: list[tuple[DifferentialTests, Mutant]] = []
        for tests in self._evidence.of_gold(ANY_DIFFERENCE):
            own = self.survivors()
            around = self.survivors(in_fix=False) if len(waiting) < _MOST_WAITING else []
            if around and isinstance(tests, ProbeTests):
                around = self._probed_around()
            for mutant in self._suspects(tests, own + around):
                if mutant.is_in_fix or not own:
                    yield from self._verified(tests, mutant)
                else:
                    waiting.append((tests, mutant))
        # The project's own tests need no oracle, and make the plainest repair.
        for tests, mutant in sorted(waiting, key=lambda one: isinstance(one[0], ProbeTests)):
            yield from self._verified(tests, mutant)
        around = self._probed_around()
        fixes = [self._context.gold_with(one.mutant.changes) for one in around]
        for tests in self._evidence.of_mutants(fixes):
            for mutant in self._suspects(tests, around):
                yield from self._verified(tests, mutant)
        for tests in self._evidence.of_calls() if self.survivors() else ():
            for mutant in self._suspects(tests, self.survivors()):
                yield from self._verified(tests, mutant)
        self._is_exhausted = self.tried_inputs

    def is_accepted(self, mutant: Mutant) -> bool:
        """Whether a full run accepts the mutant. If not, it is removed from the survivors."""
        gold, fix = self._gold, self._context.gold_with(mutant.changes)
        # The grader makes this run too, but would confirm a failure by running all tests again.
        failed = gold.tests_failed_by(gold.run_fix(gold.prepared.with_gold_tests(fix)))
        first = gold.reliably_passing(failed[:1])
        is_killed = first and MutantRunner(gold).failed_of(mutant.changes, first)
        if not is_killed and holds(gold, Experiment("wrong", fix, "accepted")):
            return True
        self._survivors = [one for one in self._survivors if one.mutant is not mutant]
        self._killers[id(mutant)] = failed[0] if failed else NO_TEST
        return False

    def _first(self) -> _Kill | None:
        for _ in range(MOST_REJECTIONS * self._context.effort):
            found = next(self._kills(), None) if self._survivors else None
            if found is None:
                break
            if self.is_accepted(found[0]):
                self._witnessed.append(found[0])
                return found
        return None

    def _plain(self, kill: _Kill) -> DistinguishingTest | None:
        mutant, test = kill
        return plain_test(self._context, test, self._context.gold_with(mutant.changes))

    def _passing(self, test: DistinguishingTest, survivors: Sequence[Survivor]) -> list[Survivor]:
        """Returns the survivors that forks show to pass this test too."""
        gold, prepared = self._gold, self._gold.prepared
        changes = prepared.with_more_tests(prepared.fix, test.tests)
        environment = gold.environment.but(only_listed=False)
        trial = prepared.trial(environment, changes, test.files, prepared.limits())
        batch, mutants = MutantBatch(trial, [test.test]), [one.mutant.changes for one in survivors]
        answers = zip(survivors, MutantRunner(gold).against(batch, mutants), strict=True)
        return [one for one, answer in answers if isinstance(answer, Outcome) and not answer.tests]

    def _further(self, first: DistinguishingTest) -> Iterator[_Kill]:
        """Yields witnesses that the earlier ones' tests let through, each with a plain test."""
        others = [one for one in self.survivors() if one.mutant not in self._witnessed]
        left, tries = self._passing(first, others), _MOST_FURTHER * self._context.effort
        stages = self._evidence.nearest(ANY_DIFFERENCE)
        while left and tries and (tests := next(stages, None)):
            while tries and (mutant := next(iter(self._suspects(tests, left)), None)):
                left, tries = [one for one in left if one.mutant is not mutant], tries - 1
                kill = next(self._verified(tests, mutant), None)
                test = kill and (self._plain(kill) if kill[1].observed else kill[1])
                if test and self.is_accepted(mutant):
                    self._witnessed.append(mutant)
                    left = self._passing(test, left)
                    yield mutant, test

    def witnesses(self) -> Iterator[_Kill]:
        """Yields wrong patches that are accepted, so that a repair of each mends more."""
        if first := self._first():
            test = self._plain(first) or first[1]
            yield first[0], test
            yield from self._further(test)

    def records(self) -> Iterator[MutantRecord]:
        unrun = set(unrun_lines(self._gold))
        # After a difference, or without forks, only some of the survivors were tried on an input.
        is_complete = self._is_exhausted and not self._differing
        tried = (one for one in self.survivors() if one.can_fork and not one.runs_at_start)
        alike = [one.mutant for one in tried if is_complete]
        surviving = {id(one.mutant) for one in self._survivors}
        for mutant in self._mutants:
            if id(mutant) not in surviving and id(mutant) not in self._killers:
                continue  # it was not tried
            result: MutantResult = "survived"
            if mutant in self._witnessed:
                result = "witnessed"
            elif id(mutant) not in surviving:
                result = "killed"
            elif mutant in alike and not (mutant.place in unrun or mutant.omits_behaviour()):
                result = "equivalent"
            killer = self._killers.get(id(mutant)) or None
            yield MutantRecord(
                mutant.operator, mutant.description, result, killer, mutant.is_in_fix
            )
