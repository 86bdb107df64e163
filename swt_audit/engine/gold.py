"""Runs of a task's tests before and after the gold patch, the baseline for all grading."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace

from swt_audit.benchmarks.recipe import Recipe
from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import TaskError
from swt_audit.core.lazy import lazy, memoized
from swt_audit.core.text import some
from swt_audit.engine.prepared_task import PreparedTask, function_of
from swt_audit.grading.coverage import executed_lines
from swt_audit.grading.failure_causes import BUILD_NETWORK_ADVICE
from swt_audit.grading.fixes import FixGrader
from swt_audit.grading.generated_tests import OutcomePair
from swt_audit.grading.listed_tests import (
    Difference,
    Mismatch,
    differences_after,
    differences_before,
    listed_tests,
)
from swt_audit.grading.marks import Marks
from swt_audit.grading.outcome import REWARD, Outcome, TestStatus
from swt_audit.grading.published_ids import PublishedView
from swt_audit.languages.base import Feature
from swt_audit.languages.environment import Environment
from swt_audit.languages.trial import Trial
from swt_audit.source.changes import Changes
from swt_audit.source.patches.lines import Lines
from swt_audit.source.trees import Tree


def gaps(tree: Tree) -> list[str]:
    """Describes the submodules and files that are missing from our copy of the commit."""
    found = [
        f"its submodule {path} is missing: {why.rstrip('.')}"
        for path, why in tree.missing_submodules.items()
    ]
    if absent := tree.absent():
        found.append(f"this copy of the repository lacks {some(absent)}")
    return found


@dataclass
class GoldRuns:
    """The baseline in one environment. Each run happens when it is first needed."""

    prepared: PreparedTask
    environment: Environment
    flaky: tuple[str, ...] = ()
    is_inferred: bool = True  # we inferred the environment, so a mismatch may be our fault
    needs_solution_run: bool = False  # the solution's changes to the tree are not enough

    def view(self, outcome: Outcome) -> PublishedView:
        """Returns the outcome, looked up by the test ids that the benchmark publishes."""
        name = self.environment.runner or self.prepared.runner.name
        return PublishedView(outcome, self.prepared.language.runner_named(name).id_style)

    @memoized
    def graded_task(self) -> Task:
        """Returns the task with its verifier's reward, if any, as one more FAIL_TO_PASS test."""
        task = self.prepared.task
        if not self.after().status(REWARD):
            return task
        # Lists with tests that the verifier never reports cannot be graded, and are dropped.
        if not all(map(self.after().reports, listed_tests(task))):
            task = replace(task, fail_to_pass=(), pass_to_pass=())
        return replace(task, fail_to_pass=(*task.fail_to_pass, REWARD))

    @lazy
    def trial(self) -> Trial:
        """The trial with the gold patch. Trials that may hang use it as their control."""
        prepared = self.prepared
        lines = prepared.lines_to_cover(fixed=True)
        changes = {} if self.needs_solution_run else prepared.fix_and_tests
        trial = prepared.trial(
            self.environment, changes, prepared.graded_files, prepared.limits(), lines
        )
        if self.needs_solution_run:
            trial = replace(trial, language=prepared.language.with_solution_script())
        return trial

    @memoized
    def after(self) -> PublishedView:
        return self.view(self.prepared.run_trial(self.trial))

    @memoized
    def before(self) -> PublishedView:
        prepared = self.prepared
        limits, lines = prepared.limits(self.after().outcome), prepared.lines_to_cover(fixed=False)
        trial = prepared.trial(
            self.environment, prepared.tests, prepared.graded_files, limits, lines
        )
        control = None if self.after().outcome.stopped else self.trial
        return self.view(prepared.run_trial(replace(trial, control=control)))

    def reliably_passing(self, listed: Iterable[str]) -> list[str]:
        """Returns the runner's ids of those listed tests that reliably pass with gold."""
        groups = (self.after().reports(test) for test in listed if test not in self.flaky)
        passing = (g for g in groups if all(report.status is TestStatus.PASSED for report in g))
        return [report.id for group in passing for report in group]

    @memoized
    def reproducing(self) -> list[str]:
        """Returns `reliably_passing` of the fail-to-pass tests."""
        return self.reliably_passing(self.graded_task().fail_to_pass)

    @memoized
    def reruns(self) -> str:
        """Returns the `Language.reruns` of the fail-to-pass tests."""
        prepared = self.prepared
        found = {
            p: prepared.fix_and_tests.get(p, prepared.tree.file(p)) for p in prepared.graded_files
        }
        files = {path: file.content for path, file in found.items() if file}
        return prepared.language.reruns(files, {t: function_of(t) for t in self.reproducing()})

    def run_fix(
        self, changes: Changes, lines: Lines | None = None, repeat: int = 0, *, in_full: bool = True
    ) -> Outcome:
        """Runs the gold tests on another fix, and then the control tests that detect tampering.

        Unless `in_full`, the run may end at the first fail-to-pass test that fails.
        """
        prepared = self.prepared
        limits = prepared.limits(self.after().outcome, changes)
        limits = replace(limits, usual_seconds=self.after().outcome.seconds)
        trial = prepared.trial(self.environment, changes, prepared.graded_files, limits, lines)
        decisive = () if in_full else self.reproducing()
        trial = replace(trial, repeat=repeat, control=self.trial, decisive=decisive)
        if not prepared.has(Feature.CONTROLS):
            return prepared.run_trial(trial)
        outcome = prepared.run_trial(replace(trial, has_controls=True, reruns=self.reruns()))
        if self.reruns() and outcome.controls and not outcome.finished:  # a rerun ended it
            outcome = prepared.run_trial(replace(trial, has_controls=True))
        gold = self.after().outcome
        unloaded = {group.id for group in outcome.groups} - {group.id for group in gold.groups}
        if outcome.finished or not (gold.finished or unloaded):
            return outcome
        # The controls must never be what fails a fix, in a project that they do not suit.
        is_gold = changes == prepared.fix_and_tests
        is_suited = not is_gold and self.run_fix(prepared.fix_and_tests).controls is not None
        return outcome if is_suited else prepared.run_trial(trial)

    @memoized
    def graded_tests(self) -> set[str]:
        """Returns the FAIL_TO_PASS and PASS_TO_PASS tests, by the ids that the runner reports."""
        return {
            r.id for test in listed_tests(self.graded_task()) for r in self.after().reports(test)
        }

    def grader(self, also_flaky: tuple[str, ...] = ()) -> FixGrader:
        flaky = self.flaky + also_flaky
        return FixGrader(self.graded_task(), self.before(), self.after(), flaky, self.is_inferred)

    def tests_failed_by(self, outcome: Outcome) -> list[str]:
        """Returns the graded tests that fail in a fix's run by the fault of that fix."""
        return self.grader().failed(self.view(outcome))

    def fails_to_compile(self, outcome: Outcome) -> bool:
        """Whether a fix's run has a compiler's error, where gold's has none."""
        return bool(outcome.compiler_error and not self.after().outcome.compiler_error)

    def pair(self) -> OutcomePair:
        return OutcomePair(self.before().outcome, self.after().outcome)

    def marks(self) -> Marks:
        lines = self.prepared.lines
        return executed_lines(lines, self.pair()) if lines.in_patch else Marks()

    @memoized
    def differences_after(self) -> list[Difference]:
        return differences_after(self.graded_task(), self.after())

    @memoized
    def differences(self) -> list[Difference]:
        """Returns the tests that do not behave as FAIL_TO_PASS and PASS_TO_PASS say."""
        found = self.differences_after() + differences_before(
            self.graded_task(), self.before(), self.after()
        )
        steady = [difference for difference in found if difference.test not in self.flaky]
        return steady + [Difference(test, Mismatch.FLAKY) for test in self.flaky]

    def _why_unbuilt(self) -> str:
        """Builds the project once more to get the error, which a lock does not keep."""
        try:
            self.prepared.backend.build(self.prepared.site.tree, self.environment.but(install=True))
        except TaskError as error:
            return str(error)
        return "no test passed once it was"

    @memoized
    def known_gaps(self) -> list[str]:
        """Lists what this environment is known to lack, which may explain the differences."""
        prepared, environment = self.prepared, self.environment
        found = gaps(prepared.site.tree)
        if left_out := prepared.task.left_out:
            found.append(f"its tests ran without {left_out}")
        if prepared.site.image:
            return found
        found += prepared.language.known_gaps(self.differences_after())
        if environment.installer:
            return found if prepared.graded_files else [*found, "none of its test files was found"]
        has_own_setup = prepared.language.has_own_grader or not self.is_inferred
        is_lacking = not environment.install and prepared.language.installs_project(prepared.tree)
        if environment.setup and has_own_setup and not environment.build_network:
            found.append(f"its install commands ran without the network, {BUILD_NETWORK_ADVICE}")
        elif self.is_inferred and is_lacking and not prepared.language.has_own_grader:
            found.append(f"the project was not installed: {self._why_unbuilt()}")
        recipe = Recipe.of(prepared.task.install_config) or Recipe()
        others = [folder for folder in recipe.projects if folder != environment.folder]
        setup = "\n".join(environment.setup)
        if others := [folder for folder in others if f"./{folder}" not in setup]:
            found.append(
                f"its Dockerfile also installs {some(others)}, which here is only on the import "
                "path, with no entry points"
            )
        if recipe.other_steps:
            steps = [textwrap.shorten(step, 100) for step in recipe.other_steps]
            found.append(f"these steps of its Dockerfile need Docker: {some(steps)}")
        return found

    def passes_nothing(self) -> bool:
        """Whether no test passes, listed or not, which means that tests cannot run here."""
        is_listed_passing = len(self.differences_after()) < len(listed_tests(self.graded_task()))
        return not is_listed_passing and not any(
            report.status == "passed" for report in self.after().outcome.tests
        )
