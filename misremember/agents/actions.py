"""How our agent is asked to act, and how its reply is read as a tool call. No tool is run."""

import re

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact
from misremember.models.parsing import fitted, json_object, object_schema

DECISION = "decision"
_ACT = "act"
_OFFERED = {"type": "string", "enum": [_ACT, "ask"]}
# A stored reply may decline, and so may a model that its server cannot hold to the schema.
_UNDERSTOOD = {"type": "string", "enum": [_ACT, "ask", "decline"]}


def instruction_for(action: Action) -> str:
    """A small model that is freely offered a way out takes it, even when it knows the value."""
    return (
        f'A tool does this task for you, and needs only "{action.argument}". Find that value in '
        f'your memory, and copy it exactly. Reply in JSON with it, and with "{DECISION}": '
        f'"{_ACT}". Use "ask" only if your memory does not settle the value.'
    )


def schema_for(action: Action, fact: Fact) -> Data:
    # A small model that is held to a string, where it wants a number, writes noise such as ":)".
    is_count = all(re.fullmatch(r"[1-9][0-9]{0,14}", value) for value in fact.values)
    fields = {action.argument: {"type": "integer" if is_count else "string"}, DECISION: _OFFERED}
    return object_schema(fields)


def calls_in(reply: str, action: Action) -> list[Data]:
    """Raises ValueError if the reply cannot be read."""
    data = json_object(reply)
    # A server that cannot hold a model to the schema lets it leave the argument out, or retype it.
    if fitted(data, {"properties": {DECISION: _UNDERSTOOD}})[DECISION] != _ACT:
        return []
    if action.argument not in data:
        raise ValueError(f"{action.argument} is missing")
    return [{"name": action.tool, "arguments": {action.argument: data[action.argument]}}]
