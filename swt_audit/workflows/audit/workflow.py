"""Which checks an audit runs on which tasks, in what order, and what it writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from swt_audit.auditing.check import all_kinds, chosen_checks
from swt_audit.auditing.decisions import decisive_findings
from swt_audit.auditing.findings import NotChecked, TaskAudit, grader_row
from swt_audit.auditing.plan import Plan
from swt_audit.auditing.state import AuditState
from swt_audit.benchmarks.facts import TaskTexts
from swt_audit.benchmarks.task import BadRow, Task
from swt_audit.core.settings import deciding
from swt_audit.engine.job import Job
from swt_audit.engine.pipeline import Workflow
from swt_audit.engine.results.origin import RunInputs, task_contents
from swt_audit.engine.results.outputs import remove_output
from swt_audit.engine.results.shards import choose_shard
from swt_audit.engine.session import Session
from swt_audit.languages.locks import LockFile
from swt_audit.workflows.audit.export import Export
from swt_audit.workflows.audit.folder import AuditFolder
from swt_audit.workflows.audit.inputs import BaselineRow
from swt_audit.workflows.audit.job import AuditJob
from swt_audit.workflows.audit.summary import AuditSummary, summarise


@dataclass(frozen=True, kw_only=True)
class Audit:
    results: list[TaskAudit]
    """One for each task, in the tasks' order."""
    summary: AuditSummary
    shared: TaskAudit
    """The findings in a grader that several tasks share."""
    folder: Path
    exports: str = ""
    """A sentence that names the files of kept and repaired tasks."""
    tripped: Sequence[str] = ()
    """The findings that `fail_on` names."""

    @property
    def all_ran(self) -> bool:
        """False if some task could not be read or run."""
        return not any(row.error for row in self.results)


@dataclass(frozen=True, kw_only=True)
class AuditOutput:
    """Where an audit is written, and what its summary takes."""

    export: Export
    origin: RunInputs
    cutoff: date | None
    sample: int
    split: str = ""  # of a dataset
    baseline: Sequence[BaselineRow] = ()


def _unread(row: BadRow) -> TaskAudit:
    gaps = tuple(NotChecked(kind, row.reason) for kind in all_kinds())
    return TaskAudit(
        instance_id=row.instance_id, decision="unknown", not_checked=gaps, error=row.reason
    )


class AuditWorkflow(Workflow[AuditState, TaskAudit, Audit]):
    def __init__(
        self,
        tasks: Sequence[Task | BadRow],
        plan: Plan,
        budget: float | None,
        session: Session,
        output: AuditOutput,
    ) -> None:
        self._plan, self._output = plan, output
        self.budget = None if plan.is_static else budget
        owners = [task.instance_id for task in tasks]
        self._shard, ours = choose_shard(session.settings, tasks, owners, plan.deciding())
        self._tasks = [task for task in tasks if task.instance_id in ours]
        self.total = len(self._tasks)
        checks = chosen_checks(plan)
        running = set() if plan.is_static else {n for n in checks if checks[n].cost != "none"}
        self._states = {name: AuditState(set(running)) for name in ours}
        # Over every shard's tasks, so that a row does not depend on how they were split.
        readable = [task for task in tasks if isinstance(task, Task)]
        self._surveys = {
            n: c.survey(readable, plan, session.cache) for n, c in checks.items() if c.survey
        }
        self._locks = LockFile.given(session.settings.environments)
        self._attempts = defaultdict(list)
        for attempt in plan.attempts:
            if attempt.patch.strip() and not attempt.fault:
                self._attempts[attempt.instance_id].append(attempt)
        if self.budget is None:
            self.rounds = [self._jobs(list(checks), may_run=not plan.is_static)]
        else:
            # What needs no trial comes first, and is not timed: it stands if the budget runs out.
            by_cost = (
                [n for n in checks if checks[n].cost == cost] for cost in ("low", "medium", "high")
            )
            self.rounds = [self._jobs([name for name in checks if name != "review"], may_run=False)]
            self.rounds += (self._jobs(names, may_run=True) for names in by_cost if names)
        self._jobs_left = Counter(job.name for jobs in self.rounds for job in jobs)

    def _jobs(self, checks: Sequence[str], *, may_run: bool) -> list[AuditJob]:
        return [
            AuditJob(
                task=task,
                lock=self._locks.find(task),
                predictions=(attempts := self._attempts[task.instance_id]),
                checks=checks,
                may_run=may_run,
                plan=self._plan.for_task(task.instance_id, attempts),
                surveys={
                    name: found.get(task.instance_id) for name, found in self._surveys.items()
                },
                state=self._states[task.instance_id],
                is_whole=self.budget is None,
            )
            for task in self._tasks
        ]

    def begin(self, session: Session) -> None:
        output, tasks = self._output, self._tasks
        origin = output.origin.including(task_contents(tasks), deciding(session.settings))
        described = (map(TaskTexts.of, tasks), output.export.source, output.cutoff, output.sample)
        self._folder = AuditFolder(
            output.export.out, session.backend_name, origin, *described, self._shard, output.split
        )
        self._folder.write_baseline(output.baseline)

    def add(self, job: Job[AuditState], output: AuditState) -> Iterator[TaskAudit]:
        self._folder.write_files(output.files)
        # In place, since the task's later jobs hold this state.
        vars(self._states[job.name]).update(vars(output), files={})
        self._jobs_left[job.name] -= 1
        if not self._jobs_left[job.name]:
            row = self._row(job.task)
            self._folder.append(row.to_json())
            yield row.under(self._folder.path)

    def _row(self, task: Task | BadRow) -> TaskAudit:
        if isinstance(task, BadRow):
            return _unread(task)
        row = self._states[task.instance_id].row(task, self._plan)
        if row.repair is None:
            return row
        original = self._output.export.digest_of(task.instance_id)
        return replace(row, repair=replace(row.repair, original=original))

    def _shared(self) -> TaskAudit:
        """Returns the graders' holes, each once, and removes the witnesses of their repeats."""
        found = [one for task in self._tasks for one in self._states[task.instance_id].shared]
        row = grader_row(found)
        for witness in {one.witness for one in found} - {one.witness for one in row.findings}:
            remove_output(self._folder.path / str(witness))
        return row

    def finish(self) -> Audit:
        output, path, export = self._output, self._folder.path, self._output.export
        rows, shared = list(map(self._row, self._tasks)), self._shared()
        summary = summarise(rows, output.cutoff, output.sample)
        mended, partly = dict[str, Task](), dict[str, Task]()
        for task, row in zip(self._tasks, rows, strict=True):
            if isinstance(task, Task) and (state := self._states[task.instance_id]).repairs:
                is_whole = all(one.repair for one in decisive_findings(row.findings))
                # An unfinished check may still find more.
                is_whole &= row.decision == "fix" and state.is_finished
                (mended if is_whole else partly)[task.instance_id] = replace(task, **state.repairs)
        kept = export.chosen("kept", [row.instance_id for row in rows if row.decision == "keep"])
        repaired, count = export.repaired(mended)
        if partly:
            export.repaired(partly, "partly-repaired")
        self._folder.finish(rows, shared, summary)
        return Audit(
            results=[row.under(path) for row in rows],
            summary=summary,
            shared=shared.under(path),
            folder=path,
            exports=f"The kept tasks are in {kept.name}, and {count} more, mended, "
            f"in {repaired.name}",
        )
