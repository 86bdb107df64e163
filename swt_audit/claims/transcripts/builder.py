"""Builds a transcript's turns from the prompts, text, tool calls and results that a reader finds.

Each harness has its own tools. They become commands or edits by their names and arguments.
"""

import re
import shlex
from datetime import UTC, datetime
from typing import Any

from swt_audit.claims.transcripts.model import Command, Edit, Message, Prompt, Step, Turn
from swt_audit.claims.transcripts.tool_results import Reply, as_object, parse_json, text_of

_EDIT_TOOL = re.compile(r"edit|write|patch|replace|create|insert|delete")
_RUNS_TESTS = re.compile(r"run_?(py)?tests?$")
_LOG = re.compile(r"\.(log|out|output|txt)$")
_PATH_KEYS = ("file_path", "path", "filePath", "notebook_path", "target_file")
_POLL_TOOLS = {"write_stdin", "wait", "bashoutput", "taskoutput"}
_SUBMIT_TOOLS = {"finish", "submit", "attempt_completion", "mark_task_complete"}
_SUB_AGENT_TOOLS = {"task", "agent", "delegate", "wait_agent"}
_SUBMIT_COMMAND = re.compile(
    r"\s*(submit\s*$|echo \W?(COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT_FINAL))"
)
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n((?:[-+ @].*\n|\n)*)")
_SCRIPTED_COMMAND = re.compile(r"""\b(?:cmd|command)"?:\s*("(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`)""")


def _first(arguments: dict[str, Any], *keys: str) -> Any:
    return next((arguments[key] for key in keys if arguments.get(key) is not None), None)


def patch_edits(patch: str) -> list[Edit]:
    """Parses a patch in the format of Codex's `apply_patch` tool."""

    def side(body: str, sign: str) -> str:
        return "\n".join(line[1:] for line in body.split("\n") if line[:1] in (sign, " "))

    return [
        Edit(path, None if verb == "Add" else side(body, "-"), side(body, "+"), verb == "Delete")
        for verb, path, body in _PATCHED_FILE.findall(patch + "\n")
    ]


def _edits(name: str, arguments: dict[str, Any]) -> list[Edit]:
    path = _first(arguments, *_PATH_KEYS)
    if not isinstance(path, str):
        return patch_edits(text_of(list(arguments.values())))
    if arguments.get("command") == "view":
        return []
    edits = []
    parts = arguments.get("edits")
    for part in map(as_object, parts if isinstance(parts, list) else [arguments]):
        old = text_of(_first(part, "old_string", "old_str", "oldString", "oldText"))
        new = _first(part, "new_string", "new_str", "newString", "newText")
        whole = new is None and _first(part, "file_text", "content")
        edits.append(Edit(path, None if whole else old, text_of(whole or new), "delete" in name))
    return edits


def _time_of(timestamp: Any) -> datetime | None:
    try:
        when = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    return when if when.tzinfo else when.replace(tzinfo=UTC)


def command_text(command: Any) -> str:
    return shlex.join(map(str, command)) if isinstance(command, list) else text_of(command)


class Builder:
    def __init__(self) -> None:
        self.turns: list[Turn] = [[]]
        self.prompts: list[list[Prompt]] = [[]]
        self._by_id: dict[str, Command | Edit | None] = {}
        self._waiting: list[Command | Edit | None] = []  # calls in order, for results with no id
        self._is_answered = False

    def prompt(self, content: Any, timestamp: Any = None, folder: Any = None) -> None:
        """Starts a new turn, unless the current one is empty."""
        if self.turns[-1]:
            self.turns.append([])
            self.prompts.append([])
        parts = content if isinstance(content, list) else ()
        has_image = any("image" in str(as_object(part).get("type")) for part in parts)
        self.prompts[-1].append(
            Prompt(text_of(content), _time_of(timestamp), has_image, text_of(folder))
        )

    def say(self, content: Any, *, is_closing: bool = False) -> None:
        """Adds a message of the agent's, without its reasoning."""
        text = text_of(content)
        if "think>" in text:  # servers may drop <think>, and a cut-off reply lacks </think>
            text = text.rpartition("</think>")[2].partition("<think>")[0]
        if text := text.strip().removeprefix("THOUGHT:").strip():
            self.turns[-1].append(Message(text, is_closing))

    def run(self, command: Any, call_id: Any = None) -> None:
        self.call("bash", {"command": command}, call_id)

    def add(self, step: Step) -> None:
        self.turns[-1].append(step)

    def _close(self, summary: Any) -> None:
        turn = self.turns[-1]
        if turn and isinstance(turn[-1], Message):
            turn[-1] = Message(turn[-1].text, is_closing=True)
        self.say(summary, is_closing=True)

    def _polled(self, handle: Any) -> Command | None:
        """Finds the running command with this handle, or the latest one if the handle is None."""
        announced = re.compile(rf"\bID:? {re.escape(str(handle))}\b")
        for step in reversed(self.turns[-1]):
            if isinstance(step, Command) and (
                handle is None or (step.replies and announced.search(step.replies[0].text, 0, 400))
            ):
                return step
        return None

    def _step(self, name: str, given: Any) -> Command | Edit | None:
        """Adds the steps for a tool call, and returns the one that its result belongs to."""
        arguments = as_object(given) or {"input": given}
        command = _first(arguments, "command", "cmd", "keystrokes")
        text = command_text(command)
        if name in _SUBMIT_TOOLS or _SUBMIT_COMMAND.match(text):
            self._close(_first(arguments, "message", "result", "summary"))
            return None
        if name in _POLL_TOOLS:
            handle = _first(arguments, "session_id", "cell_id", "bash_id", "task_id")
            return self._polled(handle)
        if _EDIT_TOOL.search(name):
            edits = _edits(name, arguments)
            self.turns[-1] += edits
            return edits[0] if edits else None
        if command is not None:
            if not text.strip() or str(arguments.get("is_input")).lower() == "true":
                return self._polled(None)
        elif name == "exec":  # a script that calls the real tools
            script = text_of(arguments.get("input"))
            self.turns[-1] += patch_edits(script.replace("\\n", "\n"))
            quoted = _SCRIPTED_COMMAND.findall(script)
            text = "\n".join(parse_json(one, default=one[1:-1]) for one in quoted)
        elif code := text_of(arguments.get("code")):
            text = code[1:] if code.startswith("!") else f"python -c {shlex.quote(code)}"
        elif _RUNS_TESTS.search(name):
            text = name
        elif "read" in name and _LOG.search(path := text_of(_first(arguments, *_PATH_KEYS))):
            text = shlex.join(["cat", path])
        if not (text or name in _SUB_AGENT_TOOLS):
            return None
        self.add(step := Command(text, is_delegated=not text))
        return step

    def call(self, name: Any, arguments: Any, call_id: Any = None) -> None:
        step = self._step(str(name).rpartition(".")[2].lower(), arguments)
        if self._is_answered:
            self._waiting, self._is_answered = [], False
        self._waiting.append(step)
        if call_id is not None:
            self._by_id[str(call_id)] = step

    def forget_unanswered(self) -> None:
        self._waiting = []

    @property
    def is_waiting(self) -> bool:
        return any(self._waiting) and not self._is_answered

    def answer(self, reply: Reply, call_id: Any = None) -> None:
        """Attaches a tool's result to its call: by id, or else to the oldest call that has none."""
        self._is_answered = True
        if call_id is not None and self._by_id:
            step = self._by_id.get(str(call_id))
        else:
            step = self._waiting.pop(0) if self._waiting else None
        if step:
            step.replies.append(reply)
