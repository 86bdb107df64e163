"""Reruns an agent's last test command with and without its patch.

That shows what caused each failure, and whether the changed lines ran.
"""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from swt_audit.benchmarks.task import Prediction, Task
from swt_audit.claims.rows import Evidence
from swt_audit.claims.scope import Scope, dotted, includes, short_name
from swt_audit.core.errors import Status, TaskError, as_task_error
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.evaluation.judgement import KILLED
from swt_audit.engine.job import Job
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.outcome import Outcome
from swt_audit.grading.transitions import results_of
from swt_audit.languages.base import Feature
from swt_audit.languages.environment import Environment
from swt_audit.languages.registry import language_of
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.patches.lines import Lines
from swt_audit.source.patches.refusal import PatchRefused
from swt_audit.source.roles import has_test_name


def _located(prepared: PreparedTask, changes: Changes, target: str) -> list[str]:
    """Returns the paths or labels for a test target, written from any folder or as a module."""
    path, colons, test = target.partition("::")
    paths = [one for one in {*prepared.tree.paths, *changes} if prepared.exists(one, changes)]
    parts = posixpath.normpath(path).split("/")
    for start in ("/".join(parts[n:]) for n in range(len(parts))):
        if start in paths:
            return [start + colons + test]
        inside = sorted(one for one in paths if one.startswith(f"{start}/") and has_test_name(one))
        if inside and prepared.runner.id_style is not IdStyle.DJANGO:
            return inside
    ending = [one for one in paths if one.endswith(f"/{path}")]
    if len(ending) == 1:
        return [ending[0] + colons + test]
    takes_labels = prepared.runner.id_style in (IdStyle.DJANGO, IdStyle.UNITTEST)
    is_label = takes_labels and not path.endswith(".py")
    if is_label and any(parts[-1].partition(".")[0] in dotted(one).split(".") for one in paths):
        return [target]
    raise TaskError(Status.UNSUPPORTED, f"the run was of {target}, which the patched tree lacks")


def _changed_lines(prepared: PreparedTask, changes: Changes) -> Lines:
    """Returns the changed lines of code in existing Python files, other than tests."""
    files = (file for file, _ in EditedTree(prepared.tree, changes).sources)
    lines = {
        file.path: sorted({line for edit in file.edits if edit.is_code for line in edit.lines})
        for file in files
        if not prepared.is_test_path(file.path) and file.path in prepared.tree.entries
    }
    return {path: numbers for path, numbers in lines.items() if numbers}


def _reach(lines: Lines, outcome: Outcome) -> dict[str, Any]:
    """Returns whether any changed line ran, and which did not.

    Lines that run on import count only if the patch has no others.
    """
    counts: dict[str, int] = {}
    on_import: dict[str, int] = {}
    for path, numbers in lines.items():
        seen = outcome.lines.get(path)
        for line in seen.counts if seen else numbers:
            kind = on_import if seen and line in seen.top_level else counts
            kind[f"{path}:{line}"] = outcome.count(path, line)
    counts = counts or on_import
    unreached = [line for line, count in counts.items() if not count]
    return {"reached": len(unreached) < len(counts) if counts else None, "unreached": unreached}


class _Rerun:
    def __init__(
        self, prepared: PreparedTask, environment: Environment, patch: str, run: Evidence
    ) -> None:
        try:
            self._changes = changes = prepared.patcher.apply_with_repairs(patch).changes
        except PatchRefused as refusal:
            raise TaskError(Status.PATCH_REFUSED, f"its patch is refused: {refusal}") from refusal
        if run.arguments is None:
            raise TaskError(Status.UNSUPPORTED, "a script of the agent's chose the tests")
        scope = Scope.of(run.arguments)
        self._files = [
            one for target in scope.targets for one in _located(prepared, changes, target)
        ]
        exclusions = (f"{option}={value}" for option, value in scope.exclusions)
        chosen = (word for pair in scope.selectors if pair[0] in ("-k", "-m") for word in pair)
        options = (*environment.runner_options, *chosen, *exclusions)
        self._environment = environment.but(runner_options=options)
        self._prepared, self._failed_in_transcript = prepared, run.failed_tests

    def _outcome(self, changes: Changes, repeat: int = 0, lines: Lines | None = None) -> Outcome:
        prepared = self._prepared
        trial = prepared.trial(self._environment, changes, self._files, prepared.limits(), lines)
        outcome = prepared.run_trial(replace(trial, repeat=repeat))
        if outcome.stopped:
            raise TaskError(outcome.stopped, f"the tests ended early ({outcome.stopped})")
        if outcome.was_killed:
            raise TaskError(Status.CRASH, KILLED)
        return outcome

    def _causes(self, failing: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yields each failing test with its cause. `caused` needs both results to repeat."""
        before = results_of(self._outcome({}), failing) if failing else {}
        for test in failing:
            if before[test]:
                again = (results_of(self._outcome(one, 1), [test]) for one in ({}, self._changes))
                is_steady = [results[test] for results in again] == [True, False]
                yield test, "caused" if is_steady else "flaky"
            else:  # None means that it is absent or skipped without the patch
                yield test, "new_test" if before[test] is None else "there_before"

    def result(self) -> dict[str, Any]:
        lines = _changed_lines(self._prepared, self._changes)
        after = self._outcome(self._changes, lines=lines)
        results = results_of(after, [report.id for report in (*after.groups, *after.tests)])
        if not after.tests and False not in results.values():
            raise TaskError(Status.UNSUPPORTED, "the run's arguments select no test here")
        causes = dict(self._causes([test for test, passed in results.items() if passed is False]))
        for named in self._failed_in_transcript:
            if not any(
                short_name(named) in test and includes(named, dotted(test)) for test in causes
            ):
                causes[named] = "not_reproduced"
        failures = [{"test": test, "cause": cause} for test, cause in causes.items()]
        return {"error": None, "failures": failures, **_reach(lines, after)}


def not_rerun(reason: str) -> dict[str, Any]:
    return {"error": reason, "failures": [], "reached": None, "unreached": []}


@dataclass(frozen=True, kw_only=True)
class RerunJob(Job[list[dict[str, Any]]]):
    """Reruns one task's transcripts. `predictions[i]` is the patch that `runs[i]` tested."""

    runs: Sequence[Evidence]  # each transcript's last test run

    def run(self, session: Session, task: Task) -> list[dict[str, Any]]:
        if Feature.RERUNS not in language_of(task, session.cache).features:
            reason = "only a Python task with no verifier of its own can be given other tests"
            raise TaskError(Status.UNSUPPORTED, reason)
        prepared = PreparedTask(session.site(task, self.lock), session)
        environment = prove(prepared, self.lock)[0].environment

        def rerun(given: tuple[Prediction, Evidence]) -> dict[str, Any]:
            try:
                return _Rerun(prepared, environment, given[0].patch, given[1]).result()
            except Exception as error:
                return not_rerun(str(as_task_error(error)))

        return session.each(rerun, list(zip(self.predictions, self.runs, strict=True)))

    def failed(self, error: TaskError) -> list[dict[str, Any]]:
        return [not_rerun(str(error)) for _ in self.runs]
