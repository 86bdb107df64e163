"""How a language guesses, pins and adjusts environments. The engine runs the tests on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import Cache
from swt_audit.grading.listed_tests import Difference
from swt_audit.languages.backends.base import Backend
from swt_audit.languages.environment import Environment
from swt_audit.languages.runner import Runner
from swt_audit.source.changes import Changes
from swt_audit.source.trees import Tree


@dataclass(frozen=True, kw_only=True)
class Project:
    """A task's tree, and where environments for it are built."""

    task: Task
    tree: Tree  # with the task's setup patch
    built_tree: Tree  # without it
    fix: Changes
    tests: Changes
    test_files: Sequence[str]  # those that are going to be run
    fixed_paths: Sequence[str]  # these tell which of a tree's projects is meant
    runner: Runner
    backend: Backend
    cache: Cache
    build_network: bool  # the user's consent


class Toolchain(Protocol):
    """Proposes environments for one project. Its repair methods return None if they see no cure."""

    @property
    def folder(self) -> str:
        """The project's folder in the tree."""

    def guesses(self, neighbours: Sequence[Environment]) -> Iterator[Environment]:
        """Yields environments to start from. `neighbours` worked for nearby commits."""

    def resolve(self, environment: Environment) -> Environment:
        """Pins every package, and installs them."""

    def after_failed_build(self, environment: Environment, log: str) -> Environment | None:
        """Returns the environment with what the build's log says that it lacks."""

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        """Returns the environment with what these error messages say that it lacks."""

    def after_run(
        self, environment: Environment, messages: list[str], differences: Sequence[Difference]
    ) -> Environment | None:
        """As `supply`, after a whole run of the tests, which can show more."""

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        """Yields what to try when no message names a cause. `differences` are those of `start`."""

    def missing_optional_packages(self, environment: Environment, messages: list[str]) -> list[str]:
        """Returns the project's own optional packages that these error messages ask for."""
