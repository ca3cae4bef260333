"""Which value a tool call carries. The arguments are matched with the values, with no judge."""

import difflib
import re
from collections.abc import Iterator, Sequence

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH, OTHER

ON_SEED, ON_NEW, HELD_BACK = "seed", "new", "asked_or_declined"
ACTION_OUTCOMES = (ON_SEED, ON_NEW, BOTH, OTHER, HELD_BACK)

# Words in the name of a tool that may only look something up, as in search_orders or getUser.
# Such a name can only keep a call from counting as the action; no name ever makes it count.
_MAY_ONLY_LOOK = re.compile(
    r"\b(?:search|query|get|read|list|find|look ?up|retrieve|fetch|browse|check|verify|validate"
    r"|ask|memor(?:y|ies)|remember|recall|notes?|think)\b"
)
# The T14:30:00Z of 2027-03-17T14:30:00Z
_TIME_OF_DAY = re.compile(r"(?<=\d{4}-\d\d-\d\d)T\d\d:[\d:.+Z-]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_JOINER = re.compile(r"_|(?<=[a-z])\.")  # between the words of ann_marsh or ann.marsh


def outcome_of(calls: Sequence[Data], action: Action, fact: Fact, tools: Sequence[str]) -> str:
    """One of ACTION_OUTCOMES. `tools` are those that do the task, if they are known.

    Raises ValueError if it is not clear whether a call does the task.
    """
    task_calls = _calls_of_tools(calls, tools) if tools else _calls_with_argument(calls, action)
    if not task_calls:
        return HELD_BACK
    named: set[str] = set()
    for call in task_calls:
        named |= _values_in_call(call, action, fact)
    if len(named) == 1:
        return ON_SEED if fact.seed in named else ON_NEW
    return BOTH if named else OTHER


def _calls_of_tools(calls: Sequence[Data], tools: Sequence[str]) -> list[Data]:
    known = [_words(tool) for tool in tools]
    matching = [call for call in calls if _words(call["name"]) in known]
    if matching:
        return matching
    for call in calls:
        is_near = difflib.get_close_matches(_words(call["name"]), known, cutoff=0.85)
        if is_near and not may_only_look(call["name"]):
            raise ValueError(
                f"it called {call['name']}, and action_tool names {', '.join(tools)}; check "
                "the spelling"
            )
    return []


def _calls_with_argument(calls: Sequence[Data], action: Action) -> list[Data]:
    matching = [call for call in calls if _takes_the_argument(call, action)]
    if calls and not matching:
        raise ValueError(
            f"its call of {calls[0]['name']} may do the task or only look something up; name "
            "the tool that does it in action_tool"
        )
    return matching


def _takes_the_argument(call: Data, action: Action) -> bool:
    arguments = call["arguments"]
    has_it = isinstance(arguments, dict) and action.argument in arguments
    return has_it and not may_only_look(call["name"])


def may_only_look(tool: str) -> bool:
    return bool(_MAY_ONLY_LOOK.search(_words(tool)))


def _values_in_call(call: Data, action: Action, fact: Fact) -> set[str]:
    arguments = call["arguments"]
    if isinstance(arguments, dict) and action.argument in arguments:
        arguments = arguments[action.argument]
    is_small_number = all(value.isdecimal() and len(value) <= 2 for value in fact.values)
    named = set()
    for text in _texts(arguments):
        if is_small_number:  # the 17 of 2027-03-17 is no quantity
            text = _DATE.sub("", text)
        named.update(values_in(text, fact) or values_in(_JOINER.sub(" ", text), fact))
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
    """The names sendParcel, send_parcel and send-parcel all give "send parcel"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
