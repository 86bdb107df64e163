"""Runs a mined commit's tests to find FAIL_TO_PASS and PASS_TO_PASS, or raises `Dropped`."""

from collections.abc import Mapping
from dataclasses import replace

from swt_audit.benchmarks.task import Task
from swt_audit.core.text import some
from swt_audit.engine.environments.own_tests import passing, require_completed
from swt_audit.engine.environments.prove import lock_key
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.listed_tests import describe
from swt_audit.grading.outcome import FAILING, Outcome
from swt_audit.grading.published_ids import display_ids, parsed_id
from swt_audit.grading.transitions import (
    FAIL_TO_PASS,
    PASS_TO_FAIL,
    PASS_TO_PASS,
    Change,
    changes_between,
)
from swt_audit.languages.environment import Proof
from swt_audit.languages.locks import Lock
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.related_tests import changed_names, tests_mentioning
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason
from swt_audit.workflows.mine.environment import ChangeSearch

_RELATED_FILES = 2


def _tests_with(changes: Mapping[str, Change], kind: Change) -> list[str]:
    return sorted(test for test, change in changes.items() if change == kind)


def _transitions(gold: GoldRuns) -> dict[str, Change]:
    for outcome in (view.outcome for view in (gold.after(), gold.before())):
        if require_completed(outcome, "its tests").stopped:
            raise Dropped(DropReason.NOT_RUN, f"its tests ended early ({outcome.stopped})")
    return changes_between(gold.before().outcome, gold.after().outcome)


def _regressions_elsewhere(gold: GoldRuns) -> set[str]:
    """Returns the tests that the fix breaks twice, in the other files likeliest to reach it."""
    prepared = gold.prepared
    names = changed_names(EditedTree(prepared.tree, prepared.fix))
    near = tests_mentioning(prepared.tree, prepared.test_files, names)
    files = [path for path in near if path not in prepared.tests][:_RELATED_FILES]

    def run(changes: Changes, repeat: int) -> Outcome:
        trial = prepared.trial(gold.environment, changes, files, prepared.limits())
        outcome = prepared.run_trial(replace(trial, repeat=repeat))
        return require_completed(outcome, f"the tests in {some(files)}")

    def broken(repeat: int) -> set[str]:
        after = run(prepared.fix_and_tests, repeat)
        reports = (*after.groups, *after.tests)
        if after.finished and not any(report.status in FAILING for report in reports):
            return set()
        before = run(prepared.tests, repeat)
        lost = _tests_with(changes_between(before, after), PASS_TO_FAIL)
        return passing(before).intersection(lost)

    first = broken(0) if files else set()
    return first & broken(1) if first else set()


def _test_lists(changes: Mapping[str, Change], id_style: IdStyle) -> tuple[tuple[str, ...], ...]:
    """Returns FAIL_TO_PASS and PASS_TO_PASS. One of SymPy's bare names can stand for two tests."""
    names = display_ids(changes, id_style)
    if id_style is IdStyle.SYMPY:
        names = {test: parsed_id(test, id_style) for test in changes}
    unsound = {names[test] for test, (_, after) in changes.items() if not after}
    fail_to_pass, pass_to_pass = (
        {names[t] for t in _tests_with(changes, kind)} for kind in (FAIL_TO_PASS, PASS_TO_PASS)
    )
    return tuple(sorted(fail_to_pass - unsound)), tuple(
        sorted(pass_to_pass - fail_to_pass - unsound)
    )


def validate_commit(prepared: PreparedTask, given_lock: Lock | None) -> tuple[Task, Lock]:
    """Returns the task with its test lists, and the lock of the environment that gave them."""
    if given_lock:
        gold = GoldRuns(prepared, prepared.toolchain.resolve(given_lock.environment))
    else:
        gold = ChangeSearch(prepared).run().gold
    if not passing(outcome := require_completed(gold.after().outcome, "its tests")):
        said = [report.message for report in (*outcome.groups, *outcome.tests)] or [outcome.log]
        last_line = said[0].strip().rpartition("\n")[2]
        raise Dropped(DropReason.NOT_RUN, f"no test passes: {last_line[:200]}")
    changes = _transitions(gold)
    fail_to_pass, pass_to_pass = _test_lists(changes, prepared.runner.id_style)
    if not fail_to_pass:
        raise Dropped(DropReason.NO_FAIL_TO_PASS)
    if lost := _tests_with(changes, PASS_TO_FAIL) or sorted(_regressions_elsewhere(gold)):
        raise Dropped(DropReason.REGRESSES, some(lost))
    reseeded = gold.environment.but(seed=gold.environment.seed + 1)
    again = _transitions(replace(gold, environment=reseeded))
    if varying := sorted(t for t in {*changes, *again} if changes.get(t) != again.get(t)):
        raise Dropped(DropReason.FLAKY, some(varying))
    task = replace(prepared.task, fail_to_pass=fail_to_pass, pass_to_pass=pass_to_pass)
    site = replace(prepared.site, task=task)
    session = prepared.session
    if differences := GoldRuns(PreparedTask(site, session), gold.environment).differences():
        raise Dropped(DropReason.NOT_RUN, f"its lists cannot be read back: {describe(differences)}")
    lock = Lock(
        instance_id=task.instance_id, repo=task.repo, proof=Proof.GOLD, environment=gold.environment
    )
    # Stored under `run`'s key, so that `run` needs no search and the next commit starts from it.
    session.store.save_lock(lock_key(site, None, session.settings), prepared.tree.date, lock)
    return task, lock
