"""Finds the one JSON object in what a model wrote, and holds it to a schema."""

import json
import re
from typing import Any

from misremember.core.digest import Data
from misremember.core.escape import well_formed

_REASONING = re.compile(r"\s*<(think|thinking)>(?:.*?</\1>|(?P<unclosed>.*))", re.S)
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}
_OPENING = re.compile(r'\{\s*"')


def _without_repeats(pairs: list[tuple[str, Any]]) -> Data:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return dict(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def json_object(text: str) -> Data:
    """Nothing is repaired, and of two objects neither is trusted: one may be quoted."""
    if reasoning := _REASONING.match(text):
        if reasoning["unclosed"] is not None:
            raise ValueError("the reply ends inside its reasoning")
        text = text[reasoning.end() :]
    found: list[Data] = []
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("the reply holds broken JSON") from None
        if value not in found:
            found.append(value)
    if len(found) != 1:
        raise ValueError(f"the reply holds {len(found)} JSON objects, not one")
    return found[0]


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
