"""Reads Harbor's Agent Trajectory Interchange Format (ATIF)."""

from typing import Any

from swt_audit.claims.transcripts.builder import Builder
from swt_audit.claims.transcripts.chat import is_nudge
from swt_audit.claims.transcripts.tool_results import Reply, as_object, text_of


def _reply(result: dict[str, Any]) -> Reply:
    is_error = as_object(result.get("extra")).get("tool_result_is_error")
    return Reply(text_of(result.get("content")), 0 if is_error is False else None)


def _agent_step(step: dict[str, Any], builder: Builder) -> None:
    text, calls = text_of(step.get("message")), step.get("tool_calls") or []
    results = as_object(step.get("observation")).get("results") or []
    if not calls and "commands" in (plan := as_object(text)):  # Terminus answers in JSON
        text, calls = text_of(plan.get("analysis")), [{"arguments": c} for c in plan["commands"]]
    builder.say(text)
    builder.forget_unanswered()
    typed = [as_object(call.get("arguments")).get("keystrokes") for call in calls]
    if len(calls) > 1 and len(results) == 1 and all(isinstance(keys, str) for keys in typed):
        builder.run("\n".join(map(str, typed)))  # one terminal screen is the result of them all
        builder.answer(_reply(results[0]))
        return
    for call in calls:
        name = call.get("function_name") or call.get("tool_name")
        builder.call(name, call.get("arguments"), call.get("tool_call_id"))
    for result in results:
        builder.answer(_reply(result), result.get("source_call_id"))


def read(steps: list[dict[str, Any]], builder: Builder) -> None:
    for step in steps:
        if step.get("is_copied_context"):
            continue
        if step.get("source") == "agent":
            _agent_step(step, builder)
        elif step.get("source") == "user" and not is_nudge(text_of(step.get("message"))):
            builder.prompt(step.get("message"), step.get("timestamp"))
