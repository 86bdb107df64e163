"""Reads what `profile` is given: the benchmarks, the reference, and models' results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from swt_audit.benchmarks.dataset_format import Dataset
from swt_audit.benchmarks.facts import TaskMetadata, day_of
from swt_audit.benchmarks.sources import SPLITS, load_dataset
from swt_audit.core.cache import Cache
from swt_audit.core.errors import InputError
from swt_audit.workflows.compare.comparison import Comparison, build_comparison
from swt_audit.workflows.compare.model_results import ModelResults
from swt_audit.workflows.profile.sources import (
    REFERENCE,
    Warn,
    of_history,
    of_tasks,
    of_transcripts,
)
from swt_audit.workflows.profile.work import Work


def _dataset(source: str, cache: Cache) -> Dataset:
    split, dataset = (source, None) if source in SPLITS else (None, source)
    return load_dataset(split, dataset, (), (), cache)


@dataclass(frozen=True)
class Benchmark:
    name: str
    source: str
    dataset: Dataset
    work: Sequence[Work]

    def comparison(
        self, results: Sequence[ModelResults], *, only_predicted: bool
    ) -> Comparison | None:
        """Lines up the results that are for this benchmark, if there are any."""
        ids = {task.id for task in self.work}
        facts = {
            t.instance_id: TaskMetadata.of(t) for t in self.dataset.tasks if t.instance_id in ids
        }
        # A list of solved tasks that has others too is another benchmark's.
        fitting = (
            one for one in results if not one.lists_only_solved or ids.issuperset(one.verdicts)
        )
        if own := [model for model in fitting if not ids.isdisjoint(model.verdicts)]:
            return build_comparison(own, facts, lambda _: True, only_predicted=only_predicted)
        return None


def read_benchmarks(sources: Sequence[str], cache: Cache, warn: Warn) -> list[Benchmark]:
    """Names each after its file, and after its folder too where that alone says too little."""
    if len(set(sources)) < len(sources):
        raise InputError("one of these benchmarks is given twice")
    paths = [Path(source).resolve() for source in sources]
    stems = Counter(path.name.split(".")[0] for path in paths) + Counter(
        [REFERENCE, "tasks", "test"]
    )
    benchmarks: list[Benchmark] = []
    for source, path in zip(sources, paths, strict=True):
        name = path.name.split(".")[0]
        name = name if name and stems[name] == 1 else f"{path.parent.name}-{name}"
        name += f"-{len(benchmarks) + 1}" if any(one.name == name for one in benchmarks) else ""
        dataset = _dataset(source, cache)
        if not (work := list(of_tasks(name, dataset.tasks, warn))):
            raise InputError(f"{source}: none of its rows can be read as a task")
        benchmarks.append(Benchmark(name, source, dataset, work))
    return benchmarks


@dataclass(frozen=True, kw_only=True)
class Reference:
    """The real work. All of its parts are pooled."""

    repos: Sequence[str] = ()
    transcripts: Sequence[str] = ()
    datasets: Sequence[str] = ()
    since: date | None = None
    limit: int = 500  # changes of each repository

    def read(self, cache: Cache, warn: Warn) -> list[Work]:
        if not (self.repos or self.transcripts or self.datasets):
            raise InputError("name the real work, with --repo, --transcripts or --reference")
        work: list[Work] = []
        for repo in dict.fromkeys(self.repos):
            work += of_history(repo, self.since, self.limit, cache, warn)
        if self.transcripts:
            work += of_transcripts(self.transcripts, self.since, warn)
        for source in dict.fromkeys(self.datasets):
            tasks = of_tasks(REFERENCE, _dataset(source, cache).tasks, warn)
            work += (
                t for t in tasks if (day_of(t.day or "") or date.max) >= (self.since or date.min)
            )
        if not work:
            raise InputError(
                "the reference has no work" + (f" since {self.since}" if self.since else "")
            )
        return list({one.id: one for one in work}.values())
