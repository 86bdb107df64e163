"""An interactive shell in a task's environment."""

import os
import shutil
import termios
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from swt_audit.benchmarks.task import Task
from swt_audit.core.errors import GoldFails, InputError, TaskError
from swt_audit.engine.environments.prove import prove
from swt_audit.engine.prepared_task import PreparedTask
from swt_audit.engine.session import Session
from swt_audit.languages.common.files import Files
from swt_audit.languages.environment import Environment
from swt_audit.languages.locks import LockFile
from swt_audit.languages.python.launch import launch_terminal
from swt_audit.source.changes import Changes
from swt_audit.source.patches.refusal import PatchRefused


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """Restores the terminal's settings afterwards, since a killed shell leaves it in raw mode."""
    before = termios.tcgetattr(0) if os.isatty(0) else None
    try:
        yield
    finally:
        if before:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


@dataclass(frozen=True)
class TaskShell:
    prepared: PreparedTask
    environment: Environment
    gold_failure: str = ""  # why gold fails here, if it does; the shell helps to debug that

    @classmethod
    def open(cls, task: Task, session: Session) -> "TaskShell":
        given_lock = LockFile.given(session.settings.environments).find(task)
        prepared = PreparedTask(session.site(task, given_lock), session)
        if prepared.language.has_own_grader:
            raise InputError("this task has its own verifier; open its image with `docker run -it`")
        try:
            return cls(prepared, prove(prepared, given_lock)[0].environment)
        except GoldFails as error:
            return cls(prepared, error.environment, str(error))

    @property
    def test_commands(self) -> list[str]:
        prepared = self.prepared
        files, command = Files(prepared.tree, prepared.tests), prepared.language.plain_command
        commands = (command(self.environment, files, path) for path in prepared.graded_files)
        return list(dict.fromkeys(commands))

    def changes(self, fix: str, *, with_tests: bool) -> Changes:
        """Returns the files to lay over the base commit: the fix, and perhaps the gold tests."""
        prepared = self.prepared
        if with_tests and fix == prepared.task.patch:
            return prepared.fix_and_tests
        try:
            changes = prepared.patcher.apply_with_repairs(fix).changes if fix else {}
        except PatchRefused as refusal:
            raise InputError(f"--fix does not apply to the task's tree: {refusal}") from refusal
        return prepared.with_gold_tests(changes) if with_tests else changes

    def run(self, changes: Changes, command: str | None) -> int:
        """Runs bash and returns its exit status. With no command or terminal, it reads stdin."""
        prepared, is_interactive = self.prepared, command is None and os.isatty(0)
        variables = {}
        if is_interactive:
            columns, rows = shutil.get_terminal_size()
            command = rf"stty cols {columns} rows {rows}; PS1='(task) \w\$ ' exec bash --norc"
            variables["TERM"] = os.environ.get("TERM", "xterm")
        argv = ["bash"] if command is None else ["bash", "-c", command]
        trial = prepared.trial(self.environment, changes, (), prepared.limits())
        with _terminal_restored():
            launch = partial(
                launch_terminal, argv=argv, variables=variables, is_interactive=is_interactive
            )
            done = prepared.session.executor.run_command(
                trial, prepared.backend, launch, is_attached=True, is_interactive=is_interactive
            )
        if done.stopped:
            raise TaskError(done.stopped, f"the shell was ended ({done.stopped}); see --memory")
        return done.exit_code if done.exit_code >= 0 else 128 - done.exit_code
