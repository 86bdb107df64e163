"""The interface of a backend, which installs an environment and builds a project in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from swt_audit.core.resources import HARNESS
from swt_audit.languages.environment import DEFAULT_WORKDIR, Environment, can_hold_tree
from swt_audit.sandboxes.base import Completed, Mount, Sandbox
from swt_audit.source.trees import Tree

# Trials run side by side, so each keeps to one core.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def boot(root: Path = Path("/")) -> str:
    """Returns the text of a .pth file that starts the harness in every Python process."""
    return (
        f"import os, sys; sys.path.append(os.path.join(os.environ.get('SWT_AUDIT_ROOT', '{root}'), "
        "'opt', 'harness')); __import__('swt_audit_harness.boot')\n"
    )


@dataclass(frozen=True)
class Layout:
    """Where things are inside a sandbox, as `harness/layout.py` expects."""

    root: Path
    tree: Path
    has_own_root: bool = True  # False in a task's own image, where the root is a folder of ours

    @classmethod
    def under(cls, root: Path, workdir: str = DEFAULT_WORKDIR) -> "Layout":
        folder = workdir if can_hold_tree(workdir) else DEFAULT_WORKDIR
        return cls(root, root / folder.lstrip("/"))

    def at(self, name: str) -> Path:
        return self.root / "opt" / name

    @property
    def python(self) -> Path:
        return self.at("env") / "bin" / "python"

    @property
    def harness(self) -> Path:
        return self.at("harness") / "swt_audit_harness"

    def mounts(self, harness: Path = HARNESS) -> list[Mount]:
        return [Mount(harness, self.harness), Mount(None, self.at("state"))]


@dataclass(frozen=True, kw_only=True)
class Build:
    """An installed project, with all that a sandbox needs to run trials on it."""

    sandbox: Sandbox
    layout: Layout
    python: Path
    variables: Mapping[str, str]
    mounts: Sequence[Mount]
    rebuild_variables: Mapping[str, str] = field(default_factory=dict)
    rebuild_mounts: Sequence[Mount] = ()  # in place of `mounts`, where they differ
    python_options: Sequence[str] = ()
    has_user_namespace: bool = False  # so RLIMIT_NPROC counts the trial's processes alone

    def harness(self, module: str, *arguments: str) -> list[str]:
        """Returns the command that runs a module of `harness/`."""
        return [
            str(self.python),
            *self.python_options,
            "-m",
            f"swt_audit_harness.{module}",
            *arguments,
        ]


class Backend(Protocol):
    name: str
    platform: str  # as conda names it

    def identity(self, environment: Environment) -> str:
        """Returns everything about the backend that could change a trial's outcome."""

    def run_uv(
        self, tree: Tree, environment: Environment, arguments: list[str], inputs: dict[str, str]
    ) -> Completed:
        """Runs uv with the network, the environment's interpreter, and `inputs` as files."""

    def install(self, tree: Tree, environment: Environment) -> object:
        """Installs the pinned packages, unless that has been done."""

    def build(self, tree: Tree, environment: Environment) -> Build:
        """Installs the packages and the project, unless that has been done."""

    def gnu_patch(self, arguments: list[str], folder: Path) -> bool:
        """Runs GNU patch on the folder in a sandbox, and returns whether it succeeded."""
