"""The placeholders of an agent file, such as {{prompt}}.

They are filled in as values, and in one pass, so that no message can break a request or be taken
for a placeholder itself.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

PROMPT, MESSAGES, MESSAGE_ID = "prompt", "messages", "messageId"
USER_ID, SESSION_ID, HOME = "userId", "sessionId", "home"
ENV = "env."
PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")  # {{userId}} or {{ userId }}
Values = Mapping[str, Any]  # by placeholder. One that the server has yet to make is missing.


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def filled_text(text: str, values: Values) -> str:
    return PLACEHOLDER.sub(lambda found: as_text(values[found[1]]), text)


def filled_data(template: Any, values: Values) -> Any:
    """A key that waits for a value is left out. In a list, {{messages}} stands for its items."""
    if isinstance(template, dict):
        filled = {}
        for key, item in template.items():
            if not is_waiting(item, values):
                filled[filled_text(key, values)] = filled_data(item, values)
        return filled
    if isinstance(template, list):
        items = []
        for item in template:
            if whole_name(item) == MESSAGES:
                items += values[MESSAGES]
            elif not is_waiting(item, values):
                items.append(filled_data(item, values))
        return items
    if name := whole_name(template):
        return values[name]
    return filled_text(template, values) if isinstance(template, str) else template


def whole_name(template: Any) -> str:
    """The placeholder's name, if the template is one placeholder and nothing else."""
    found = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return found[1] if found else ""


def is_waiting(template: Any, values: Values) -> bool:
    """Whether it is a text with a placeholder whose value the server has yet to make."""
    return isinstance(template, str) and bool(placeholders_in(template) - values.keys())


def placeholders_in(value: Any) -> set[str]:
    names = set()
    for text in _texts(value):
        names.update(PLACEHOLDER.findall(text))
    return names


def literal_parts(text: str) -> list[str]:
    """What stands around the placeholders. `split` puts their names at the odd places."""
    return PLACEHOLDER.split(text)[::2]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def written_out(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text of a body that is no placeholder, with the name of its field."""
    if isinstance(value, str):
        for part in literal_parts(value):
            yield name, part.strip()
    elif type(value) is int:
        yield name, str(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from written_out(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from written_out(item, name)
