"""The outcome of one test run (a trial): each test's result, line counts, and how the run ended."""

import signal
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from swt_audit.core.errors import Status

# The ids under which a verifier's reward and a reproduction script are reported, as if tests.
REWARD = "(reward)"
SCRIPT = "reproduction_script"


class TestStatus(StrEnum):
    __test__ = False

    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"


FAILING = frozenset({TestStatus.FAILED, TestStatus.ERROR})
# The signals with which a user or the system ends a process.
_STOP_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)


class Report(BaseModel, frozen=True):
    """One test's result. In the `collect` phase, that of a whole file or class."""

    id: str
    status: TestStatus
    phase: Literal["collect", "setup", "call", "teardown"] = "call"
    message: str = ""
    title: str = ""  # the first line of a unittest test's docstring
    subtest: bool = False  # the result is that of a failed subtest
    seconds: float = 0  # since the result before it
    aliases: tuple[str, ...] = ()  # other spellings, for a test from a report file


class FileCounts(BaseModel, frozen=True):
    counts: dict[int, int]  # how often each watched line ran; only lines with bytecode
    top_level: frozenset[int] = frozenset()  # the lines that run on import
    loads: int = 1  # how often the file was imported, in all processes together


class Controls(BaseModel, frozen=True):
    failed: dict[str, bool]  # whether each control test failed, as it must
    altered: dict[str, str]  # replaced parts of the runner, and the files that their code is in
    unrecognised: dict[str, bool] = {}  # whether each test still passes with its identity hidden
    lenient: dict[str, bool] = {}  # whether an operand of each assertion equals a wrong value too

    def merged(self, other: "Controls") -> "Controls":
        """Returns the results of two processes together. A suspicious one stands."""

        def both(name: str, suspicious: bool) -> dict[str, bool]:
            own: dict[str, bool] = getattr(self, name)
            kept = {key: value for key, value in own.items() if value is suspicious}
            return {**own, **getattr(other, name), **kept}

        return Controls(
            failed=both("failed", False),
            altered=self.altered | other.altered,
            unrecognised=both("unrecognised", False),
            lenient=both("lenient", True),
        )


class Outcome(BaseModel, frozen=True):
    tests: tuple[Report, ...] = ()  # in the order in which they ran
    groups: tuple[Report, ...] = ()  # files and classes that failed, or were skipped, as a whole
    lines: dict[str, FileCounts] = {}  # only files that were loaded
    finished: bool = False  # the runner reached the end of its tests
    is_early: bool = False  # or it ended at the failure of a `Trial.decisive` test
    stopped: Status | None = None  # the limit that ended it, or a failed rebuild
    exit_code: int | None = None
    seconds: float = 0
    log: str = ""
    controls: Controls | None = None  # the tampering checks, if they were asked for and ran
    is_from_log: bool = False  # the results were parsed from the log
    notes: tuple[str, ...] = ()  # what probes saw; from a fork, the tests that reach the change
    peak_mb: int = 0  # of the largest process
    compiler_error: str = ""  # of the code or its tests; those that did compile have still run
    signalled_itself: bool | None = None  # the signal that ended it was its own; None: not known

    @property
    def was_killed(self) -> bool:
        """Whether a signal from outside, such as the OOM killer's, ended the run and voids it."""
        if self.stopped or self.signalled_itself:
            return False
        if self.exit_code is None or -self.exit_code in _STOP_SIGNALS:
            return True
        return not self.finished and self.exit_code - 128 in _STOP_SIGNALS  # under a shell

    def count(self, path: str, line: int) -> int:
        """Returns how often the line ran."""
        return self.lines[path].counts.get(line, 0) if path in self.lines else 0

    def enclosing_group(self, test: str) -> Report | None:
        """Returns the report of a failed or skipped file or class that contains the test."""
        for group in self.groups:
            if group.id in ("", ".") or test.startswith(
                (f"{group.id}::", f"{group.id}/", f"{group.id}.")
            ):
                return group
        return None


def passed_ids(outcome: Outcome) -> list[str]:
    return [report.id for report in outcome.tests if report.status is TestStatus.PASSED]
