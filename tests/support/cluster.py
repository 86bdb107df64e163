"""A real Dask scheduler and workers, on loopback. Each worker has a cache of its own."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import psutil
from distributed import Client

from swt_audit.core.cache import Cache
from swt_audit.engine.store import Store

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Machines:
    def __init__(self, folder, cache):
        self.folder, self.cache, self.processes = folder, cache, {}
        file = folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        self.client = Client(scheduler_file=str(file), set_as_default=False)
        self.address = self.client.scheduler.address

    def _start(self, name, *arguments, **variables):
        argv = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        variables = {k: v for k, v in os.environ.items() if k != "SWT_AUDIT_MIRRORS"} | variables
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(argv, env=variables, stderr=log)

    def add_worker(self, name):
        conda = Cache.open(self.folder / name).folder("conda")
        for shared in ("packages", "index"):
            (conda / shared).symlink_to(self.cache.folder("conda", shared))
        options = ("--name", name, "--nthreads", "1", "--no-nanny")
        self._start(name, "worker", self.address, *options, SWT_AUDIT_CACHE=str(conda.parent))

    def proved_by(self, name):
        return {lock.instance_id for lock in Store.of(Cache.open(self.folder / name)).locks()}

    def lose_a_busy_worker(self):
        """Kills the first worker to start a sandbox."""
        names = self.processes.keys() - {"scheduler"}
        workers = [psutil.Process(self.processes[name].pid) for name in names]

        def is_busy(worker):
            with contextlib.suppress(psutil.NoSuchProcess):  # such as a `git` that just ended
                return any(child.name() == "bwrap" for child in worker.children())
            return False

        def kill():
            while all(worker.is_running() for worker in workers):
                if busy := next(filter(is_busy, workers), None):
                    busy.kill()
                    break
                time.sleep(0.02)

        threading.Thread(target=kill, daemon=True).start()

    def stop(self):
        self.client.close()
        for process in self.processes.values():
            process.kill()
            process.wait()
