"""One generator over many issues. Whatever goes wrong ends only one of them."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from swt_audit.benchmarks.issues import Issue
from swt_audit.benchmarks.task import BadRow
from swt_audit.environments.lock_file import LockFile
from swt_audit.errors import Cancelled, InputError, SandboxError, Status, TaskError, fault_of_ours
from swt_audit.evaluation.assignment import Assignment
from swt_audit.evaluation.order import lanes
from swt_audit.evaluation.this_machine import ThisMachine
from swt_audit.execution.scheduler import run_in_lanes
from swt_audit.generation.ablations import Hints
from swt_audit.generation.brief import Attempt, Brief, Generated

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    instance_id: str
    generated: Generated
    is_error: bool = False  # no fault of the generator's, so it makes no prediction

    def row(self, system: str) -> dict[str, object]:
        attempt = self.generated.chosen
        return {
            "instance_id": self.instance_id,
            "model": system,
            "status": attempt.fault or "generated",
            "reason": attempt.reason,
            "warnings": list(attempt.warnings),
        }


@dataclass(frozen=True, kw_only=True)
class Batch:
    issues: Sequence[Issue | BadRow]
    hints_for: Callable[[str], Hints]
    generator: Callable[[Brief], Generated]
    machine: ThisMachine
    locks: LockFile
    context_tokens: int
    on_cancel: Callable[[], None] = lambda: None

    def _generated(self, issue: Issue | BadRow, assignment: Assignment) -> Generated:
        if isinstance(issue, BadRow):
            raise TaskError(Status.BAD_ROW, issue.reason)
        if not issue.problem_statement.strip():
            raise TaskError(Status.BAD_ROW, "it has no problem_statement")
        hints, services = self.hints_for(issue.instance_id), self.machine.services
        brief = Brief(issue, hints, services, assignment.offered, self.context_tokens)
        with self.machine.holding(assignment):
            return self.generator(brief)

    def _finished(self, issue: Issue | BadRow, assignment: Assignment) -> Finished:
        try:
            return Finished(issue.instance_id, self._generated(issue, assignment))
        except (Cancelled, InputError):
            raise
        except TaskError as error:
            failed = Generated(Attempt("", error.status, str(error)), log=error.log)
        except SandboxError as error:
            failed = Generated(Attempt("", Status.ENVIRONMENT_FAILED, str(error)))
        except Exception as error:  # a fault of ours must not cost the other issues
            _log.info("%s", issue.instance_id, exc_info=True)
            failed = Generated(Attempt("", Status.INTERNAL_ERROR, fault_of_ours(error)))
        return Finished(issue.instance_id, failed, is_error=True)

    def run(self, on_start: Callable[[str], object]) -> Generator[Finished, None, None]:
        issues: Mapping[str, Issue | BadRow] = {one.instance_id: one for one in self.issues}

        def work(assignment: Assignment) -> Finished:
            on_start(name := assignment.task.instance_id)
            return self._finished(issues[name], assignment)

        def cancel() -> None:
            self.machine.backends.cancel()
            self.on_cancel()

        tasks = (one.blank_task() if isinstance(one, Issue) else one for one in self.issues)
        waiting = lanes([Assignment(task, (), self.locks.find(task)) for task in tasks], {})
        with closing(run_in_lanes(waiting, work, self.machine.jobs, cancel)) as done:
            yield from done
        self.machine.cap.enforce()
