"""Writes probes into a test file, and reads what they observed in a run.

A probe is a copy of a test that records values in place of asserting on them. Given expected
values, it becomes a test again.
"""

import ast
import copy
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import FiniteFloat, TypeAdapter

from swt_audit.auditing.differential import probe_runtime
from swt_audit.auditing.differential.added_tests import TestSource
from swt_audit.auditing.differential.probe_runtime import Observation
from swt_audit.auditing.differential.probes import Probe, instrumented_body
from swt_audit.core.lazy import lazy
from swt_audit.grading.outcome import Outcome
from swt_audit.source.changes import Changes
from swt_audit.source.python_source import Function
from swt_audit.source.syntax import parse

NAME_PART = "_witness_"
COUNT_WORK = "probe_.count_work()"  # a probe's `setup`, without which `work_in` counts nothing
_SLOWDOWN = 5
_CALLS_A_PROCESS = 500_000  # about what starting one costs
_IDLE_ALONE = 5
_IDLE_WITH_PROCESSES = 30  # seconds; on a busy machine, the test may wait long for them
_PLACEHOLDER = "witness_probe_expects_"


class ObservationKey(NamedTuple):
    """Identifies one value that a probe observes."""

    probe: int
    case: str  # the test's class and parameters
    label: str  # the code whose value it is


Observations = Mapping[ObservationKey, Observation]


class HangLimits(NamedTuple):
    """The seconds that a probe may use the CPU for, and be idle for, before it counts as hung."""

    cpu: float = 3
    idle: float = _IDLE_WITH_PROCESSES


class _Note(NamedTuple):
    """What one case of a probe wrote as it ended."""

    probe: int
    case: str
    observed: dict[str, Observation]
    seconds: tuple[FiniteFloat, FiniteFloat]  # of the CPU, and of the clock
    work: tuple[int, int]  # calls and started processes, if it counted them


_NOTE = TypeAdapter(_Note)


@dataclass(frozen=True)
class ProbeCode:
    """The probes for one test file."""

    file: TestSource
    probes: Sequence[Probe]
    changed: Sequence[tuple[str, str]]  # the files and names of the functions under test
    limits: Mapping[Function, HangLimits] = field(default_factory=dict)  # by the copied test

    def name(self, number: int) -> str:
        return f"{self.probes[number].original.name}{NAME_PART}{number}"

    @lazy
    def _templates(self) -> list[str]:
        """Each probe's code, with a placeholder for the values that it expects."""
        texts = []
        for number, probe in enumerate(self.probes):
            function = copy.copy(probe.function)
            case = function.args.args[0].arg if probe.owner and function.args.args else None
            arguments = f"'{number}', {case}, {list(self.changed)!r}, {_PLACEHOLDER}"
            start = probe.setup or "pass"
            tree = parse(f"with witness_probe.Probe({arguments}) as probe_: {start}")
            assert tree and isinstance(block := tree.body[0], ast.With)
            block.body = (block.body if probe.setup else []) + instrumented_body(function)
            function.name, function.body = self.name(number), [block]
            texts.append(
                self.file.indented_like(probe.original, probe.owner, ast.unparse(function))
            )
        return texts

    def written(self, tables: Mapping[int, object], *, alone: bool, is_search: bool) -> Changes:
        """Returns the test files with these probes. Each table is what one expects, or None.

        `alone` hides the file's own tests. In a search for inputs, each probe ends its own hang.
        """
        added = []
        for number in sorted(tables):
            arguments = repr(tables[number])
            original = self.probes[number].original
            if is_search:
                arguments += f", {tuple(self.limits.get(original, HangLimits()))}"
            added.append((original, self._templates[number].replace(_PLACEHOLDER, arguments, 1)))
        return self.file.extended(added, alone=alone, helper=probe_runtime.PATH)

    def observing(self) -> Changes:
        """Returns the test files with every probe, and no other test."""
        return self.written(dict.fromkeys(range(len(self.probes))), alone=True, is_search=True)

    def _notes(self, outcome: Outcome) -> Iterator[_Note]:
        for line in outcome.notes:
            try:
                note = _NOTE.validate_python(json.loads(line))
            except (ValueError, RecursionError):
                continue  # cut short
            if 0 <= note.probe < len(self.probes):
                yield note

    def observed_in(self, outcome: Outcome) -> Observations:
        return {
            ObservationKey(note.probe, note.case, label): value
            for note in self._notes(outcome)
            for label, value in note.observed.items()
        }

    def limits_from(self, outcome: Outcome) -> dict[Function, HangLimits]:
        """Returns limits for other copies of these tests: a multiple of their time in the run."""
        limits: dict[Function, HangLimits] = {}
        for note in self._notes(outcome):
            test, (cpu, wall) = self.probes[note.probe].original, note.seconds
            least = limits.get(test, HangLimits(idle=_IDLE_ALONE))
            waiting = _IDLE_WITH_PROCESSES if note.work[1] else 0
            limits[test] = HangLimits(
                max(least.cpu, math.ceil(_SLOWDOWN * cpu)),
                max(least.idle, math.ceil(_SLOWDOWN * wall), waiting),
            )
        return limits

    def work_in(self, outcome: Outcome) -> dict[Function, int]:
        """Returns the calls that each test made in the run, rounded so that they repeat."""
        calls = Counter[Function]()
        for note in self._notes(outcome):
            counted, processes = note.work
            calls[self.probes[note.probe].original] += counted + processes * _CALLS_A_PROCESS
        return {test: 1 << count.bit_length() >> 1 for test, count in calls.items()}
