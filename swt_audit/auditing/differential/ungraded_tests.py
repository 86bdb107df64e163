"""Tries a patch on the repository's own tests that the task does not grade."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from more_itertools import roundrobin

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.experiments import holds, run_tests
from swt_audit.auditing.findings import Difference
from swt_audit.auditing.mutation.limits import limited
from swt_audit.auditing.mutation.reaching import touching
from swt_audit.auditing.mutation.runner import MutantRunner
from swt_audit.core.lazy import memoized
from swt_audit.engine.fork_server import NO_MUTANT, MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import FAILING, Outcome, passed_ids
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes
from swt_audit.source.git.history import commits_changing
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.related_tests import (
    changed_words,
    cost_of_tests,
    tests_beside,
    tests_mentioning,
)

_MOST_FILES = 3
_MOST_TESTS = 400


def failed_test(test: str) -> Difference:
    """Returns the difference that a failure of one of the project's own tests shows."""
    return Difference(input=test, got="a failure", expected="a pass", oracle="test")


@dataclass(frozen=True)
class UngradedTests:
    """The tests of some files, apart from the graded ones."""

    gold: GoldRuns
    batch: MutantBatch
    # Harmless mutants, whose outcomes say which tests are quick and which reach gold's change.
    # They share a fork server with the real ones, as each server first runs all the tests.
    survey: Sequence[Changes]

    @memoized
    def _quick(self) -> Sequence[str]:
        """Returns the tests that fit in the limits on work, or none if their work is unknown."""
        answer = MutantRunner(self.gold).against(self.batch, self.survey)[0]
        return answer.notes if isinstance(answer, Outcome) else ()

    def are_cut_short(self, fix: Changes) -> bool:
        """Whether the fix hangs or ends a run that gold finishes."""
        with_gold = self.gold.prepared.run_trial(replace(self.batch.trial, chosen=self._quick()))
        if not with_gold.finished:
            return False
        own = run_tests(self.gold, fix, files=tuple(self.batch.trial.files), chosen=self._quick())
        # A file that does not load or compile may need a name that only gold has.
        return not (own.finished or own.groups or own.compiler_error or own.was_killed)

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields the first test that the fix fails and gold passes, if a run verifies that."""
        gold, files = self.gold, tuple(self.batch.trial.files)
        with_gold = gold.prepared.run_trial(replace(self.batch.trial, chosen=self._quick()))
        if not (with_gold.finished or with_gold.compiler_error):
            return
        with_fix = run_tests(gold, fix, files=files, chosen=self._quick())
        failing = (report.id for report in with_fix.tests if report.status in FAILING)
        usable = set(passed_ids(with_gold)).difference(gold.graded_tests())
        for test in [test for test in failing if test in usable][:1]:
            own = tuple(path for path in files if test.startswith(f"{path}::")) or files
            whole = DistinguishingTest("ungraded", failed_test(test), test, {}, own)
            # Alone it is quicker, but it may need the tests before it.
            can_choose = gold.prepared.has(Feature.FORKS) and len(with_gold.tests) > 1
            ways = [replace(whole, alone=True), whole] if can_choose else [whole]
            yield from islice((one for one in ways if holds(gold, *one.proof(gold, fix))), 1)


def _changed_together(context: CheckContext, patch: EditedTree, names: set[str]) -> list[str]:
    """Returns the test files that earlier commits changed most often with the named code."""
    tree = context.prepared.tree
    commits = commits_changing(tree, [file.path for file, _ in patch.sources], later=False)
    counts = Counter(path for one in commits if one.names & names for path in one.paths)
    existing = (path for path, _ in counts.most_common() if path in tree.entries)
    return list(filter(context.prepared.roles.is_test_file, existing))


def related_files(
    context: CheckContext, patch: EditedTree, names: set[str], seen: Sequence[str] = ()
) -> list[str]:
    """Returns the ungraded test files that are likeliest to run a patch's named code."""
    tree, left_out = context.prepared.tree, {*context.prepared.graded_files, *seen}
    mentioning = tests_mentioning(tree, context.prepared.test_files, names | changed_words(patch))
    rankings, most = [mentioning, _changed_together(context, patch, names)], _MOST_FILES
    # These test a package through its few public names, so a file may mention no changed one.
    if context.prepared.has(Feature.SCHEMATA):
        beside = tests_beside(list(patch.files), [*mentioning, *context.prepared.test_files])
        rankings, most = [beside, *rankings], 2 * _MOST_FILES
    ranked = roundrobin(*([path for path in one if path not in left_out] for one in rankings))
    files, left = [], _MOST_TESTS * context.effort
    for path in list(dict.fromkeys(ranked))[: most * context.effort]:
        if 0 < (cost := cost_of_tests(tree.text(path))) <= left:
            files.append(path)
            left -= cost
    return files


def _ungraded(gold: GoldRuns, outcome: Outcome) -> list[str]:
    return [test for test in passed_ids(outcome) if test not in gold.graded_tests()]


def _tests_of(
    context: CheckContext, gold: GoldRuns, files: Sequence[str], tests: Sequence[str] | None
) -> list[UngradedTests]:
    prepared, environment = gold.prepared, gold.environment.but(only_listed=False)
    trial = prepared.trial(environment, prepared.fix_and_tests, files, prepared.limits())
    trial = replace(trial, is_optional=True)
    # A schema must not be built for a package that does not compile, nor run graded tests again.
    if tests is None and prepared.has(Feature.SCHEMATA):
        outcome = prepared.run_trial(trial)
        whole = [path for path in files if all(path != group.id for group in outcome.groups)]
        if whole != list(files):
            return in_other_files(context, gold, whole)
        tests = _ungraded(gold, outcome)
    if tests is not None and not tests:
        return []
    batch = limited(context, MutantBatch(trial, tests), exempt=[])
    reaching = touching(context, gold, context.fix.owners) if tests is None else []
    return [UngradedTests(gold, batch, [NO_MUTANT, *reaching])]


def in_graded_files(context: CheckContext, gold: GoldRuns) -> list[UngradedTests]:
    if gold.environment.only_listed:  # so gold's run does not show the others
        return in_other_files(context, gold, gold.prepared.graded_files)
    tests = _ungraded(gold, gold.after().outcome)
    return _tests_of(context, gold, gold.prepared.graded_files, tests)


def in_other_files(
    context: CheckContext, gold: GoldRuns, files: Sequence[str]
) -> list[UngradedTests]:
    return _tests_of(context, gold, files, None) if files else []
