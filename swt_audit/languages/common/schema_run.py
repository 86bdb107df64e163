"""One sandbox's work on mutant schemata: a build, and then the tests with each mutant."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from swt_audit.core.errors import Status
from swt_audit.grading.outcome import Outcome, Report
from swt_audit.languages.backends.base import Build
from swt_audit.languages.base import Launch
from swt_audit.languages.common.dialect import MUTANT_FILE, MUTANT_VARIABLE
from swt_audit.languages.common.reports import Ran, TestCommand, listing, one_each, read_outcome
from swt_audit.languages.events import read_events
from swt_audit.languages.trial import Trial, tree_and_limits
from swt_audit.sandboxes.base import Completed

LAST = -1
PROGRESS_FILE = "/tmp/swt-audit-progress"  # each stand-in adds a line with its mutant's number
STAND_IN = "mutant{}-"  # the start of the name of a mutant's copy of a test file


@dataclass(frozen=True)
class Group:
    """Mutants that share a process. Each has copies of the test files, which switch it on."""

    mutants: Sequence[int]
    commands: Sequence[TestCommand]
    copies: Mapping[str, tuple[int, str]]  # the mutant and the original of each copy


class _Tried(BaseModel):
    """The tests' run with one mutant or one group, as `harness/schemata.py` reports it."""

    number: int
    mutants: list[int] = []  # those of the group that ran, if the number is a group's
    runs: list[Ran]
    has_hung: bool

    def outcome(self, commands: Sequence[TestCommand]) -> Outcome:
        results = [one.read(ran) for one, ran in zip(commands, self.runs, strict=False)]
        is_killed = any(r.was_killed for r in results) or -9 in (ran.code for ran in self.runs)
        return Outcome(
            tests=tuple(one_each([test for one in results for test in one.tests])),
            finished=all(one.finished for one in results) and not self.has_hung,
            stopped=Status.TIMEOUT if self.has_hung else None,
            exit_code=None if is_killed else int(any(ran.code for ran in self.runs)),
        )


def _split(group: Group, ran: Sequence[int], outcome: Outcome) -> Iterator[tuple[int, Outcome]]:
    reports: dict[int, list[Report]] = {number: [] for number in ran}
    for report in outcome.tests:
        path, _, name = report.id.partition("::")
        number, original = group.copies.get(path, (0, ""))
        if number in reports:
            reports[number].append(Report(id=f"{original}::{name}", status=report.status))
    for number, own in reports.items():
        yield number, outcome.model_copy(update={"tests": tuple(own)})


@dataclass(frozen=True)
class SchemaRun:
    trial: Trial
    build: Build
    mutants: Sequence[int]
    builds: Sequence[TestCommand]
    repeated: Sequence[TestCommand]
    groups: Sequence[Group] = ()  # the first has no mutant, and shows whether copies work

    def launch(self, seconds: float, most_failures: int | None, tolerated: int) -> Launch:
        """`seconds` limits the CPU time with no mutant. The first `tolerated` builds may fail."""
        spec = tree_and_limits(self.trial, self.build) | {
            "builds": listing(self.builds),
            "repeated": listing(self.repeated),
            "mutants": self.mutants,
            "groups": [
                {"mutants": g.mutants, "commands": listing(g.commands)} for g in self.groups
            ],
            "tolerated": tolerated,
            "seconds": seconds,
            "most_failures": most_failures,
            "switch": MUTANT_FILE,
            "variable": MUTANT_VARIABLE,
            "progress": PROGRESS_FILE,
            "stand_in": STAND_IN,
        }
        inputs = {"trial.json": json.dumps(spec)}
        argv = self.build.harness("schemata")
        return Launch(argv, self.build.mounts, inputs, self.trial.variables)

    def outcomes(self, done: Completed) -> dict[int, Outcome]:
        """Returns each mutant's outcome, by its number.

        Numbers up to 0 are runs with no mutant: the first, `LAST`, and those of copies of the test
        files. If the build fails, its outcome is under 0. A mutant that ended the sandbox has
        crashed.
        """
        found = {0: read_outcome(done, self.builds, {})}
        events = list(read_events(done.stdout))
        for event in (one for one in events if one.get("event") == "tried"):
            with contextlib.suppress(ValidationError, IndexError):
                tried = _Tried.model_validate(event)
                if tried.mutants:
                    group = self.groups[tried.number]
                    found.update(_split(group, tried.mutants, tried.outcome(group.commands)))
                else:
                    found[tried.number] = tried.outcome(self.repeated)
        begun = [one.get("number") for one in events if one.get("event") == "running"]
        if LAST not in found and begun and isinstance(last := begun[-1], int):
            found.setdefault(last, Outcome(stopped=Status.CRASH))
        return found
