"""Reads message lists: OpenAI's Chat and Responses APIs, Anthropic's, and mini-swe-agent's."""

import re
from collections.abc import Iterable
from typing import Any

from swt_audit.claims.transcripts.builder import Builder
from swt_audit.claims.transcripts.tool_results import Reply, as_object, exit_code_of, text_of

_ACTION = re.compile(
    r"(?s)```(?:bash|mswea_bash_command)[ \t]*\r?\n(.*?)\n```"
    r"|<(?:mswea_bash_command|execute_bash)>(.*?)</(?:mswea_bash_command|execute_bash)>"
)
_FUNCTION = re.compile(r"(?s)<function=([\w.-]+)>(.*?)(?:</function>|\Z)")
# The second branch consumes the rest where no closing tag is left, which avoids quadratic time.
_PARAMETER = re.compile(r"(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>|<parameter=\w+>.*")
_OBSERVATION = re.compile(
    r"\A\s*(<returncode>|<exception>|OBSERVATION\b|EXECUTION RESULT\b|Exit code:? \d)"
    r"|exit code \d+[)\]]\s*\Z"
)
_NUDGE = re.compile(r"\s*(Please continue working on the task|Continue with the task)")
_REFUSAL = re.compile(r"(?!(Error: )?Exit code )")
_ROLES = {"assistant", "ai", "tool", "function", "user", "human", "system", "developer", "exit"}


def is_nudge(text: str) -> bool:
    """Whether this is a harness's automatic "please continue", which starts no new turn."""
    return bool(_NUDGE.match(text))


def blocks_of(content: Any, kind: str) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else ()
    return [part for part in parts if isinstance(part, dict) and part.get("type") == kind]


def block_reply(block: dict[str, Any]) -> Reply:
    """Reads an Anthropic `tool_result` block. An error with no exit status is a denied call."""
    text = text_of(block.get("content"))
    return Reply(text, is_refusal=bool(block.get("is_error") and _REFUSAL.match(text)))


def _reply(message: dict[str, Any], content: Any) -> Reply:
    extra = as_object(message.get("extra"))
    timed_out = extra.get("exception_type") == "TimeoutExpired"
    code = exit_code_of(extra.get("returncode"))
    return Reply(text_of(extra.get("raw_output", content)), code, timed_out)


def _assistant(message: dict[str, Any], builder: Builder, action: re.Pattern[str] | None) -> None:
    content = message.get("content")
    text, calls = text_of(content), message.get("tool_calls") or ()
    builder.forget_unanswered()
    if calls:
        builder.say(text)
        for call in calls:
            function = call.get("function") or call
            builder.call(function.get("name"), function.get("arguments"), call.get("id"))
    elif uses := blocks_of(content, "tool_use"):
        builder.say(text)
        for use in uses:
            builder.call(use.get("name"), use.get("input"), use.get("id"))
    elif functions := _FUNCTION.findall(text):
        builder.say(_FUNCTION.sub("", text))
        for name, body in functions:
            builder.call(name, {key: value for key, value in _PARAMETER.findall(body) if key})
    elif actions := as_object(message.get("extra")).get("actions"):
        builder.say(_ACTION.sub("", text))
        for one in actions:
            builder.run(one.get("command"), one.get("tool_call_id"))
    elif action and len(found := action.findall(text)) == 1:  # a harness rejects several
        builder.say(action.sub("", text))
        builder.run("".join(found[0]))
    else:
        builder.say(text)


def add_item(item: dict[str, Any], builder: Builder) -> None:
    """Feeds a tool call of the Responses API, or its output, to the builder."""
    call_id = item.get("call_id") or item.get("id")
    match item.get("type"):
        case "function_call" | "custom_tool_call":
            builder.call(item.get("name"), item.get("arguments") or item.get("input"), call_id)
        case "local_shell_call":
            builder.call("shell", item.get("action"), call_id)
        case "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
            builder.answer(_reply(item, item.get("output")), item.get("call_id"))


def _role(message: dict[str, Any]) -> str | None:
    role = message.get("role")
    return None if role is None else str(role).strip().lower()


def unknown_role(messages: Iterable[dict[str, Any]]) -> str | None:
    """Returns the first role whose messages `read` cannot place, such as Gemini's `model`."""
    return next((role for role in map(_role, messages) if role and role not in _ROLES), None)


def _flattened(messages: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    for message in messages:
        is_response = "role" not in message and message.get("object") == "response"
        yield from message["output"] if is_response else (message,)


def read(given: list[dict[str, Any]], builder: Builder, mini: dict[str, Any] | None) -> None:
    """Feeds the messages to the builder. `mini` is mini-swe-agent's config, if it wrote them."""
    messages = list(_flattened(given))
    acts_in_text = mini is not None or any(
        _role(message) == "user" and _OBSERVATION.search(text_of(message.get("content")))
        for message in messages
    )
    own = as_object((mini or {}).get("agent")).get("action_regex")
    action = re.compile(own, re.DOTALL) if own else _ACTION if acts_in_text else None
    for message in messages:
        content = message.get("content")
        match _role(message):
            case "assistant" | "ai":
                _assistant(message, builder, action)
            case "tool" | "function":
                builder.answer(_reply(message, content), message.get("tool_call_id"))
            case "user" | "human":
                results = blocks_of(content, "tool_result")
                for block in results:
                    builder.answer(block_reply(block), block.get("tool_use_id"))
                if builder.is_waiting or "returncode" in as_object(message.get("extra")):
                    builder.answer(_reply(message, content))
                elif not (results or acts_in_text or is_nudge(text_of(content))):
                    builder.prompt(content)
            case None:
                add_item(message, builder)
