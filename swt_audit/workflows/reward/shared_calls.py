"""Lets equal calls share one piece of work, while each can be cancelled or time out on its own."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_T = TypeVar("_T")


def settle(future: Future[_T], value: _T) -> None:
    """Gives a future its result, unless it was cancelled or has one."""
    with suppress(InvalidStateError):
        future.set_result(value)


@dataclass
class Work(Generic[_T]):
    result: Future[_T] = field(default_factory=Future)
    cancelled: threading.Event = field(default_factory=threading.Event)
    callers: int = 0


class SharedCalls(Generic[_T]):
    def __init__(self) -> None:
        self._running: dict[Hashable, Work[_T]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._running)

    def join(self, key: Hashable, start: Callable[[Work[_T]], None]) -> Future[_T]:
        """Returns one caller's future. The work is cancelled once no caller waits for it."""
        with self._lock:
            is_first = key not in self._running
            work = self._running.setdefault(key, Work())
            work.callers += 1
        own = Future[_T]()
        # Only this wakes `wait` and `as_completed` for a cancelled future.
        own.add_done_callback(lambda _: own.cancelled() and own.set_running_or_notify_cancel())
        own.add_done_callback(lambda _: self._leave(key, work))
        work.result.add_done_callback(lambda done: settle(own, done.result()))
        if is_first:
            start(work)
        return own

    def _leave(self, key: Hashable, work: Work[_T]) -> None:
        with self._lock:
            work.callers -= 1
            if not work.callers:
                work.cancelled.set()
                del self._running[key]

    def cancel_all(self) -> None:
        with self._lock:
            for work in self._running.values():
                work.cancelled.set()
