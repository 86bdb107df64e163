"""From an issue and its candidates to their matrix. Whatever goes wrong ends only this issue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from more_itertools import unique_everseen

from swt_audit.benchmarks.task import Prediction, Task
from swt_audit.core.cache import digest
from swt_audit.core.errors import TaskError, as_task_error, is_transient
from swt_audit.core.text import counted
from swt_audit.engine.environments.extension import missing_optional_packages
from swt_audit.engine.environments.own_tests import OwnRuns, OwnTestsSearch
from swt_audit.engine.evaluation.judgement import new_errors
from swt_audit.engine.job import Job
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.locks import Lock
from swt_audit.source.changes import fingerprint
from swt_audit.workflows.filter.differential import compare_fixes
from swt_audit.workflows.filter.generated_runs import GeneratedRuns
from swt_audit.workflows.filter.matrix import Fix, Matrix
from swt_audit.workflows.filter.overlap import overlaps
from swt_audit.workflows.filter.patches import (
    FixPatch,
    PreparedIssue,
    TestPatch,
    UnusableFix,
    fix_patch,
    test_patches,
)
from swt_audit.workflows.filter.regressions import find_regressions, own_test_files


def _unrun(patches: Sequence[FixPatch | UnusableFix]) -> Iterator[Fix]:
    """Yields what is known of each fix before any test runs."""
    shares = iter(overlaps([one.edits for one in patches if isinstance(one, FixPatch)]))
    for patch in patches:
        if isinstance(patch, UnusableFix):
            yield Fix(fault=patch.reason)
        else:
            size = sum(len(edit.old) + len(edit.new) for edit in patch.edits.edits)
            yield Fix(essence=patch.essence, size=size, overlap=next(shares))


def _proven(
    prepared: PreparedTask,
    files: Sequence[str],
    tests: Sequence[TestPatch],
    given_lock: Lock | None,
) -> OwnRuns:
    stand_ins = {} if files else tests[0].changes
    search = OwnTestsSearch(prepared, files or tests[0].files, stand_ins)
    own = search.proven(given_lock)
    outcomes = (GeneratedRuns(prepared, own.environment, patch).unfixed() for patch in tests)
    said = [message for outcome in outcomes for message in new_errors(outcome, own.after().outcome)]
    packages = missing_optional_packages(prepared, own.environment, said)
    return search.with_packages(own, packages) if packages else own


def _run(own: OwnRuns, distinct: Mapping[str, FixPatch], tests: Sequence[TestPatch]) -> Matrix:
    """Runs the generated and the existing tests on each distinct fix."""
    fixes = {key: Fix() for key in distinct}
    before: dict[str, bool | None] = {}
    flaky: set[str] = set()
    rewritten: dict[str, set[str]] = {key: set() for key in distinct}  # and passed in that form
    for number, patch in enumerate(tests, 1):
        runs = GeneratedRuns(own.prepared, own.environment, patch)
        results = runs.results({key: one.changes for key, one in distinct.items()})
        # Several patches can each have a test of one name.
        suffix = f" of patch {number}" if len(tests) > 1 else ""
        names = {test: test + suffix for test in results.before}
        before |= {names[test]: result for test, result in results.before.items()}
        flaky.update(map(names.__getitem__, results.flaky))
        for key, passed in results.passed.items():
            rewritten[key] |= passed
            mends = any(not results.before[test] for test in passed)
            fault = fixes[key].fault or (
                runs.find_tampering(distinct[key].changes) if mends else ""
            )
            fixes[key] = Fix(fault=fault, passed=fixes[key].passed | {names[t] for t in passed})
    effects = find_regressions(own, list(distinct.values()))
    for key, (broken, reached) in zip(distinct, effects, strict=True):
        fixes[key] = replace(fixes[key], broken=broken - rewritten[key], reached=reached)
    unmet = [test for test in before if not any(test in fix.passed for fix in fixes.values())]
    warnings = [f"no fix passes {counted(unmet, 'generated test')}"] if unmet else []
    return Matrix(list(fixes.values()), before, frozenset(flaky), warnings=warnings)


def _with_inputs(
    matrix: Matrix, own: OwnRuns, distinct: Mapping[str, FixPatch], tests: Sequence[TestPatch]
) -> Matrix:
    """Adds the differential tests' results, for the fixes that the tests leave in the running."""
    fixes = dict(zip(distinct, matrix.fixes, strict=True))
    viable = [key for key in fixes if not fixes[key].fault]
    running = [key for key in viable if matrix.steadily_fixed_by(fixes[key])] or viable
    try:
        found = compare_fixes(own, {key: distinct[key] for key in running}, tests)
    except Exception as error:
        if is_transient(failure := as_task_error(error)):  # another try may decide otherwise
            raise
        return replace(matrix, warnings=[*matrix.warnings, f"no inputs were varied: {failure}"])
    # One input is enough to show each way in which the fixes split.
    shown = list(unique_everseen(found, key=lambda one: one.split))
    for key in running:
        fixes[key] = replace(fixes[key], results=tuple(one.results[key] for one in shown))
    return replace(matrix, fixes=list(fixes.values()), inputs=[one.given for one in shown])


def _failed(matrix: Matrix, error: TaskError) -> Matrix:
    return replace(matrix, error=str(error), is_cut_short=is_transient(error))


@dataclass(frozen=True, kw_only=True)
class FilterJob(Job[Matrix]):
    """Its task has no gold columns, and its predictions are the candidate fixes."""

    tests: Sequence[Prediction]

    def run(self, session: Session, task: Task) -> Matrix:
        site = session.site(task, self.lock)
        prepared = PreparedIssue(site, session, self.predictions)
        generated, warnings = test_patches(prepared, self.tests)
        patches = [fix_patch(prepared, fix, generated) for fix in self.predictions]
        matrix = Matrix(list(_unrun(patches)), warnings=[*site.warnings, *warnings])
        usable = (one for one in patches if isinstance(one, FixPatch))
        # Sorted, so that the order of the files does not choose which spelling of a fix runs.
        ordered = sorted(usable, key=lambda one: digest(fingerprint(one.changes)))
        distinct = {one.behaviour: one for one in ordered}
        try:
            files = own_test_files(prepared.tree, prepared.test_files, list(distinct.values()))
            if not (distinct and (files or generated)):
                return matrix
            own = _proven(prepared, files, generated, self.lock)
            ran = _with_inputs(_run(own, distinct, generated), own, distinct, generated)
        except Exception as error:  # votes and faults still stand
            return _failed(matrix, as_task_error(error))
        found = dict(zip(distinct, ran.fixes, strict=True))
        every = [
            replace(found[patch.behaviour], essence=fix.essence, size=fix.size, overlap=fix.overlap)
            if isinstance(patch, FixPatch)
            else fix
            for fix, patch in zip(matrix.fixes, patches, strict=True)
        ]
        return replace(ran, fixes=every, warnings=[*matrix.warnings, *ran.warnings])

    def failed(self, error: TaskError) -> Matrix:
        unread = [Fix(essence=str(number)) for number in range(len(self.predictions))]
        return _failed(Matrix(unread), error)

    def inputs(self) -> object:
        return list(map(vars, self.tests))

    def is_lasting(self, output: Matrix) -> bool:
        return output.error is None

    def steps(self) -> Sequence[str]:
        return [digest(sorted(one.patch for one in self.tests))]

    def has_finished(self, step: str, output: Matrix) -> bool:
        return not output.is_cut_short
