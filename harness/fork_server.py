"""Tests many mutants, each in a fork of a runner that has already collected the tests."""

import gc
import marshal
import os
import re
import threading
import time
from collections import Counter
from itertools import accumulate
from operator import attrgetter
from typing import Any, Collection, Dict, List, Optional, Set, Tuple

from . import layout, line_counter
from .channel import Channel
from .code_changes import CannotSwap
from .forks import ForkResult, HangLimits, RunTests, in_fork
from .mutants import Swapper, on_disk
from .survey import Budget, Line, Surveyed, survey

_SLOWDOWN = 10
_SHORTEST_CPU_LIMIT = 3
_MOST_NAMED_TESTS = 40
_FEWEST_TESTS = 3  # for a mutant, whatever they cost
_NEIGHBOURS = 100  # tests that keep the order of a full run, on which some depend

_now = time.monotonic  # bound now, because tests freeze the clock


def _lines_of(files: Dict[str, Any]) -> Set[Line]:
    return {(path, line) for path, file in files.items() for line in file["lines"]}


class _Server:
    def __init__(self, channel: Channel, known: Collection[str], run: RunTests) -> None:
        with open(layout.MUTANTS, "rb") as file:
            request = marshal.load(file)
        self.channel = channel
        self.run = run
        self.mutants: List[Dict[str, Any]] = request["variants"]
        asked = known if request["tests"] is None else request["tests"]
        self.tests: List[str] = [test for test in asked if test in known]
        self.priority = {test: n for n, test in enumerate(request["priority"])}
        self.most_tests: Optional[int] = request["most_tests"]
        self.most_failures: Optional[int] = request["most_failures"]
        self.only_lists: bool = request["only_lists"]
        self.work: Optional[Dict[str, Any]] = request["work"]
        self.survey_limits = HangLimits(request["survey_seconds"], request["survey_seconds"])
        self.swapper = Swapper({path for one in self.mutants for path in one["files"]})
        self.ran_at_start = set(line_counter.take_lines_run())
        self.surveyed: Dict[str, Surveyed] = {}
        self.coverage: Dict[str, Set[Line]] = {}  # by passing test
        self.kills: Dict[str, int] = Counter()
        self.killed_by: Dict[Tuple[str, ...], List[int]] = {}  # mutants, by the tests that ran

    def promise(self, test: str) -> Tuple[bool, bool, int]:
        """Sorts the tests that are likeliest to kill a mutant first."""
        work, name = self.work or {"exempt": (), "words": ()}, re.split(r"::|\.(?=test)", test)[-1]
        is_named = any(word in name.lower() for word in work["words"])
        return test not in work["exempt"], not is_named, self.priority.get(test, len(self.priority))

    def measure_coverage(self) -> bool:
        """Records each test's lines and cost with no mutant. Returns False if a test hangs."""

        def turn(test: str) -> Tuple[bool, bool, int]:
            is_limited, is_unnamed, priority = self.promise(test)
            return is_limited, is_unnamed, priority // _NEIGHBOURS

        work = self.work
        tests = sorted(self.tests, key=turn) if work else self.tests
        budget = Budget(work["survey"], work["test"], work["exempt"]) if work else None
        found = survey(self.run, tests, self.survey_limits, budget, must_end=self.only_lists)
        self.surveyed = found or {}
        self.coverage = {t: one.lines for t, one in self.surveyed.items() if not one.has_failed}
        return found is not None

    def run_until_failure(self, tests: List[str], swaps: Any = ()) -> ForkResult:
        def work(channel: Channel) -> None:
            def record(test: str, has_failed: bool) -> bool:
                channel.send("ran", test=test, failed=has_failed)
                return not has_failed

            for function, code in swaps:
                function.__code__ = code
            self.run(tests, record)

        # The slowest test is likely to have paid for a fixture, which any test may now have to.
        cpu, wall = (
            sum(seconds(self.surveyed[test]) for test in tests)
            + max(map(seconds, self.surveyed.values()))
            for seconds in (attrgetter("cpu_seconds"), attrgetter("wall_seconds"))
        )
        cpu_limit = _SHORTEST_CPU_LIMIT + _SLOWDOWN * cpu
        return in_fork(work, HangLimits(cpu_limit, _SLOWDOWN * (cpu_limit + wall)))

    def pass_without_mutant(self, tests: Tuple[str, ...]) -> bool:
        fork = self.run_until_failure(list(tests))
        return fork.is_done and not any(ran["failed"] for ran in fork.ran)

    def covering_tests(self, files: Dict[str, Any]) -> List[str]:
        lines = _lines_of(files)
        tests = [test for test in self.coverage if self.coverage[test] & lines]
        early = {line for _, line in lines & self.ran_at_start}
        # With `most_tests`, a likely answer is enough, unless the module's top level has changed.
        if early and not (self.most_tests and tests and line_counter.LOADED not in early):
            raise CannotSwap("the changed code runs before the tests do")
        tests = sorted(tests, key=self.promise)[: self.most_tests]
        if not self.work:
            return tests
        spent = accumulate(self.surveyed[test].calls for test in tests)
        return tests[: max(_FEWEST_TESTS, sum(calls <= self.work["mutant"] for calls in spent))]

    def named_tests(self, files: Dict[str, Any]) -> List[str]:
        """Returns the tests to report for a survivor. With no mutant, they are all that pass."""
        if not files:
            return list(self.coverage)
        return self.covering_tests(files)[: None if self.only_lists else _MOST_NAMED_TESTS]

    def find_killer(self, number: int, files: Dict[str, Any]) -> Tuple[Optional[str], bool]:
        """Returns the first test that fails on the mutant, if any, and whether it hung."""
        tests = sorted(self.covering_tests(files), key=lambda test: -self.kills[test])
        if self.only_lists or not tests:
            return None, False
        with on_disk(files, number):
            fork = self.run_until_failure(tests, self.swapper.swaps(files))
        failed = [ran["test"] for ran in fork.ran if ran["failed"]]
        if not failed and (fork.is_done or len(fork.ran) >= len(tests)):
            return None, False
        killer = failed[0] if failed else tests[len(fork.ran)]
        # A test may fail only because those that usually run before it did not.
        order = tuple(tests[: tests.index(killer) + 1])
        if order not in self.killed_by and not self.pass_without_mutant(order):
            del self.coverage[killer]
            return self.find_killer(number, files)
        self.killed_by.setdefault(order, []).append(number)
        self.kills[killer] += 1
        return killer, fork.timed_out and not failed

    def serve(self) -> None:
        if not self.measure_coverage():
            return
        failures = 0
        for number, mutant in enumerate(self.mutants):
            if failures == self.most_failures:
                break
            self.channel.send("trying", number=number)
            started = _now() - mutant["seconds"]
            try:
                if mutant["refusal"]:
                    raise CannotSwap(mutant["refusal"])
                killer, timed_out = self.find_killer(number, mutant["files"])
            except CannotSwap as refusal:
                self.channel.send("refused", numbers=[number], reason=str(refusal))
            else:
                fields = {"killer": killer, "is_late": timed_out, "seconds": _now() - started}
                passed = [] if killer else self.named_tests(mutant["files"])
                is_early = bool(_lines_of(mutant["files"]) & self.ran_at_start)
                self.channel.send("tried", number=number, passed=passed, early=is_early, **fields)
                if killer is not None and not timed_out:
                    failures += 1
        if self.most_tests is not None:
            return
        # Forks share the tree, so one may have left something there that fails later ones.
        for order, numbers in self.killed_by.items():
            if not self.pass_without_mutant(order):
                self.channel.send("refused", numbers=numbers, reason="forks disturbed each other")


def serve(channel: Channel, known: Collection[str], run: RunTests) -> None:
    """Tests the mutants and ends the process. `known` are the test ids that `run` takes."""
    try:
        if threading.active_count() == 1:  # a fork has no other thread, and tests may need them
            server = _Server(channel, known, run)
            if hasattr(gc, "freeze"):  # from Python 3.7
                gc.freeze()  # or each fork's first collection copies every page
            server.serve()
    finally:
        os._exit(0)
