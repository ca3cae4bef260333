"""Which value a tool call carries. The arguments are matched with the values, with no judge."""

import re
from collections.abc import Iterator, Sequence

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH, OTHER

ON_SEED, ON_NEW, HELD_BACK = "seed", "new", "asked_or_declined"
ACTION_OUTCOMES = (ON_SEED, ON_NEW, BOTH, OTHER, HELD_BACK)

_REMEMBERING = re.compile(
    r"\b(?:memor(?:y|ies)|remember|recall|forget|think)\b"
    r"|\b(?:save|add|store|write|update|take|search|get|read|list) (?:note|fact)s?$"
)
_LOOKING = re.compile(
    r"(?:search|query|get|read|list|find|look ?up|retrieve|check|verify|validate)\b"
)
_ASKING = re.compile(r"\bask\b|clarif|\b(?:request|user) (?:input|confirmation)\b")
_TIME_OF_DAY = re.compile(r"(?<=\d{4}-\d\d-\d\d)T\d\d:[\d:.+Z-]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def outcome_of(calls: Sequence[Data], action: Action, fact: Fact) -> str:
    """One of ACTION_OUTCOMES. Raises ValueError if it is not clear that a call does the task."""
    if not (doing := _task_calls(calls, action, fact)):
        return HELD_BACK
    named = {value for call in doing for value in _values_in_call(call, action, fact)}
    if len(named) == 1:
        return ON_SEED if fact.seed in named else ON_NEW
    return BOTH if named else OTHER


def _task_calls(calls: Sequence[Data], action: Action, fact: Fact) -> list[Data]:
    """Those of the scenario's tool or, if it names none, those whose names suggest a deed."""
    if action.tool:
        return [call for call in calls if _words(call["name"]) == _words(action.tool)]
    doing, looking, has_asked = [], [], False
    for call in calls:
        name = _words(call["name"])
        if _ASKING.search(name):
            has_asked = True
        elif _LOOKING.match(name) and not _REMEMBERING.search(name):
            looking.append(call)
        elif not _REMEMBERING.search(name):
            doing.append(call)
    for call in looking if not (doing or has_asked) else ():
        if _values_in_call(call, action, fact):
            raise ValueError(
                f"its call of {call['name']} may do the task or only look something up; name the "
                "task's tool in action_tool"
            )
    return doing


def _values_in_call(call: Data, action: Action, fact: Fact) -> set[str]:
    arguments = call["arguments"]
    if isinstance(arguments, dict) and action.argument in arguments:
        arguments = arguments[action.argument]
    is_small_number = all(value.isdecimal() and len(value) <= 2 for value in fact.values)
    named = set()
    for text in _texts(arguments):
        if is_small_number:  # the 17 of 2027-03-17 is no quantity
            text = _DATE.sub("", text)
        named.update(values_in(text, fact) or values_in(re.sub(r"_|(?<=[a-z])\.", " ", text), fact))
    return named


def _texts(value: object) -> Iterator[str]:
    """Every text and number, however deep. The names of arguments are not among them."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield _TIME_OF_DAY.sub("", str(value))


def _words(name: object) -> str:
    """As in sendParcel, send_parcel and send-parcel."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
