"""The channel on which results leave the sandbox: one JSON object a line."""

import atexit
import gc
import json
import os
import time
import traceback
from typing import Any, Optional, Set

from . import layout

MESSAGE_LIMIT = 1500

# Bound now, because tests replace these with mocks.
_write, _getpid, _encode = os.write, os.getpid, json.JSONEncoder().encode
_now, _exit = time.monotonic, os._exit


class Channel:
    """Writes events to a file descriptor that is separate from the tests' output."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.owner = _getpid()
        self.last_result: Optional[float] = None
        self.decisive: Set[str] = set()  # a failure of one of these tests ends the run

    @classmethod
    def inherited(cls) -> "Channel":
        """Returns the channel that `trial.py` passed to the runner's process."""
        descriptor = int(os.environ.pop("SWT_AUDIT_CHANNEL"))
        os.set_inheritable(descriptor, False)
        # Freeing every object as the runner exits takes up to a fifth of a short trial.
        if hasattr(gc, "freeze"):  # from Python 3.7
            atexit.register(gc.freeze)
        channel = cls(descriptor)
        if os.path.exists(layout.DECISIVE):
            with open(layout.DECISIVE, encoding="ascii") as file:
                channel.decisive = set(json.load(file))
        return channel

    def send(self, event: str, **fields: Any) -> None:
        if _getpid() != self.owner:  # a test forked, and the child ran on into the runner
            return
        data = (_encode(dict(fields, event=event)) + "\n").encode("ascii")
        while data:
            data = data[_write(self.descriptor, data) :]

    def result(self, test: str, status: str, phase: str, message: str = "", **extra: Any) -> None:
        message = message[-MESSAGE_LIMIT:]
        before, self.last_result = self.last_result, _now()
        if before is not None:  # the first test's time cannot be told from the runner's start
            extra["seconds"] = round(self.last_result - before, 3)
        self.send("result", id=test, status=status, phase=phase, message=message, **extra)
        if status in ("failed", "error") and test in self.decisive and _getpid() == self.owner:
            self.send("finished", is_early=True)
            _exit(1)


def describe(error: Any) -> str:
    """Returns the last lines of a traceback, from a `sys.exc_info()` triple."""
    return "".join(traceback.format_exception_only(error[0], error[1])).strip()
