"""Guesses an environment from a recipe: what a task's Dockerfile and test scripts install."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from swt_audit.benchmarks.recipe import ALL_GROUPS, Recipe
from swt_audit.benchmarks.task import Task
from swt_audit.core.requirements import name_of, valid
from swt_audit.grading.failure_causes import programs_named
from swt_audit.languages.common.files import Files
from swt_audit.languages.common.hints import calls, read_hints
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference import guess
from swt_audit.languages.python.inference.from_workspace import install_command
from swt_audit.languages.python.inference.lock_files import first_lock_file
from swt_audit.languages.python.inference.metadata import Metadata, read_metadata
from swt_audit.languages.python.inference.requirement_files import (
    from_pip_file,
    projects_in_pip_file,
)
from swt_audit.languages.python.inference.workspace import is_package
from swt_audit.languages.python.install.project import is_project
from swt_audit.sandboxes import conda
from swt_audit.source.trees import Tree

_REORDERING = ("pytest-randomly", "pytest-random-order")
_BASE_IMAGE_LAG = timedelta(days=730)  # behind the releases of Python
_MAKES_VIRTUAL_ENVIRONMENT = re.compile(r"(\S*python[\d.]* -m |uv )?(venv|virtualenv) ")


def _projects(recipe: Recipe, tree: Tree) -> dict[str, list[str]]:
    """Returns the folders of the tree that the recipe installs, each with its extras."""
    projects = {folder: list(groups) for folder, groups in recipe.projects.items()}
    for path in recipe.requirement_files:
        for folder, extras in projects_in_pip_file(tree, path):
            projects.setdefault(folder, []).extend(extras)
    return projects


def other_packages(recipe: Recipe, tree: Tree, own_folder: str) -> dict[str, Metadata]:
    """Returns the tree's other packages that the recipe installs, by folder."""
    folders = (one for one in _projects(recipe, tree) if one != own_folder)
    packages = (one for one in folders if is_project(tree, one) and is_package(tree, one))
    return {folder: read_metadata(tree, folder) for folder in packages}


def leaves_project_out(recipe: Recipe, tree: Tree) -> bool:
    """Whether the recipe names its own packages, and has no step that could install the project."""
    if not (recipe.packages or recipe.requirement_files) or tree.is_compiled:
        return False
    is_understood = all(map(_MAKES_VIRTUAL_ENVIRONMENT.match, recipe.other_steps))
    return is_understood and not _projects(recipe, tree)


def _with_other_projects(environment: Environment, recipe: Recipe, tree: Tree) -> Environment:
    """Installs the recipe's other projects. They are also importable if that fails."""
    packages = other_packages(recipe, tree, environment.folder)
    tools = (line for project in packages.values() for line in guess.build_tools(project))
    asked = environment.requirements + environment.optional
    new = [line for line in dict.fromkeys(tools) if line not in asked]
    others = (one for one in _projects(recipe, tree) if one != environment.folder)
    roots = (root for one in others if one[:2] != ".." for root in (one, f"{one}/src"))
    return guess.with_import_path(environment, roots).but(
        optional=(*environment.optional, *new),
        setup=(*environment.setup, *map(install_command, packages)),
    )


def _requirements(
    recipe: Recipe, metadata: Metadata, tree: Tree, minor: int, platform: str
) -> list[str]:
    lines = valid(recipe.packages)
    lines += [line for path in recipe.requirement_files for line in from_pip_file(tree, path)]
    for folder, groups in _projects(recipe, tree).items():
        project = metadata if folder == metadata.folder else read_metadata(tree, folder)
        if ALL_GROUPS in groups:
            groups = [name for name in project.extras if not re.search("doc|lint", name)]
        lines += project.with_extras(groups)
        if project is not metadata:
            lines += project.runtime
    for lock_file in filter(None, (first_lock_file(tree, [path]) for path in recipe.lock_files)):
        pins = lock_file.pins(minor, platform, lines + metadata.runtime)
        lines += [pins[name] for name in map(name_of, lines + metadata.runtime) if name in pins]
    # Formatters and type checkers stay, since the code under test may call them.
    wanted = (line for line in lines if name_of(line) not in (metadata.name, *_REORDERING))
    return list(dict.fromkeys(wanted))


def _keeps_listed_tests(option: list[str], task: Task) -> bool:
    """Whether a pytest option is sure to deselect none of the task's listed tests.

    Scripts often run old and new tests in two calls, each of which leaves out the other's.
    """
    name, value = option[0], option[-1]
    listed = (*task.fail_to_pass, *task.pass_to_pass)
    if name == "--deselect":
        dotted = re.sub(r"(\.py)?::|/", ".", value.removesuffix(".py"))
        return bool(value) and not any(t.startswith(value) or dotted in t for t in listed)
    if name not in ("-k", "-m") or not value:
        return True
    if not re.fullmatch(r"not \w+( and not \w+)*|not \(\w+( or \w+)*\)", value):
        return False
    words = set(re.findall(r"\w+", value)) - {"not", "and", "or"}
    if name == "-m":
        return not any(f"mark.{word}" in task.test_patch for word in words)
    return not any(word.lower() in test.lower() for word in words for test in listed)


def _pytest_options(recipe: Recipe, task: Task) -> tuple[str, ...]:
    options = (one for one in recipe.pytest_options if one and _keeps_listed_tests(one, task))
    # A long option's value is attached, or pytest would look for its root folder there.
    joined = (["=".join(one)] if one[0].startswith("--") else one for one in options)
    return tuple(word for option in joined for word in option)


def pytest_folder(task: Task, tree: Tree) -> str | None:
    """Returns the first folder below the root in which the task's scripts start pytest."""
    folders = (call.folder for call in calls(read_hints(task, Files(tree)).tests, "pytest"))
    return next((folder for folder in folders if folder != "."), None)


def guesses(
    first: Environment,
    recipe: Recipe,
    task: Task,
    metadata: Metadata,
    tree: Tree,
    platform: str | None = None,
) -> Iterator[Environment]:
    """Yields the recipe at the commit's date, then at today's, then with more test packages.

    If the recipe does not install the project, the first guess does not either.
    """
    programs = {name for package in recipe.system_packages for name in programs_named(package)}
    environment = guess.with_version(first, recipe.python)
    platform = platform or conda.host_platform()
    if lines := _requirements(recipe, metadata, tree, environment.minor, platform):
        environment = guess.with_pins(environment.but(optional=()), lines)
    environment = environment.but(
        conda=tuple(sorted(programs)),
        variables=first.variables | recipe.variables,
        runner_options=_pytest_options(recipe, task) if first.runner == "pytest" else (),
        reinstall=recipe.reinstalls,
    )
    environment = _with_other_projects(environment, recipe, tree)
    if leaves_project_out(recipe, tree):
        # Such a recipe often avoids what the project declares, because that no longer installs.
        own = tuple(line for line in environment.requirements if line not in first.requirements)
        yield environment.but(install=False, requirements=own)
    yield environment
    today = date.today()
    lately = environment.but(as_of=today)
    usual = [
        minor
        for minor in guess.allowed_minors(metadata)
        if guess.usable_from(minor) <= today - _BASE_IMAGE_LAG
    ]
    yield guess.with_python(lately, usual[-1]) if usual and not recipe.python else lately
    # The base image may hold packages that the Dockerfile does not name.
    yield environment.but(optional=tuple(dict.fromkeys([*environment.optional, *first.optional])))
