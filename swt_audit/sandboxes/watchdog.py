"""Runs a process tree under limits on time, memory, processes and output."""

import contextlib
import os
import selectors
import signal
import stat
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

import psutil

from swt_audit.core import cancellation
from swt_audit.core.errors import Status
from swt_audit.sandboxes.base import MB, Completed, Limits
from swt_audit.sandboxes.output import Output
from swt_audit.sandboxes.stopwatch import Stopwatch

_POLL_SECONDS = 0.33
_LOW_PRIORITY = 15


def _memory(processes: Sequence[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss if exact else process.memory_info().rss
    return total


def _stored_in_memory(process: psutil.Process, folders: Sequence[Path]) -> int:
    """Returns the bytes in the sandbox's in-memory file systems, which belong to no process."""
    used = set()
    with contextlib.suppress(OSError):
        # While the sandbox is being set up, its root is still the host's.
        if os.path.samefile(f"/proc/{process.pid}/root", "/"):
            return 0
        for folder in folders:
            usage = os.statvfs(f"/proc/{process.pid}/root{folder}")
            used.add((usage.f_blocks - usage.f_bfree) * usage.f_frsize)
    return sum(used)


def _tree(pid: int) -> list[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _lower_priority(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            if process.nice() < _LOW_PRIORITY:
                process.nice(_LOW_PRIORITY)
                # Linux may share the CPU out between sessions first.
                Path(f"/proc/{process.pid}/autogroup").write_text(str(_LOW_PRIORITY))


def _excess(
    processes: Sequence[psutil.Process], limits: Limits, memory_folders: Sequence[Path]
) -> Status | None:
    if not processes:
        return None
    if len(processes) > limits.processes:
        return Status.PROCESS_LIMIT
    allowed = limits.memory_mb * MB - _stored_in_memory(processes[-1], memory_folders)
    # RSS is quick to read but counts shared pages once for each process, so PSS confirms it.
    if _memory(processes, exact=False) > allowed and _memory(processes, exact=True) > allowed:
        return Status.OUT_OF_MEMORY
    return None


@contextlib.contextmanager
def _stream(number: int) -> Iterator[IO[bytes] | None]:
    """Yields a pipe to our standard stream if that is a file, and else None, which inherits it.

    The sandbox could reopen an inherited file through /proc.
    """
    if not stat.S_ISREG(os.fstat(number).st_mode):
        yield None
        return
    source, sink = (PIPE, number) if number else (0, PIPE)
    with subprocess.Popen(["cat"], stdin=source, stdout=sink) as relay:
        yield relay.stdin if number else relay.stdout


@contextlib.contextmanager
def _process_group(
    argv: Sequence[str], variables: Mapping[str, str], cwd: Path, **streams: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a process, and kills its whole group on exit."""
    # In a new session, so that Ctrl-C does not reach a test and get taken for its result.
    with subprocess.Popen(argv, env=variables, cwd=cwd, start_new_session=True, **streams) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def run(
    argv: Sequence[str],
    variables: Mapping[str, str],
    limits: Limits,
    cwd: Path = Path("/"),
    memory_folders: Sequence[Path] = (),
) -> Completed:
    """Runs a command and captures its output. Files in `memory_folders` count as memory."""
    cancellation.check()
    stopwatch, output = Stopwatch(), Output(limits)
    with _process_group(argv, variables, cwd, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process:
        stopped = _watch(process, output, stopwatch, limits, memory_folders)
    seconds = stopwatch.seconds
    return Completed(process.returncode, bytes(output.stdout), output.log, seconds, stopped)


def attach(
    argv: Sequence[str],
    variables: Mapping[str, str],
    limits: Limits,
    cwd: Path = Path("/"),
    memory_folders: Sequence[Path] = (),
) -> Completed:
    """Runs a command on our own standard streams, with limits only on memory and processes."""
    started, stopped = time.monotonic(), None
    with (
        _stream(0) as stdin,
        _stream(1) as stdout,
        _stream(2) as stderr,
        _process_group(argv, variables, cwd, stdin=stdin, stdout=stdout, stderr=stderr) as process,
    ):
        while process.poll() is None and not stopped:
            time.sleep(_POLL_SECONDS)
            stopped = _excess(_tree(process.pid), limits, memory_folders)
    return Completed(process.returncode, b"", "", time.monotonic() - started, stopped)


def _watch(
    process: subprocess.Popen[bytes],
    output: Output,
    stopwatch: Stopwatch,
    limits: Limits,
    memory_folders: Sequence[Path],
) -> Status | None:
    next_poll = time.monotonic() + _POLL_SECONDS
    sinks = (output.add_stdout, output.add_stderr)
    with selectors.DefaultSelector() as selector:
        for stream, sink in zip((process.stdout, process.stderr), sinks, strict=True):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, sink)
        while True:
            ready = selector.select(_POLL_SECONDS if selector.get_map() else 0.002)
            for key, _ in ready:
                data = os.read(key.fd, MB)
                key.data(data)
                if not data:
                    selector.unregister(key.fileobj)
            cancellation.check()
            if output.exceeds_limit:
                return Status.OUTPUT_LIMIT
            if not ready and process.poll() is not None and not selector.select(0):
                return None
            now = time.monotonic()
            if now > next_poll or stopwatch.seconds > limits.seconds:
                next_poll = now + _POLL_SECONDS
                processes = _tree(process.pid)
                stopwatch.update(one.pid for one in processes)
                if stopwatch.seconds > limits.seconds:
                    return Status.TIMEOUT
                if limits.patience and stopwatch.seconds > limits.patience:
                    _lower_priority(processes)
                if excess := _excess(processes, limits, memory_folders):
                    return excess
