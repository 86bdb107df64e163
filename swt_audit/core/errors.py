"""Errors, and the named causes for which a task ends without a verdict."""

import copyreg
import traceback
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
    DEADLINE = "deadline"
    CANCELLED = "cancelled"
    INTERNAL_ERROR = "internal_error"


class SwtAuditError(Exception):
    """The base of every error that swt-audit raises on purpose."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments than `args`, and errors travel to and from workers.
        return copyreg.__newobj__, (type(self), *self.args), vars(self)  # type: ignore[attr-defined]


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


class OutOfBudget(TaskError):
    def __init__(self) -> None:
        reason = "--budget ran out before this task; the same command continues"
        super().__init__(Status.INCONCLUSIVE, reason)


class DiskFull(Unreachable):
    def __init__(self, log: str = "") -> None:
        super().__init__(
            "the disk is full. Free some space (`swt-audit cache prune`) or move "
            "SWT_AUDIT_CACHE; the same command then continues from here",
            log,
        )

    @staticmethod
    def is_shown_by(failure: Exception | str) -> bool:
        """Whether an error's text or a log reports a full disk. Libraries share no class for it."""
        phrases = ("No space left on device", "Disk quota exceeded", "database or disk is full")
        return any(phrase in str(failure) for phrase in phrases)


def as_task_error(error: Exception) -> TaskError:
    """Converts an error that ends only one task. One that would end every task is raised."""
    if isinstance(error, TaskError):
        # A task can forge the message in its log, so that ends no run.
        is_full = isinstance(error, Unreachable) and DiskFull.is_shown_by(error.log)
        return DiskFull(error.log) if is_full else error
    if isinstance(error, SandboxError):
        return Unreachable(str(error))
    if isinstance(error, Cancelled | InputError) or DiskFull.is_shown_by(error):
        raise error
    reason = f"internal error: {type(error).__name__}: {error}"
    return TaskError(Status.INTERNAL_ERROR, reason, "".join(traceback.format_exception(error)))


def is_transient(error: TaskError) -> bool:
    """Whether the same command may get further on another try."""
    statuses = (
        *(Status.TIMEOUT, Status.CRASH, Status.REPOSITORY_UNAVAILABLE, Status.INTERNAL_ERROR),
        *(Status.DEADLINE, Status.CANCELLED),
    )
    return isinstance(error, Unreachable | OutOfBudget) or error.status in statuses
