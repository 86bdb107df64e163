"""Builds a Go, JavaScript or Rust project: the steps that are the same on every backend."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from swt_audit.core.cache import Cache
from swt_audit.core.errors import Status, TaskError, Unreachable
from swt_audit.grading.failure_causes import BUILD_NETWORK_ADVICE
from swt_audit.languages.backends.base import Build, Layout
from swt_audit.languages.environment import Environment
from swt_audit.languages.installer import Step, installer_of
from swt_audit.languages.python.install.interpreter import CondaPrefixes
from swt_audit.sandboxes.base import Command, Completed, Limits, Mount
from swt_audit.sandboxes.network import network_access
from swt_audit.source.trees import Tree, Trees

PYTHON_OPTIONS = ("-P",)  # or a json.py in the tree would be imported, even with the network

_LIMITS = Limits(seconds=3600)
_UNREACHABLE = re.compile(
    r"(?im)^.*(no such host|dial tcp|i/o timeout|handshake timeout|unexpected EOF|connection re"
    r"|(could not|couldn't) resolve host|failed to resolve address|spurious network error"
    r"|EAI_AGAIN|ENOTFOUND|ETIMEDOUT|ECONNRE|ERR_SOCKET_TIMEOUT|certificate verify"
    r"|\bE(40[137]|429|5\d\d)\b|\b(40[137]|429|50\d) (Una|For|Pro|Too|Int|Bad|Ser|Gat)).*"
)
_ERROR = re.compile(r"(?im)^.*\b(error|ERR_\w+|go:)(?! code| a complete log| downloading).*\w.*")


def variables(layout: Layout, tools: CondaPrefixes, environment: Environment) -> dict[str, str]:
    """Returns the variables of every command in the build and in trials."""
    return {
        "PATH": tools.path(layout.at("project"), tools.interpreter),
        "PYTHONPATH": str(layout.at("harness")),
        **installer_of(environment).variables(layout),
    }


def check_out(tree: Tree, trees: Trees, folder: Path) -> None:
    """Makes `folder/project`, and `folder/tree` with copies of the files, which a build edits."""
    tree.check_out(folder / "shared", trees)
    shutil.copytree(folder / "shared", folder / "tree", symlinks=True)
    shutil.rmtree(folder / "shared")
    (folder / "project").mkdir()


def _run(
    build: Build, steps: Sequence[Step], cache: Cache, more: Mapping[str, str], *, network: bool
) -> Completed:
    certificates, access = network_access() if network else ([], {})
    with cache.scratch({"steps.json": json.dumps(list(map(asdict, steps)))}) as inputs:
        mounts = [*certificates, *build.mounts, Mount(inputs, build.layout.at("input"))]
        argv, given = build.harness("steps"), {**access, **build.variables, **more}
        return build.sandbox.run(Command(argv, build.layout.tree, mounts, given, network, _LIMITS))


def download(build: Build, tree: Tree, environment: Environment, cache: Cache) -> None:
    """Gets the project's packages. The task's variables could start its code, so none is set."""
    installer = installer_of(environment)
    steps = installer.downloads(tree, environment)
    done = _run(build, steps, cache, installer.download_variables(), network=True)
    done.raise_if_interrupted("the download of its packages")
    if done.succeeded:
        return
    if lines := [found[0].strip() for found in _UNREACHABLE.finditer(done.log[-3000:])]:
        raise Unreachable(f"cannot download its packages: {lines[-1][:300]}", done.log)
    error = _ERROR.search(done.log[-3000:])
    reason = done.stopped or (error[0] if error else done.log.strip().rpartition("\n")[2])
    message = f"its packages cannot be installed: {reason.strip()[:300]}"
    raise TaskError(Status.ENVIRONMENT_FAILED, message, done.log)


def set_up(build: Build, environment: Environment, cache: Cache, may_use_network: bool) -> None:
    """Runs the packages' and the project's build scripts, and fills the compiler's cache."""
    network = environment.build_network
    if network and not may_use_network:  # a lock can come from anyone
        reason = f"its environment is built with the network, {BUILD_NETWORK_ADVICE}"
        raise TaskError(Status.ENVIRONMENT_FAILED, reason)
    installer = installer_of(environment)
    more = {**(installer.download_variables() if network else {}), **environment.variables}
    done = _run(build, installer.build(environment), cache, more, network=network)
    done.raise_if_interrupted("the build")
    if not done.succeeded:
        reason = done.stopped or done.log.strip().rpartition("\n")[2][:300]
        message = f"the project does not build: {reason}"
        raise TaskError(Status.ENVIRONMENT_FAILED, message, done.log)
