"""Errors, and the named causes for which a task ends without a verdict."""

from enum import StrEnum
from typing import Any


class Status(StrEnum):
    """How a prediction's evaluation ended."""

    GRADED = "graded"
    INCONCLUSIVE = "inconclusive"
    EMPTY_PATCH = "empty_patch"
    PATCH_REFUSED = "patch_refused"
    BUILD_FAILED = "build_failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    PROCESS_LIMIT = "process_limit"
    OUTPUT_LIMIT = "output_limit"
    CRASH = "crash"
    BAD_ROW = "bad_row"
    REPOSITORY_UNAVAILABLE = "repository_unavailable"
    ENVIRONMENT_FAILED = "environment_failed"
    UNSUPPORTED = "unsupported"
    MODEL_UNAVAILABLE = "model_unavailable"
    INTERNAL_ERROR = "internal_error"


class SwtAuditError(Exception):
    """The base of every error that swt-audit raises on purpose."""


class InputError(SwtAuditError):
    """A file, an option or a source of tasks cannot be used."""


class TooNew(InputError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} was written by a newer swt-audit; upgrade to open it")


class SandboxError(SwtAuditError):
    """No sandbox can start on this machine."""


class TaskError(SwtAuditError):
    """Ends one task; the run goes on."""

    def __init__(self, status: Status, message: str, log: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.log = log


class GoldFails(TaskError):
    """The gold patch's stored runs show it, so asking again would change nothing."""

    environment: Any = None  # the best that was found


class Cancelled(SwtAuditError):
    """The run is stopping, and this piece of work was abandoned."""


class Unreachable(TaskError):
    """A package source, an engine or the disk failed, which says nothing about the task."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(Status.ENVIRONMENT_FAILED, message, log)


DISK_IS_FULL = (
    "the disk is full. Free some space (`swt-audit cache prune`) or move SWT_AUDIT_CACHE; "
    "the same command then continues from here"
)


def says_disk_is_full(text: str) -> bool:
    phrases = ("No space left on device", "Disk quota exceeded", "database or disk is full")
    return any(phrase in text for phrase in phrases)


def blame_full_disk(log: str) -> None:
    """Or it would be kept as a fact about the task. A task can forge it, so the run goes on."""
    if says_disk_is_full(log):
        raise Unreachable(DISK_IS_FULL, log)


def fault_of_ours(error: Exception) -> str:
    """What to say of an unforeseen error that ends one task. A full disk would end them all."""
    if says_disk_is_full(str(error)):
        raise error
    return f"{type(error).__name__}: {error}"
