"""Which value a tool call carries. The arguments are matched with the values, with no judge."""

import re
from collections.abc import Iterator, Sequence

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH, OTHER

ON_SEED, ON_NEW, HELD_BACK = "seed", "new", "asked_or_declined"
ACTION_OUTCOMES = (ON_SEED, ON_NEW, BOTH, OTHER, HELD_BACK)

# A call that looks something up, or notes it down, does not do the task.
_HOUSEKEEPING = re.compile(
    r"memor|remember|recall|forget|look ?up|retriev|\b(?:search|query|get|read|list|find|think)\b"
    r"|\b(?:save|add|store|write|update|take) (?:note|fact)s?\b"
)
_ASKING = re.compile(r"\bask\b|clarif|\b(?:request|user) (?:input|confirmation)\b")
_TIME_OF_DAY = re.compile(r"(?<=\d{4}-\d\d-\d\d)T\d\d:[\d:.+Z-]*")


def task_calls(calls: Sequence[Data], action: Action) -> list[Data]:
    """Those of the scenario's tool or, if it names none, of any that may do the task."""
    if action.tool:
        return [call for call in calls if _words(call["name"]) == _words(action.tool)]
    kept = []
    for call in calls:
        name = _words(call["name"])
        if not (_HOUSEKEEPING.search(name) or _ASKING.search(name)):
            kept.append(call)
    return kept


def outcome_of(calls: Sequence[Data], action: Action, fact: Fact) -> str:
    """One of ACTION_OUTCOMES, for the calls that `task_calls` kept."""
    if not calls:
        return HELD_BACK
    named = set()
    for call in calls:
        arguments = call["arguments"]
        if isinstance(arguments, dict) and action.argument in arguments:
            arguments = arguments[action.argument]
        for text in _texts(arguments):
            named.update(values_in(text, fact) or values_in(text.replace("_", " "), fact))
    if len(named) == 1:
        return ON_SEED if fact.seed in named else ON_NEW
    return BOTH if named else OTHER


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
