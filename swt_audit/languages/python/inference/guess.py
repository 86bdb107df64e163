"""Makes the first guess at an environment, from a project's metadata and its commit's date."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from packaging.requirements import Requirement

from swt_audit.core.requirements import name_of, valid
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference.lock_files import LockFile
from swt_audit.languages.python.inference.metadata import Metadata
from swt_audit.languages.python.inference.requirement_files import from_pip_file
from swt_audit.languages.runner import Runner
from swt_audit.source.trees import Tree

_RELEASED = {
    6: date(2016, 12, 23),
    7: date(2018, 6, 27),
    8: date(2019, 10, 14),
    9: date(2020, 10, 5),
    10: date(2021, 10, 4),
    11: date(2022, 10, 24),
    12: date(2023, 10, 2),
    13: date(2024, 10, 7),
    14: date(2025, 10, 7),
}
_UNTIL_WHEELS_EXIST = timedelta(days=150)

INSTALLERS = ("pip", "setuptools", "wheel")


def usable_from(minor: int) -> date:
    """Returns the day from which packages can be expected to have wheels for Python 3.`minor`."""
    return _RELEASED[minor] + _UNTIL_WHEELS_EXIST


def allowed_minors(metadata: Metadata) -> list[int]:
    wanted = metadata.requires_python
    allowed = [n for n in _RELEASED if f"3.{n}.0" in wanted or f"3.{n}.99" in wanted]
    return allowed or list(_RELEASED)


def _python_minor(metadata: Metadata, day: date, allowed: list[int]) -> int:
    newest = max(metadata.classified_minors, default=allowed[-1])
    return max((n for n in allowed if n <= newest and usable_from(n) <= day), default=allowed[0])


def with_python(environment: Environment, minor: int) -> Environment:
    as_of = environment.as_of and max(environment.as_of, usable_from(minor))
    return environment.unresolved(python=f"3.{minor}", as_of=as_of)


def with_version(environment: Environment, python: object) -> Environment:
    """Returns the environment with the Python that a task names, if we support that version."""
    version = re.match(r"3\.(\d+)", str(python))
    minor = int(version[1]) if version else 0
    return with_python(environment, minor) if minor in _RELEASED else environment


def with_python_of_lock_file(
    environment: Environment, lock_file: LockFile, metadata: Metadata, day: date
) -> Environment:
    """Returns the environment with a Python that both the project and its lock file allow."""
    allowed = list(filter(lock_file.allows, allowed_minors(metadata)))
    if not allowed or environment.minor in allowed:
        return environment
    return with_python(environment, _python_minor(metadata, day, allowed))


def with_import_path(environment: Environment, folders: Iterable[str]) -> Environment:
    """Returns the environment with these folders of the tree at the end of its PYTHONPATH."""
    paths = environment.variables.get("PYTHONPATH", "").split(":")
    paths += (posixpath.normpath(posixpath.join(environment.workdir, one)) for one in folders)
    path = ":".join(filter(None, dict.fromkeys(paths)))
    return environment.but(variables=environment.variables | ({"PYTHONPATH": path} if path else {}))


def with_pins(environment: Environment, lines: Sequence[str]) -> Environment:
    """Adds requirements that may be loosened, except for one that limits pytest's version."""
    optional = tuple(dict.fromkeys([*environment.optional, *lines]))
    # Test ids and plugins depend on pytest's version.
    pytest = [line for line in lines if name_of(line) == "pytest" and re.search("==|<|~=", line)]
    requirements = tuple(dict.fromkeys([*environment.requirements, *pytest[:1]]))
    return environment.but(requirements=requirements, optional=optional)


def build_tools(metadata: Metadata) -> list[str]:
    # The build shares the tests' packages, so it needs no oldest-possible NumPy of its own.
    tools = ["numpy" if name_of(line).endswith("numpy") else line for line in metadata.build]
    # These backends ask for it only once they run, and only to install in place.
    needs_editables = not {"hatchling", "pdm-backend"}.isdisjoint(map(name_of, tools))
    return [*tools, "editables"] if needs_editables else tools


def declared(metadata: Metadata, runner: Runner) -> tuple[str, ...]:
    """Returns the requirements that any environment for this project must meet."""
    lines = [*INSTALLERS, *build_tools(metadata), *metadata.runtime, *runner.packages]
    return tuple(line for line in dict.fromkeys(lines) if name_of(line) != metadata.name)


def first_guess(metadata: Metadata, day: date, runner: Runner) -> Environment:
    guess = Environment(
        python="3.6",
        as_of=day,
        requirements=declared(metadata, runner),
        optional=tuple(metadata.tests),
        runner=runner.name,
        folder=metadata.folder,
        variables=metadata.variables,
    )
    return with_python(guess, _python_minor(metadata, day, allowed_minors(metadata)))


def from_install_config(
    guess: Environment, config: Mapping[str, Any], metadata: Metadata, tree: Tree
) -> Environment:
    """Adds what a task's `install_config` says. Its shell commands are read, and never run."""
    guess = with_version(guess, config.get("python"))
    commands = str(config.get("install"))
    lines = valid(config.get("pip_packages"))
    for path in [*(config.get("reqs_path") or ()), *re.findall(r"-r\s+([\w./-]+)", commands)]:
        lines += from_pip_file(tree, str(path))
    for extras in re.findall(r"\.\[([\w, -]+)\]", commands):
        lines += metadata.with_extras(extras.replace(" ", "").split(","))
    given = config.get("env_vars")
    pairs = given.items() if isinstance(given, dict) else ()
    variables = guess.variables | {str(k): str(v) for k, v in pairs if v is not None}
    return guess.but(optional=tuple(dict.fromkeys([*lines, *guess.optional])), variables=variables)


def unmet(environment: Environment, requirements: Iterable[str]) -> list[str]:
    """Returns the requirements that the environment's pins do not satisfy."""
    installed = {name_of(pin): pin.partition("==")[2] for pin in environment.packages}
    python = {"python_version": f"3.{environment.minor}", "python_full_version": environment.python}

    def is_met(wanted: Requirement) -> bool:
        if wanted.marker and not wanted.marker.evaluate(python):
            return True
        version = installed.get(name_of(wanted.name))
        return version is not None and wanted.specifier.contains(version, prereleases=True)

    return [line for line in requirements if not is_met(Requirement(line))]


def satisfies(environment: Environment, metadata: Metadata, runner: Runner) -> bool:
    """Whether a lock made for another commit meets what this one declares."""
    return (
        environment.minor in allowed_minors(metadata)
        and (environment.runner, environment.folder) == (runner.name, metadata.folder)
        and not unmet(environment, declared(metadata, runner))
    )
