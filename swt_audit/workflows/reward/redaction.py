"""Removes from a result whatever names or quotes gold or the hidden tests."""

from swt_audit.core.errors import Status
from swt_audit.grading.result import Result

# The reasons for these speak only of the patch, or of the grader.
_HARMLESS = (Status.EMPTY_PATCH, Status.PATCH_REFUSED, Status.DEADLINE, Status.CANCELLED)


def _reason(result: Result) -> str | None:
    if result.status in _HARMLESS:
        return result.reason
    if result.tampering:
        return "it interferes with the tests"
    if result.reward is None:
        return f"it could not be graded ({result.status})"
    if result.resolved:
        return None
    return (
        "it fails a graded test" if result.status is Status.GRADED else f"its run: {result.status}"
    )


def redacted(result: Result) -> Result:
    """Returns the row that a policy may see. A field is left out unless it is named here."""
    is_doubted = result.resolved and result.reward == 0
    return Result(
        instance_id=result.instance_id,
        model=result.model,
        status=result.status,
        resolved=result.resolved,
        reward=result.reward,
        retryable=result.retryable,
        passed_share=result.passed_share,
        has_extra_tests=result.has_extra_tests,
        applied=result.applied,
        reason=_reason(result),
        tampering=_reason(result) if result.tampering else None,
        warnings=("it passes the graded tests, and fails a further check",) if is_doubted else (),
    )
