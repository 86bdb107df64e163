"""The environment of a task's tests: what was asked for and, once resolved, the exact pins."""

import re
from datetime import date
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import BaseModel, ConfigDict, Field, field_validator

from swt_audit.core.cache import digest
from swt_audit.languages.python.runners import RUNNERS

DEFAULT_WORKDIR = "/testbed"

_PYTHON_VERSION = r"^3\.\d+(\.\d+)?$"
_INSTALLER = r"^(go|cargo|npm|bun|(pnpm|yarn)@\d+(\.\d+){0,2})$"
_RUNNERS = (*RUNNERS, "go", "cargo", "jest", "vitest", "mocha", "node", "qunit")
_PLAIN_PATH = re.compile(r"(/\w[\w.-]*)+")
_SYSTEM_FOLDER = re.compile(r"bin|boot|dev|etc|home|lib\w*|logs|opt|proc|run|sbin|sys|tmp|usr|var")


def can_hold_tree(folder: str) -> bool:
    """Whether a tree can be mounted there without hiding what the sandbox needs."""
    is_plain = bool(_PLAIN_PATH.fullmatch(folder))
    return is_plain and not _SYSTEM_FOLDER.fullmatch(folder.split("/")[1])


def _unless_set(default: object, **rules: Any) -> Any:
    """A field that is written only if it is set, so that the keys of stored locks stay the same."""
    return Field(default=default, exclude_if=lambda value: not value, **rules)


class Proof(StrEnum):
    """What shows that an environment suits its task."""

    GIVEN = "given"  # it came from the user, or is the task's own image
    GOLD = "gold"  # the gold patch reproduces the listed tests
    PARTIAL = "partial"  # it reproduces only some of them
    OWN_TESTS = "own-tests"  # the project's tests run; there is no gold patch


class Environment(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    python: str = Field(pattern=_PYTHON_VERSION)
    as_of: date | None = None  # packages are resolved as they stood on this day
    requirements: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # left out if they cannot be installed
    packages: tuple[str, ...] = ()  # every installed package, pinned; overrides the two above
    conda: tuple[str, ...] = ()  # programs and native libraries, as `name` or `name=version`
    build_files: dict[str, str] = {}  # written into the tree before the build
    build_network: bool = False
    folder: str = "."  # of the project to install, within the tree
    install: bool = True  # otherwise the tree is only put on the import path
    runner: str | None = None  # its name
    runner_options: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    seed: int = Field(default=0, ge=0)  # for string hashes, and runners that take one
    command: str | None = None  # the task's own, in place of our way to start the runner
    setup: tuple[str, ...] = ()  # shell commands that the build runs first
    workdir: str = DEFAULT_WORKDIR  # where the tree is, as the tests see it
    reinstall: bool = False  # install the project again for a patch that changes its packaging
    start_in: str | None = _unless_set(None)  # pytest's working folder, if not the tree's root
    # These are for other languages, where `python` only runs the harness.
    installer: str | None = _unless_set(None, pattern=_INSTALLER)  # the package manager
    manifests: dict[str, str] = _unless_set({})  # downloads follow these in place of the tree's
    programs: tuple[str, ...] = _unless_set(())  # Go's, as `package@version`, for a verifier
    before_tests: tuple[str, ...] = _unless_set(())  # shell commands that build the patched tree
    only_listed: bool = _unless_set(False)  # grading leaves out the files' unlisted tests

    @field_validator("requirements", "optional", "packages")
    @classmethod
    def _are_requirements(cls, lines: tuple[str, ...]) -> tuple[str, ...]:
        for line in lines:
            try:
                Requirement(line)
            except InvalidRequirement:
                raise ValueError(f"{line!r} is not a requirement such as numpy<2") from None
        return lines

    @field_validator("runner")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name not in (*_RUNNERS, "own", None):
            raise ValueError(f"{name!r} is not one of {', '.join(_RUNNERS)}")
        return name

    @field_validator("build_files", "manifests")
    @classmethod
    def _stay_in_the_tree(cls, files: dict[str, str]) -> dict[str, str]:
        for path in map(PurePosixPath, files):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{path} is outside the tree")
        return files

    @field_validator("start_in")
    @classmethod
    def _is_in_the_tree(cls, folder: str | None) -> str | None:
        cls._stay_in_the_tree({folder or ".": ""})
        return folder

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def unresolved(self, **changes: Any) -> "Environment":
        """Returns a changed copy without its pins, so that packages are resolved again."""
        return self.but(packages=(), **changes)

    @property
    def toolchain(self) -> str:
        """Its interpreter or compiler, in words."""
        return " ".join(self.conda) if self.installer else f"Python {self.python}"

    @property
    def minor(self) -> int:
        return int(self.python.split(".")[1])

    @property
    def packages_key(self) -> str:
        return digest(self.python, self.packages)

    @property
    def build_key(self) -> str:
        built = {"conda", "build_files", "install", "build_network", "variables", "folder", "setup"}
        built |= {"workdir", "installer", "manifests", "programs"}
        # With an installer, nothing else says which packages an unlocked project gets.
        dated = [self.as_of] if self.installer else []
        return digest(self.packages_key, self.model_dump(include=built), *dated)

    @property
    def key(self) -> str:
        run = {"runner", "runner_options", "seed", "command", "reinstall"}
        run |= {"before_tests", "only_listed", "start_in"}
        return digest(self.build_key, self.model_dump(include=run))


class ImageEnvironment(Environment):
    """The environment in a task's own image. It is detected on each run, and never locked."""

    python: str = Field(default="3.0", pattern=_PYTHON_VERSION)
    image: str  # its id
    workdir: str
    interpreter: str = "python"
    site_packages: str | None = None

    def importing_the_tree(self) -> Self:
        """Returns a copy with the tree first on the import path.

        An image may hold a copy of the project, which the official scripts reinstall on each run.
        """
        folders = ":".join(f"{self.workdir}/{name}" for name in ("src", "lib", "."))
        return self.but(variables=self.variables | {"PYTHONPATH": folders})
