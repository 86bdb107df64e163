"""Detects which test runner a Python project uses, and builds its command line."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import Path

from swt_audit.benchmarks.verifiers import KNOWN_RUNNER
from swt_audit.grading.id_style import IdStyle
from swt_audit.languages.common.files import in_folder, relative
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.runners import RUNNERS
from swt_audit.languages.python.runners.base import PythonRunner
from swt_audit.languages.python.runners.pytest import PYTEST_OPTIONS, PYTEST_PLUGIN
from swt_audit.source.trees import Tree


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    variables: dict[str, str] = field(default_factory=dict)


def _final_runner(command: str) -> str | None:
    """Returns the words that start a known runner in a shell command's last step, if any do."""
    found = KNOWN_RUNNER.search(re.split(r"[;&|\n>]", command.strip())[-1])
    return found[0] if found else None


def accepts_test_files(command: str, graded_files: Sequence[str]) -> bool:
    """Whether a task's own command names no test file, so that we can append any."""
    return bool(_final_runner(command)) and not any(path in command for path in graded_files)


def runner_named(name: str | None) -> PythonRunner:
    """Returns the runner of that name, or pytest for another name, such as a verifier's "own"."""
    module = import_module(f"{__package__}.{name if name in RUNNERS else 'pytest'}")
    runner: PythonRunner = module.RUNNER
    return runner


def detect_runner(tree: Tree, listed: Sequence[str], command: str | None = None) -> PythonRunner:
    """Returns the runner that the task's command names, or else the first that accepts the tree.

    If the listed ids are pytest's, only runners with such ids are considered.
    """
    runners = list(map(runner_named, RUNNERS))
    if any(re.match(r"\S+\.\w+::", test) for test in listed):
        runners = [runner for runner in runners if runner.id_style is IdStyle.PYTEST]
    started = _final_runner(command or "")
    named = (runner for runner in runners if started in runner.commands)
    return next(chain(named, (runner for runner in runners if runner.detect(tree, listed))))


def invocation(
    environment: Environment, tree: Tree, files: Sequence[str], python: Path
) -> Invocation:
    """Returns the command that runs these test files with our reporter."""
    # A file's name comes from a patch, and must not be read as an option.
    files = [f"./{path}" if path.startswith("-") else path for path in files]
    runner = runner_named(environment.runner)
    arguments = runner.arguments(environment, tree, files)
    if runner.id_style is IdStyle.SCRIPT:
        return Invocation([str(python), *arguments.tests])
    options, variables = [*arguments.options, *environment.runner_options], {**arguments.variables}
    if not (command := environment.command):
        return Invocation([str(python), *arguments.start, *arguments.tests, *options], variables)
    # The task's own command runs as it is, but a runner at its end gets the tests that it lacks.
    more = [*options, *(test for test in arguments.tests if test not in command)]
    added = shlex.join(more) if _final_runner(command) else ""
    return Invocation(["bash", "-c", f"{command.strip()} {added}"], variables)


def plain_command(environment: Environment, tree: Tree, file: str) -> str:
    """Returns the command that a person would type to run a test file."""
    folder = environment.start_in or "."
    path = relative(file, folder) if environment.start_in else file
    argv = invocation(environment, tree, [path], Path("python")).argv
    ours = ("-p", PYTEST_PLUGIN, *PYTEST_OPTIONS)
    return in_folder(folder, [word for word in argv if word not in ours])
