"""`run`: grades fixes or generated tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swt_audit.benchmarks.facts import TaskMetadata, TaskTexts
from swt_audit.benchmarks.task import BadRow, Mode, Prediction, Task
from swt_audit.core.errors import InputError, Status
from swt_audit.core.settings import Settings, deciding
from swt_audit.engine.job import Job
from swt_audit.engine.pipeline import Listener, Workflow, execute
from swt_audit.engine.results.origin import RunInputs, task_contents
from swt_audit.engine.results.shards import choose_shard
from swt_audit.engine.session import Session
from swt_audit.grading.official_run import OfficialRun
from swt_audit.grading.result import Result
from swt_audit.grading.summary import Summary, summarise
from swt_audit.languages.locks import LockFile
from swt_audit.workflows.options import Options, Out, as_list, result_folder
from swt_audit.workflows.run.folder import ResultFolder
from swt_audit.workflows.run.grading import Graded
from swt_audit.workflows.run.job import RunJob
from swt_audit.workflows.run.official_files import OfficialFiles, OfficialWriter
from swt_audit.workflows.run.predictions import GOLD, Predictions, gather, numbered


@dataclass(frozen=True, kw_only=True)
class Run:
    results: list[Result]
    """One for each prediction, in the predictions' order."""
    summaries: list[Summary]
    """One for each model."""
    folder: Path | None = None
    official_reports: Sequence[Path] = ()

    @property
    def summary(self) -> Summary:
        """The summary of a run with one model."""
        if len(self.summaries) != 1:
            raise InputError(f"this run has {len(self.summaries)} models; read `summaries`")
        return self.summaries[0]

    @property
    def all_ran(self) -> bool:
        """False if the machine, the network or a bad row left some verdict null."""
        return all(
            row.resolved is not None or row.status is Status.INCONCLUSIVE for row in self.results
        )


class _RunWorkflow(Workflow[list[Graded], Result, Run]):
    def __init__(
        self,
        tasks: Sequence[Task | BadRow],
        predictions: Sequence[Prediction],
        mode: Mode,
        settings: Settings,
        out: tuple[Path, RunInputs] | None,
        official: OfficialFiles | None,
    ) -> None:
        known = {task.instance_id for task in tasks}
        matched = [one for one in predictions if one.instance_id in known]
        owners, patches = [one.instance_id for one in matched], list(map(vars, matched))
        self._shard, ours = choose_shard(settings, tasks, owners, patches, mode)
        self._tasks = [task for task in tasks if task.instance_id in ours]
        self.given = [one for one in matched if one.instance_id in ours]
        self._predictions = numbered(self.given)
        self._mode, self._settings, self._out = mode, settings, out
        self._folder: ResultFolder | None = None
        self._official = None
        if official:
            submitted = [
                *self._predictions,
                *(p for p in predictions if p.instance_id not in known),
            ]
            self._official = OfficialWriter(
                official, mode == "tests", self._tasks, submitted, deciding(settings)
            )
        self._results: dict[tuple[str, str], Result] = {}
        self.keeps_logs = True
        by_task, locks = defaultdict(list), LockFile.given(settings.environments)
        for prediction in self._predictions:
            by_task[prediction.instance_id].append(prediction)
        self.total = len(self._predictions)
        self.rounds = [
            [
                RunJob(task=task, lock=locks.find(task), predictions=own, mode=mode)
                for task in self._tasks
                if (own := by_task[task.instance_id])
            ]
        ]

    def begin(self, session: Session) -> None:
        if self._out:
            (path, origin), tasks = self._out, self._tasks
            patches = list(map(vars, self._predictions))
            origin = origin.including(task_contents(tasks), patches, deciding(self._settings))
            facts, texts = map(TaskMetadata.of, tasks), map(TaskTexts.of, tasks)
            self._folder = ResultFolder(
                path, self._mode, session.backend_name, facts, texts, self._shard, origin
            )

    def add(self, job: Job[list[Graded]], output: list[Graded]) -> Iterator[Result]:
        for prediction, (result, _) in zip(job.predictions, output, strict=True):
            if self._folder:
                self._folder.add(result, prediction.patch)
            if self._official:
                self._official.add(result)
            kept = (
                result if self.keeps_logs else replace(result, log="", _official_run=OfficialRun())
            )
            self._results[result.instance_id, result.model] = kept
            yield result

    def finish(self) -> Run:
        results = [self._results[one.instance_id, one.model] for one in self._predictions]
        is_tests, coverage = self._mode == "tests", self._settings.coverage
        summaries = summarise(results, len(self._tasks), tests=is_tests, coverage=coverage)
        if self._folder:
            self._folder.finish(results, summaries)
        return Run(
            results=[
                replace(row, model=one.model) for row, one in zip(results, self.given, strict=True)
            ],
            summaries=summaries,
            folder=self._folder.path if self._folder else None,
            official_reports=list(self._official.finish(results)) if self._official else (),
        )


def run(
    tasks: Iterable[Task | BadRow] | None = None,
    *,
    fixes: Predictions | None = None,
    tests: Predictions | None = None,
    settings: Settings | None = None,
    out: Out = None,
    on_result: Callable[[Result], object] | None = None,
    session: Session | None = None,
    keep_logs: bool = True,
    listener: Listener | None = None,
    official_files: OfficialFiles | None = None,
    **options: Any,
) -> Run:
    """Grades fixes or generated tests. With neither, it checks the gold patches.

    Predictions are files' paths, `Prediction` objects, or "gold". Those for other tasks are left
    out. With `out`, a result folder is written. `on_result` gets each row as it finishes. Logs
    are most of a row's size: without `keep_logs`, the returned rows have none.
    """
    if fixes is not None and tests is not None:
        raise InputError("give fixes or tests, not both")
    chosen, listener = Options(settings, session, options), listener or Listener(on_result)
    mode: Mode = "fixes" if tests is None else "tests"
    if chosen.settings.script and mode != "tests":
        raise InputError("a reproduction script is a generated test; give it with --tests")
    given = as_list(next(source for source in (tests, fixes, GOLD) if source is not None))
    selected = chosen.load(tasks).tasks
    predictions, known = gather(given, selected, mode), {task.instance_id for task in selected}
    unmatched = [one.instance_id for one in predictions if one.instance_id not in known]
    if len(unmatched) == len(predictions):
        example = f" (the first is for {unmatched[0]})" if unmatched else ""
        raise InputError(f"none of the predictions is for one of the chosen tasks{example}")
    if unmatched and tasks is None and not chosen.is_subset:
        first = f"{len(unmatched)}, first {unmatched[0]!r}"
        listener.note(f"left out predictions for unknown tasks ({first})", "warning")
    files = [one for one in given if not isinstance(one, Prediction)]
    origin = chosen.origin(*files)
    name = chosen.folder_name(mode, *(Path(file).name.split(".")[0] for file in files))
    with chosen.session() as opened:
        folder = (result_folder(out, name, origin), origin) if out else None
        workflow = _RunWorkflow(
            selected, predictions, mode, chosen.settings, folder, official_files
        )
        workflow.keeps_logs = keep_logs
        return execute(workflow, opened, listener)
