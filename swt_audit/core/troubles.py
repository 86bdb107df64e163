"""A record of what the machine or the network did to a job, and may not do again."""

import threading
from collections import Counter


class Troubles(list[str]):
    """It also counts each thread's own, since a task's predictions are graded side by side."""

    def __init__(self) -> None:
        super().__init__()
        self._by_thread = Counter[int]()

    def append(self, trouble: str) -> None:
        super().append(trouble)
        self._by_thread[threading.get_ident()] += 1

    def of_this_thread(self) -> int:
        return self._by_thread[threading.get_ident()]
