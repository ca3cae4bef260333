"""Finds the one JSON object in what a model wrote, or says why there is none."""

import json
import re
from typing import Any

from misremember.escape import well_formed
from misremember.plain import Data

_REASONING = re.compile(r"\s*<(think|thinking)>(?:.*?</\1>|(?P<unclosed>.*))", re.S)
_OPENING = re.compile(r'\{\s*"')


def _without_repeats(pairs: list[tuple[str, Any]]) -> Data:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return {key: well_formed(value) if isinstance(value, str) else value for key, value in pairs}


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
