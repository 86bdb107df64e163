"""Installs a project in editable mode: the steps that are the same on every backend."""

import importlib.metadata
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from swt_audit.core.errors import Status, TaskError
from swt_audit.core.requirements import valid
from swt_audit.grading.failure_causes import BUILD_NETWORK_ADVICE, tries_to_download
from swt_audit.languages.backends.base import ONE_THREAD, Build, Layout
from swt_audit.languages.environment import Environment
from swt_audit.languages.python.install.interpreter import CondaPrefixes
from swt_audit.sandboxes.base import Command, Limits, Mount
from swt_audit.sandboxes.network import network_access
from swt_audit.source.roles import has_test_path, is_compiler_input
from swt_audit.source.trees import Tree

BUILD_VERSION = 2  # raise it when builds made by earlier code should not be reused

_BUILD_LIMITS = Limits(seconds=3600)
_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml")
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PBR_VERSION", "PDM_BUILD_SCM_VERSION"),
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
)


def is_project(tree: Tree, folder: str) -> bool:
    names = ("setup.py", "pyproject.toml")
    return any(PurePosixPath(folder, name).as_posix() in tree.entries for name in names)


def should_install(tree: Tree, environment: Environment) -> bool:
    return environment.install and is_project(tree, environment.folder)


def changes_packaging(environment: Environment, paths: Iterable[str]) -> bool:
    packaging = {PurePosixPath(environment.folder, name).as_posix() for name in _PACKAGING}
    return not packaging.isdisjoint(paths)


def needs_rebuild(tree: Tree, environment: Environment, paths: Sequence[str]) -> bool:
    """Whether changes to these files take effect only once the project is installed again."""
    if not environment.install or environment.installer:
        return False
    if environment.reinstall and changes_packaging(environment, paths):
        return True
    return tree.is_compiled and any(map(is_compiler_input, paths))


def _version(tree: Tree) -> str:
    """Returns the version that the build would read from Git's history, which it cannot see."""
    described = re.search(r"(\d+)\.(\d+)(\.\d+)?.*-(\d+)-g\w+$", tree.description)
    if not described:
        return "0.1.dev0"
    major, minor, patch, distance = described.groups(default="")
    if distance == "0":
        return f"{major}.{minor}{patch}"
    return f"{major}.{int(minor) + 1}.0.dev{distance}"


def version_variables(tree: Tree) -> dict[str, str]:
    return dict.fromkeys(_VERSION_VARIABLES, _version(tree))


def _last_error(log: str) -> str:
    errors = re.findall(r"(?m)^\s*((?:\w+\.)*\w*(?:Error|Exception): .*|.*\berror: .*)", log)
    echoes = "subprocess|metadata-generation|collect2|failed with exit|Command errored"
    specific = [line for line in errors if not re.search(echoes, line)]
    return specific[-1].strip()[:200] if specific else "see its log"


def trial_variables(
    layout: Layout, tools: CondaPrefixes, environment: Environment
) -> dict[str, str]:
    variables = {
        "SWT_AUDIT_ROOT": str(layout.root),
        "PATH": tools.path(layout.at("project"), layout.at("env")),
        **ONE_THREAD,
    }
    if environment.setup:  # what its Go commands download and compile must be there for the tests
        variables |= {"GOPATH": str(layout.at("project")), "GOFLAGS": "-modcacherw"}
        variables["GOCACHE"] = str(layout.tree / ".go-build")
    return variables


def build_variables(layout: Layout, tree: Tree, environment: Environment) -> dict[str, str]:
    variables = version_variables(tree) | {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_RETRIES": "0"}
    variables["SWT_AUDIT_PREFIX"] = str(layout.at("project"))  # where `setup` may install
    if should_install(tree, environment):
        variables["SWT_AUDIT_PROJECT"] = str(layout.tree / environment.folder)
    if environment.reinstall and not tree.is_compiled:
        variables["SWT_AUDIT_PURE_PYTHON"] = "1"
    return variables


def sources_to_compile(tree: Tree) -> list[str]:
    """Returns the shipped Python files, which get bytecode ahead of the trials."""
    return [
        path
        for path in tree.paths
        if path.endswith(".py") and not has_test_path(path) and not tree.is_link(path)
        if path.split("/")[0] not in ("doc", "docs", "examples", "galleries")
    ]


def clear_path(files: Path, name: str) -> Path:
    """Unlinks a path inside the tree for writing, since the file there is shared with others."""
    path = files / name
    if not path.parent.resolve().is_relative_to(files):
        raise TaskError(Status.ENVIRONMENT_FAILED, f"the build wrote outside its tree: {name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def prepare(folder: Path, layout: Layout, tree: Tree, environment: Environment) -> None:
    """Writes the build's files into `folder/tree`, and makes the prefix `folder/project`."""
    site = folder / "project" / "lib" / f"python3.{environment.minor}" / "site-packages"
    site.mkdir(parents=True)
    (folder / "project" / "tree").write_text(str(layout.tree))  # for harness/layout.py
    for path, text in environment.build_files.items():
        clear_path(folder / "tree", path).write_text(text)
    if not should_install(tree, environment):
        project = layout.tree / environment.folder
        (site / "tree.pth").write_text(f"{project}\n{project / 'src'}\n")


def run_build(
    build: Build,
    environment: Environment,
    argv: list[str],
    mounts: Sequence[Mount],
    may_use_network: bool = False,
) -> None:
    """Runs the build in its sandbox, and raises if it fails."""
    network = environment.build_network
    # A lock can come from anyone, so its wish for the network needs the user's consent too.
    if network and not may_use_network:
        reason = f"its environment is built with the network, {BUILD_NETWORK_ADVICE}"
        raise TaskError(Status.ENVIRONMENT_FAILED, reason)
    certificates, variables = network_access() if network else ([], {})
    variables |= {**build.variables, **build.rebuild_variables, **environment.variables}
    variables["SWT_AUDIT_SETUP"] = json.dumps(environment.setup)
    visible = [*certificates, *mounts]
    done = build.sandbox.run(
        Command(argv, build.layout.tree, visible, variables, network, _BUILD_LIMITS)
    )
    done.raise_if_interrupted("the build")
    if not done.succeeded:
        reason = done.stopped or _last_error(done.log)
        if not network and tries_to_download(done.log):
            reason = f"{reason}; it needs the network, {BUILD_NETWORK_ADVICE}"
        message = f"the project does not build: {reason}"
        raise TaskError(Status.ENVIRONMENT_FAILED, message, done.log)


class _Installed(importlib.metadata.Distribution):
    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def read_text(self, filename: str) -> str | None:
        return self._files.get(filename)

    def locate_file(self, path: object) -> Path:
        raise NotImplementedError("only its metadata left the sandbox")


def declared_requirements(build: Build, environment: Environment) -> list[str]:
    """Returns the installed project's requirements, however its build script computed them."""
    argv = build.harness("installed", environment.folder)
    done = build.sandbox.run(Command(argv, build.layout.tree, build.mounts, build.variables))
    found = map(_Installed, json.loads(done.stdout) if done.succeeded else ())
    lines = valid([line for distribution in found for line in distribution.requires or ()])
    return [line for line in lines if "extra ==" not in line]
