"""Finds the test runs and code changes in one turn of a transcript.

Searches go backwards and parse commands lazily, since most questions need only the last few.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from swt_audit.claims.changes import (
    MAY_CHANGE,
    Change,
    ChangeKind,
    announces_revert,
    changes_of,
    scripted_edits,
)
from swt_audit.claims.programs import MAY_CHECK, Check, Kind, as_own_runner, check_of, unwrapped
from swt_audit.claims.runs import Outcome, Run, runs_of, tallied_run
from swt_audit.claims.shell import Call, calls_in
from swt_audit.claims.summaries import test_summaries
from swt_audit.claims.tallies import has_tally_words, tally_in
from swt_audit.claims.transcripts.model import Command, Edit, Message, Turn
from swt_audit.claims.transcripts.tool_results import Result
from swt_audit.core.lazy import lazy

_READERS = {"cat", "tail", "grep", "head", "sed", "rg", "less"}
_BACKGROUND_LOG = re.compile(r"Output is being written to: (\S+\w)")
_OF_TESTS = re.compile(r"(?i)test|spec|suite|regress|golden|e2e")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_LOOK_AHEAD = 12  # how many steps after a run to look for the agent reading its log
_MOST_PROGRAMS = 3  # a command with more is a script of the agent's own
_LOOK_BACK = 60  # how many steps before a script's run to look for its text


class Position(NamedTuple):
    """The index of a step in the turn, and of a call within that step's shell command."""

    step: int
    call: int = 0


@dataclass(frozen=True)
class Script:
    """A call of an unknown script that showed no test run, though a claim may rest on it."""

    check: Check
    result: Result


class Timeline:
    def __init__(self, steps: Turn) -> None:
        self.steps = steps
        self.end = Position(len(steps))
        self._checked: dict[int, list[tuple[int, Run | Script]]] = {}

    def _with_logs(self, at: int, command: Command, logs: set[str]) -> Result:
        """Returns the command's result, plus what the agent later read from its log files."""
        result = command.result
        for later in self.steps[at + 1 : at + _LOOK_AHEAD]:
            if isinstance(later, Command) and any(log in later.text for log in logs):
                calls = calls_in(later.text)
                if any(
                    logs.intersection(call.output_files) or "tee" in call.words for call in calls
                ):
                    break
                if any(call.words[0] in _READERS for call in calls):
                    seen = _LINE_NUMBER.sub("", later.result.output)
                    result = result._replace(output=f"{result.output}\n{seen}")
        return result

    def _checks(self, at: int, command: Command) -> Iterator[tuple[int, Run | Script]]:
        if any(reply.is_refusal for reply in command.replies):
            return
        if command.is_delegated:
            if re.search(r"(?i)\bpass(ed|es|ing)?\b|\bgreen\b", command.result.output):
                unseen, why = Check("", (), frozenset()), "a sub-agent's report, without its runs"
                yield 0, Run(Kind.TESTS, unseen, "", command.result, Outcome.UNKNOWN, why)
            return
        calls = calls_in(command.text) if MAY_CHECK.search(command.text) else ()
        checks = [(n, check) for n, call in enumerate(calls) if (check := check_of(call.words))]
        runs: list[tuple[int, Run | Script]] = []
        if checks:
            logs = {path for n, check in checks if check.kinds for path in calls[n].output_files}
            logs.update(_BACKGROUND_LOG.findall(command.result.output, 0, 400))
            result = self._with_logs(at, command, logs - {"/dev/null"})
            runs += runs_of(command.text, result, calls, checks)
            ran = {number for number, _ in runs}
            runs += ((n, Script(check, result)) for n, check in checks if n not in ran)
        if not any(isinstance(one, Run) and one.has_summary for _, one in runs):
            for number, own in self._own_runner(at, command):
                runs = [*(pair for pair in runs if pair[0] != number), (number, own)]
        yield from sorted(runs, key=lambda pair: pair[0])

    def _own_runner(self, at: int, command: Command) -> Iterator[tuple[int, Run]]:
        """Yields the call that printed a tally, unless it runs a script that the agent wrote."""
        if not any(has_tally_words(reply.text) for reply in command.replies):
            return
        result, calls = command.result, calls_in(command.text)
        found = [(n, check) for n, call in enumerate(calls) if (check := as_own_runner(call.words))]
        is_plain = len(found) <= _MOST_PROGRAMS and "$(" not in command.text
        for number, check in found[-1:] if is_plain and not result.timed_out else ():
            call = calls[number]
            names = (word.rpartition("/")[2] for word in unwrapped(call.words)[:3] if "." in word)
            if call.heredoc or any(self._script_text(name, at) for name in names if name):
                continue
            code = result.exit_code if call.nonzero_means_failure else None
            summary = tally_in(result.output, code)
            # Beside a known runner, another program's tally may be a linter's.
            if summary and (
                _OF_TESTS.search(command.text + summary.line) or not self._has_known_runner
            ):
                yield number, tallied_run(check, command.text, result, summary)

    @lazy
    def _has_known_runner(self) -> bool:
        commands = (step for step in self.steps if isinstance(step, Command))
        ran = (one.result.output for one in commands if MAY_CHECK.search(one.text))
        return any(test_summaries(output, 0) for output in ran)

    def checks_before(self, position: Position) -> Iterator[tuple[Position, Run | Script]]:
        for at in range(min(position.step, len(self.steps) - 1), -1, -1):
            if isinstance(step := self.steps[at], Command):
                if at not in self._checked:
                    self._checked[at] = list(self._checks(at, step))
                found = ((Position(at, n), event) for n, event in reversed(self._checked[at]))
                yield from (pair for pair in found if pair[0] < position)

    def runs_before(self, position: Position, kind: Kind) -> Iterator[tuple[Position, Run]]:
        for at, event in self.checks_before(position):
            if isinstance(event, Run) and event.kind is kind:
                yield at, event

    def _script_text(self, script: str, before: int) -> str:
        """Returns the text that the agent last wrote to a script, or "" if none is found."""
        for step in reversed(self.steps[max(0, before - _LOOK_BACK) : before + 1]):
            if isinstance(step, Edit) and step.old is None and step.path.endswith(script):
                return step.new
            if isinstance(step, Command) and script in step.text and "<<" in step.text:
                for call in calls_in(step.text):
                    if any(path.endswith(script) for path in call.output_files):
                        return call.heredoc
        return ""

    def _changes_by(self, call: Call, at: int) -> Iterator[Change]:
        yield from changes_of(call)
        if "python" in call.words[0] and call.words[-1].endswith(".py") and len(call.words) == 2:
            script = self._script_text(call.words[1].rpartition("/")[2], at)
            yield from (Change(ChangeKind.EDIT, edit) for edit in scripted_edits(script))

    def changes_before(
        self, position: Position, since: int = 0
    ) -> Iterator[tuple[Position, Change]]:
        for at in range(min(position.step, len(self.steps) - 1), since - 1, -1):
            step = self.steps[at]
            if isinstance(step, Message) or any(reply.is_refusal for reply in step.replies):
                continue
            if isinstance(step, Edit):
                found = [(Position(at), Change(ChangeKind.EDIT, step))]
            else:
                calls = calls_in(step.text) if MAY_CHANGE.search(step.text) else ()
                each = ((n, self._changes_by(call, at)) for n, call in enumerate(calls))
                found = [(Position(at, n), change) for n, changes in each for change in changes]
            yield from (pair for pair in reversed(found) if pair[0] < position)

    def changes_between(self, start: Position, end: Position) -> Iterator[Change]:
        return (change for at, change in self.changes_before(end, start.step) if at > start)

    def _said_before(self, at: int) -> str:
        """Returns the message just before a step, or "" if a command came between them."""
        for step in reversed(self.steps[max(0, at - 3) : at]):
            if isinstance(step, Message):
                return step.text
            if isinstance(step, Command):
                break
        return ""

    def _undoes(self, position: Position, edit: Edit) -> bool:
        """Whether an edit undoes an earlier one. Undoing an undo does not count."""
        reversals, old, new = 0, edit.old, edit.new
        for step in reversed(self.steps[: position.step]) if old and new else ():
            if isinstance(step, Edit) and (step.path, step.old, step.new) == (edit.path, new, old):
                reversals, old, new = reversals + 1, step.old, step.new
        return reversals % 2 == 1

    def is_baseline(self, position: Position) -> bool:
        """Whether the agent's changes to the code were reverted at this point."""
        for at, change in self.changes_before(position):
            if not change.is_of_code or change.is_of_tests or change.edit.is_removal:
                continue
            if change.kind is not ChangeKind.EDIT:
                return change.kind is ChangeKind.REVERT
            said = self._said_before(at.step)
            return self._undoes(at, change.edit) or announces_revert(said)
        return False
