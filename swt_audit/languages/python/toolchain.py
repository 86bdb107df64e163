"""Python's `Toolchain`: guesses a project's environment, pins it, and repairs it from errors."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from swt_audit.benchmarks.recipe import Recipe
from swt_audit.core.errors import Status, TaskError, Unreachable
from swt_audit.core.lazy import lazy
from swt_audit.core.requirements import name_of
from swt_audit.grading.failure_causes import distribution, missing_modules
from swt_audit.grading.listed_tests import Difference, Mismatch, unexplained
from swt_audit.languages.environment import DEFAULT_WORKDIR, Environment, can_hold_tree
from swt_audit.languages.python.inference import from_recipe, from_workspace, guess
from swt_audit.languages.python.inference.lock_files import (
    LockFile,
    find_lock_file,
    first_lock_file,
)
from swt_audit.languages.python.inference.metadata import Metadata, read_metadata
from swt_audit.languages.python.inference.remedies import Remedies, own_modules
from swt_audit.languages.python.inference.workspace import Workspace, is_package, project_folder
from swt_audit.languages.python.install.interpreter import pin_conda_packages
from swt_audit.languages.python.install.project import (
    changes_packaging,
    declared_requirements,
)
from swt_audit.languages.python.install.resolution import PackageResolver
from swt_audit.languages.python.runners import RUNNERS
from swt_audit.languages.python.runners.project_files import uses_pytest_django
from swt_audit.languages.python.runners.selection import runner_named
from swt_audit.languages.toolchain import Project
from swt_audit.sandboxes import conda
from swt_audit.source.patches.headers import mentioned_paths
from swt_audit.source.roles import has_test_name
from swt_audit.source.snapshots import changed

_MOST_ALTERNATIVES = 6
_MOST_COMPILED_ALTERNATIVES = 3  # where each attempt compiles the project anew
_RECENT_DAYS = 550
_MISSING_FILE = re.compile("FileNotFoundError|No such file or directory")

_log = logging.getLogger(__name__)


class PythonToolchain:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._recipe = Recipe.of(project.task.install_config)
        self.folder = project_folder(project.tree, project.fixed_paths)
        self._workspace = Workspace(project.tree, self.folder)
        self._locked_pins: set[str] = set()  # those that guesses have from the lock file alone

    @lazy
    def _metadata(self) -> Metadata:
        """Read only if needed: a whole lock needs none of it."""
        project = self._project
        found = read_metadata(project.tree, self.folder)
        for name in self._workspace.holding(self._changed_paths):
            found.requires_python &= self._workspace.named(name).requires_python
        more = from_workspace.requirements_for_tests(self._workspace, self._changed_paths)
        found.tests += [line for line in dict.fromkeys(more) if line not in found.tests]
        declared = {found.name, *map(name_of, found.runtime + found.tests)}
        is_pytest = project.runner.name == "pytest"
        if is_pytest and "pytest-django" not in declared and uses_pytest_django(project.tree):
            found.tests.append("pytest-django")
        return found

    @lazy
    def _changed_paths(self) -> list[str]:
        """The Python files of the fix and of its tests."""
        project = self._project
        top_level = {path.partition("/")[0] for path in project.tree.paths}
        paths = (*project.fixed_paths, *sorted(mentioned_paths(project.task.test_patch)))
        return [one for one in paths if one.endswith(".py") and one.partition("/")[0] in top_level]

    @lazy
    def _own_names(self) -> set[str]:
        """The packages that must not come from an index, where a release may hold the fix."""
        project, names = self._project, {self._metadata.name, *self._workspace.folders}
        if self._recipe:
            others = from_recipe.other_packages(self._recipe, project.tree, self.folder)
            names |= {other.name for other in others.values()}
        if any(path.endswith("pyproject.toml") for path in project.fix):  # it may add a member
            names |= Workspace(changed(project.tree, project.fix), self.folder).folders.keys()
        return names

    @lazy
    def _lock_file(self) -> LockFile | None:
        if self._recipe:
            return first_lock_file(self._project.tree, self._recipe.lock_files)
        return find_lock_file(self._project.tree, [self._workspace.root, self.folder])

    @lazy
    def _remedies(self) -> Remedies:
        tree, network = self._project.tree, self._project.build_network
        return Remedies(tree, self._metadata, self._workspace, build_network=network)

    def supply(self, environment: Environment, messages: list[str]) -> Environment | None:
        return self._remedies.supply(environment, messages)

    def after_failed_build(self, environment: Environment, log: str) -> Environment | None:
        return self._remedies.for_build(environment, log)

    @property
    def _workdir(self) -> str:
        """Where the task's image has the tree: tests and their ids may hold that path."""
        folder = self._project.task.workdir or (self._recipe and self._recipe.workdir) or ""
        return folder.rstrip("/") if can_hold_tree(folder.rstrip("/")) else DEFAULT_WORKDIR

    def resolve(self, environment: Environment) -> Environment:
        if environment.packages or self._locked_pins.isdisjoint(environment.optional):
            return self._resolve(environment, None)
        # A remedy has changed the packages or Python, and the lock file has versions for those too.
        return self._resolve(self._without_locked_versions(environment), self._lock_file)

    def _is_left_out(self, environment: Environment) -> bool:
        """Whether, as in the task's image, the project and its requirements are not installed."""
        recipe, tree = self._recipe, self._project.tree
        if environment.install or recipe is None:
            return False
        return from_recipe.leaves_project_out(recipe, tree)

    def _resolve(self, environment: Environment, lock_file: LockFile | None) -> Environment:
        project = self._project
        if environment.workdir == DEFAULT_WORKDIR:
            environment = environment.but(workdir=self._workdir)
        name = environment.runner or project.runner.name
        environment = environment.but(runner=name)
        if environment.packages:
            return pin_conda_packages(project.cache, environment, project.backend.platform)
        runner = runner_named(name) if name in RUNNERS else project.runner
        needed = guess.declared(self._metadata, runner)
        if self._is_left_out(environment):
            needed = (*guess.INSTALLERS, *runner.packages)
        requirements = tuple(dict.fromkeys([*needed, *environment.requirements]))
        environment = from_workspace.with_projects(
            environment.but(requirements=requirements), self._workspace, self._metadata.name
        )
        resolver = PackageResolver(project.built_tree, project.cache, project.backend)
        if lock_file is None:
            return resolver.resolve(environment, *self._own_names)
        wanted = environment.requirements + environment.optional
        pins = lock_file.pins(environment.minor, project.backend.platform, wanted).values()
        resolved = resolver.resolve(environment, *self._own_names, constraints=pins)
        used = [pin for pin in resolved.packages if pin in pins]
        self._locked_pins |= set(used) - set(resolved.optional)
        # As requirements, they still hold when a later command adds a package to the stored lock.
        return guess.with_pins(resolved, used)

    def _at_locked_versions(self, environment: Environment) -> Iterator[Environment]:
        """Yields the environment at the lock file's versions, if there is one and they install."""
        if self._lock_file is None:
            return
        try:
            resolved = self._resolve(environment, self._lock_file)
        except TaskError as error:
            if isinstance(error, Unreachable) or error.status is not Status.ENVIRONMENT_FAILED:
                raise
            _log.info("%s is not used: %s", self._lock_file.path, error)
        else:
            yield resolved

    def _without_locked_versions(self, environment: Environment) -> Environment:
        """Removes the lock file's pins, with which another date would change nothing."""

        def others(lines: Sequence[str]) -> tuple[str, ...]:
            return tuple(line for line in lines if line not in self._locked_pins)

        return environment.but(
            requirements=others(environment.requirements), optional=others(environment.optional)
        )

    def _first_guess(self) -> Environment:
        tree = self._project.tree
        first = guess.first_guess(self._metadata, tree.date, self._project.runner)
        return first.but(workdir=self._workdir, install=is_package(tree, self.folder))

    def guesses(self, neighbours: Sequence[Environment]) -> Iterator[Environment]:
        task, tree, metadata = self._project.task, self._project.tree, self._metadata
        first = self._first_guess().but(command=task.test_command)
        if self._recipe:
            platform = self._project.backend.platform
            given = list(from_recipe.guesses(first, self._recipe, task, metadata, tree, platform))
            yield from self._at_locked_versions(given[0])
            yield from (*given, first)
            return
        if task.install_config:
            yield guess.from_install_config(first, task.install_config, metadata, tree)
        near = [one for one in neighbours if one.folder == self.folder]
        # The fullest first: it holds what the others were found to lack.
        near.sort(key=lambda one: -len(one.optional + one.conda))
        if near:
            first = self._remedies.learned_from(near[0], first)
        if lock_file := self._lock_file:
            allowed = guess.with_python_of_lock_file(first, lock_file, metadata, tree.date)
            yield from self._at_locked_versions(allowed)
        elif not self._workspace.folders:  # another commit may have had a member from an index
            yield from islice(self._from_neighbours(near, first), 1)
        yield first

    def _from_neighbours(
        self, neighbours: Sequence[Environment], first: Environment
    ) -> Iterator[Environment]:
        """Yields those environments of nearby commits that suit this one."""
        tree = self._project.tree
        for other in neighbours:
            is_recent = other.as_of and (tree.date - other.as_of).days <= _RECENT_DAYS
            fits = guess.satisfies(other, self._metadata, self._project.runner)
            if is_recent and fits and not other.build_files.keys() & tree.entries.keys():
                own = {"command": first.command, "workdir": first.workdir, "start_in": None}
                # This commit gets the network only if its own build is seen to need it.
                yield other.but(seed=0, runner_options=(), build_network=False, **own)

    def after_run(
        self, environment: Environment, messages: list[str], differences: Sequence[Difference]
    ) -> Environment | None:
        supplied = self.supply(environment, messages)
        if differences:
            supplied = self._with_built_requirements(environment) or supplied
        skips = [one.message for one in differences if one.kind is Mismatch.SKIPPED]
        supplied = supplied or self._remedies.older_python(environment, skips)
        return supplied or self._in_scripts_folder(environment, messages)

    def _in_scripts_folder(
        self, environment: Environment, messages: list[str]
    ) -> Environment | None:
        """Starts pytest where the task's script does, if tests do not find their files."""
        if environment.start_in or environment.command or environment.runner != "pytest":
            return None
        if not any(map(_MISSING_FILE.search, messages)):
            return None
        folder = from_recipe.pytest_folder(self._project.task, self._project.tree)
        return environment.but(start_in=folder) if folder else None

    def _with_built_requirements(self, environment: Environment) -> Environment | None:
        """Adds the requirements that the build script computes, known only once it has run."""
        build = self._project.backend.build(self._project.built_tree, environment)
        unmet = guess.unmet(environment, declared_requirements(build, environment))
        asked = environment.optional + environment.requirements
        new = [line for line in unmet if line not in asked and name_of(line) not in self._own_names]
        return environment.unresolved(optional=(*new, *environment.optional)) if new else None

    def alternatives(
        self, start: Environment, differences: Sequence[Difference] | None, *, tests_run: bool
    ) -> Iterator[Environment]:
        others = self._remedies.fallbacks(self._without_locked_versions(start), builds=tests_run)
        if tests_run and differences:
            others = chain(self._with_contemporary_python(start), others)
        if differences is not None and not unexplained(differences):
            # The tests work with these packages; only the bug's symptom differs.
            others = (one for one in others if one.minor != start.minor or one.as_of == start.as_of)
        if tests_run and not start.reinstall and changes_packaging(start, self._project.fix):
            others = chain([start.but(reinstall=True)], others)  # for new entry points
        is_compiled = self._project.tree.is_compiled
        return islice(others, _MOST_COMPILED_ALTERNATIVES if is_compiled else _MOST_ALTERNATIVES)

    def _with_contemporary_python(self, environment: Environment) -> Iterator[Environment]:
        """Pins Python's patch release by date, as security fixes change the standard library."""
        cache, platform = self._project.cache, self._project.backend.platform
        series = f"3.{environment.minor}"
        try:
            version = conda.pin(cache, "python", series, environment.as_of, platform)
        except Unreachable:
            raise
        except TaskError:
            return
        yield environment.but(python=version)

    def missing_optional_packages(self, environment: Environment, messages: list[str]) -> list[str]:
        tree, metadata = self._project.tree, self._metadata
        modules = {module for message in messages for module in missing_modules(message)}
        if not modules:
            return []
        installed = {*self._own_names, *map(name_of, environment.packages)}
        mentioned = set(map(name_of, metadata.mentioned))

        def is_used(module: str) -> bool:
            optional_import = re.compile(rf"importorskip\(\s*['\"]{re.escape(module)}['\".]")
            tests = (tree.text(path) for path in tree.paths if has_test_name(path))
            return distribution(module) in mentioned or any(map(optional_import.search, tests))

        candidates = modules - own_modules(tree, mentioned)
        return sorted({distribution(one) for one in candidates if is_used(one)} - installed)
