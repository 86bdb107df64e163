"""`python -m perf TASKS`: every measure in one run, as the rows of a Markdown table."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from perf import against_swebench, forks, overhead, page, reward, scale
from perf.common import Figure, print_table
from swt_audit import Task, load_tasks

_PARTS = ("overhead", "reward", "swebench", "forks", "scale", "page")


def _figures(options: argparse.Namespace, folder: Path) -> Iterator[Figure]:
    tasks = [task for task in load_tasks(dataset=options.tasks) if isinstance(task, Task)]
    if "overhead" in options.only:
        yield from overhead.measure(tasks, options.rounds)
    if "reward" in options.only:
        yield from reward.measure(tasks, options.tasks, folder, options.rounds)
    if "swebench" in options.only:
        yield from against_swebench.measure(tasks, options.tasks, folder)
    if "forks" in options.only:
        yield from forks.measure(tasks, options.variants)
    if "scale" in options.only:
        yield from scale.measure(tasks, folder)
    if "page" in options.only:
        yield from page.measure(tasks, folder)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perf", description=__doc__)
    parser.add_argument("tasks", type=Path, help="a file of tasks whose gold patches resolve")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--rounds", type=int, default=3, help="timings of each kind, for a task")
    parser.add_argument("--variants", type=int, default=64, help="for a task")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return print_table(_figures(options, Path(folder)))


if __name__ == "__main__":
    raise SystemExit(main())
