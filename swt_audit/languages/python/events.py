"""Reads the JSON events that the harness prints, one a line, into an outcome."""

import re
from functools import reduce
from typing import Any

from pydantic import TypeAdapter, ValidationError

from swt_audit.core.errors import Status, TaskError
from swt_audit.grading.outcome import FAILING, Controls, FileCounts, Outcome, Report
from swt_audit.languages.events import read_events
from swt_audit.sandboxes.base import Completed, signal_of

_EXIT_CODE: TypeAdapter[int | None] = TypeAdapter(int | None)
_NUMBER = TypeAdapter(int)
_LINES = TypeAdapter(dict[str, FileCounts])
# GCC's and Clang's messages for a killed compiler, as when the machine runs out of memory.
_COMPILER_KILLED = re.compile(r"Killed signal terminated program|unable to execute command: Killed")


def read_outcome(done: Completed) -> Outcome:
    tests: dict[str, Report] = {}
    groups: list[Report] = []
    controls: list[Controls] = []
    seen: dict[str, dict[str, Any]] = {}
    try:
        for event in read_events(done.stdout):
            if event.get("event") == "controls":
                controls.append(Controls.model_validate(event))
            if event.get("event") != "result":
                seen[str(event.get("event"))] = event
                continue
            report = Report.model_validate(event)
            if report.phase == "collect":
                groups.append(report)
            elif report.id not in tests or tests[report.id].status not in FAILING:
                tests[report.id] = report  # the first failure of any phase stands
        notes = tuple(map(str, seen.get("notes", {}).get("lines", ())))
        exited = seen.get("exited", {})
        exit_code = _EXIT_CODE.validate_python(exited.get("code"))
        peak_mb = _NUMBER.validate_python(exited.get("peak_mb", 0))
        ending = signal_of(done.exit_code if exit_code is None else exit_code)
        is_own = ending in seen["signals"].get("sent", ()) if "signals" in seen else None
        lines = _LINES.validate_python(exited.get("lines", {}))
    except (ValidationError, AttributeError, TypeError):
        return Outcome(stopped=Status.CRASH, seconds=done.seconds, log=done.log)
    if "started" not in seen and done.stopped is None and not done.was_killed:
        reason = done.log.strip().rpartition("\n")[2]
        raise TaskError(Status.ENVIRONMENT_FAILED, f"the trial could not start: {reason}", done.log)
    is_unbuildable = "build_failed" in seen and not _COMPILER_KILLED.search(done.log)
    return Outcome(
        tests=tuple(tests.values()),
        groups=tuple(groups),
        lines=lines,
        finished="finished" in seen,
        is_early=bool(seen.get("finished", {}).get("is_early")),
        stopped=Status.BUILD_FAILED if is_unbuildable else done.stopped,
        exit_code=exit_code,
        seconds=done.seconds,
        log=done.log,
        controls=reduce(Controls.merged, controls) if controls else None,
        notes=notes,
        peak_mb=peak_mb,
        signalled_itself=is_own,
    )
