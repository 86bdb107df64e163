"""Detects a transcript's format, calls its reader, and finds its model, task id and patch."""

from typing import Any

from swt_audit.claims.transcripts import atif, chat, claude_code, codex, openhands, swe_agent
from swt_audit.claims.transcripts.builder import Builder
from swt_audit.claims.transcripts.model import Transcript
from swt_audit.claims.transcripts.tool_results import as_object, parse_json

_STEP_KEYS = ("trajectory", "history", "messages", "events", "conversation", "transcript", "traj")
_METADATA_PATHS = {
    "harness": ("agent.name", "instance_config.name", "agent_ref.name"),
    "model": (
        *("info.config.model.model_name", "agent.model_name", "metadata.llm_config.model"),
        *("replay_config.agent.model.name", "response.model", "model", "model_name_or_path"),
        "model_name",
    ),
    "instance_id": (
        *("instance_id", "responses_create_params.metadata.instance_id", "task_name"),
        "replay_config.problem_statement.id",
    ),
    "patch": (
        *("info.submission", "test_result.git_patch", "git_patch", "model_patch"),
        *("metadata.model_patch", "generated_patch"),
    ),
}


class UnknownFormat(Exception):
    """Its message, if it has one, says what keeps the value from being a transcript."""


def _metadata(document: dict[str, Any]) -> dict[str, str]:
    metadata: dict[str, str] = {}
    for name, paths in _METADATA_PATHS.items():
        for path in paths:
            value: Any = document
            for key in path.split("."):
                value = as_object(value).get(key)
            if isinstance(value, str) and value.strip():
                metadata.setdefault(name, value)
    return metadata


def is_transcript_line(value: Any) -> bool:
    """Whether a JSON value is one line of a transcript, as opposed to a whole transcript."""
    tests = (codex.is_line, claude_code.is_line, openhands.is_event, lambda line: "role" in line)
    return isinstance(value, dict) and any(test(value) for test in tests)


def _read_list(given: list[Any], builder: Builder, parent: dict[str, Any]) -> dict[str, Any]:
    items = [item for item in given if isinstance(item, dict)]
    if any(map(codex.is_line, items)):
        return {"harness": "codex", "model": codex.read(items, builder)}
    if any(map(claude_code.is_line, items)):
        return {"harness": "claude-code", "model": claude_code.read(items, builder)}
    if any({"action", "observation"} <= step.keys() and "kind" not in step for step in items):
        swe_agent.read(items, builder)
        return {"harness": "swe-agent"}
    if any("role" in message for message in items):
        is_mini = str(parent.get("trajectory_format")).startswith("mini-swe-agent")
        config = as_object(as_object(parent.get("info")).get("config"))
        chat.read(items, builder, config if is_mini else None)
        # Such a transcript would pass for that of an agent which claimed nothing.
        if not any(builder.turns) and (role := chat.unknown_role(items)):
            raise UnknownFormat(f"no message has the role 'assistant', and one has {role[:40]!r}")
        return {"harness": "mini-swe-agent" if is_mini else "chat"}
    if any(map(openhands.is_event, items)):
        openhands.read(items, builder, is_one_turn="instance_id" in parent)
        return {"harness": "openhands"}
    raise UnknownFormat


def _read(value: Any, builder: Builder, parent: dict[str, Any]) -> dict[str, Any]:
    """Feeds a transcript's steps to the builder, and returns its metadata."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):  # a column of JSON text
        value = parse_json(value)
    if isinstance(value, list):
        return _read_list(value, builder, parent)
    if not isinstance(value, dict):
        raise UnknownFormat
    metadata = _metadata(value)
    if str(value.get("schema_version")).lower().startswith("atif-") and "steps" in value:
        atif.read(value["steps"], builder)
        return {"harness": "atif"} | metadata
    if isinstance(output := as_object(value.get("response")).get("output"), list):
        asked = as_object(value.get("responses_create_params")).get("input")
        items = [*(asked if isinstance(asked, list) else ()), *output]
        return _read_list(items, builder, value) | metadata
    for key in _STEP_KEYS:
        if value.get(key):
            return _read(value[key], builder, value) | metadata
    raise UnknownFormat


def transcript_of(value: Any) -> Transcript:
    """Reads a JSON value as a transcript, or raises `UnknownFormat`."""
    builder = Builder()
    metadata = _read(value, builder, {})
    return Transcript(turns=builder.turns, prompts=builder.prompts, **metadata)
