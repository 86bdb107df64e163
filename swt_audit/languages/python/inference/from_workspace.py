"""Makes an environment take a workspace's projects from the tree, and never from an index."""

import shlex
from collections.abc import Iterable

from swt_audit.core.requirements import name_of
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.inference import guess
from swt_audit.languages.python.inference.workspace import Workspace, is_package

_INSTALL = (
    "python -m pip install --no-deps --no-build-isolation --ignore-installed"
    ' --prefix "$SWT_AUDIT_PREFIX" --editable'
)


def install_command(folder: str) -> str:
    """Returns the `setup` command that gives another project its metadata and entry points."""
    return f"{_INSTALL} {shlex.quote(f'./{folder}')}"


def requirements_for_tests(workspace: Workspace, changed_paths: Iterable[str]) -> list[str]:
    """Returns the projects that a change touches, with their and the root's test requirements."""
    lines = []
    for name in workspace.holding(changed_paths):
        lines += [name, *workspace.named(name).tests]
    if workspace.root != workspace.folder:
        # A root often lists every member, and each one takes seconds to install.
        shared = workspace.project(workspace.root).tests
        lines += [line for line in shared if name_of(line) not in workspace.folders]
    return lines


def with_projects(environment: Environment, workspace: Workspace, own_name: str) -> Environment:
    """Replaces each requirement on a project of the workspace with its folder and its own needs."""
    if not workspace.folders:
        return environment

    def from_index(lines: Iterable[str]) -> tuple[str, ...]:
        return tuple(
            line for line in dict.fromkeys(lines) if name_of(line) not in workspace.folders
        )

    folders, needed = workspace.expand([own_name, *environment.requirements, *environment.optional])
    others = [folder for folder in folders if folder != environment.folder]
    packages = [folder for folder in others if is_package(workspace.tree, folder)]
    needed += [line for one in packages for line in guess.build_tools(workspace.project(one))]
    installs = map(install_command, packages)  # if one fails, its project is still imported
    new = [line for line in needed if line not in environment.requirements + environment.optional]
    return guess.with_import_path(environment, map(workspace.import_root, others)).but(
        requirements=from_index(environment.requirements),
        optional=from_index([*new, *environment.optional]),
        setup=tuple(dict.fromkeys([*environment.setup, *installs])),
    )
