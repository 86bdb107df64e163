"""Applies a finding's repair to a task, and verifies it. A repair never stops grading a test."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from swt_audit.auditing.conditions import benchmark_conditions
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import DraftFinding, Repair
from swt_audit.auditing.experiments import Experiment, holds, run_tests, why_cut_short
from swt_audit.auditing.repair.commands import (
    Unrepairable,
)
from swt_audit.auditing.repair.fairness import rejects_only_wrong_fixes
from swt_audit.auditing.repair.logged_ids import logged_id
from swt_audit.auditing.repair.merging import after_earlier_repairs
from swt_audit.auditing.repair.task_scripts import with_commands
from swt_audit.benchmarks.task import Task
from swt_audit.core.text import some
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import FAILING
from swt_audit.languages.base import Feature
from swt_audit.source.changes import Changes, File
from swt_audit.source.patches.headers import changed_paths

_SEED = 101
_MARK = b"\n# The task grades tests of this file.\n"
_LAST_TEST = b"""

def test_end_of_file():
    # SWE-bench's log parser misses the result of a file's last test.
    pass
"""
_log = logging.getLogger(__name__)


def with_task(context: CheckContext, task: Task) -> CheckContext:
    """Returns the context for a repaired copy of its task."""
    prepared = context.prepared.for_task(task)
    gold = context.gold and replace(context.gold, prepared=prepared)
    return replace(context, task=task, open_prepared=lambda: prepared, gold=gold)


def _file_of(prepared: PreparedTask, test: str, changes: Changes) -> str:
    """Returns the file that holds a test, given the runner's id for it."""
    module = "/".join(test.split(".")[:-2]) + ".py"
    for path in (test.partition("::")[0], module, f"tests/{module}"):
        if prepared.exists(path, {**prepared.tests, **changes}):
            return path
    raise Unrepairable(f"no file holds {test}")


def _defining(prepared: PreparedTask, tests: Sequence[str]) -> list[str]:
    """Returns the files that the task would grade, if it listed only these tests."""
    task = replace(prepared.task, fail_to_pass=(), pass_to_pass=tuple(tests))
    if files := prepared.for_task(task).graded_files:
        return files
    raise Unrepairable(f"no file holds {some(list(tests))}")


def _appended(prepared: PreparedTask, changes: Changes, path: str, text: bytes) -> File:
    file = {**prepared.tests, **changes}.get(path) or prepared.tree.file(path)
    if not _may_extend(prepared, path) or file is None or file.kind == "link":
        raise Unrepairable(f"{path} cannot be added to the test patch")
    return replace(file, content=file.content + text)


def _may_extend(prepared: PreparedTask, path: str) -> bool:
    """Whether the test patch may take this file. A harness would undo a fix's changes to it."""
    is_source = path in prepared.fix or not prepared.is_test_path(path)
    return path.endswith(".py") and not is_source


def _with_tests(gold: GoldRuns, changes: Changes) -> GoldRuns:
    """Returns the gold runs of the task with these files added to its test patch."""
    prepared, pending, sections = gold.prepared, dict(changes), []
    if not changes:
        return gold
    whole = {**prepared.tests, **changes}
    for section in re.split(r"(?m)^(?=diff --git )", prepared.task.test_patch):
        if own := {path: whole[path] for path in changed_paths(section) if path in whole}:
            if own.keys() & pending.keys():
                section = prepared.patcher.as_unicode_diff(own)
            pending = {path: file for path, file in pending.items() if path not in own}
        if section:
            sections.append(section if section.endswith("\n") else f"{section}\n")
    patch = "".join([*sections, prepared.patcher.as_unicode_diff(pending) if pending else ""])
    result = replace(gold, prepared=prepared.for_task(replace(prepared.task, test_patch=patch)))
    if result.prepared.patcher.exactly(patch) != whole:
        raise Unrepairable("its test patch cannot be extended")
    return result


def _test_changes(gold: GoldRuns, repair: Repair, files: Sequence[str]) -> Changes:
    """Returns the repair's files, and an edit to each other file that a harness has to run.

    SWE-bench's harness runs the files that the test patch names. A row with no test patch is run by
    its lists, and one with a command runs its listed tests already.
    """
    prepared, changes = gold.prepared, dict(repair.tests)
    if not (prepared.tests or changes):
        return changes
    needed = list(files)
    if not prepared.task.test_command:
        needed += (path for path in prepared.graded_files if _may_extend(prepared, path))
    for path in needed:
        if path not in prepared.tests and path not in changes:
            changes[path] = _appended(prepared, changes, path, _MARK)
    return changes


def _graded(gold: GoldRuns, repair: Repair) -> Task:
    """Returns the task with the repair's tests, each listed by its result without the fix."""
    prepared, listed = gold.prepared, listed_tests(gold.graded_task())
    new = [test for test in repair.listed if test not in listed]
    # Listed for now by their real ids, so that their files are run.
    task = replace(prepared.task, pass_to_pass=(*prepared.task.pass_to_pass, *new))
    if prepared.has(Feature.SCHEMATA):
        files, changes = list(repair.tests) or _defining(prepared, new), repair.tests
    else:
        files = list(dict.fromkeys(_file_of(prepared, test, repair.tests) for test in new))
        changes = _test_changes(gold, repair, files)
    draft = _with_tests(replace(gold, prepared=prepared.for_task(task)), changes)
    if gold.after().id_style is IdStyle.SYMPY:
        last = {report.id.partition("::")[0]: report.id for report in draft.after().outcome.tests}
        ends = {p: _appended(draft.prepared, {}, p, _LAST_TEST) for p in last if last[p] in new}
        draft = _with_tests(draft, ends)
    task = replace(draft.prepared.task, pass_to_pass=prepared.task.pass_to_pass)
    names = [logged_id(draft, test, listed) for test in new]
    names += (test for test in repair.listed if test in listed)
    kept = [name for name in names if draft.before().passes(name)]
    flipped = [name for name in names if name not in kept]
    task = replace(
        task,
        fail_to_pass=_refiled(task.fail_to_pass, flipped, kept),
        pass_to_pass=_refiled(task.pass_to_pass, kept, flipped),
    )
    return with_commands(prepared, prepared.for_task(task), files, new) if new else task


def _refiled(tests: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> tuple[str, ...]:
    more = (test for test in dict.fromkeys(add) if test not in tests)
    return (*(test for test in tests if test not in remove), *more)


def _applied(context: CheckContext, repair: Repair) -> CheckContext:
    task = context.prepared.task
    if repair.listed and context.gold:
        task = _graded(context.gold, repair)
    if repair.prompt:
        task = replace(task, problem_statement=f"{task.problem_statement}\n\n{repair.prompt}\n")
    return with_task(context, task)


def _is_no_easier(old: GoldRuns, new: GoldRuns) -> bool:
    """Whether each listed id is still listed, and stands for as many tests as before."""
    # A parser keeps only the last result of a name, so a new test of that name would hide a
    # failure.
    still = set(listed_tests(new.graded_task()))
    return all(
        test in still and len(old.after().reports(test)) == len(new.after().reports(test))
        for test in listed_tests(old.graded_task())
    )


def _is_sound(old: GoldRuns, new: GoldRuns) -> bool:
    """Whether gold passes the repaired task, the empty patch fails it, and it is no easier."""
    after = new.after().outcome
    if why_cut_short(after) or why_cut_short(new.before().outcome) or new.differences_after():
        return False
    # What the old lists already had wrong about the run without the fix is not the repair's doing.
    had = listed_tests(old.graded_task())
    unchanged = {test for test in had if old.before().passes(test) == new.before().passes(test)}
    if any(difference.test not in unchanged for difference in new.differences()):
        return False
    # Outside our harness, pytest runs nothing if one file cannot be imported.
    errors = {group.id for group in after.groups if group.status in FAILING}
    if errors - {group.id for group in old.after().outcome.groups}:
        return False
    if not (new.tests_failed_by(new.before().outcome) and _is_no_easier(old, new)):
        return False
    added = set(listed_tests(new.graded_task())) - set(had)
    if not added:
        return True
    again = run_tests(new, new.prepared.fix, benchmark_conditions(new, _SEED))
    return not why_cut_short(again) and all(map(new.view(again).passes, added))


def _is_reversed(gold: GoldRuns, verdict: Experiment) -> bool:
    """Whether the repaired task gives a patch the opposite verdict to that in the proof."""
    if verdict.expect == "rejected":
        return holds(gold, replace(verdict, expect="accepted"))
    # The grader would run a failure again, and the witness has already repeated it.
    outcome = run_tests(gold, verdict.fix, benchmark_conditions(gold, _SEED))
    return outcome.finished and not why_cut_short(outcome) and bool(gold.tests_failed_by(outcome))


def repaired(
    context: CheckContext,
    so_far: Task | None,
    finding: DraftFinding,
    check_again: Callable[[CheckContext], Iterable[DraftFinding]],
) -> Task | None:
    """Returns the repaired task, if it is sound and the finding is gone.

    `so_far` is the task with earlier findings' repairs. It is returned itself if they suffice.
    """
    repair = finding.repair
    if repair is None or not (repair.prompt or context.prepared.has(Feature.REPAIRS)):
        return None

    def is_gone(result: CheckContext) -> bool:
        verdicts = [one for one in finding.proof if one.test is None and one.name != "gold"]
        if result.gold and verdicts and not repair.prompt:
            return all(_is_reversed(result.gold, one) for one in verdicts)
        return all(other.rule != finding.rule for other in check_again(result))

    start = with_task(context, so_far) if so_far else context
    if so_far and is_gone(start):
        return so_far
    try:
        tests = after_earlier_repairs(repair.tests, context.prepared, start.prepared)
        result = _applied(start, replace(repair, tests=tests))
    except Unrepairable as reason:
        _log.info("%s, no repair of %s: %s", context.task.instance_id, finding.rule, reason)
        return None
    if repair.prompt:
        return result.task if is_gone(result) else None
    if not (start.gold and result.gold and _is_sound(start.gold, result.gold) and is_gone(result)):
        return None
    return result.task if rejects_only_wrong_fixes(context, result.gold) else None
