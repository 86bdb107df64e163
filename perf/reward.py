"""A warm `Grader` against the bare tests, and against a new `swt-audit run` for each patch."""

import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from perf.bare import bare_seconds
from perf.common import (
    ONE_JOB,
    Figure,
    as_prediction,
    made_new,
    proven,
    time_command,
    write_predictions,
)
from swt_audit import Grader, Task
from swt_audit.engine.gold import GoldRuns

_MOST_OVERHEAD = 1.2


def time_grade(grader: Grader, gold: GoldRuns, *, is_right: bool) -> float:
    """Returns the seconds for a patch that the grader has not seen."""
    prepared = gold.prepared
    files = prepared.fix if is_right else {path: prepared.tree.file(path) for path in prepared.fix}
    patch, started = as_prediction(gold, made_new(files)).patch, time.perf_counter()
    result = grader.grade(prepared.task.instance_id, patch)
    seconds = time.perf_counter() - started
    if result.reward != is_right:
        raise RuntimeError(f"{result.instance_id}: {result.reason or result.warnings}")
    return seconds


def _new_process(gold: GoldRuns, file: Path, folder: Path) -> float:
    fixes = [as_prediction(gold, made_new(gold.prepared.fix))]
    given = ("--dataset", file, "--fixes", write_predictions(folder / "new.jsonl", fixes))
    out = folder / f"run-{time.time_ns()}"
    return time_command("run", *given, "-i", gold.prepared.task.instance_id, out=out).seconds


def measure(tasks: Sequence[Task], file: Path, folder: Path, rounds: int) -> Iterator[Figure]:
    medians = []
    with (
        Grader(tasks, settings=ONE_JOB, extra_tests=False) as plain,
        Grader(tasks, settings=ONE_JOB) as whole,
    ):
        ways = {
            "bare": bare_seconds,
            "right": lambda gold: time_grade(plain, gold, is_right=True),
            "wrong": lambda gold: time_grade(plain, gold, is_right=False),
            "right, with extra tests": lambda gold: time_grade(whole, gold, is_right=True),
            "a new run": lambda gold: _new_process(gold, file, folder),
        }
        for gold in map(proven, tasks):
            for grader in (plain, whole):
                time_grade(grader, gold, is_right=True)
            taken = [{name: way(gold) for name, way in ways.items()} for _ in range(rounds)]
            medians.append({name: statistics.median(one[name] for one in taken) for name in ways})
            times = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians[-1].items())
            yield Figure(gold.prepared.task.instance_id, times)
    bare, *others = (statistics.fmean(one[name] for one in medians) for name in ways)
    for name, seconds in zip(list(ways)[1:], others, strict=True):
        most = {"right": _MOST_OVERHEAD, "wrong": 1}.get(name)
        value = f"{seconds:.2f} s against {bare:.2f} s: {seconds / bare:.2f} times"
        target, holds = (f"at most {most} times", seconds <= most * bare) if most else ("", None)
        yield Figure(f"A grade, mean: {name}", value, target, holds)
