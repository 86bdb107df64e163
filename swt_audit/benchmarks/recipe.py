"""Infers a task's Python environment from its Dockerfile and test scripts, without running them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ValidationError

from swt_audit.benchmarks.scripts import Command, Shell, instructions

_PYTHON_IMAGE = re.compile(r"python[:-]?(3\.\d+)")
_PIP = re.compile(r"(?:\S*/)?pip[\d.]*")
_PYTEST = re.compile(r"(?:\S*/)?py\.?test")
_LOCAL_PROJECT = re.compile(r"([./][^\[]*|[\w.-]+/[^\[:]*)(?:\[(.*)\])?")
_PIP_OPTIONS_WITH_VALUE = {
    *("-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links"),
    *("--no-binary", "--only-binary", "--python", "-p", "--target", "-t", "--prefix", "--timeout"),
    *("--retries", "--trusted-host", "--config-settings", "-C", "--upgrade-strategy"),
    *("--progress-bar", "--root-user-action", "--cache-dir", "--exclude-newer"),
}
_PROJECT_TOOLS = {("uv", "sync"), ("poetry", "install"), ("pdm", "install"), ("pdm", "sync")}
_GROUP_OPTIONS = {"--extra", "--extras", "-E", "--group", "-G", "--with", "--only"}
# These programs make nothing that the tests need, or only what we provide in another way.
_IGNORED_PROGRAMS = {
    *("git", "echo", "test", "true", "false", ":", "command", "which", "set", "exit", "rm", "sed"),
    *("grep", "ls", "cat", "chmod", "apt", "apt-get", "apk", "source", ".", "printf", "poetry"),
}
# Variables that describe the image's own folders and tools.
_IMAGE_VARIABLE = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|VIRTUAL_ENV|DEBIAN_FRONTEND|RUN_LOG|PYTEST_(ADDOPTS|PLUGINS)"
    r"|PYTHON(HOME|HASHSEED|UNBUFFERED|DONTWRITEBYTECODE|USERBASE)|(?i:\w+_proxy)"
    r"|(LD|PIP|UV|POETRY|PDM|CONDA|SWT_AUDIT)_\w+"
)
# pytest's options for output, speed, time limits and stopping early. We choose those ourselves.
_IGNORED_PYTEST_OPTION = re.compile(
    r"-[vqxsl]+|-r\w*|-n\w*|--(verbose|quiet|exitfirst|maxfail|tb|color|capture|showlocals|junit.*"
    r"|ctrf|json-report.*|report-log|html|cov.*|no-cov|no-header|no-summary|durations.*|timeout.*"
    r"|numprocesses|dist|maxprocesses|max-worker-restart|reruns.*|ignore.*|basetemp|rootdir"
    r"|continue-on-collection-errors|disable-(pytest-)?warnings|collect-only|co|version|pyargs)"
)
_TAKES_NO_VALUE = re.compile(r"-[vqxsl]+|-[^-].+|--(strict.*|doctest-modules|no-.*|.*=.*)")

ALL_GROUPS = "*"


class Recipe(BaseModel):
    """What a task's scripts install, and how they call pytest.

    Paths are relative to the repository. Of two requirements, the one installed later is first.
    """

    python: str | None = None
    workdir: str | None = None
    packages: list[str] = []
    requirement_files: list[str] = []
    projects: dict[str, list[str]] = {}  # each installed folder, with its extras and groups
    lock_files: list[str] = []  # those that uv, Poetry or PDM install from
    system_packages: list[str] = []
    variables: dict[str, str] = {}
    uses_pytest: bool = False
    pytest_options: list[list[str]] = []  # each with its value, if it has one
    reinstalls: bool = False  # the test script installs the project again
    other_steps: list[str] = []  # the Dockerfile's commands that none of the above stands for

    @classmethod
    def of(cls, install_config: Mapping[str, Any] | None) -> "Recipe | None":
        try:
            return cls.model_validate((install_config or {}).get("recipe"))
        except ValidationError:
            return None

    def as_install_config(self) -> dict[str, Any]:
        return {"recipe": self.model_dump(exclude_defaults=True)}


def portable(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns those of a script's variables that mean the same outside its image."""
    return {
        name: value
        for name, value in variables.items()
        if name.isidentifier() and not _IMAGE_VARIABLE.fullmatch(name)
        if "$(" not in value and "\0" not in value
    }


def _arguments_of(words: Sequence[str], program: re.Pattern[str]) -> Sequence[str] | None:
    """Returns the program's arguments, even behind `python -m`, `uv run` or `timeout 60`."""
    if words[0] in _IGNORED_PROGRAMS - {"poetry"} or words[0].startswith(("log", "require")):
        return None
    starts = (n for n, word in enumerate(words) if program.fullmatch(word))
    return next((words[n + 1 :] for n in starts), None)


def _pytest_options(arguments: Sequence[str]) -> Iterator[list[str]]:
    for word, following in pairwise([*arguments, "-"]):
        name, equals, value = word.partition("=")
        if not word.startswith("-") or word == "--" or _IGNORED_PYTEST_OPTION.fullmatch(name):
            continue
        is_test = "/" in following or following.endswith(".py") or following in ("tests", "test")
        if equals and word.startswith("--"):
            yield [name, value]
        elif word in ("-k", "-m", "-o", "-p", "-c", "-W", "--deselect"):
            yield [word, following]
        elif _TAKES_NO_VALUE.fullmatch(word) or following.startswith(("-", ".")) or is_test:
            yield [word]
        else:
            yield [word, following]


class _Reader:
    def __init__(self, workdir: str | None) -> None:
        self.recipe = Recipe(workdir=workdir)
        self.shell = Shell()

    def _in_tree(self, path: str, command: Command) -> str:
        absolute = posixpath.join(command.folder, path)
        return posixpath.relpath(absolute, self.recipe.workdir or command.folder)

    def _add_project(self, path: str, groups: str, command: Command) -> None:
        folder = self._in_tree(path, command)
        self.recipe.projects.setdefault(folder, []).extend(re.findall(r"[\w.*-]+", groups))

    def _pip_install(self, arguments: Sequence[str], command: Command) -> None:
        packages, words = [], iter(arguments)
        for word in words:
            attached = ""
            if option := re.match(r"(--[\w-]+)=", word):
                word, attached = option[1], word[option.end() :]
            if word in _PIP_OPTIONS_WITH_VALUE:
                if not attached:
                    next(words, "")
            elif word in ("-r", "--requirement"):
                path = self._in_tree(attached or next(words, ""), command)
                self.recipe.requirement_files.insert(0, path)
            elif word == "--group":
                self._add_project(".", attached or next(words, ""), command)
            elif word in ("-e", "--editable"):  # a folder or a URL, and never a package's name
                target = attached or next(words, "")
                if ":" not in target:
                    folder, _, extras = target.partition("[")
                    self._add_project(folder, extras, command)
            elif project := _LOCAL_PROJECT.fullmatch(word):
                self._add_project(project[1], project[2] or "", command)
            elif not word.startswith("-"):
                packages.append(word)
        self.recipe.packages[:0] = packages

    def _sync(self, command: Command) -> None:
        words = [part for word in command.words for part in word.split("=")]
        groups = ["dev", *(value for option, value in pairwise(words) if option in _GROUP_OPTIONS)]
        if words[0] == "poetry" or not {"--all-extras", "--all-groups"}.isdisjoint(words):
            groups.append(ALL_GROUPS)
        self._add_project(".", ",".join(groups), command)
        self.recipe.lock_files.append(self._in_tree(f"{words[0]}.lock", command))

    def _installs(self, command: Command) -> bool:
        """Records what the command installs, and returns whether it is an install command."""
        words = command.words
        pip = _arguments_of(words, _PIP)
        if pip is not None and "install" in pip:
            self._pip_install(pip[pip.index("install") + 1 :], command)
        elif words[:2] in _PROJECT_TOOLS:
            self._sync(command)
        elif words[0] in ("apt", "apt-get", "apk") and not {"install", "add"}.isdisjoint(words):
            names = (word for word in words[2:] if word[:1] != "-" and word != "install")
            self.recipe.system_packages += names
        else:
            return False
        return True

    def _run(self, command: Command) -> None:
        words = command.words
        if words[:2] == ("git", "clone") and self.recipe.workdir is None:
            target = words[-1]
            if ":" in target:  # the URL, after which Git names the folder
                target = posixpath.basename(target).removesuffix(".git")
            self.recipe.workdir = posixpath.normpath(posixpath.join(command.folder, target))
        is_check = "--version" in words or any(w.startswith("import ") for w in words[2:3])
        if not (self._installs(command) or words[0] in _IGNORED_PROGRAMS or is_check):
            self.recipe.other_steps.append(shlex.join(words))

    def read_dockerfile(self, text: str) -> None:
        for keyword, rest in instructions(text):
            if keyword == "FROM" and (version := _PYTHON_IMAGE.search(self.shell.expand(rest))):
                self.recipe.python = version[1]
            for command in self.shell.follow(keyword, rest):
                self._run(command)
        if self.recipe.workdir is None and self.shell.folder != "/":
            self.recipe.workdir = self.shell.folder

    def read_test_script(self, text: str) -> None:
        recipe = self.recipe
        shell = Shell(recipe.workdir or self.shell.folder, self.shell.exported)
        for command in shell.commands(text):
            if self._installs(command):
                recipe.reinstalls = True
            elif (arguments := _arguments_of(command.words, _PYTEST)) is not None:
                recipe.uses_pytest = True
                added = command.variables.get("PYTEST_ADDOPTS", "").split()
                for option in _pytest_options([*added, *arguments]):
                    if option not in recipe.pytest_options and option[-1] != "no:cacheprovider":
                        recipe.pytest_options.append(option)
                recipe.variables |= self._variables(command)

    def _variables(self, command: Command) -> dict[str, str]:
        """Returns its variables with an absolute PYTHONPATH, as we run from the tree's root."""
        variables = dict(command.variables)
        folders = list(filter(None, variables.pop("PYTHONPATH", "").split(":")))
        if self._in_tree(".", command) != ".":
            folders.append(".")
        paths = (posixpath.normpath(posixpath.join(command.folder, path)) for path in folders)
        return variables | ({"PYTHONPATH": ":".join(paths)} if folders else {})


def read_recipe(
    dockerfiles: Sequence[str],
    test_scripts: Sequence[str],
    variables: Mapping[str, str],
    workdir: str | None,
) -> Recipe:
    """Reads the scripts in order. `variables` and `workdir` come from the task's settings."""
    reader = _Reader(workdir)
    for text in dockerfiles:
        reader.read_dockerfile(text)
    reader.shell.exported |= variables
    for text in test_scripts:
        reader.read_test_script(text)
    reader.recipe.variables = portable(reader.shell.exported | reader.recipe.variables)
    return reader.recipe
