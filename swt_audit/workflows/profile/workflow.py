"""`profile`: compares benchmarks with real work, and writes the result folder. It runs no code."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from swt_audit.core.cache import Cache, file_name
from swt_audit.core.errors import InputError
from swt_audit.core.tables import Figures, Row, Table
from swt_audit.core.text import percent, some
from swt_audit.engine.results.folder import FORMAT, Folder
from swt_audit.engine.results.origin import RunInputs
from swt_audit.workflows.audit.export import Export
from swt_audit.workflows.compare.leaderboard import AuditResults
from swt_audit.workflows.compare.reading import read_results
from swt_audit.workflows.finished import Finished
from swt_audit.workflows.options import DefaultFolder, result_folder
from swt_audit.workflows.profile.differences import Contrast, shares_of
from swt_audit.workflows.profile.dimensions import Dimension, dimensions, stratum_of
from swt_audit.workflows.profile.inputs import Benchmark, Reference, read_benchmarks
from swt_audit.workflows.profile.outcomes import FEWEST_MODELS, prediction, read_outcomes
from swt_audit.workflows.profile.scores import Scores, weights_for, why_too_thin
from swt_audit.workflows.profile.sources import REFERENCE, Warn
from swt_audit.workflows.profile.work import Work

SUBSETS = "subsets"

_TITLES = {
    "overlap": "The reference's work that has no task like it",
    "differences": "Each benchmark against the reference",
    "scores": "Scores, and the same weighted as the reference's work",
    "reversals": "Changes of place: reweighted, the first leads the second",
    "separation": "Whether a task tells the models apart",
    "prediction": "How well the scores predict the outcomes of real use",
    "shares": "The share of each band",
}


@dataclass(frozen=True, kw_only=True)
class Runs:
    """What is known of models on the benchmarks."""

    results: Sequence[Path] = ()
    only_predicted: bool = False
    audits: Sequence[Path] = ()
    outcomes: Path | None = None

    def scores(self, benchmarks: Sequence[Benchmark], reference: Sequence[Work]) -> list[Scores]:
        if (self.audits or self.outcomes) and not self.results:
            raise InputError("--audit and --outcomes go with --results")
        models = [one for path in dict.fromkeys(self.results) for one in read_results(path)]
        ids = {task.id for one in benchmarks for task in one.work}
        if strays := [model.source for model in models if ids.isdisjoint(model.verdicts)]:
            raise InputError(f"{strays[0]} has no verdict on a task of these benchmarks")
        audits = list(map(AuditResults.read, self.audits))
        if any(ids.isdisjoint(audit.rows) for audit in audits):
            raise InputError("--audit is of other tasks than these benchmarks")
        flawed = frozenset(t for one in audits for t in one.rows if one.decided(t, "fix", "drop"))
        lined_up = (
            (b, b.comparison(models, only_predicted=self.only_predicted)) for b in benchmarks
        )
        return [
            Scores(one.name, comparison, one.work, reference, flawed if audits else None)
            for one, comparison in lined_up
            if comparison
        ]


def _share_rows(compared: Sequence[Dimension], sets: Mapping[str, Sequence[Work]]) -> Iterator[Row]:
    for dimension in (one for one in compared if one.scale != "concentration"):
        for name, work in sets.items():
            for band, estimate in shares_of(dimension, work).items():
                yield {"dimension": dimension.name, "band": band, "set": name, "share": estimate}


def _prediction_rows(scored: Sequence[Scores], path: Path, notes: list[str]) -> Iterator[Row]:
    outcomes, known = read_outcomes(path), {name for one in scored for name in one.plain}
    if len(known & outcomes.keys()) < FEWEST_MODELS:
        raise InputError(
            f"{path} must name {FEWEST_MODELS} or more of the models {', '.join(sorted(known))}"
        )
    if unknown := sorted(outcomes.keys() - known):
        notes.append(f"These models of --outcomes have no results: {some(unknown)}.")
    for one in scored:
        for view, scores in (("plain", one.plain), ("reweighted", one.reweighted)):
            if values := {name: score.value or 0 for name, score in scores.items()}:
                yield {"benchmark": one.name, "scores": view, **prediction(values, outcomes)}


def _write_subset(benchmark: Benchmark, reference: Sequence[Work], size: int, out: Path) -> str:
    """Writes tasks in the reference's proportions, and returns a sentence that says so."""
    if refusal := why_too_thin(benchmark.work, reference):
        return f"No subset of {benchmark.name} is written: {refusal}."
    weights, rng = weights_for(benchmark.work, reference), random.Random(0)
    taken, strata = (
        weights.subset(size),
        map_reduce(benchmark.work, stratum_of, lambda task: task.id),
    )
    chosen = {t for one, own in strata.items() for t in rng.sample(sorted(own), taken.get(one, 0))}
    dataset = benchmark.dataset
    tasks = {task.instance_id: task for task in dataset.tasks}
    export = Export(tasks, dataset.originals, benchmark.source, out / SUBSETS)
    path = export.chosen(file_name(benchmark.name), [name for name in tasks if name in chosen])
    off = percent(weights.distance(taken))
    return (
        f"{len(chosen):,} tasks of {benchmark.name} are in {path}. For an exact match of the work "
        f"that it covers, {off} of them would have to be of another kind, language or size."
    )


def _rows(contrasts: Sequence[Contrast], scored: Sequence[Scores]) -> Iterator[Work]:
    separation = {one.name: one.separation for one in scored}

    def banded(work: Work) -> Work:
        bands = {one.name: band for one in contrasts[0].dimensions if (band := one.band_of(work))}
        return replace(work, bands=bands)

    for work in map(banded, contrasts[0].reference):
        yield replace(work, has_like_task={one.name: one.has_task_like(work) for one in contrasts})
    for one in contrasts:
        for task in map(banded, one.tasks):
            yield replace(task, separates=separation.get(one.name, {}).get(task.id))


def profile(
    sources: Sequence[str],
    real: Reference,
    runs: Runs,
    *,
    subset: int | None,
    cache: Cache,
    out: Path | DefaultFolder,
    warn: Warn,
) -> Finished[dict[str, Any]]:
    """Returns a row for each task and each piece of the reference's work."""
    benchmarks, reference = read_benchmarks(sources, cache, warn), real.read(cache, warn)
    sets = {REFERENCE: reference, **{one.name: one.work for one in benchmarks}}
    # Ages count from the newest work, so that the same inputs always give the same result.
    newest = max((work.day for own in sets.values() for work in own if work.day), default=None)
    day = date.fromisoformat(newest) if newest else date.min
    compared = dimensions(day)
    contrasts = [Contrast(one.name, one.work, reference, compared) for one in benchmarks]
    scored, tables = runs.scores(benchmarks, reference), defaultdict[str, list[Row]](list)
    notes = [sentence for one in contrasts for sentence in one.sentences()]
    for contrast in contrasts:
        sizes: Row = {"benchmark": contrast.name, "tasks": len(contrast.tasks)}
        tables["overlap"].append({**sizes, "unmatched": contrast.unmatched})
        tables["differences"] += contrast.rows()
    for one in scored:
        tables["scores"] += one.rows()
        tables["reversals"] += one.reversals()
        tables["separation"] += one.separation_rows()
        notes += [*one.sentences(), *one.comparison.notes]
    tables["prediction"] += _prediction_rows(scored, runs.outcomes, notes) if runs.outcomes else ()
    tables["shares"] += _share_rows(compared, sets)
    figures = Figures([Table(name, title, tables[name]) for name, title in _TITLES.items()], notes)
    rows = list(map(asdict, _rows(contrasts, scored)))

    given = (*sources, *real.repos, *real.transcripts, *real.datasets)
    origin = RunInputs.of(*given, also_read=[*runs.results, *runs.audits, runs.outcomes])
    path = result_folder(out, f"{benchmarks[0].name}-profile", origin)
    run = {"command": "profile"}
    folder = Folder(path, run, None, [SUBSETS], origin.including(rows, figures.to_json(), subset))
    written = [_write_subset(one, reference, subset, path) for one in benchmarks] if subset else []
    summary = {"format": FORMAT, **figures.to_json()}
    folder.complete(rows, summary)
    # The shares are many, and the report draws them.
    printed = replace(figures, tables=[one for one in figures.tables if one.name != "shares"])
    outputs = [*written, f"Results: {path}"]
    return Finished(
        results=rows, summary=summary, folder=path, all_ran=True, figures=printed, outputs=outputs
    )
