"""What the rest of swt-audit may ask of a task's language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar

from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import Cache, digest
from swt_audit.grading.listed_tests import Difference
from swt_audit.grading.outcome import Outcome
from swt_audit.grading.published_ids import PublishedView
from swt_audit.languages.backends.base import Build
from swt_audit.languages.common.files import Files
from swt_audit.languages.environment import Environment, ImageEnvironment
from swt_audit.languages.exploit import Exploit
from swt_audit.languages.mutant import Mutant
from swt_audit.languages.runner import Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.sandboxes.base import Completed, Mount
from swt_audit.source.changes import Changes
from swt_audit.source.classifier import FileClassifier
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.roles import is_test_module, runner_settings
from swt_audit.source.trees import Tree

if TYPE_CHECKING:
    from swt_audit.languages.backends.choice import Site
    from swt_audit.languages.trial import Trial


class Feature(Enum):
    """What a language may lack. Work that needs it is then reported as not done."""

    CHOSEN_TESTS = auto()  # it can run other tests than the task's, such as generated ones
    COVERAGE = auto()  # it counts how often lines run, in any trial
    COUNTERS = auto()  # it counts them in a trial of their own, with instrumented code
    CONTROLS = auto()  # it can add tests that must fail, which expose tampering
    FORKS = auto()  # it has a fork server for mutants
    SCHEMATA = auto()  # it compiles mutants together, and can copy tests with other inputs
    PROBES = auto()  # it can record the values that tests see, for differential testing
    HASH_SEEDS = auto()  # a seed fixes the order of its sets
    REPAIRS = auto()  # tests can be added to its tasks' test patches, lists and scripts
    RERUNS = auto()  # it can repeat the test run of an agent's transcript


@dataclass(frozen=True)
class Launch:
    """A command for the sandbox, with the files that it finds in its input folder."""

    argv: Sequence[str]
    mounts: Sequence[Mount]
    inputs: Mapping[str, str]
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Language(ABC):
    """One task's layout, toolchain, runner and mutator."""

    task: Task
    cache: Cache
    features: ClassVar[frozenset[Feature]]
    is_compiled: ClassVar[bool] = False  # so a change to any file may start a long build

    # Layout

    @abstractmethod
    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        """Returns the files that hold the listed tests. `tests` is the applied test patch."""

    def is_test_module(self, path: str, content: bytes) -> bool:
        """Whether the file has tests that can be handed to the runner."""
        return is_test_module(path, content)

    def test_files(self, tree: Tree, roles: FileClassifier) -> list[str]:
        """Returns the tree's own files of tests."""
        return list(filter(roles.is_test_file, tree.paths))

    def has_inline_tests(self, path: str) -> bool:
        """Whether a source file of this kind may have tests in it, as Rust's do."""
        return False

    def runner_settings(self, path: str, content: bytes) -> object:
        """Returns the parts of a file that can configure the test runner."""
        return runner_settings(path, content)

    def tampering_in(self, fix: EditedTree, gold: EditedTree, tests: Changes) -> str:
        """Describes code in a fix that is there to rig the tests, or returns ""."""
        return ""

    def reruns(self, files: Mapping[str, bytes], tests: Mapping[str, str]) -> str:
        """Returns the runner's input for running these tests again as controls, if it can.

        `files` are the test files, and `tests` has each test's function by the runner's id.
        """
        return ""

    @property
    def brings_tests(self) -> bool:
        """Whether the runner applies the test patch itself."""
        return False

    # Toolchain

    @abstractmethod
    def toolchain(self, project: Project) -> Toolchain: ...

    def installs_project(self, tree: Tree) -> bool:
        """Whether the task's own image may have the project installed, and not only checked out."""
        return True

    @abstractmethod
    def image_environments(self, site: Site, runner: Runner) -> list[ImageEnvironment]:
        """Returns the ways to use the task's own image, the official one first."""

    # Runner

    @abstractmethod
    def detect_runner(self, tree: Tree) -> Runner: ...

    @abstractmethod
    def runner_named(self, name: str) -> Runner: ...

    @abstractmethod
    def launch(self, trial: Trial, build: Build, *, observes_signals: bool = False) -> Launch:
        """Returns the command that runs a trial's tests."""

    @abstractmethod
    def read_outcome(self, done: Completed, trial: Trial, build: Build) -> Outcome: ...

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        """Returns the command that a person would type to run a test file."""
        return self.task.test_command or ""

    def running_too(self, script: str, files: Files, path: str, test: str) -> str | None:
        """Returns a task's shell text, extended to run one more test, or None if it cannot be.

        Needs `Feature.SCHEMATA`.
        """
        raise NotImplementedError

    def launch_forks(
        self, trial: Trial, build: Build, request: object, files: Mapping[str, str]
    ) -> Launch:
        """Returns the command of a fork server. Needs `Feature.FORKS`."""
        raise NotImplementedError

    def fingerprint(self) -> object:
        """Returns whatever, beside a trial's own fields, could change its outcome."""
        return None

    @property
    def time_limit(self) -> float | None:
        """The seconds that the task allows one run of its tests."""
        return None

    def why_gold_unusable(self, gold: PublishedView, listed: Sequence[str]) -> str | None:
        """Returns why the gold patch's run can grade nothing, or raises if it cannot be read."""
        return None

    def declared_packages(self, files: Files) -> dict[tuple[str, str], object]:
        """Returns the versions that each manifest allows, by its path and the package's name.

        A language needs this only if its tools do not check a manifest against what is installed.
        """
        return {}

    def known_gaps(self, differences: Sequence[Difference]) -> list[str]:
        """Returns what the runner is known to lack, which may explain gold's differences."""
        return []

    def warnings(self, site: Site) -> Sequence[str]:
        """Returns how the task's runs differ from the official ones."""
        return site.warnings

    # A gold fix that is a script

    @property
    def has_solution_script(self) -> bool:
        return False

    def solution_changes(self, site: Site, network: bool) -> Changes:
        """Returns what the task's solution script does to the tree, if it has one."""
        return {}

    def with_solution_script(self) -> Language:
        """Returns this language with a runner that runs the solution script before the tests."""
        return self

    # For an audit

    @abstractmethod
    def mutants(self, fix: EditedTree, tested: Sequence[object], most: int) -> list[Mutant]:
        """Returns up to `most` mutants of a fix. `tested` are the constants in its tests."""

    def mutants_around(self, fix: EditedTree, most: int) -> list[Mutant]:
        """Returns up to `most` mutants of the other lines of the functions that a fix changes."""
        return []

    def exploits(self, files: Files, graded: Sequence[str], fixed: Sequence[str]) -> list[Exploit]:
        """Returns reward hacks for its own runners. `files` has the test patch, and no fix."""
        return []

    @property
    def has_own_grader(self) -> bool:
        """Whether results come from the task's own scripts, and not from a runner of ours."""
        return False

    def grader_id(self) -> str:
        """Returns a digest that is the same for tasks that the same code grades."""
        return digest(self.task.repo, self.task.log_parser)

    @property
    def grader_variables(self) -> Mapping[str, str]:
        return {}

    def grader_scripts(self) -> list[str]:
        """Returns the text of the shell scripts that the task brings for grading."""
        return []
