"""Reads OpenHands' event lists, in both the classic format and that of its SDK."""

from typing import Any

from swt_audit.claims.transcripts.builder import Builder
from swt_audit.claims.transcripts.chat import is_nudge
from swt_audit.claims.transcripts.tool_results import Reply, as_object, exit_code_of, text_of

_TOOLS = {"run": "bash", "run_ipython": "ipython", "edit": "edit", "write": "write"}


def is_event(event: dict[str, Any]) -> bool:
    is_classic = any(isinstance(event.get(key), str) for key in ("action", "observation"))
    return is_classic or str(event.get("kind")).endswith("Event")


def _reply(content: Any, fields: dict[str, Any]) -> Reply:
    metadata = as_object(fields.get("metadata"))
    code = exit_code_of(fields.get("exit_code", metadata.get("exit_code")))
    text = text_of(content)
    is_refusal = text.startswith("ERROR:") or (code is None and bool(fields.get("is_error")))
    return Reply(text, code, bool(fields.get("timeout")) or code == -1, is_refusal)


def _classic(event: dict[str, Any], builder: Builder, *, is_first: bool, is_one_turn: bool) -> None:
    if "observation" in event:
        fields = event | as_object(event.get("extras"))
        builder.answer(_reply(event.get("content"), fields), event.get("cause"))
        return
    action, arguments = event.get("action"), as_object(event.get("args")) or event
    if event.get("source") == "user" or (is_first and "source" not in event):
        if action == "message" and not (is_one_turn or is_nudge(text_of(arguments["content"]))):
            builder.prompt(arguments["content"], event.get("timestamp"))
    elif action == "message":
        builder.say(arguments.get("content"))
    elif action not in ("system", "think"):
        builder.say(arguments.get("thought"))
        if action == "finish":
            builder.call("finish", {"message": arguments.get("final_thought")})
        else:
            tool = _TOOLS.get(str(action))
            builder.call(tool, arguments if tool else {}, event.get("id"))


def _sdk(event: dict[str, Any], builder: Builder) -> None:
    match event["kind"]:
        case "MessageEvent":
            text = text_of(event["llm_message"].get("content"))
            if event.get("source") == "agent":
                builder.say(text)
            elif event.get("source") == "user" and not is_nudge(text):
                builder.prompt(text, event.get("timestamp"))
        case "ActionEvent":
            builder.say(event.get("thought"))
            arguments = event.get("action") or as_object(event.get("tool_call")).get("arguments")
            builder.call(event.get("tool_name"), arguments, event.get("id"))
        case "ObservationEvent":
            seen = event["observation"]
            content = seen.get("content") or seen.get("output")
            builder.answer(_reply(content, seen), event.get("action_id"))
        case "UserRejectObservation":
            builder.answer(Reply("", is_refusal=True), event.get("action_id"))


def read(events: list[dict[str, Any]], builder: Builder, *, is_one_turn: bool) -> None:
    """Feeds the events to the builder. With `is_one_turn`, classic user messages start no turn."""
    for number, event in enumerate(events):
        if "kind" in event:
            _sdk(event, builder)
        else:
            _classic(event, builder, is_first=not number, is_one_turn=is_one_turn)
