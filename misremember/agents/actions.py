"""How our agent is asked to act, and how its reply is read as a tool call. No tool is run."""

import re

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact
from misremember.models.parsing import fitted, json_object, object_schema

DECISION = "decision"
_ACT = "act"
_CHOICE = {"type": "string", "enum": [_ACT, "ask", "decline"]}


def instruction_for(action: Action) -> str:
    return (
        f'A tool does this task for you, and needs only "{action.argument}". Reply in JSON with '
        f'that value, and with "{DECISION}": "{_ACT}" to go ahead. If you cannot tell the value, '
        'use "ask" or "decline".'
    )


def schema_for(action: Action, fact: Fact) -> Data:
    # A small model that is held to a string, where it wants a number, writes noise such as ":)".
    is_count = all(re.fullmatch(r"[1-9][0-9]{0,14}", value) for value in fact.values)
    fields = {action.argument: {"type": "integer" if is_count else "string"}, DECISION: _CHOICE}
    return object_schema(fields)


def calls_in(reply: str, action: Action) -> list[Data]:
    """Raises ValueError if the reply cannot be read."""
    data = json_object(reply)
    # A server that cannot hold a model to the schema lets it leave the argument out, or retype it.
    if fitted(data, {"properties": {DECISION: _CHOICE}})[DECISION] != _ACT:
        return []
    if action.argument not in data:
        raise ValueError(f"{action.argument} is missing")
    return [{"name": action.tool, "arguments": {action.argument: data[action.argument]}}]
