"""Builds a tree that has many mutants in it, and runs its tests with each switched on in turn."""

import contextlib
import math
import os
import re
import resource
import signal
import subprocess
import time
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from .channel import Channel
from .commands import run_all, start, take_results
from .forks import HangLimits
from .trial import begin

_SLOWDOWN = 5
_NEARLY = 0.95  # the kernel counts CPU time for the limit in its own way
_LAST = -1  # the number of the run after all mutants, with none
_POLL = 0.25
_SPARE = HangLimits(cpu=5, wall=20)


def _spent() -> Tuple[float, float]:
    """Returns the CPU seconds of the ended commands, and the clock."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, time.monotonic()


def _run(
    command: Dict[str, Any], limits: HangLimits, is_stuck: Callable[[], bool]
) -> Tuple[int, bool]:
    """Returns the command's exit code, and whether it hung. It is ended once it `is_stuck`."""

    def limit() -> None:
        os.setsid()
        with contextlib.suppress(ValueError):  # the limit in force is already lower
            resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(limits.cpu),) * 2)

    before = _spent()
    process = start(command, limit)
    if process is None:
        return 127, False
    while process.poll() is None and time.monotonic() - before[1] < limits.wall and not is_stuck():
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL)
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    code = process.wait()
    cpu, wall = (now - then for now, then in zip(_spent(), before))
    return code, bool(code) and (cpu >= _NEARLY * limits.cpu or wall >= limits.wall)


def _fails(ended: Dict[str, Any]) -> bool:
    return any(run["code"] for run in ended["runs"])


class _Progress:
    """The mutants that a group's process has begun, which its test files write down."""

    def __init__(self, channel: Channel, path: str, patience: float) -> None:
        self._channel, self._path, self._patience = channel, path, patience
        self._lines: List[str] = []
        self._since = time.monotonic()
        self.was_stuck = False
        open(path, "w").close()

    def begun(self) -> List[int]:
        with open(self._path, errors="replace") as file:
            lines = re.findall(r"(?m)^-?\d+$", file.read())
        if lines[len(self._lines) :]:
            self._lines, self._since = lines, time.monotonic()
            self._channel.send("running", number=int(lines[-1]))
        return [int(line) for line in self._lines]

    def is_stuck(self) -> bool:
        self.was_stuck |= bool(self.begun()) and time.monotonic() - self._since > self._patience
        return self.was_stuck


class _Tests:
    def __init__(self, channel: Channel, spec: Dict[str, Any]) -> None:
        self._channel, self._spec = channel, spec

    def _run_all(
        self,
        commands: List[Dict[str, Any]],
        limits: HangLimits,
        stops_early: bool = False,
        is_stuck: Callable[[], bool] = lambda: False,
    ) -> Dict[str, Any]:
        runs, has_hung = [], False
        for command in commands:
            code, has_hung = _run(command, limits, is_stuck)
            runs.append(take_results(code))
            if has_hung or (code and stops_early):
                break
        return {"runs": runs, "has_hung": has_hung}

    def _switch_on(self, number: int) -> None:
        os.environ[self._spec["variable"]] = str(number)
        with open(self._spec["switch"], "w") as file:
            file.write(str(number))

    def alone(self, number: int, limits: HangLimits, stops_early: bool = False) -> bool:
        """Runs the tests with one mutant, if the number is one's. Returns whether they fail."""
        self._switch_on(number)
        self._channel.send("running", number=number)
        ended = self._run_all(self._spec["repeated"], limits, stops_early)
        self._channel.send("tried", number=number, **ended)
        return _fails(ended)

    def _together(
        self, number: int, mutants: List[int], limits: HangLimits
    ) -> Tuple[Optional[Dict[str, Any]], List[int]]:
        """Runs some mutants of a group. Returns how that ended if it did, and those it began."""
        self._switch_on(0)
        group = self._spec["groups"][number]
        others = [self._spec["stand_in"].format(n) for n in group["mutants"] if n not in mutants]
        commands = [
            dict(one, argv=[word for word in one["argv"] if not any(o in word for o in others)])
            for one in group["commands"]
        ]
        # This only picks the mutant that gets a process of its own, so it decides no result.
        patience = limits.wall / _SLOWDOWN if number else math.inf
        progress = _Progress(self._channel, self._spec["progress"], patience)
        scaled = HangLimits(*((1 + len(mutants) / _SLOWDOWN) * one for one in limits))
        ended = self._run_all(commands, scaled, is_stuck=progress.is_stuck)
        was_ended = ended["has_hung"] or progress.was_stuck
        is_whole = not was_ended and all(run["report"] for run in ended["runs"])
        return ended if is_whole else None, progress.begun()

    def _of_group(
        self, number: int, mutants: List[int], limits: HangLimits, stops_early: bool
    ) -> Iterator[bool]:
        ended, begun = self._together(number, mutants, limits) if mutants[1:] else (None, [])
        if ended:
            self._channel.send("tried", number=number, mutants=mutants, **ended)
            yield _fails(ended)
        elif begun and begun[-1] in mutants:
            yield self.alone(begun[-1], limits, stops_early)
            rest = [one for one in mutants if one != begun[-1]]
            # Those that were passed will not hold up their run again.
            for were_passed in (True, False):
                part = [one for one in rest if (one in begun) == were_passed]
                yield from self._of_group(number, part, limits, stops_early)
        else:
            yield from (self.alone(mutant, limits, stops_early) for mutant in mutants)

    def with_mutants(self, limits: HangLimits, fail_anyway: bool) -> Iterator[bool]:
        """Yields whether the tests fail, for each mutant or group."""
        groups, stops_early = self._spec["groups"], not fail_anyway
        control = self._together(0, groups[0]["mutants"], limits)[0] if groups else None
        if not control or _fails(control) != fail_anyway:
            yield from (self.alone(one, limits, stops_early) for one in self._spec["mutants"])
            return
        self._channel.send("tried", number=0, mutants=groups[0]["mutants"], **control)
        for number, group in enumerate(groups[1:], 1):
            yield from self._of_group(number, group["mutants"], limits, stops_early)


def main() -> None:
    channel, spec = begin()
    channel.send("started")
    if any(run_all(channel, spec["builds"])[spec["tolerated"] :]):
        return
    tests, before = _Tests(channel, spec), _spent()
    # A runner may end with an error though its tests pass, as Jest does for an unused snapshot.
    fail_anyway = tests.alone(0, HangLimits(spec["seconds"], 3 * spec["seconds"]))
    taken = (now - then for now, then in zip(_spent(), before))
    limits = HangLimits(*(spare + _SLOWDOWN * seconds for spare, seconds in zip(_SPARE, taken)))
    failures = 0
    for fails in tests.with_mutants(limits, fail_anyway):
        failures += fails and not fail_anyway
        if failures == spec["most_failures"]:
            break
    # The runs share the tree, so one may have left something there that fails later ones.
    if spec["mutants"]:
        tests.alone(_LAST, limits)


if __name__ == "__main__":
    main()
