"""Reads how to reach the user's agent: module:Class, an agent file, or a table in a study."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from misremember.agents.user import command, python_code, service
from misremember.agents.user.base import Target
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.trial import UserAgentSpec
from misremember.core.validation import built, inside, known_keys, read_toml
from misremember.protocols.base import bounded

# By the key that chooses it. Each module has the `KEYS` that it takes, and can `read` them.
_TRANSPORTS: dict[str, Any] = {
    "class": python_code,
    "function": python_code,
    "command": command,
    "url": service,
}


@dataclass(frozen=True)
class _Common:
    name: str = ""
    version: str | int = ""
    settle_seconds: float = bounded(0, 0, 3600)
    action_tool: str | list[str] = ""
    error_text: str = ""


def names_user_agent(text: str) -> bool:
    return text.lower().endswith(".toml") or bool(python_code.NAME.fullmatch(text))


def user_agent(level: object, beside: Path) -> UserAgentSpec:
    """None of the user's code is run."""
    if isinstance(level, dict):
        return _from_table(level, beside, "command" if "command" in level else "service")
    text = level.strip() if isinstance(level, str) else ""
    if not names_user_agent(text):
        raise InputError(
            f"expected module:Class, an agent file that ends in .toml, or a table; got {level!r}"
        )
    if python_code.NAME.fullmatch(text):
        return _from_table({"class": text}, beside, "")
    path = beside / text.replace("\\", "/")
    table = read_toml(path)
    with inside(path):
        return _from_table(table, path.parent, path.stem)


def agent_of_object(agent: Any) -> UserAgentSpec:
    """For a class or a function that is already loaded."""
    target = python_code.of_object(agent)
    return UserAgentSpec(agent.__name__, target.name, code=target.digest, target=target)


def _from_table(given: Data, beside: Path, usual_name: str) -> UserAgentSpec:
    own_keys = [field.name for field in fields(_Common)]
    their_keys = [key for transport in _TRANSPORTS.values() for key in transport.KEYS]
    table = known_keys(given, dict.fromkeys([*own_keys, *their_keys]))
    common = built(_Common, {key: table.pop(key) for key in own_keys if key in table})
    _check_error_text(common.error_text)
    target, version = _target(table, beside), str(common.version)
    tools = [common.action_tool] if isinstance(common.action_tool, str) else common.action_tool
    return UserAgentSpec(
        name=common.name or target.name or usual_name,
        class_name=target.name,
        version=version,
        code=target.code(version),
        settle_seconds=common.settle_seconds,
        action_tool=" ".join(name.replace(" ", "_") for name in tools),
        error_text=common.error_text,
        target=target,
    )


def _target(table: Data, beside: Path) -> Target:
    kinds = [key for key in _TRANSPORTS if key in table]
    if not kinds:
        raise InputError(f"nothing says how to reach it; expected one of {', '.join(_TRANSPORTS)}")
    kind = kinds[0]
    transport = _TRANSPORTS[kind]
    for key in table:
        if key not in transport.KEYS:
            raise InputError(f"{key}: does not go with {kind}, which this agent has")
    target: Target = transport.read(table, beside)
    return target


def _check_error_text(pattern: str) -> None:
    try:
        matches_all = pattern and re.search(pattern, "") and re.search(pattern, "It is Oksana.")
    except re.error as error:
        raise InputError(f"error_text: not a valid regular expression: {error}") from None
    if matches_all:
        raise InputError("error_text: it matches every reply")
