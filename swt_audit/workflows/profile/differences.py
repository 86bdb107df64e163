"""Compares one benchmark with the reference, and says in sentences how they differ."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from swt_audit.core.estimates import Estimate, share
from swt_audit.core.lazy import lazy
from swt_audit.core.significance import holm
from swt_audit.core.tables import Row
from swt_audit.core.text import percent
from swt_audit.workflows.profile.dimensions import Dimension, stratum_of
from swt_audit.workflows.profile.effects import Effect, effect
from swt_audit.workflows.profile.work import Work

_LEVEL = 0.01  # for all of a benchmark's dimensions together
_SMALLEST_EFFECT = 0.1
_FEWEST = 5  # items on each side, for a comparison
_MOST_SAID = 4


def _values(dimension: Dimension, work: Sequence[Work]) -> list[str | int]:
    return [value for value in map(dimension.value_of, work) if value is not None]


def _typical(dimension: Dimension, values: Sequence[str | int]) -> str:
    counts = Counter(values)
    if dimension.scale == "ordinal":
        return f"median {statistics.median(map(int, values)):g}"
    if dimension.scale == "concentration":
        effective = 1 / sum((count / len(values)) ** 2 for count in counts.values())
        return f"{len(counts)}, as concentrated as {effective:.1f} equal ones"
    ((commonest, count),) = counts.most_common(1)
    return f"{percent(count / len(values))} {commonest}"


def shares_of(dimension: Dimension, work: Sequence[Work]) -> dict[str, Estimate]:
    bands = [band for band in map(dimension.band_of, work) if band is not None]
    order = dimension.bands or [band for band, _ in Counter(bands).most_common()]
    return {name: share(band == name for band in bands) for name in order} if bands else {}


@dataclass(frozen=True)
class Contrast:
    name: str
    tasks: Sequence[Work]
    reference: Sequence[Work]
    dimensions: Sequence[Dimension]

    @lazy
    def effects(self) -> dict[Dimension, Effect]:
        """Has each dimension that both sides tell."""
        sides = {d: (_values(d, self.tasks), _values(d, self.reference)) for d in self.dimensions}
        known = (one for one in sides if min(map(len, sides[one])) >= _FEWEST)
        return {one: effect(one.scale, *sides[one]) for one in known}

    @lazy
    def _adjusted(self) -> dict[Dimension, float]:
        return dict(
            zip(self.effects, holm([e.p_value for e in self.effects.values()]), strict=True)
        )

    def differs_in(self, dimension: Dimension) -> bool:
        is_large = abs(self.effects[dimension].size) >= _SMALLEST_EFFECT
        return is_large and self._adjusted[dimension] < _LEVEL

    @lazy
    def _strata(self) -> set[tuple[str | None, ...]]:
        return set(map(stratum_of, self.tasks))

    def has_task_like(self, work: Work) -> bool:
        return stratum_of(work) in self._strata

    @lazy
    def unmatched(self) -> Estimate:
        return share(not self.has_task_like(work) for work in self.reference)

    def rows(self) -> Iterator[Row]:
        for dimension, found in self.effects.items():
            yield {
                "benchmark": self.name,
                "dimension": dimension.name,
                "tasks": _typical(dimension, _values(dimension, self.tasks)),
                "reference": _typical(dimension, _values(dimension, self.reference)),
                "measure": found.measure,
                "effect": found.size,
                "low": found.low,
                "high": found.high,
                "holm_p": self._adjusted[dimension],
                "differs": self.differs_in(dimension),
            }

    def _excess(self, dimension: Dimension) -> tuple[float, str]:
        """Returns the band that the benchmark has most too much of: by how much, and in words."""
        own, real = (
            {band: one.value or 0 for band, one in shares_of(dimension, side).items()}
            for side in (self.tasks, self.reference)
        )
        band = max(own, key=lambda one: own[one] - real.get(one, 0))
        against = f"{percent(own[band])} against {percent(real.get(band, 0))}"
        return own[band] - real.get(band, 0), f"{dimension.phrase.format(band)} ({against})"

    def sentences(self) -> Iterator[str]:
        differing = list(filter(self.differs_in, self.effects))
        excesses = [self._excess(one) for one in differing if one.scale != "concentration"]
        if said := [words for _, words in sorted(excesses, reverse=True)[:_MOST_SAID]]:
            yield f"{self.name} over-represents {'; '.join(said)}."
        elif self.effects and not differing:
            yield f"No difference from the reference was shown for {self.name}."
        if any(d.scale == "concentration" and self.effects[d].size > 0 for d in differing):
            yield f"{self.name} is concentrated in fewer repositories than the reference."
        missing = Counter(work.kind for work in self.reference if not self.has_task_like(work))
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in missing.most_common(3))
        yield (
            f"{percent(self.unmatched.value or 0)} of the reference's work has no task of the same "
            f"kind, language and size in {self.name}"
            + (f". The commonest kinds: {kinds}." if kinds else ".")
        )
        if untold := [one.name for one in self.dimensions if one not in self.effects]:
            yield f"Not compared for {self.name}, as a side does not tell: {', '.join(untold)}."
