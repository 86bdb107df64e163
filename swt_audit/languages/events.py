"""Parses the JSON that comes out of a sandbox, which may be cut short or not be UTF-8."""

import json
from collections.abc import Iterator
from typing import Any


def read_json(content: bytes) -> Any:
    """Parses JSON, and replaces lone surrogates, which cannot be stored as UTF-8."""
    value = json.loads(content)
    if b"\\u" in content or not content.isascii():
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def read_events(stream: bytes) -> Iterator[dict[str, Any]]:
    for line in stream.splitlines():
        try:
            event = read_json(line)
        except (ValueError, RecursionError):
            continue  # cut short by a kill
        if isinstance(event, dict):
            yield event
