"""The reasons for which a mined commit does not become a task, in the order they are checked."""

from enum import StrEnum

from swt_audit.core.errors import Status, TaskError


class DropReason(StrEnum):
    RETIRED = "retired"
    UNTRACED = "traced to no request"
    NEEDS_CONTEXT = "its request needs more context"
    NO_SOURCE = "changes no source"
    NO_TESTS = "changes no test"
    TOO_LARGE = "too large"
    UNWRITABLE = "cannot be written as patches"
    SECRET = "its patches hold a secret"
    NOT_RUN = "could not be run"
    NO_FAIL_TO_PASS = "no test goes from failing to passing"
    REGRESSES = "a test regresses"
    FLAKY = "repeats disagree"
    NO_STATEMENT = "nothing describes it"


# A run's summary lists these only if they occur.
OPTIONAL = (DropReason.RETIRED, DropReason.UNTRACED, DropReason.NEEDS_CONTEXT, DropReason.SECRET)


class Dropped(TaskError):
    """Raised when a commit cannot become a task."""

    def __init__(self, step: DropReason, detail: str = "") -> None:
        super().__init__(Status.UNSUPPORTED, detail)
        self.step = step
