"""Keeps the most recently used tasks ready between the jobs of a session that stays open."""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache


class Warm:
    def __init__(self, size: int) -> None:
        self._kept: LRUCache[str, tuple[str, Any]] = LRUCache(size)
        self._using = threading.Lock()

    def get(self, key: str, version: str, make: Callable[[], Any]) -> Any:
        """Returns what is kept in this version. `make` must be quick, as others wait for it."""
        with self._using:
            if key not in self._kept or self._kept[key][0] != version:
                self._kept[key] = version, make()
            return self._kept[key][1]

    def forget(self, key: str) -> None:
        with self._using:
            self._kept.pop(key, None)
