"""`python -m perf.soak`: many clients against `swt-audit serve`, which is killed twice.

Every reply must have the verdict that `run` gives, or be a null that can be retried.
"""

import argparse
import asyncio
import random
import socket
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
import psutil

from perf.common import Figure, print_table, proven
from swt_audit import Prediction, Task, load_tasks, run
from swt_audit.adapters.client import Client
from swt_audit.source.changes import File

_TASKS = ["sample__mdtoc-1", "sample__stockroom-1", "sample__timesheet-1"]
_TIMEOUT = 15
# What is added to gold or to the unfixed code, and how many of 100 patches are of that kind.
_KINDS = {
    "right": (True, "", 40),
    "wrong": (False, "", 48),
    "crashes": (True, "import ctypes\nctypes.string_at(0)", 4),
    "exits": (False, "import os\nos._exit(0)", 4),
    "fills memory": (True, "held = [b'x' * 2**20 for _ in range(2000)]", 1),
    "sleeps": (True, "import time\ntime.sleep(10**6)", 2),
    "spins": (True, "while True:\n    pass", 1),
}
_MEMORY_MB = 600

_Patch = tuple[str, str, str]  # the task, the kind and the diff


def _patches(tasks: list[Task], count: int, seed: random.Random) -> Iterator[_Patch]:
    """Yields every kind for each task, and then others at random. None has been graded before."""
    prepared = {task.instance_id: proven(task).prepared for task in tasks}
    kinds = seed.choices(list(_KINDS), [share for *_, share in _KINDS.values()], k=count)
    wanted = [(name, kind) for name in prepared for kind in _KINDS]
    for name, kind in [*wanted, *((seed.choice(list(prepared)), kind) for kind in kinds)]:
        (is_fixed, code, _), own = _KINDS[kind], prepared[name]
        ending = f"\n{code}\n# {uuid.uuid4().hex}\n".encode()
        files = own.fix if is_fixed else {path: own.tree.file(path) for path in own.fix}
        changes = {path: File(file.content + ending) for path, file in files.items() if file}
        yield name, kind, own.patcher.as_diff(changes)


@dataclass
class _Service:
    port: int
    process: psutil.Popen = field(init=False)
    memory: list[list[float]] = field(default_factory=list)  # MB, for each of its lives
    seen: set[psutil.Process] = field(default_factory=set)

    async def start(self) -> None:
        chosen = [word for name in _TASKS for word in ("-i", name)]
        limits = ["--timeout", str(_TIMEOUT), "--memory", str(_MEMORY_MB), "--queue", "48"]
        argv = [sys.executable, "-m", "swt_audit", "serve", "--split", "sample", *chosen, *limits]
        self.process = psutil.Popen([*argv, "--port", str(self.port)], stderr=subprocess.DEVNULL)
        self.memory.append([])
        async with httpx.AsyncClient(trust_env=False) as http:
            while self.process.poll() is None:
                with suppress(httpx.TransportError):
                    await http.get(f"http://127.0.0.1:{self.port}/health")
                    return
                await asyncio.sleep(0.2)
        raise RuntimeError("the service did not start")

    async def watch(self) -> None:
        while True:
            with suppress(psutil.Error):
                self.memory[-1].append(self.process.memory_info().rss / 1e6)
                self.seen.update(self.process.children(recursive=True))
            await asyncio.sleep(1)

    def left_behind(self) -> int:
        def lives(process: psutil.Process) -> bool:
            with suppress(psutil.Error):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            return False

        return sum(map(lives, self.seen))


async def _soak(
    service: _Service, requests: list[_Patch], expected: dict[tuple[str, str], object], clients: int
) -> Counter[str]:
    tally, waiting = Counter[str](), iter(requests)
    asking = Client(f"http://127.0.0.1:{service.port}", tries=1)

    async def client() -> None:
        for task, kind, patch in waiting:
            result = await asking.grade_async(task, patch)
            is_same = (result.resolved, result.reward) == expected[task, kind]
            tally["same" if is_same else "retryable" if result.retryable else "wrong"] += 1
            await asyncio.sleep(2 * result.retryable)  # or a dead service would get them all

    await service.start()
    watching = asyncio.create_task(service.watch())
    running = asyncio.gather(*(client() for _ in range(clients)))
    for third in (1, 2):
        while tally.total() < third * len(requests) // 3:
            await asyncio.sleep(0.1)
        service.seen.update(service.process.children(recursive=True))
        service.process.kill()
        service.process.wait()
        await service.start()
    await running
    watching.cancel()
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perf.soak", description=__doc__)
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--patches", type=int, default=500, help="distinct ones")
    options, seed = parser.parse_args(), random.Random(0)
    tasks = [one for one in load_tasks(split="sample", instances=_TASKS) if isinstance(one, Task)]
    patches = list(_patches(tasks, options.patches, seed))
    examples, patches = patches[: -options.patches], patches[-options.patches :]
    fixes = [Prediction(instance_id=task, model=kind, patch=diff) for task, kind, diff in examples]
    limits = {"timeout": _TIMEOUT, "memory_mb": _MEMORY_MB, "jobs": 6}
    rows = run(tasks, fixes=fixes, extra_tests=True, **limits).results
    expected = {(row.instance_id, row.model): (row.resolved, row.reward) for row in rows}
    # New patches keep coming, and equal ones come close together, as in a run's groups.
    places = (n * len(patches) // options.requests for n in range(options.requests))
    requests = [patches[max(0, place - seed.randrange(20))] for place in places]
    with socket.create_server(("127.0.0.1", 0)) as free:
        service = _Service(free.getsockname()[1])
    started = time.monotonic()
    try:
        tally = asyncio.run(_soak(service, requests, expected, options.clients))
    finally:
        service.process.terminate()
        service.process.wait()
    seconds, left = time.monotonic() - started, service.left_behind()
    # From the middle of each life, when the tasks are warm, to its end.
    sizes = [(life[len(life) // 2], life[-1]) for life in service.memory]
    memory = "; ".join(f"{middle:.0f} to {end:.0f} MB" for middle, end in sizes)
    replies = f"{tally['same']} as in `run`, {tally['retryable']} retryable, {tally['wrong']} other"
    return print_table(
        [
            Figure("Replies", f"{replies}, in {seconds:.0f} s", "no other", not tally["wrong"]),
            Figure("Memory", memory, "flat", all(end < 1.1 * middle for middle, end in sizes)),
            Figure("Processes left behind", f"{left} of {len(service.seen)} seen", "0", not left),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(main())
