"""The base of the languages whose tests run as commands that write reports."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import ClassVar, NamedTuple

from swt_audit.benchmarks.scripts import Command
from swt_audit.core.cache import digest
from swt_audit.core.errors import Status, TaskError
from swt_audit.core.lazy import lazy
from swt_audit.core.text import some
from swt_audit.grading.id_style import IdStyle
from swt_audit.grading.listed_tests import Difference, Mismatch
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.backends.base import Build
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.base import Feature, Language, Launch
from swt_audit.languages.common import reports
from swt_audit.languages.common.dialect import HITS_FILE, Dialect
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.hints import Hints, read_hints
from swt_audit.languages.common.mutation import mutants_around, mutants_of
from swt_audit.languages.common.reports import TestCommand, listing, read_build
from swt_audit.languages.common.schema_run import SchemaRun
from swt_audit.languages.common.script_checks import check_commands, script_checks
from swt_audit.languages.environment import ImageEnvironment
from swt_audit.languages.mutant import Mutant
from swt_audit.languages.runner import Runner
from swt_audit.languages.trial import Trial, tree_and_limits
from swt_audit.sandboxes.base import Completed
from swt_audit.source.changes import fingerprint
from swt_audit.source.classifier import FileClassifier
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.roles import is_code
from swt_audit.source.trees import Tree

_FILES_WITH_CONTROLS = 3


class Control(NamedTuple):
    """A test that must fail, which is added to the end of a test file."""

    path: str
    name: str
    assertion: str
    code: str


@dataclass(frozen=True)
class TestRun:
    """What the commands of one trial are made from."""

    __test__ = False

    trial: Trial
    build: Build
    files: Files  # with the trial's changes
    hints: Hints
    controls: Sequence[Control]


def _builds(trial: Trial) -> list[TestCommand]:
    scripts = trial.environment.before_tests
    return [TestCommand(["bash", "-c", script], ".", read_build) for script in scripts]


@dataclass(frozen=True)
class CommandLanguage(Language):
    features = frozenset(
        {
            Feature.CHOSEN_TESTS,
            Feature.CONTROLS,
            Feature.COUNTERS,
            Feature.SCHEMATA,
            Feature.REPAIRS,
        }
    )
    dialect: ClassVar[Dialect]

    @abstractmethod
    def test_commands(self, run: TestRun) -> list[TestCommand]: ...

    @abstractmethod
    def starts_tests(self, command: Command, files: Files) -> bool:
        """Whether a command of the task's script starts the runner that `test_commands` does."""

    def repeated_commands(self, run: TestRun) -> tuple[list[TestCommand], list[TestCommand]]:
        """Returns the commands that compile the tests, and those that then run them."""
        return [], self.test_commands(run)

    @abstractmethod
    def failing_assertions(self, text: str) -> list[str]:
        """Returns false assertions, one of each kind that this test file uses."""

    @abstractmethod
    def test_function(self, text: str, name: str, body: str) -> str:
        """Returns a test that can be added to the end of this file."""

    def hints(self, tree: Tree) -> Hints:
        # Every trial needs them, and a language belongs to one task.
        if "_hints" not in vars(self):
            vars(self)["_hints"] = read_hints(self.task, Files(tree))
        hints: Hints = vars(self)["_hints"]
        return hints

    def test_files(self, tree: Tree, roles: FileClassifier) -> list[str]:
        code = filter(is_code, tree.paths)
        return [path for path in code if self.is_test_module(path, tree.read(path) or b"")]

    def image_environments(self, site: Site, runner: Runner) -> list[ImageEnvironment]:
        reason = "its image can be used only with its own verifier; pass --env-source infer"
        raise TaskError(Status.UNSUPPORTED, reason)

    def runner_named(self, name: str) -> Runner:
        if name == "script":
            raise TaskError(Status.UNSUPPORTED, "--script is only for Python tasks")
        return Runner(name=name, id_style=IdStyle.REPORT)

    def fingerprint(self) -> object:
        task = self.task
        return task.eval_script, task.test_command, task.verifier_scripts, task.test_patch

    def _controls(self, trial: Trial, files: Files) -> Iterator[Control]:
        stem, numbers = digest(fingerprint(trial.changes))[:10], count()
        for path in [path for path in trial.files if path in files][:_FILES_WITH_CONTROLS]:
            text = files.text(path)
            for assertion in self.failing_assertions(text):
                name = f"case_{next(numbers)}_{stem}"
                yield Control(path, name, assertion, self.test_function(text, name, assertion))

    def _test_run(self, trial: Trial, build: Build) -> TestRun:
        files = Files(trial.tree, trial.changes)
        controls = list(self._controls(trial, files)) if trial.has_controls else []
        return TestRun(trial, build, files, self.hints(trial.tree), controls)

    @lazy
    def _script_checks(self) -> list[str]:
        return script_checks(self.task)

    def _checks(self, run: TestRun) -> list[TestCommand]:
        """Returns the commands for the verifier's own checks, if the trial is one that grades."""
        trial, files = run.trial, Files(run.trial.tree)
        if set(trial.chosen or trial.listed).isdisjoint(self._script_checks):
            return []
        starts_tests = partial(self.starts_tests, files=files)
        scripts, checks = self.task.verifier_scripts, self._script_checks
        return check_commands(scripts, checks, run.hints, files, run.build.layout, starts_tests)

    def launch(self, trial: Trial, build: Build, *, observes_signals: bool = False) -> Launch:
        run, added = self._test_run(trial, build), dict[str, str]()
        for control in run.controls:
            added[control.path] = f"{added.get(control.path, '')}\n{control.code}\n"
        commands = listing([*_builds(trial), *self.test_commands(run)])
        spec = tree_and_limits(trial, build) | {"commands": commands, "controls": added}
        spec["checks"] = listing(self._checks(run))
        spec["hits"] = HITS_FILE if trial.takes_notes else None
        inputs = {"trial.json": json.dumps(spec)}
        return Launch(build.harness("commands"), build.mounts, inputs, trial.variables)

    def read_outcome(self, done: Completed, trial: Trial, build: Build) -> Outcome:
        run = self._test_run(trial, build)
        labels = {one.name: f"{one.assertion} in {one.path}" for one in run.controls}
        commands = [*self._checks(run), *_builds(trial), *self.test_commands(run)]
        return reports.read_outcome(done, commands, labels)

    def schema_run(self, trial: Trial, build: Build, mutants: Sequence[int]) -> SchemaRun:
        """Returns the run that builds a trial's tree, and tests it with each of its mutants."""
        compiling, repeated = self.repeated_commands(self._test_run(trial, build))
        return SchemaRun(trial, build, mutants, [*_builds(trial), *compiling], repeated)

    def known_gaps(self, differences: Sequence[Difference]) -> list[str]:
        missing = (one.test for one in differences if one.kind is Mismatch.MISSING)
        own = sorted(set(missing).intersection(self._script_checks))
        return [f"{some(own)}: its verifier's script did not get to these checks"] if own else []

    def mutants(self, fix: EditedTree, tested: Sequence[object], most: int) -> list[Mutant]:
        return mutants_of(fix, most)

    def mutants_around(self, fix: EditedTree, most: int) -> list[Mutant]:
        return mutants_around(fix, most)
