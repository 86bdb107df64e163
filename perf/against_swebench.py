"""The same new fixes through `swebench`, through `swt-audit run` and through a warm `Grader`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from perf import swebench_run
from perf.common import (
    ONE_JOB,
    Figure,
    as_prediction,
    made_new,
    proven,
    time_command,
    write_predictions,
)
from perf.reward import time_grade
from swt_audit import Grader, Task


def measure(tasks: Sequence[Task], dataset: Path, folder: Path) -> Iterator[Figure]:
    golds = [proven(task) for task in tasks]
    their_dataset = swebench_run.prepare(list(tasks), folder)

    def new_fixes() -> Path:
        fixes = (as_prediction(gold, made_new(gold.prepared.fix)) for gold in golds)
        return write_predictions(folder / "fixes.jsonl", fixes)

    def time_ours(workers: int) -> float:
        options = ("--backend", "local", "--jobs", workers, "--fixes", new_fixes())
        return time_command("run", "--dataset", dataset, *options, out=folder / "out").seconds

    def time_theirs(workers: int) -> float:
        timing = swebench_run.time_swebench(their_dataset, new_fixes(), workers, folder)
        if unresolved := {task.instance_id for task in tasks} - timing.resolved:
            raise swebench_run.OfficialFailure(f"swebench did not resolve {sorted(unresolved)}")
        return timing.seconds

    cores = os.cpu_count() or 1
    ours = {workers: time_ours(workers) for workers in sorted({1, cores, 2 * cores})}
    # It mostly waits, so it gains from many more workers than there are cores.
    theirs = {workers: time_theirs(workers) for workers in sorted({1, 3 * cores, len(tasks)})}
    for name, times in (("swt-audit", ours), ("swebench", theirs)):
        by_workers = ", ".join(f"{workers}: {seconds:.1f} s" for workers, seconds in times.items())
        yield Figure(f"{name} on {len(tasks)} new fixes, by workers", by_workers)
    for name, our, their, least in (
        ("one worker each", ours[1], theirs[1], 15),
        ("each at its best worker count", min(ours.values()), min(theirs.values()), 4),
    ):
        value = f"{our:.1f} s against {their:.1f} s: {their / our:.1f} times"
        holds = their >= least * our
        yield Figure(f"Against swebench, {name}", value, f"{least} times faster", holds)
    with Grader(tasks, settings=ONE_JOB, extra_tests=False) as grader:
        for gold in golds:
            time_grade(grader, gold, is_right=True)
        warm = sum(time_grade(grader, gold, is_right=True) for gold in golds)
    value = f"{warm:.1f} s against {theirs[1]:.1f} s: {theirs[1] / warm:.1f} times"
    yield Figure("Against swebench, a warm grader and one patch at a time", value)
