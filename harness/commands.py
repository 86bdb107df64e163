"""Runs one trial in another language than Python: some commands, each of which writes a report."""

import contextlib
import os
import subprocess
import sys
from typing import Any, Dict

from . import layout
from .channel import Channel
from .trial import reset_signals, set_up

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


def _run(command: Dict[str, Any]) -> int:
    variables = dict(os.environ, **command["variables"])
    # Through a file, since a server that the tests leave running would hold a pipe open.
    with open(_OUTPUT, "ab") as output, open(_OUTPUT, "rb") as log, contextlib.ExitStack() as stack:
        stdout = stack.enter_context(open(_REPORT, "ab")) if command["prints_report"] else output
        try:
            process = subprocess.Popen(
                command["argv"], cwd=command["folder"], env=variables, stdout=stdout, stderr=output
            )
        except OSError as error:
            output.write(f"{error}\n".encode())
            return 127
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            sys.stderr.buffer.write(log.read())
            sys.stderr.buffer.flush()
        return process.returncode


def main() -> None:
    channel = Channel(os.dup(1))
    os.dup2(2, 1)
    reset_signals()
    spec = set_up()
    for path, text in spec["controls"].items():
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
    channel.send("started")
    for command in spec["commands"]:
        code = _run(command)
        output = _take(_OUTPUT)[-_MOST_OUTPUT:]
        channel.send("ran", code=code, output=output, report=_take(_REPORT))


if __name__ == "__main__":
    main()
