"""Keeps the most recently used tasks ready between the jobs of a session that stays open."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache


class Warm:
    def __init__(self, size: int) -> None:
        self._kept: LRUCache[str, Any] = LRUCache(size)
        self._using = threading.Lock()

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        """Returns what is kept under the key. `make` must be quick, as others wait for it."""
        if not self._kept.maxsize:
            return make()
        with self._using:
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]

    def forget(self, key: str) -> None:
        with self._using:
            self._kept.pop(key, None)
