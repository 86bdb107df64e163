"""The interface of all sandboxes: a command, its mounts and limits, and its result."""

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from swt_audit.core.errors import DiskFull, Status, Unreachable

MB = 1 << 20


@dataclass(frozen=True)
class Limits:
    seconds: float = 1800
    memory_mb: int = 8192
    processes: int = 1024
    output_mb: int = 256
    usual_seconds: float | None = None  # what a like run took
    patience: float | None = None  # after these seconds it gets a lower priority, as it may hang


GNU_PATCH_LIMITS = Limits(seconds=60)  # for running GNU patch


class Access(Enum):
    READ = auto()
    WRITE = auto()
    THROWAWAY = auto()  # writable, and forgotten when the command ends


@dataclass(frozen=True)
class Mount:
    """A host path and where it appears in the sandbox. With no source, it is an empty folder."""

    source: Path | None
    target: Path
    access: Access = Access.READ

    @classmethod
    def in_place(cls, path: Path, access: Access = Access.READ) -> "Mount":
        return cls(path, path, access)


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    mounts: Sequence[Mount] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    limits: Limits = Limits()
    is_attached: bool = False  # uses our standard streams, with no limit on time or output
    is_interactive: bool = False  # those streams are a terminal, which it takes over


def signal_of(exit_code: int) -> int | None:
    """Returns the signal that ended a process, from Python's or a shell's exit code."""
    if exit_code < 0:
        return -exit_code
    return exit_code - 128 if exit_code > 128 else None


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: bytes
    log: str  # standard error, its middle cut out if long
    seconds: float  # not counting waits for a CPU, where the sandbox can measure them
    stopped: Status | None = None  # the limit that ended it

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and self.stopped is None

    @property
    def was_killed(self) -> bool:
        ending = signal_of(self.exit_code)
        return self.stopped is None and ending in (signal.SIGKILL, signal.SIGTERM)

    def raise_if_interrupted(self, what: str) -> None:
        """Raises if a full disk, a kill or a timeout hit an install or a build.

        Such a failure would otherwise be blamed on the task's environment.
        """
        if DiskFull.is_shown_by(self.log):  # even with success: a build may drop an optional part
            raise DiskFull(self.log)
        if self.was_killed or self.stopped is Status.TIMEOUT:
            raise Unreachable(f"{what} was cut short ({self.stopped or 'killed'})", self.log)


class Sandbox(Protocol):
    def run(self, command: Command) -> Completed:
        """Runs a command until it ends or hits a limit. No process outlives the call."""


class HostSandbox(Sandbox, Protocol):
    """A sandbox that runs on this machine, and so can mount the cache."""

    name: str

    def root(self, scope: Path) -> Path:
        """Returns the folder under which commands that belong to `scope` place their mounts."""


SYSTEM_PATH = "/usr/bin:/bin"


def base_variables(home: str, temporary: str) -> dict[str, str]:
    return {
        "PATH": SYSTEM_PATH,
        "HOME": home,
        "TMPDIR": temporary,
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
    }
