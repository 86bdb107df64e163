"""Grades one task's predictions. An error ends only one prediction."""

from dataclasses import dataclass, replace

from swt_audit.benchmarks.task import Mode, Task
from swt_audit.core.errors import TaskError
from swt_audit.engine.job import Job
from swt_audit.engine.output_cache import inputs_key
from swt_audit.engine.session import Session
from swt_audit.workflows.run.grading import Graded, TaskGrading, not_graded


@dataclass(frozen=True, kw_only=True)
class RunJob(Job[list[Graded]]):
    mode: Mode
    in_full: bool = True  # or else a fix's run may end at the first failure that settles it
    repaired: Task | None = None  # the task after an audit's repair, whose tests a reward counts
    builds: bool = False  # it makes the task ready to run, even if its rows are stored
    stores_rows = True

    def run(self, session: Session, task: Task) -> list[Graded]:
        key = inputs_key(self, session.settings, self.repaired and vars(self.repaired), self.mode)
        grading = session.warm(
            task, key, lambda: TaskGrading(replace(self, predictions=()), session, task)
        )
        graded = grading.results(self.predictions, in_full=self.in_full, builds=self.builds)
        if not self.is_lasting(graded):
            session.forget(key)
        session.is_portable &= grading.is_portable
        return graded

    def failed(self, error: TaskError) -> list[Graded]:
        return [Graded(not_graded(prediction, error)) for prediction in self.predictions]

    def inputs(self) -> object:
        given = self.mode, self.in_full, self.repaired and vars(self.repaired)
        return None if self.builds else given

    def is_lasting(self, output: list[Graded]) -> bool:
        return all(one.is_lasting for one in output)
