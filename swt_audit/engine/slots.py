"""A semaphore for running trials, which one trial can also hold exclusively."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class Slots:
    def __init__(self, jobs: int, overdue: int = 0) -> None:
        """Up to `overdue` more trials may go on running after they have given up their slot."""
        self._jobs = jobs
        self._free = threading.Semaphore(jobs)
        self._overdue = threading.Semaphore(overdue)
        self._stepped_aside: set[ExitStack] = set()
        self._entrance = threading.Lock()  # so that no trial overtakes one that waits to be alone

    @property
    def has_overdue(self) -> bool:
        return bool(self._stepped_aside)

    def together(self, patience: float | None = None) -> AbstractContextManager[None]:
        """Holds one slot, for at most `patience` seconds if there is room for an overdue trial."""
        return self._take(1, patience)

    def alone(self, patience: float | None = None) -> AbstractContextManager[None]:
        return self._take(self._jobs, patience)

    def _step_aside(self, held: ExitStack) -> None:
        if self._overdue.acquire(blocking=False):
            self._stepped_aside.add(held)
            held.close()
            held.callback(self._overdue.release)
            held.callback(self._stepped_aside.remove, held)

    @contextmanager
    def _take(self, count: int, patience: float | None) -> Iterator[None]:
        with ExitStack() as held, ExitStack() as timing:
            with self._entrance:
                for _ in range(count):
                    held.enter_context(self._free)
            if patience is not None:
                (timer := threading.Timer(patience, self._step_aside, [held])).start()
                timing.callback(timer.join)
                timing.callback(timer.cancel)
            yield
