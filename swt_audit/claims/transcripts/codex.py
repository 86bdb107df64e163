"""Reads Codex's session files ("rollouts")."""

import re
from typing import Any

from swt_audit.claims.transcripts.builder import Builder, command_text
from swt_audit.claims.transcripts.chat import add_item
from swt_audit.claims.transcripts.model import Command, Edit
from swt_audit.claims.transcripts.tool_results import Reply, as_object, exit_code_of, text_of

# Text that Codex itself sends in the user's role.
_INJECTED = re.compile(r"\s*(<([a-z]+_[a-z_]+|permissions|skill)[ >]|# AGENTS\.md)")
_SHELLS = {"shell", "shell_command", "exec_command", "exec", "write_stdin", "wait"}


def is_line(line: dict[str, Any]) -> bool:
    return "type" in line and isinstance(line.get("payload"), dict)


def is_prompt(line: dict[str, Any]) -> bool:
    payload = as_object(line.get("payload"))
    is_typed = payload.get("role") == "user" and not _INJECTED.match(text_of(payload["content"]))
    return is_typed or payload.get("type") == "task_started"


def _finished(payload: dict[str, Any]) -> dict[str, Any]:
    """Returns the record of a finished command, or an empty dict if the payload is not one."""
    item = as_object(payload.get("item")) if payload.get("type") == "item_completed" else payload
    return item if item.get("type") in ("CommandExecution", "exec_command_end") else {}


def read(given: list[dict[str, Any]], builder: Builder) -> str | None:
    """Feeds the lines to the builder, and returns the model's name.

    A file can record a command or a message in two ways. Only the fuller one is read.
    """
    lines, model = list(filter(is_line, given)), None
    has_records = any(_finished(line["payload"]) for line in lines)
    folder = next((line["payload"]["cwd"] for line in lines if "cwd" in line["payload"]), None)
    has_messages = any(line["payload"].get("role") == "assistant" for line in lines)
    for line in lines:
        payload = line["payload"]
        kind, item = payload.get("type"), as_object(payload.get("item"))
        if line["type"] == "turn_context":
            model = text_of(payload.get("model")) or model
        elif is_prompt(line):
            builder.prompt(payload.get("content"), line.get("timestamp"), folder)
        elif payload.get("role") == "assistant":
            builder.say(payload.get("content"))
        elif line["type"] == "response_item":
            is_shell = payload.get("name") in _SHELLS or kind == "local_shell_call"
            if not (has_records and is_shell):
                add_item(payload, builder)
        elif record := _finished(payload):
            output, status = text_of(record.get("aggregated_output")), record.get("status")
            code = exit_code_of(record.get("exit_code"))
            reply = Reply(output, code, is_refusal=status == "declined")
            builder.add(Command(command_text(record.get("command")), [reply]))
        elif item.get("type") == "FileChange" and item.get("status") == "completed":
            for path, change in as_object(item.get("changes")).items():
                builder.add(Edit(path, "", is_removal=as_object(change).get("type") == "delete"))
        elif not has_messages and (kind == "agent_message" or item.get("type") == "AgentMessage"):
            builder.say(payload.get("message") or item.get("content"))
    return model
