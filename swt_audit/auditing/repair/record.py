"""Describes what repairs add to a task."""

import difflib
from collections.abc import Iterator

from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.findings import RepairRecord
from swt_audit.benchmarks.task import Task
from swt_audit.engine.prepared_task import PreparedTask


def _test_diff(old: PreparedTask, new: PreparedTask) -> Iterator[str]:
    for path in sorted(new.tests):
        files = (one.tests.get(path) or one.tree.file(path) for one in (old, new))
        before, after = (
            f.content.decode(errors="replace").splitlines() if f else [] for f in files
        )
        yield from difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm="")


def record_of(context: CheckContext, mended: Task) -> RepairRecord:
    old = context.prepared
    task, has_new_tests = old.task, mended.test_patch != old.task.test_patch
    return RepairRecord(
        mended.problem_statement.removeprefix(task.problem_statement),
        "\n".join(_test_diff(old, old.for_task(mended))) if has_new_tests else "",
        tuple(test for test in mended.fail_to_pass if test not in task.fail_to_pass),
        tuple(test for test in mended.pass_to_pass if test not in task.pass_to_pass),
    )
