"""What a benchmark's results mean for the reference: reweighted scores, ranks and telling tasks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from statistics import fmean

from swt_audit.core.estimates import Estimate, share
from swt_audit.core.lazy import lazy
from swt_audit.core.tables import Row
from swt_audit.core.text import percent
from swt_audit.workflows.compare.comparison import Comparison
from swt_audit.workflows.profile.dimensions import stratum_of
from swt_audit.workflows.profile.kinds import OF_CODE
from swt_audit.workflows.profile.reweighting import Weights
from swt_audit.workflows.profile.work import Work

_LEAST_COVERED = 0.5  # of the reference's changes to code
_SMALLEST_SAMPLE = 20


def weights_for(tasks: Sequence[Work], reference: Sequence[Work]) -> Weights:
    return Weights({task.id: stratum_of(task) for task in tasks}, list(map(stratum_of, reference)))


def why_too_thin(tasks: Sequence[Work], reference: Sequence[Work]) -> str:
    """Returns why the tasks overlap the reference too little to stand for it, or ""."""
    of_code = [work for work in reference if work.kind in OF_CODE]
    covered = weights_for(tasks, of_code).covered / max(1, len(of_code))
    if covered < _LEAST_COVERED:
        return f"only {percent(covered)} of the reference's changes to code have a task like them"
    return ""


def _ranks(scores: Mapping[str, Estimate]) -> dict[str, int]:
    values = {name: round(score.value or 0, 9) for name, score in scores.items()}
    return {name: 1 + sum(other > own for other in values.values()) for name, own in values.items()}


@dataclass(frozen=True)
class Scores:
    name: str  # the benchmark's
    comparison: Comparison
    work: Sequence[Work]
    reference: Sequence[Work]
    flawed: frozenset[str] | None  # by an audit, if there is one

    @lazy
    def _solved(self) -> dict[str, dict[str, bool]]:
        tasks, models = self.comparison.tasks, self.comparison.ranked[0]
        return {one.name: {task: bool(one.resolved(task)) for task in tasks} for one in models}

    @lazy
    def _tasks(self) -> list[Work]:
        graded = set(self.comparison.tasks)
        return [task for task in self.work if task.id in graded]

    @lazy
    def _weights(self) -> Weights:
        return weights_for(self._tasks, self.reference)

    @lazy
    def _refusal(self) -> str:
        size = self._weights.effective_size
        too_small = (
            f"the effective sample would be {size:.0f} tasks, and it takes {_SMALLEST_SAMPLE}"
        )
        return why_too_thin(self._tasks, self.reference) or (
            too_small if size < _SMALLEST_SAMPLE else ""
        )

    @lazy
    def plain(self) -> dict[str, Estimate]:
        return {name: share(own.values()) for name, own in self._solved.items()}

    @lazy
    def reweighted(self) -> dict[str, Estimate]:
        solved = {} if self._refusal else self._solved
        return {name: self._weights.score(own) for name, own in solved.items()}

    def rows(self) -> Iterator[Row]:
        before, after = _ranks(self.plain), _ranks(self.reweighted)
        for name, score in self.plain.items():
            weighted = self.reweighted.get(name)
            yield {
                "benchmark": self.name,
                "model": name,
                "score": score,
                "rank": before[name],
                "reweighted": weighted,
                "reweighted_rank": after.get(name),
                "effective_sample": weighted and weighted.n,
            }

    def reversals(self) -> Iterator[Row]:
        before, after = _ranks(self.plain), _ranks(self.reweighted)
        for first, second in permutations(after, 2):
            if after[first] < after[second] and before[first] > before[second]:
                lead = self._weights.lead(self._solved[first], self._solved[second])
                names = {"benchmark": self.name, "first": first, "second": second}
                yield {**names, "difference": lead, "real": (lead.low or 0) > 0}

    def _separation(self, task: str) -> str:
        solvers = [name for name, own in self._solved.items() if own[task]]
        if len(solvers) in (0, len(self._solved)):
            return "no: all solve it" if solvers else "no: none solves it"
        if task in (self.flawed or ()):
            return "perhaps by a flaw"
        elsewhere = {name: (one.count or 0) - (name in solvers) for name, one in self.plain.items()}
        others = fmean(count for name, count in elsewhere.items() if name not in solvers)
        is_by_skill = fmean(elsewhere[name] for name in solvers) > others
        return "by skill" if is_by_skill else "not by skill"

    @lazy
    def separation(self) -> dict[str, str]:
        """How each task tells the models apart. By skill, its solvers do better on the others."""
        tasks = self.comparison.tasks if len(self._solved) > 1 else ()
        return {task: self._separation(task) for task in tasks}

    def separation_rows(self) -> Iterator[Row]:
        ways = self.separation.values()
        for way, _ in Counter(ways).most_common():
            yield {"benchmark": self.name, "separates": way, "tasks": share(w == way for w in ways)}

    def sentences(self) -> Iterator[str]:
        if self._refusal:
            yield f"Scores on {self.name} are not reweighted: {self._refusal}."
        else:
            covered = percent(self._weights.covered / len(self.reference))
            reversals = list(self.reversals())
            real = sum(bool(row["real"]) for row in reversals)
            ranking = (
                f"Pairs of models that change places: {len(reversals)}, {real} of them clearly."
            )
            yield (
                f"Reweighted scores on {self.name} speak for the {covered} of the reference's work "
                f"that has a task like it. {ranking if reversals else 'No model changes places.'}"
            )
        if counts := Counter(self.separation.values()):
            telling = sum(count for way, count in counts.items() if not way.startswith("no:"))
            flaws = f"{counts['perhaps by a flaw']:,} have a flaw that the audit found"
            yield (
                f"Of {counts.total():,} tasks of {self.name}, {telling:,} tell the models apart: "
                f"{counts['by skill']:,} by skill"
                + (
                    "; --audit shows which have a flaw."
                    if self.flawed is None
                    else f", and {flaws}."
                )
            )
