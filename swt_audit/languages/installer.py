"""What a backend needs to know of a package manager, to build a project that is not in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol

from swt_audit.languages.backends.base import Layout
from swt_audit.languages.environment import Environment
from swt_audit.source.trees import Tree

_LANGUAGES = {"go": "go", "cargo": "rust"}  # the other installers are JavaScript's


@dataclass(frozen=True)
class Step:
    """A bash script, which starts in the tree's root."""

    script: str
    # In place of the tree's own files while it runs. None hides a file.
    files: Mapping[str, str | None] = field(default_factory=dict)
    may_fail: bool = False


class Installer(Protocol):
    def variables(self, layout: Layout) -> dict[str, str]:
        """Returns the variables of the build and the tests, which keep the tools offline."""

    def download_variables(self) -> dict[str, str]:
        """Returns those that differ for downloads, such as the user's registry."""

    def downloads(self, tree: Tree, environment: Environment) -> list[Step]:
        """Returns the steps that get the packages. They have the network, so run no task's code."""

    def build(self, environment: Environment) -> list[Step]:
        """Returns the steps that follow the downloads, with the environment's own `setup`."""


def installer_of(environment: Environment) -> Installer:
    language = _LANGUAGES.get(environment.installer or "", "javascript")
    installer: Installer = import_module(f"{__package__}.{language}.installer").INSTALLER
    return installer


def setup_steps(environment: Environment) -> list[Step]:
    """These were written for another system, so some may fail; gold shows whether that matters."""
    return [Step(script, may_fail=True) for script in environment.setup]
