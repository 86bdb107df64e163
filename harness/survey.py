"""Runs tests without a mutant, to learn which lines each reaches and what it costs."""

import contextlib
import cProfile
import os
import signal
import time
from functools import partial
from typing import Any, Collection, Dict, List, NamedTuple, Optional, Set, Tuple

from . import line_counter
from .channel import Channel
from .forks import HangLimits, RunTests, in_fork
from .witness_probe import work_of

_CALLS_A_PROCESS = 500000  # about what starting one costs
_LOOK_EVERY = 0.5  # seconds of CPU time

_now, _cpu_time = time.monotonic, time.process_time  # bound now, because tests freeze the clock

Line = Tuple[str, int]


class Budget(NamedTuple):
    """Limits in function calls, which unlike seconds do not depend on the machine."""

    survey: int  # for all tests together
    test: int  # a power of two; a test that reaches it is left out
    exempt: Collection[str]  # tests that run whatever they cost


class Surveyed(NamedTuple):
    lines: Set[Line]
    calls: int
    cpu_seconds: float
    wall_seconds: float
    has_failed: bool


class _Meter:
    """Counts the calls of one test at a time, and ends the fork at a test that makes too many.

    The fork ends whether the timer or the test's end shows that, so the clock decides nothing.
    """

    def __init__(self, channel: Channel, budget: Optional[Budget]) -> None:
        self._channel, self._budget = channel, budget
        self._profile: Optional[cProfile.Profile] = None
        if budget:
            signal.signal(signal.SIGVTALRM, lambda *_: self._calls())
            signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_EVERY, _LOOK_EVERY)

    def start(self, test: str) -> None:
        if self._budget and test not in self._budget.exempt:
            self._profile = cProfile.Profile(subcalls=False)
            with contextlib.suppress(ValueError):  # another profiler is running
                self._profile.enable()

    def _calls(self) -> int:
        calls, processes = work_of(self._profile) if self._profile else (0, 0)
        calls += processes * _CALLS_A_PROCESS
        if self._budget and calls >= self._budget.test:
            self._channel.send("ran", is_too_costly=True)
            self._channel.send("done")
            os._exit(0)
        return calls

    def stop(self) -> int:
        """Returns the test's calls, rounded down to a power of two so that the count repeats."""
        if self._profile:
            self._profile.disable()
        calls, self._profile = self._calls(), None
        return 1 << calls.bit_length() >> 1


def _run(
    run: RunTests, tests: List[str], budget: Optional[Budget], left: float, channel: Channel
) -> None:
    meter, following = _Meter(channel, budget), iter(tests[1:])

    def record(test: str, has_failed: bool) -> bool:
        nonlocal left
        calls, lines = meter.stop(), line_counter.take_lines_run()
        times = {"at": _now(), "cpu": _cpu_time()}
        channel.send("ran", test=test, failed=has_failed, lines=lines, calls=calls, **times)
        left -= calls
        upcoming = next(following, None) if left > 0 else None
        if upcoming:
            meter.start(upcoming)
        return bool(upcoming)

    line_counter.take_lines_run()  # those of a test that was cut short
    meter.start(tests[0])
    run(tests, record)


def survey(
    run: RunTests, tests: List[str], limits: HangLimits, budget: Optional[Budget], must_end: bool
) -> Optional[Dict[str, Surveyed]]:
    """Runs the tests in order, as far as the budget goes.

    Returns None if one hangs, or if the run `must_end` by itself and is killed.
    """
    found: Dict[str, Surveyed] = {}
    left = budget.survey if budget else float("inf")
    while tests and left > 0:
        last: Dict[str, Any] = {"at": _now(), "cpu": 0.0}
        fork = in_fork(partial(_run, run, tests, budget, left), limits)
        if fork.timed_out or (must_end and not fork.is_done):
            return None
        for ran in (ran for ran in fork.ran if "test" in ran):
            lines = {(path, line) for path, line in ran["lines"]}
            seconds = ran["cpu"] - last["cpu"], ran["at"] - last["at"]
            found[ran["test"]] = Surveyed(lines, ran["calls"], *seconds, ran["failed"])
            left, last = left - ran["calls"], ran
        if not (budget and fork.ran and fork.ran[-1].get("is_too_costly")):
            break
        tests, left = tests[len(fork.ran) :], left - budget.test
    return found
