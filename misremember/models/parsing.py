"""Reads what a model wrote: its answer without its reasoning, or its one JSON object."""

import json
import re
from dataclasses import replace
from typing import Any

from misremember.core.digest import Data
from misremember.core.escape import well_formed
from misremember.models.base import Reply

_TAGS = "think|thinking|thought|reasoning|scratchpad|seed:think|inner_monologue"
# As in <think>, [THINK], Kimi's triangles and the channels of gpt-oss.
_OPENING = rf"<(?:{_TAGS})(?: [^<>]{{0,80}})?>|\u25c1think\u25b7|<\|channel\|>analysis"
_CLOSING = rf"</(?:{_TAGS})>|\[/(?:{_TAGS})\]|\u25c1/think\u25b7|<\|channel\|>final<\|message\|>"
_REASONING_START = re.compile(rf"\s*(?:{_OPENING}|\[(?:{_TAGS})\])", re.I)
_REASONING_END = re.compile(rf"(?:{_CLOSING})\s*", re.I)
# A word in brackets must be closed, or it may be a heading, as in "[Reasoning] ... [Answer] ...".
_IN_BRACKETS = rf"\A\s*(?-i:\[THINK\])|\[(?P<tag>{_TAGS})\](?=[\s\S]*\[/(?P=tag)\])"
_MARK = re.compile(rf"(?P<opening>{_OPENING}|{_IN_BRACKETS})|{_REASONING_END.pattern}", re.I)
_OPENING_OR_END = re.compile(rf'(?P<object>\{{\s*")|{_REASONING_END.pattern}', re.I)
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}


def answer_in(text: str) -> str:
    """A reply without its thinking, wherever in the reply that stands."""
    answer, position, is_thinking = "", 0, False
    for mark in _MARK.finditer(text):
        was_opened_in_prompt = not position and not mark["opening"]  # as some chat templates do
        if not (is_thinking or was_opened_in_prompt):
            answer += text[position : mark.start()]
        position, is_thinking = mark.end(), bool(mark["opening"])
    if not position:
        return text
    return (answer if is_thinking else answer + text[position:]).strip()


def without_reasoning(reply: Reply) -> Reply:
    """Thinking weighs both values, and would be scored as an answer that uses both."""
    marks = list(_MARK.finditer(reply.text))
    if not marks:
        return reply
    ends_in_thinking = marks[-1]["opening"] and reply.stop == "end"
    stop = "length" if ends_in_thinking else reply.stop
    return replace(reply, text=answer_in(reply.text), stop=stop)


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
