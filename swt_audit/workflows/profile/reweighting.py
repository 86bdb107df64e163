"""Post-stratification: a score on a benchmark, weighted as the reference's work is."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from more_itertools import map_reduce

from swt_audit.core.estimates import Estimate, wilson
from swt_audit.core.lazy import lazy

_Z = 1.96


@dataclass(frozen=True)
class Weights:
    """Only the strata that both sides have count."""

    tasks: Mapping[str, Hashable]  # each task's stratum
    reference: Sequence[Hashable]

    @lazy
    def _strata(self) -> dict[Hashable, list[str]]:
        wanted = set(self.reference)
        return map_reduce((t for t in self.tasks if self.tasks[t] in wanted), self.tasks.get)

    @lazy
    def _counts(self) -> Counter[Hashable]:
        return Counter(stratum for stratum in self.reference if stratum in self._strata)

    @lazy
    def _shares(self) -> dict[Hashable, float]:
        return {stratum: count / self.covered for stratum, count in self._counts.items()}

    @property
    def covered(self) -> int:
        """How many of the reference's items have a task like them."""
        return self._counts.total()

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        squares = sum(share**2 / len(self._strata[one]) for one, share in self._shares.items())
        return 1 / squares if squares else 0

    def _mean(self, values: Mapping[str, float]) -> tuple[float, float]:
        """Returns the weighted mean and its variance, from both the tasks and the reference."""
        groups = {one: [values[task] for task in tasks] for one, tasks in self._strata.items()}
        means = {one: fmean(own) for one, own in groups.items()}
        mean = sum(share * means[one] for one, share in self._shares.items())
        every = [value for own in groups.values() for value in own]
        centre = fmean(every)
        pooled = fmean((value - centre) ** 2 for value in every)
        variance = 0.0
        for one, share in self._shares.items():
            # A small stratum says little of its own spread, so it borrows two tasks' worth.
            squares, n = sum((value - means[one]) ** 2 for value in groups[one]), len(groups[one])
            variance += share**2 * (squares + 2 * pooled) / (n + 1) / n
            variance += share * (means[one] - mean) ** 2 / self.covered
        return mean, variance

    def score(self, solved: Mapping[str, bool]) -> Estimate:
        """Returns the weighted share, with Wilson's interval for a sample that is as precise."""
        mean, variance = self._mean(solved)
        mean = min(1, mean)
        size = mean * (1 - mean) / variance if variance and 0 < mean < 1 else self.effective_size
        return Estimate(round(self.effective_size), mean, *wilson(mean * size, size))

    def lead(self, first: Mapping[str, bool], second: Mapping[str, bool]) -> Estimate:
        mean, variance = self._mean({task: first[task] - second[task] for task in self.tasks})
        margin = _Z * variance**0.5
        return Estimate(
            round(self.effective_size), mean, max(-1, mean - margin), min(1, mean + margin)
        )

    def subset(self, size: int) -> dict[Hashable, int]:
        """Returns how many tasks of each stratum come nearest to the reference's shares."""
        taken = Counter[Hashable]()
        for _ in range(size):
            left = [one for one in self._shares if taken[one] < len(self._strata[one])]
            if not left:
                break
            # Sainte-Laguë's method, which favours neither large nor small strata.
            taken[max(left, key=lambda one: self._shares[one] / (2 * taken[one] + 1))] += 1
        return taken

    def distance(self, taken: Mapping[Hashable, int]) -> float:
        """Returns the total variation between a subset and the covered part of the reference."""
        size = sum(taken.values())
        return sum(abs(taken.get(one, 0) / size - share) for one, share in self._shares.items()) / 2
