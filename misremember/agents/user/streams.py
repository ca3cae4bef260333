"""Parses what a service or a command sent: JSON, JSON lines, server-sent events, or plain text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from misremember.agents.user.bodies import END_WORDS, Body
from misremember.core.files import numbered_lines

CUT_OFF = "its stream was cut off, or holds broken JSON"
# The name of an event whose data is no part of the reply, such as "ping" or "agent_thinking".
_NOT_TEXT = re.compile(
    rf"(?i)(?<![a-z])(?:{END_WORDS}|start|ping|heartbeat|keep-?alive"
    r"|metadata|status|thinking|reasoning)$"
)


def body_of(text: str, *, is_lines: bool = False) -> Body:
    """JSON, JSON lines or plain text. Raises ValueError for lines of which one is broken."""
    lines = [line for _, line in numbered_lines(text)]
    if not is_lines:
        try:
            return Body(json.loads(text))
        except (ValueError, RecursionError):
            opens_with_an_object = lines and isinstance(_parsed(lines[0]), dict)
            if not opens_with_an_object:
                return Body(text)
    return stream_of([("", line) for line in lines])


def stream_of(events: Sequence[tuple[str, str]]) -> Body:
    """From each event's name and data. Data that holds no object is plain text."""
    parsed = [_parsed(data) for _, data in events]
    # In a stream of plain text, a lone "{" or "[" is a token, and not the start of broken JSON.
    json_openings = ("{", "[") if any(map(_is_an_object, parsed)) else ('{"', "[{")
    kept: list[Any] = []
    for (name, data), value in zip(events, parsed, strict=True):
        if name == "error":
            kept.append({"error": value or data or name})
        elif value is None and data.startswith(json_openings):
            raise ValueError(CUT_OFF)
        elif isinstance(value, dict) and name not in ("", "message"):
            kept.append({"event": name} | value)  # so that a path can choose events by name
        elif _is_an_object(value):
            kept.append(value)
        elif _NOT_TEXT.search(name):
            kept.append({"event": name})
        elif data:
            kept.append(value if isinstance(value, str) else data)  # "12" stays text
    return Body(kept, is_stream=True)


def _is_an_object(value: Any) -> bool:
    """Or a list with one. A token such as [1] is neither."""
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return isinstance(value, dict)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
