"""Tries a patch on the repository's own tests that the task does not grade."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from more_itertools import roundrobin

from swt_audit.auditing.context import TESTS_PER_MUTANT, CheckContext
from swt_audit.auditing.differential.distinguishing import DistinguishingTest
from swt_audit.auditing.experiments import holds, passed_ids, run_tests
from swt_audit.auditing.findings import Difference
from swt_audit.engine.fork_server import MutantBatch
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.outcome import FAILING
from swt_audit.source.changes import Changes
from swt_audit.source.git.history import commits_changing
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.related_tests import changed_words, cost_of_tests, tests_mentioning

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

    def against(self, fix: Changes) -> Iterator[DistinguishingTest]:
        """Yields the first test that the fix fails and gold passes, if a run verifies that."""
        gold, files = self.gold, tuple(self.batch.trial.files)
        with_gold = gold.prepared.run_trial(self.batch.trial)
        if not with_gold.finished:
            return
        failing = (r.id for r in run_tests(gold, fix, files=files).tests if r.status in FAILING)
        usable = set(passed_ids(with_gold)).difference(gold.graded_tests())
        for test in [test for test in failing if test in usable][:1]:
            distinguishing = DistinguishingTest("ungraded", failed_test(test), test, {}, files)
            if holds(gold, *distinguishing.proof(gold, fix)):
                yield distinguishing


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
    rankings = (mentioning, _changed_together(context, patch, names))
    ranked = roundrobin(*([path for path in one if path not in left_out] for one in rankings))
    files, left = [], _MOST_TESTS * context.effort
    for path in list(dict.fromkeys(ranked))[: _MOST_FILES * context.effort]:
        if 0 < (cost := cost_of_tests(tree.text(path))) <= left:
            files.append(path)
            left -= cost
    return files


def _tests_of(
    context: CheckContext, gold: GoldRuns, files: Sequence[str], tests: Sequence[str] | None
) -> UngradedTests:
    prepared, environment = gold.prepared, gold.environment.but(only_listed=False)
    trial = prepared.trial(environment, prepared.fix_and_tests, files, prepared.limits())
    batch = MutantBatch(
        replace(trial, is_optional=True), tests, most_tests=TESTS_PER_MUTANT * context.effort
    )
    return UngradedTests(gold, batch)


def in_graded_files(context: CheckContext, gold: GoldRuns) -> list[UngradedTests]:
    if gold.environment.only_listed:  # so gold's run does not show the others
        return in_other_files(context, gold, gold.prepared.graded_files)
    tests = [test for test in passed_ids(gold.after().outcome) if test not in gold.graded_tests()]
    return [_tests_of(context, gold, gold.prepared.graded_files, tests)] if tests else []


def in_other_files(
    context: CheckContext, gold: GoldRuns, files: Sequence[str]
) -> list[UngradedTests]:
    return [_tests_of(context, gold, files, None)] if files else []
