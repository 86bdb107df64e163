"""Extracts a command's output and exit status from the text that each harness wraps them in."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_EDGE = 600  # a harness's own notes are within this many characters of either end of the output
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_HEADER = re.compile(
    r"\s*(?:(?:Chunk ID|Wall time|OBSERVATION|EXECUTION RESULT)\b.*\n|<exception>.*\n)*"
    r"(?:<returncode>|(?:Error: )?Exit code:? |Process exited with code |<status>[^<]*</status>"
    r"\s*<exit_code>)(-?\d{1,9})\b"
)
_FOOTER = re.compile(
    r"(?im)(?:^\[?(?:the )?command (?:finished|completed|exited) with (?:exit )?code |"
    r"\(exit code |^exit code: )(-?\d{1,9})\.?[\])]?\s*\Z"
)
_TAGS = re.compile(r"</?(?:output|output_head|output_tail|stdout|stderr|persisted-output)>")
_TIMED_OUT = re.compile(
    r"(?i)timed out and has been killed|was cancelled because it took more than|"
    r"command (?:.{0,400} )?timed out after|has no new output after|<exception>.{0,400}timed out"
)
_WHOLE_NUMBER = re.compile(r"(-?\d{1,9})(?:\.0+)?")
_STATUS_KEYS = ("returncode", "exit_code", "exitCode")
_OUTPUT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")


class Reply(NamedTuple):
    """One raw response to a tool call."""

    text: str
    exit_code: int | None = None  # where the format has a field for it
    timed_out: bool = False
    is_refusal: bool = False  # the user or the harness denied the call, so nothing ran
    replaced: str | None = None  # what a file held, if the call wrote it whole and the log says


class Result(NamedTuple):
    output: str
    exit_code: int | None
    timed_out: bool


def text_of(content: Any) -> str:
    """Returns the text of a string, a content block or a list of them, without reasoning blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        is_reasoning = content.get("type") in ("thinking", "reasoning", "reasoning_text")
        return "" if is_reasoning else text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def parse_json(text: str, default: Any = None) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return default


def as_object(value: Any) -> dict[str, Any]:
    """Returns a dict as it is, or parsed from JSON text. Anything else gives an empty dict."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = parse_json(value)
    return value if isinstance(value, dict) else {}


def exit_code_of(field: Any) -> int | None:
    """Reads an exit status, which a trip through a data frame may have made 1.0 or "1"."""
    if isinstance(field, int):
        return field
    found = isinstance(field, str | float) and _WHOLE_NUMBER.fullmatch(str(field))
    return int(found[1]) if found else None


def _unwrapped(reply: Reply) -> tuple[str, int | None]:
    if reply.text.startswith("Script completed"):  # it printed what each command returned
        return "\n".join(_unwrapped(Reply(line))[0] for line in reply.text.split("\n")[1:]), None
    fields = as_object(reply.text)
    fields = fields | as_object(fields.get("metadata"))
    codes = [fields[key] for key in _STATUS_KEYS if isinstance(fields.get(key), int)]
    if codes:
        return text_of([fields.get(key) for key in _OUTPUT_KEYS]), codes[0]
    found = _HEADER.match(reply.text) or _FOOTER.search(reply.text[-_EDGE:])
    return _TAGS.sub("\n", reply.text), int(found[1]) if found else None


def result_of(replies: Sequence[Reply]) -> Result:
    """Joins the responses to one command, and takes the last exit status that they give."""
    texts, code, timed_out = [], None, False
    for reply in replies:
        text, code_in_text = _unwrapped(reply)
        texts.append(text)
        known = reply.exit_code if isinstance(reply.exit_code, int) else code_in_text
        if known is not None or code is None:
            code = None if known is None or known < 0 else known
            edges = f"{text[:_EDGE]}\n{text[-_EDGE:]}"
            may_be_killed = code is None or code >= 124
            timed_out = reply.timed_out or (may_be_killed and bool(_TIMED_OUT.search(edges)))
    output = _COLOUR.sub("", "\n".join(texts)).replace("\r\n", "\n").replace("\r", "\n")
    return Result(output, code, timed_out)
