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
        self._entrance = threading.Lock()  # so that no trial overtakes one that waits to be alone

    @contextmanager
    def together(self, patience: float | None = None) -> Iterator[None]:
        """Holds one slot, for at most `patience` seconds if there is room for an overdue trial."""
        with self._take(1) as held, ExitStack() as stack:

            def step_aside() -> None:
                if self._overdue.acquire(blocking=False):
                    held.close()
                    held.callback(self._overdue.release)

            if patience is not None:
                (timer := threading.Timer(patience, step_aside)).start()
                stack.callback(timer.join)
                stack.callback(timer.cancel)
            yield

    def alone(self) -> AbstractContextManager[object]:
        return self._take(self._jobs)

    @contextmanager
    def _take(self, count: int) -> Iterator[ExitStack]:
        with ExitStack() as held:
            with self._entrance:
                for _ in range(count):
                    held.enter_context(self._free)
            yield held
