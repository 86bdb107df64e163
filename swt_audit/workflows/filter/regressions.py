"""Runs the repository's own tests on a candidate fix, to find regressions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from more_itertools import roundrobin

from swt_audit.engine.environments.own_tests import OwnRuns, passing, require_completed
from swt_audit.grading.outcome import Outcome
from swt_audit.grading.transitions import results_of
from swt_audit.source.patches.lines import Lines
from swt_audit.source.related_tests import changed_names, cost_of_tests, tests_mentioning
from swt_audit.source.roles import defines_tests, has_test_name
from swt_audit.source.trees import Tree
from swt_audit.workflows.filter.generated_runs import run_unless_killed
from swt_audit.workflows.filter.patches import FixPatch
from swt_audit.workflows.filter.selection import selected_tests

_FILES_A_FIX = 3
_MOST_FILES = 5
_COSTLIEST_FILE = 1000  # unless it is the likeliest to run a fix


def _affordable(tree: Tree, ranked: Sequence[str]) -> list[str]:
    others = (path for path in ranked[1:] if cost_of_tests(tree.text(path)) <= _COSTLIEST_FILE)
    return [*ranked[:1], *islice(others, _FILES_A_FIX - 1)]


def own_test_files(tree: Tree, files: Sequence[str], fixes: Sequence[FixPatch]) -> list[str]:
    """Picks test files related to the fixes: one set for all, so that they share a baseline."""
    tests = [p for p in files if not has_test_name(p) or defines_tests(tree.read(p) or b"")]
    names = sorted({tuple(sorted(changed_names(fix.edits))) for fix in fixes})
    ranked = ([p for p in tests_mentioning(tree, files, set(one)) if p in tests] for one in names)
    related = list(dict.fromkeys(roundrobin(*(_affordable(tree, one) for one in ranked))))
    return (related or tests)[:_MOST_FILES]


def _changed_lines(fix: FixPatch) -> Lines:
    """Returns the lines of code that a fix changes, or for a deletion the lines around it."""
    return {
        file.path: sorted(
            {n for e in file.edits if e.is_code for n in e.lines or (e.line - 1, e.line) if n}
        )
        for file, _ in fix.edits.sources
    }


def _failing(tests: Sequence[str], after: Outcome) -> set[str]:
    return {test for test, result in results_of(after, tests).items() if result is False}


class Effects(NamedTuple):
    broken: frozenset[str]
    reached: bool  # some test runs a line that the fix changes


def find_regressions(own: OwnRuns, fixes: Sequence[FixPatch]) -> list[Effects]:
    pairs = list(zip(fixes, selected_tests(own, fixes), strict=True))
    return own.prepared.session.each(lambda pair: _effects(own, *pair), pairs)


def _effects(own: OwnRuns, fix: FixPatch, selected: Sequence[str]) -> Effects:
    if own.stand_ins:
        return Effects(frozenset(), reached=False)
    prepared, before, lines = own.prepared, own.after().outcome, _changed_lines(fix)
    tests = selected or sorted(passing(before))
    # A test that met the limit would meet it again.
    chosen = tests if selected or before.stopped else ()
    unfixed = replace(own.trial(own.files()), chosen=chosen)
    limits = prepared.limits(before, fix.changes)
    trial = prepared.trial(own.environment, fix.changes, own.files(), limits, lines)
    trial = replace(trial, chosen=chosen, control=unfixed)
    after = run_unless_killed(prepared, trial)
    broken = _failing(tests, after)
    if broken and not after.stopped:
        broken &= _failing(tests, run_unless_killed(prepared, replace(trial, repeat=1)))
    if broken:
        again = prepared.run_trial(replace(unfixed, repeat=1))
        steady = passing(require_completed(again, "with no fix, the repository's tests"))
        if selected and not broken <= steady:  # some need a test that was not selected
            return _effects(own, fix, ())
        broken &= steady
    reached = any(after.count(path, line) for path in lines for line in lines[path])
    return Effects(frozenset(broken), reached or bool(broken))
