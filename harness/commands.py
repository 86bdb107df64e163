"""Runs one trial in another language than Python: some commands, each of which writes a report."""

import contextlib
import os
import subprocess
import sys
from collections import Counter
from typing import Any, Callable, Dict, List, Optional

from . import layout
from .channel import Channel
from .trial import begin

_REPORT = os.path.join(layout.STATE, "report")
_OUTPUT = os.path.join(layout.STATE, "output")
_MOST_OUTPUT = 1 << 22


def _take(path: str) -> str:
    """Returns a file's text and removes it, so that a process left running writes to no other."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            os.remove(path)
            return file.read()
    except OSError:
        return ""


def take_results(code: int) -> Dict[str, Any]:
    """Returns how the last command ended, with what it printed and reported."""
    return {"code": code, "output": _take(_OUTPUT)[-_MOST_OUTPUT:], "report": _take(_REPORT)}


def start(
    command: Dict[str, Any], prepare: Optional[Callable[[], None]] = None
) -> "Optional[subprocess.Popen[bytes]]":
    """Starts a command, and calls `prepare` in its process. Returns None if it cannot start."""
    variables = dict(os.environ, **command["variables"])
    # Through a file, since a server that the tests leave running would hold a pipe open.
    with open(_OUTPUT, "ab") as output, contextlib.ExitStack() as stack:
        stdout = stack.enter_context(open(_REPORT, "ab")) if command["prints_report"] else output
        try:
            return subprocess.Popen(
                command["argv"],
                cwd=command["folder"],
                env=variables,
                stdout=stdout,
                stderr=output,
                preexec_fn=prepare,
            )
        except OSError as error:
            output.write(f"{error}\n".encode())
            return None


def _run(command: Dict[str, Any]) -> int:
    process = start(command)
    if process is None:
        return 127
    with open(_OUTPUT, "rb") as log:
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            sys.stderr.buffer.write(log.read())
            sys.stderr.buffer.flush()
    return process.returncode


def run_all(channel: Channel, commands: List[Dict[str, Any]]) -> List[int]:
    """Runs and reports each command, and returns their exit codes."""
    codes = []
    for command in commands:
        codes.append(_run(command))
        channel.send("ran", **take_results(codes[-1]))
    return codes


def main() -> None:
    channel, spec = begin()
    channel.send("started")
    run_all(channel, spec["checks"])  # first, since a linter or a type check would see the controls
    for path, text in spec["controls"].items():
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
    if spec["hits"]:
        open(spec["hits"], "w").close()
    run_all(channel, spec["commands"])
    if spec["hits"]:
        with open(spec["hits"], errors="replace") as hits:
            channel.send("hits", counts=Counter(line.strip() for line in hits))


if __name__ == "__main__":
    main()
