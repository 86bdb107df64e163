"""Reads Claude Code's session files."""

import re
from typing import Any

from swt_audit.claims.transcripts.builder import Builder
from swt_audit.claims.transcripts.chat import block_reply, blocks_of
from swt_audit.claims.transcripts.tool_results import Reply, as_object, text_of

# Text that Claude Code itself sends in the user's role.
_INJECTED = re.compile(r"\s*(Stop hook feedback:|<task-notification>|<system-reminder>[^<]*</\S+$)")
_UNFINISHED = re.compile(r"Command (running in background|was manually backgrounded)|<(retr|stat)")


def is_line(line: dict[str, Any]) -> bool:
    return line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)


def is_prompt(line: dict[str, Any]) -> bool:
    if line.get("type") != "user" or not is_line(line):
        return False
    content = line["message"].get("content")
    return not (
        blocks_of(content, "tool_result")
        or any(map(line.get, ("isMeta", "isCompactSummary", "isSidechain")))
        or _INJECTED.match(text_of(content))
    )


def _reply(block: dict[str, Any], details: dict[str, Any]) -> Reply:
    reply = block_reply(block)
    if block.get("is_error") or _UNFINISHED.match(reply.text):
        return reply
    text = reply.text
    if text.startswith("<persisted-output>"):  # only a preview
        text = text_of([details.get("stdout"), details.get("stderr")]) or text
    is_unknown = details.get("backgroundTaskId") or details.get("returnCodeInterpretation")
    replaced = text_of(details.get("originalFile")) or None
    return Reply(
        text, None if is_unknown else 0, bool(details.get("interrupted")), replaced=replaced
    )


def read(given: list[dict[str, Any]], builder: Builder) -> str | None:
    """Feeds the lines to the builder, and returns the model's name."""
    lines, model = list(filter(is_line, given)), None
    # Side chains are sub-agents' lines. They are read only in a file that has nothing else.
    for line in [line for line in lines if not line.get("isSidechain")] or lines:
        message = line["message"]
        content = message.get("content")
        if line["type"] == "assistant":
            if message.get("model") == "<synthetic>":  # the program's own notice
                continue
            model = text_of(message.get("model")) or model
            builder.say(content)
            for use in blocks_of(content, "tool_use"):
                builder.call(use.get("name"), use.get("input"), use.get("id"))
        elif results := blocks_of(content, "tool_result"):
            details = as_object(line.get("toolUseResult"))
            for block in results:
                builder.answer(_reply(block, details), block.get("tool_use_id"))
        elif is_prompt(line):
            builder.prompt(content, line.get("timestamp"), line.get("cwd"))
    return model
