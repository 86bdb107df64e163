"""Effect sizes between two samples, with bootstrap intervals and permutation tests.

Each statistic takes counts by value, along the last axis, so that all resamples are one array.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]
_RESAMPLES = 3999
_Z = 1.96


def _shares(counts: _Array) -> _Array:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _total_variation(first: _Array, second: _Array) -> _Array:
    return np.asarray(np.abs(_shares(first) - _shares(second)).sum(axis=-1) / 2)


def _cliffs_delta(first: _Array, second: _Array) -> _Array:
    own, other = _shares(first), _shares(second)
    return np.asarray((own * (2 * other.cumsum(axis=-1) - other - 1)).sum(axis=-1))


def _simpson(counts: _Array) -> _Array:
    """The chance that two items, drawn without replacement, have the same value."""
    n = counts.sum(axis=-1)
    return np.asarray((counts * (counts - 1)).sum(axis=-1) / (n * (n - 1)))


_STATISTICS: dict[str, tuple[str, Callable[[_Array, _Array], _Array]]] = {
    "nominal": ("total variation", _total_variation),
    "ordinal": ("Cliff's delta", _cliffs_delta),
    "concentration": ("difference in Simpson's index", lambda a, b: _simpson(a) - _simpson(b)),
}


@dataclass(frozen=True)
class Effect:
    measure: str
    size: float
    low: float
    high: float
    p_value: float


def effect(scale: str, first: Sequence[str | int], second: Sequence[str | int]) -> Effect:
    """Compares two samples of at least two values each. The result is the same on every run."""
    measure, statistic = _STATISTICS[scale]
    values, rng = sorted({*first, *second}), np.random.default_rng(0)
    own, other = (np.array([c[v] for v in values]) for c in (Counter(first), Counter(second)))
    size = float(statistic(own, other))
    dealt = rng.multivariate_hypergeometric(own + other, len(first), _RESAMPLES).astype(float)
    by_chance = np.abs(statistic(dealt, own + other - dealt))
    as_large = by_chance >= abs(size) - 1e-12
    drawn = (rng.multinomial(c.sum(), _shares(c), _RESAMPLES).astype(float) for c in (own, other))
    margin = _Z * float(statistic(*drawn).std())
    # A distance is above zero by chance alone, so its bound allows for that much.
    is_distance = scale == "nominal"
    low = (
        max(0, size - max(margin, float(np.quantile(by_chance, 0.975))))
        if is_distance
        else max(-1, size - margin)
    )
    p_value = (1 + int(as_large.sum())) / (1 + _RESAMPLES)
    return Effect(measure, size, low, min(1, size + margin), p_value)
