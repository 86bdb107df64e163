"""Runs checks on one task, verifies their proofs and repairs, and makes the task's row."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from swt_audit.auditing.check import all_checks
from swt_audit.auditing.context import CheckContext
from swt_audit.auditing.drafts import CheckReport, DraftFinding, Note, Skipped
from swt_audit.auditing.experiments import ends_as_expected
from swt_audit.auditing.findings import GRADER, Finding, NotChecked
from swt_audit.auditing.plan import Plan
from swt_audit.auditing.repair.record import record_of
from swt_audit.auditing.repair.repairs import repaired, with_task
from swt_audit.auditing.state import GOLD_ERROR, OUT_OF_TIME, AuditState
from swt_audit.auditing.supplied_fixes import supplied_fixes
from swt_audit.auditing.witness import witness_files
from swt_audit.benchmarks.task import Task
from swt_audit.core.cache import file_name
from swt_audit.core.errors import GoldFails, SandboxError, Status, TaskError, as_task_error
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.line_counts import LineCounts
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.results.folder import marks_file
from swt_audit.engine.session import Session
from swt_audit.grading.marks import Marks
from swt_audit.languages.backends.choice import Site
from swt_audit.languages.base import Feature
from swt_audit.languages.locks import Lock
from swt_audit.languages.registry import language_of
from swt_audit.source.changes import File

GOLD_RUNS = "gold-runs"

_log = logging.getLogger(__name__)


def gold_log_path(folder: Path, instance_id: str) -> Path:
    return folder / GOLD_RUNS / f"{file_name(instance_id)}.log"


def _verified(context: CheckContext, draft: DraftFinding) -> CheckReport:
    """Runs a finding's proof. Where the check ran it too, the outcomes come from the store."""
    if context.gold is None:
        return replace(draft, proof=())
    match ends_as_expected(context.gold, *draft.proof):
        case None:
            return Skipped(f"a run to confirm {draft.rule} was cut short", partial=True)
        case False:
            return Note(f"{draft.kind}: a run refuted the rule {draft.rule}")
    return draft


@dataclass(frozen=True)
class TaskAuditor:
    """Adds to `state`. An error ends only one check."""

    task: Task
    lock: Lock | None
    plan: Plan
    surveys: Mapping[str, object]
    session: Session
    state: AuditState

    def examine(self, names: Sequence[str], *, may_run: bool) -> None:
        """Runs these checks. What they reported earlier, with less to go on, is replaced."""
        started, state = time.monotonic(), self.state
        context = self._context(may_run=may_run)
        for name in names:
            state.reported[name] = []
            state.errors.pop(name, None)
            reports, error = self._run_check(name, context)
            for report in reports:
                self._add(name, context, report, may_repair=may_run or self.plan.is_static)
            if error:
                state.fail(name, str(error))
        if may_run:
            state.not_run.difference_update(names)
        state.seconds += time.monotonic() - started

    def _prepared_for_reading(self) -> PreparedTask:
        task, backends = self.task, self.session.backends
        if not (task.repo and task.base_commit and task.patch):
            reason = "its tree or its gold patch is only to be had by running its image"
            raise TaskError(Status.UNSUPPORTED, reason)
        return PreparedTask(Site(task, backends.default, backends.tree_of(task)), self.session)

    def _context(self, *, may_run: bool) -> CheckContext:
        task, session = self.task, self.session
        context = CheckContext(
            task, self._prepared_for_reading, plan=self.plan, surveys=self.surveys
        )
        context.has_own_grader = language_of(task, session.cache).has_own_grader
        context.why_not_run = "--static runs nothing" if self.plan.is_static else OUT_OF_TIME
        if not may_run:
            return context
        log, marks = "", Marks()
        try:
            prepared = PreparedTask(session.site(task, self.lock), session)
            context.open_prepared = lambda: prepared
            context.gold, context.why_not_run = prove(prepared, self.lock)[0], ""
        except (TaskError, SandboxError) as error:
            context.why_not_run = self.state.errors[GOLD_ERROR] = str(error)
            context.gold_fails, log = isinstance(error, GoldFails), getattr(error, "log", "")
        if context.gold:
            log = context.gold.after().outcome.log
            with suppress(TaskError, SandboxError):  # they are only for the report
                # Counters take a run of their own, which the weak check makes in any case.
                has_counters = prepared.has(Feature.COUNTERS) and self.plan.includes("weak")
                marks = (LineCounts(context.gold) if has_counters else context.gold).marks()
        path = gold_log_path(Path(), task.instance_id)
        self.state.files[str(path)] = File(log.encode(errors="replace"))
        self.state.files[str(path.with_suffix(".marks"))] = File(marks_file(marks))
        return context

    def _run_check(
        self, name: str, context: CheckContext
    ) -> tuple[list[CheckReport], TaskError | None]:
        """Returns what it reported, and the error that ended it early, if one did."""
        check, reports = all_checks()[name], []
        earlier = len(self.session.transient_errors)
        try:
            for report in check.run(context):
                if isinstance(report, DraftFinding):
                    draft = replace(report, kind=report.kind or check.adds_to or name)
                    report = _verified(context, draft)
                reports.append(report)
            # To a check, such a run seems to show nothing.
            if len(self.session.transient_errors) > earlier:
                again = "timed out or was killed; the same command tries it again"
                raise TaskError(Status.INCONCLUSIVE, f"a run of the check `{name}` {again}")
        except Exception as error:
            _log.debug("%s, %s", self.task.instance_id, name, exc_info=True)
            return reports, as_task_error(error)
        return reports, None

    def _add(
        self, name: str, context: CheckContext, report: CheckReport, *, may_repair: bool
    ) -> None:
        reported = self.state.reported[name]
        if isinstance(report, Skipped):
            kind = all_checks()[name].adds_to or name
            reported.append(NotChecked(kind, report.reason, report.partial))
        elif not isinstance(report, DraftFinding):
            reported.append(report)
        elif self.plan.includes(report.kind):
            finding = self._finding(context, report)
            if may_repair and not finding.waiver:
                finding = replace(finding, repair=self._repair(name, context, report))
            if report.is_shared:
                self.state.shared.append(finding)
            else:
                reported.append(finding)

    def _repair(self, check: str, context: CheckContext, draft: DraftFinding) -> str | None:
        """Applies and verifies the finding's repair. Returns its description if that succeeds."""

        def check_again(mended: CheckContext) -> list[DraftFinding]:
            # An error is passed on: a check that broke off has not shown a finding to be gone.
            return [one for one in all_checks()[check].run(mended) if isinstance(one, DraftFinding)]

        if draft.repair is None:
            return None
        try:
            original, repairs = context.prepared.task, self.state.repairs
            so_far = replace(original, **repairs) if repairs else None
            mended = repaired(context, so_far, draft, check_again)
            if mended and mended is not so_far and (gold := with_task(context, mended).gold):
                self.state.after_repair = [one.resolved for one in supplied_fixes(self.plan, gold)]
        except Exception as error:
            self.session.transient_errors.append(reason := str(as_task_error(error)))
            _log.info("%s, repair of %s: %s", self.task.instance_id, draft.rule, reason)
            return None
        if mended is None:
            return None
        repairs |= {name: new for name, new in vars(mended).items() if new != vars(original)[name]}
        self.state.repair = record_of(context, mended)
        return "that of another finding" if mended is so_far else draft.repair.description

    def _finding(self, context: CheckContext, draft: DraftFinding) -> Finding:
        name, folder, state = self.task.instance_id, None, self.state
        if draft.proof and context.gold:
            folder = state.new_witness_folder(name, f"{draft.kind}-{draft.rule}")
            files = witness_files(context.gold, draft)
            state.files |= {f"{folder}/{path}": file for path, file in files.items()}
        finding = Finding(
            kind=draft.kind,
            evidence="witnessed" if folder else "suspected",
            summary=draft.summary,
            witness=folder,
            rule=draft.rule,
            about=draft.about,
            model_labelled=draft.model_labelled,
            difference=draft.difference,
        )
        owner = GRADER if draft.is_shared else name
        covering = (one.reason for one in self.plan.waivers if one.covers(owner, finding))
        return replace(finding, waiver=next(covering, None))
