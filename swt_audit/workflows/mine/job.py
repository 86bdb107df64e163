"""Runs the tests of one change from a history, to make a task of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from swt_audit.auditing.context import CheckContext
from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import TaskError, is_transient
from swt_audit.engine.gold import GoldRuns
from swt_audit.engine.job import Job
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.locks import Lock
from swt_audit.source.changes import File
from swt_audit.workflows.mine.drop_reasons import Dropped, DropReason
from swt_audit.workflows.mine.harbor import harbor_files
from swt_audit.workflows.mine.history import Commit
from swt_audit.workflows.mine.statements.behaviour import Behaviour, behaviour_of
from swt_audit.workflows.mine.statements.checks import Demands
from swt_audit.workflows.mine.statements.writer import Statement
from swt_audit.workflows.mine.validation import validate_commit


@dataclass(frozen=True)
class Mined:
    task: Task
    lock: Lock
    statement: Statement
    commit: Commit
    harbor_files: Mapping[str, File]  # of its Harbor folder, but for those with its statement
    demands: Demands
    behaviour: Behaviour

    def row(self) -> dict[str, Any]:
        """Returns the task as a SWE-bench row, whose lists of tests are JSON text."""
        task = self.task
        names = ("instance_id", "repo", "base_commit", "patch", "test_patch", "problem_statement")
        return {
            name: getattr(task, name) for name in (*names, "hints_text", "created_at", "version")
        } | {
            "FAIL_TO_PASS": json.dumps(task.fail_to_pass),
            "PASS_TO_PASS": json.dumps(task.pass_to_pass),
            "environment_setup_commit": task.base_commit,
            "fix_commit": self.commit.sha,
            "statement_source": self.statement.source,
            "issue_numbers": list(self.statement.issues),
            "statement_leaks": list(self.statement.leaks),
            "statement_completed": self.statement.is_completed,
            "statement_model": self.statement.rewritten_by,
        }


@dataclass(frozen=True)
class Candidate:
    commit: Commit
    mined: Mined | None = None
    step: DropReason | None = None  # at which it was dropped
    detail: str = ""
    is_error: bool = False  # of the machine, the network or ours


@dataclass(frozen=True, kw_only=True)
class MineJob(Job[Candidate]):
    """Its task is a draft with no test lists. The statement is added on the coordinator."""

    commit: Commit
    for_harbor: bool
    has_request: bool = False  # so its statement need not be built from its tests

    @property
    def name(self) -> str:
        return self.commit.sha[:10]

    def run(self, session: Session, task: Task) -> Candidate:
        draft = PreparedTask(session.site(task, self.lock), session)
        task, lock = validate_commit(draft, self.lock)
        files = harbor_files(task, lock.environment, session) if self.for_harbor else {}
        gold = GoldRuns(draft.for_task(task), lock.environment)
        context = CheckContext(task, lambda: gold.prepared, gold)
        behaviour = Behaviour() if self.has_request else behaviour_of(context, gold)
        statement, demands = Statement("", ""), Demands.of(context)
        mined = Mined(task, lock, statement, self.commit, files, demands, behaviour)
        return Candidate(self.commit, mined)

    def failed(self, error: TaskError) -> Candidate:
        if isinstance(error, Dropped):
            return Candidate(self.commit, None, error.step, str(error))
        return Candidate(self.commit, None, DropReason.NOT_RUN, str(error), is_transient(error))
