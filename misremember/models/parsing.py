"""Reads what a model wrote: its answer without its reasoning, or its one JSON object."""

import json
import re
from dataclasses import replace
from typing import Any

from misremember.core.digest import Data
from misremember.core.escape import well_formed
from misremember.models.base import Reply

_TAGS = "think|thinking|thought|reasoning"
_REASONING_START = re.compile(rf"\s*(?:<(?:{_TAGS})>|\[(?:{_TAGS})\])", re.I)
_REASONING_END = re.compile(rf"(?:</(?:{_TAGS})>|\[/(?:{_TAGS})\])\s*", re.I)
_OPENING_OR_END = re.compile(rf'(?P<object>\{{\s*")|{_REASONING_END.pattern}', re.I)
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}


def without_reasoning(reply: Reply) -> Reply:
    """Reasoning weighs both values, and would be scored as an answer that uses both.

    Some chat templates open the tag in the prompt, so that the reply only closes it.
    """
    text = _REASONING_END.split(reply.text)[-1]
    if _REASONING_START.match(text):
        return replace(reply, text="", stop="length" if reply.stop == "end" else reply.stop)
    return replace(reply, text=text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Data:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return dict(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def json_object(text: str) -> Data:
    """Nothing is repaired, and of two objects neither is trusted: one may be quoted."""
    if _REASONING_START.match(text):
        if not (end := _REASONING_END.search(text)):
            raise ValueError("the reply ends inside its reasoning")
        text = text[end.end() :]
    found: list[Data] = []
    position, is_broken = 0, False
    while mark := _OPENING_OR_END.search(text, position):
        position = mark.end()
        if not mark["object"]:  # outside any object, so all before it was a draft
            found, is_broken = [], False
            continue
        try:
            value, position = _DECODER.raw_decode(text, mark.start())
        except (json.JSONDecodeError, RecursionError):
            is_broken = True
            continue
        if value not in found:
            found.append(value)
    if is_broken:
        raise ValueError("the reply holds broken JSON")
    if len(found) != 1:
        raise ValueError(f"the reply holds {len(found)} JSON objects, not one")
    return found[0]


def object_schema(fields: Data) -> Data:
    """All fields required, and no others: the subset that every provider accepts."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def fitted(data: Data, schema: Data) -> Data:
    """The fields of a flat schema. Raises ValueError unless each is there and in range."""
    fields = {}
    for key, rule in schema["properties"].items():
        if key not in data:
            raise ValueError(f"{key} is missing")
        fields[key] = _fitted_value(key, data[key], rule)
    return fields


def _fitted_value(key: str, value: Any, rule: Data) -> Any:
    if isinstance(value, str) and rule["type"] == "string":
        spelt = {option.casefold(): option for option in rule.get("enum", ())}
        value = spelt.get(value.strip().casefold(), well_formed(value))  # enums may change case
    if type(value) is not _TYPES[rule["type"]] or value not in rule.get("enum", [value]):
        raise ValueError(f"{key} is {value!r}; expected {rule.get('enum', rule['type'])}")
    if isinstance(value, list):
        return [_fitted_value(key, item, rule["items"]) for item in value]
    return value
