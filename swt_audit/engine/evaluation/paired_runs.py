"""Runs of generated tests, without the gold fix and with it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from swt_audit.engine.evaluation.judgement import KILLED
from swt_audit.engine.gold import GoldRuns
from swt_audit.grading.failure_causes import needs_network
from swt_audit.grading.generated_tests import OutcomePair
from swt_audit.grading.listed_tests import real_tests
from swt_audit.grading.outcome import FAILING, Outcome
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.runners.selection import accepts_test_files
from swt_audit.languages.trial import Trial
from swt_audit.sandboxes.base import Limits
from swt_audit.source.changes import Changes

NO_RUNS = OutcomePair(Outcome(finished=True, exit_code=0), Outcome(finished=True, exit_code=0))


@dataclass(frozen=True)
class TestSet:
    """The tree with some tests in it, before the fix and after, and the files to run."""

    __test__ = False

    before: Changes
    after: Changes
    files: Sequence[str]
    options: tuple[str, ...] = ()  # for the runner


@dataclass(frozen=True)
class Comparison:
    """The runs of a prediction's test files: as it left them, and as they were before it."""

    predicted: OutcomePair
    base: OutcomePair


def _renamed(outcome: Outcome, old: str, new: str) -> Outcome:
    return Outcome.model_validate_json(outcome.model_dump_json().replace(old, new))


class PairedRuns:
    def __init__(self, gold: GoldRuns) -> None:
        self.gold = gold
        self._prepared = gold.prepared
        self._is_script = bool(gold.prepared.session.settings.script)
        self._own_runner = gold.environment.runner or gold.prepared.runner.name
        self._runner = "script" if self._is_script else self._own_runner
        self.id_style = gold.prepared.language.runner_named(self._runner).id_style

    def existing(self, files: Sequence[str]) -> list[str]:
        return [path for path in files if path in self._prepared.tree.entries]

    def unchanged(self, files: Sequence[str]) -> OutcomePair:
        """Runs test files as the repository has them, without the prediction."""
        # A missing file gets a placeholder name, so that predictions can share these runs.
        absent = [PurePosixPath(path) for path in files if self._is_absent(path)]
        placeholders = {
            path: path.with_stem(f"test_absent_{n}_file") for n, path in enumerate(absent)
        }
        names = {str(path): str(placeholder) for path, placeholder in placeholders.items()}
        tests = TestSet({}, self._prepared.fix, [names.get(path, path) for path in files])
        runs = self._run(tests, self._prepared.limits(), self._own_runner)
        for path, placeholder in placeholders.items():
            runs = OutcomePair(
                *(_renamed(o, placeholder.stem, path.stem) for o in (runs.before, runs.after))
            )
        return runs

    def _is_absent(self, path: str) -> bool:
        """Whether neither this module nor a package of the same name exists."""
        prepared, file = self._prepared, PurePosixPath(path)
        taken = (path, f"{path.removesuffix('.py')}/__init__.py")
        is_there = any(name in prepared.tree.entries or name in prepared.fix for name in taken)
        return file.suffix == ".py" and file.stem.isidentifier() and not is_there

    def compare(self, tests: TestSet, base_files: Sequence[str]) -> Comparison:
        """Runs a prediction's tests, and `base_files` without the prediction as their baseline."""
        prepared = self._prepared
        if self._is_script:
            limits = prepared.limits(self.gold.after().outcome, tests.after)
            return Comparison(self._run(tests, limits, self._runner, self._control(())), NO_RUNS)
        # Where no file existed, the run without them only shows what start-up executes.
        is_needed = (
            self.existing(base_files) or not base_files or prepared.session.settings.coverage
        )
        base = self.unchanged(base_files) if is_needed else NO_RUNS
        if tests == TestSet(prepared.tests, prepared.fix_and_tests, prepared.graded_files):
            return Comparison(self.gold.pair(), base)
        slowest = max(self.gold.after().outcome, base.after, key=lambda outcome: outcome.seconds)
        limits, control = prepared.limits(slowest, tests.after), self._control(base_files)
        return Comparison(self._run(tests, limits, self._runner, control), base)

    def _environment(self, runner: str, options: tuple[str, ...] = ()) -> Environment:
        proven = self.gold.environment.but(only_listed=False)
        environment = proven.but(runner=runner, runner_options=proven.runner_options + options)
        if not accepts_test_files(proven.command or "", self._prepared.graded_files):
            return environment.but(command=None)
        return environment

    def _control(self, files: Sequence[str]) -> Trial:
        """Returns a trial known to finish: the existing files unchanged, or the gold tests."""
        prepared, limits = self._prepared, self._prepared.limits()
        if existing := self.existing(files):
            return prepared.trial(self._environment(self._runner), prepared.fix, existing, limits)
        return prepared.trial(
            self.gold.environment, prepared.fix_and_tests, prepared.graded_files, limits
        )

    def _run(
        self, tests: TestSet, limits: Limits, runner: str, control: Trial | None = None
    ) -> OutcomePair:
        prepared, environment = self._prepared, self._environment(runner, tests.options)
        fixed = prepared.trial(
            environment, tests.after, tests.files, limits, prepared.lines_to_cover(fixed=True)
        )
        after = prepared.run_trial(replace(fixed, control=control))
        if after.stopped:
            return OutcomePair(after, after)  # that settles it, and a second hang would be as slow
        lines = prepared.lines_to_cover(fixed=False)
        unfixed = prepared.trial(environment, tests.before, tests.files, limits, lines)
        return OutcomePair(prepared.run_trial(replace(unfixed, control=fixed)), after)

    def why_inconclusive(self, runs: Comparison) -> str | None:
        """Returns why these runs can show neither success nor failure, or None if they can."""
        if runs.base.after.stopped or runs.base.before.stopped:
            return "its test files hit a limit even without it"
        if any(
            run.was_killed for run in (runs.predicted.before, runs.base.before, runs.base.after)
        ):
            return KILLED
        if runs.base.after.tests and not runs.base.after.finished:
            return "its test files crash the runner even without it"
        return None

    def environment_fault(self, after: Outcome, new: Container[str]) -> str | None:
        """Returns why the environment may be to blame for the new tests' failure, or None."""
        reproducing = set(real_tests(self._prepared.task.fail_to_pass))
        if reproducing and reproducing <= {found.test for found in self.gold.differences()}:
            return "the task's own tests do not go from fail to pass in this environment either"
        failures = [r for r in (*after.tests, *after.groups) if r.status in FAILING and r.id in new]
        messages = [after.log if self._is_script else report.message for report in failures]
        if messages and all(map(needs_network, messages)):
            return "its tests need the network; --network allows it"
        return None
