"""Reads what an audit's report shows."""

from dataclasses import dataclass, replace
from pathlib import Path

from more_itertools import map_reduce

from swt_audit.auditing.findings import Finding, Grader, TaskAudit
from swt_audit.core.cache import file_name
from swt_audit.core.lazy import lazy
from swt_audit.reports.pages.source import ReportSource
from swt_audit.workflows.audit.folder import BASELINE, repaired_rows
from swt_audit.workflows.audit.inputs import BaselineRow, read_baseline
from swt_audit.workflows.audit.summary import Answer, AuditSummary, answers_by_task, summarise


@dataclass(frozen=True)
class Audited:
    source: ReportSource
    other_baseline: Path | None = None  # in place of the one that the audit was given

    @lazy
    def tasks(self) -> list[TaskAudit]:
        rows = self.source.rows("results.jsonl", TaskAudit)
        if not self.holes or any(row.grader for row in rows):
            return rows
        # Release 0.1.0 named no grader, so a hole is known only for the task of its witness.
        shown = map_reduce(
            self.holes,
            lambda hole: Path(hole.witness or "").parent.name,
            lambda hole: hole.rule,
            tuple,
        )
        return [
            replace(row, grader=Grader(row.instance_id, shown.get(file_name(row.instance_id))))
            for row in rows
        ]

    @lazy
    def shared(self) -> list[TaskAudit]:
        """The grader's row, if it has findings."""
        return [row for row in self.source.rows("shared.jsonl", TaskAudit) if row.findings]

    @property
    def rows(self) -> list[TaskAudit]:
        """Each task's row, then the grader's."""
        return [*self.tasks, *self.shared]

    @property
    def holes(self) -> list[Finding]:
        return [finding for row in self.shared for finding in row.findings]

    @lazy
    def summary(self) -> AuditSummary:
        """It is made from the rows, so that it agrees with them whichever release wrote them."""
        return summarise(self.tasks, self.source.run.cutoff, self.source.run.sample)

    @lazy
    def answers(self) -> dict[str, dict[str, Answer]]:
        """What each check says, by task and kind."""
        return answers_by_task(self.tasks)

    @lazy
    def repaired(self) -> frozenset[str]:
        """The tasks whose repaired rows are in the folder."""
        return frozenset(repaired_rows(self.source.folder, self.source.inside))

    @lazy
    def baseline(self) -> list[BaselineRow] | None:
        if self.other_baseline:
            return read_baseline(self.other_baseline)
        return self.source.optional_rows(BASELINE, BaselineRow) or None
