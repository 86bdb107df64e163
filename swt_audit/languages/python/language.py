"""Python, whose tests run with our reporters inside the project's own runner."""

import json
import re
import unittest
from collections.abc import Mapping, Sequence

from swt_audit.benchmarks.recipe import Recipe
from swt_audit.core.errors import Status
from swt_audit.grading import junit_ids
from swt_audit.grading.listed_tests import listed_tests
from swt_audit.grading.outcome import Outcome
from swt_audit.languages.backends.base import Build
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.backends.docker import DockerBackend
from swt_audit.languages.base import Feature, Language, Launch
from swt_audit.languages.common.files import Files
from swt_audit.languages.environment import Environment, ImageEnvironment
from swt_audit.languages.mutant import Mutant
from swt_audit.languages.python.events import read_outcome
from swt_audit.languages.python.inference.from_recipe import leaves_project_out
from swt_audit.languages.python.launch import launch_tests
from swt_audit.languages.python.layout import files_with_tests
from swt_audit.languages.python.mutation import mutants_around, mutants_of
from swt_audit.languages.python.reruns import rerun_request
from swt_audit.languages.python.runners.selection import detect_runner, plain_command, runner_named
from swt_audit.languages.python.toolchain import PythonToolchain
from swt_audit.languages.runner import Runner
from swt_audit.languages.toolchain import Project, Toolchain
from swt_audit.languages.trial import Trial
from swt_audit.sandboxes.base import Completed
from swt_audit.source.changes import Changes
from swt_audit.source.patches.edits import EditedTree
from swt_audit.source.trees import Tree


class Python(Language):
    features = frozenset(Feature) - {Feature.COUNTERS, Feature.SCHEMATA}

    def graded_files(self, tree: Tree, tests: Changes) -> list[str]:
        listed = listed_tests(self.task)
        paths = (path for path in (*tree.paths, *tests) if tests.get(path, True))
        return junit_ids.files_of(listed, paths, tests) or files_with_tests(tree, tests, listed)

    def reruns(self, files: Mapping[str, bytes], tests: Mapping[str, str]) -> str:
        # The runner's own assertions are often in a prompt's example, and never under test.
        named = set(re.findall(r"\w+", f"{self.task.problem_statement} {self.task.patch}"))
        return json.dumps(rerun_request(files, tests, named.difference(dir(unittest.TestCase))))

    def toolchain(self, project: Project) -> Toolchain:
        return PythonToolchain(project)

    def installs_project(self, tree: Tree) -> bool:
        recipe = Recipe.of(self.task.install_config)
        return not (recipe and leaves_project_out(recipe, tree))

    def image_environments(self, site: Site, runner: Runner) -> list[ImageEnvironment]:
        assert site.image and isinstance(site.backend, DockerBackend)
        found = site.backend.task_images.environment(site.image, self.task, runner.name)
        return [found.but(command=self.task.test_command), found, found.importing_the_tree()]

    def detect_runner(self, tree: Tree) -> Runner:
        if (recipe := Recipe.of(self.task.install_config)) and recipe.uses_pytest:
            return runner_named("pytest")
        return detect_runner(tree, listed_tests(self.task), self.task.test_command)

    def runner_named(self, name: str) -> Runner:
        return runner_named(name)

    def launch(self, trial: Trial, build: Build, *, observes_signals: bool = False) -> Launch:
        return launch_tests(trial, build, {"observes_signals": observes_signals}, {})

    def plain_command(self, environment: Environment, files: Files, path: str) -> str:
        return plain_command(environment, files.tree, path)

    def launch_forks(
        self, trial: Trial, build: Build, request: object, files: Mapping[str, str]
    ) -> Launch:
        return launch_tests(trial, build, {"fork_server": request}, files)

    def read_outcome(self, done: Completed, trial: Trial, build: Build) -> Outcome:
        outcome = read_outcome(done)
        # Whether the watchdog sees a short peak depends on the machine's speed.
        if outcome.peak_mb > trial.limits.memory_mb:
            return Outcome(stopped=Status.OUT_OF_MEMORY, seconds=outcome.seconds, log=outcome.log)
        # With no shell in between, a status such as 137 is the runner's own choice.
        if outcome.was_killed and (outcome.exit_code or 0) > 0 and not trial.environment.command:
            return outcome.model_copy(update={"signalled_itself": True})
        return outcome

    def mutants(self, fix: EditedTree, tested: Sequence[object], most: int) -> list[Mutant]:
        return mutants_of(fix, tested, most)

    def mutants_around(self, fix: EditedTree, most: int) -> list[Mutant]:
        return mutants_around(fix, most)
