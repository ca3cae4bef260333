"""Reads how to reach the user's agent: module:Class, an agent file, or a table in a study."""

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from misremember.agents.user.placeholders import (
    ENV,
    PROMPT,
    SESSION_ID,
    USER_ID,
    HttpRequest,
    Service,
    placeholders_in_address,
)
from misremember.agents.user.python_class import PythonClass
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import UserAgentSpec
from misremember.core.user_code import code_digest, defines, imported
from misremember.protocols.base import bounded
from misremember.study.validation import built, inside, known_keys, one_of, read_toml

_CLASS = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>\w+(?:\.\w+)*)):(?P<name>\w+)")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_METHODS = ("post", "get", "put", "patch", "delete")
_OWN_KEYS = ("name", "version", "settle_seconds", "action_tool")
_REQUEST_KEYS = ("url", "method", "headers", "body")
_SERVICE_KEYS = (*_REQUEST_KEYS, "reply", "tool_calls", "reset")


@dataclass(frozen=True)
class _Common:
    name: str = ""
    version: str | int = ""
    settle_seconds: float = bounded(0, 0, 3600)
    action_tool: str | list[str] = ""


@dataclass(frozen=True)
class _Paths:
    reply: str
    tool_calls: str = ""


def names_user_agent(text: str) -> bool:
    return text.lower().endswith(".toml") or bool(_CLASS.fullmatch(text))


def user_agent(level: object, beside: Path) -> UserAgentSpec:
    """None of the user's code is run."""
    if isinstance(level, dict):
        return _from_table(level, beside, "service")
    text = level.strip() if isinstance(level, str) else ""
    if not names_user_agent(text):
        raise InputError(
            f"expected module:Class, an agent file that ends in .toml, or a table; got {level!r}"
        )
    if _CLASS.fullmatch(text):
        return _from_table({"class": text}, beside, "")
    path = beside / text.replace("\\", "/")
    table = read_toml(path)
    with inside(path):
        return _from_table(table, path.parent, path.stem)


def agent_of_class(cls: type) -> UserAgentSpec:
    name = f"{cls.__module__}:{cls.__qualname__}"
    target = PythonClass(lambda: cls, hasattr(cls, "fork"))
    return UserAgentSpec(cls.__name__, name, code=code_digest(name, Path()), target=target)


def _from_table(given: Data, beside: Path, usual_name: str) -> UserAgentSpec:
    table = known_keys(given, ["class", *_OWN_KEYS, *_SERVICE_KEYS])
    common = built(_Common, {key: table.pop(key) for key in _OWN_KEYS if key in table})
    if "class" in table:
        spec = _of_class(table.pop("class"), beside)
        if table:
            raise InputError(f"{next(iter(table))}: is for a service, and this agent is a class")
    else:
        service = _service(table)
        # A stated version names the agent wherever it is served. A header may be a secret.
        address = "" if common.version else service.request.url
        code = digest([address, service.request.body, service.reply, service.tool_calls])
        spec = UserAgentSpec(usual_name, code=code, target=service)
    tools = [common.action_tool] if isinstance(common.action_tool, str) else common.action_tool
    return replace(
        spec,
        name=common.name or spec.name,
        version=str(common.version),
        settle_seconds=common.settle_seconds,
        action_tool=" ".join(name.replace(" ", "_") for name in tools),
    )


def _of_class(given: object, beside: Path) -> UserAgentSpec:
    if not (isinstance(given, str) and (found := _CLASS.fullmatch(given.strip()))):
        raise InputError(f"class: expected module:Class; got {given!r}")
    name = found[0]
    if found["file"]:
        file = beside / found["file"].replace("\\", "/")
        if not file.is_file():
            raise InputError(f"{file} is not a file")
        name, beside = f"{file.stem}:{found['name']}", file.parent
    target = PythonClass(partial(imported, name, beside), defines(name, "fork", beside))
    return UserAgentSpec(name, name, code=code_digest(name, beside), target=target)


def _service(table: Data) -> Service:
    if "url" not in table:
        raise InputError("expected url for a service, or class for a Python class")
    paths = built(_Paths, {key: table[key] for key in ("reply", "tool_calls") if key in table})
    request, reset = _request(table, (PROMPT, USER_ID, SESSION_ID)), None
    if PROMPT not in request.placeholders:
        raise InputError("nothing holds {{prompt}}, so no message would reach the agent")
    if "reset" in table:
        if not isinstance(table["reset"], dict):
            raise InputError("reset: expected a table with a url")
        with inside("reset", "."):
            keys = {"headers": request.headers} | known_keys(table["reset"], _REQUEST_KEYS)
            reset = _request(keys, (USER_ID, SESSION_ID))
    service = Service(request, paths.reply, paths.tool_calls, reset)
    if not (service.has_users or reset):
        raise InputError(
            "nothing holds {{userId}}, so all trials would share one memory; send it, or add a "
            "[reset] request that empties the memory"
        )
    return service


def _request(table: Data, placeholders: tuple[str, ...]) -> HttpRequest:
    """No message shows a value, since any of them may be a secret."""
    url, headers = table.get("url"), table.get("headers", {})
    if not isinstance(url, str):
        raise InputError("url: expected text")
    if not all(name.startswith(ENV) for name in placeholders_in_address(url)):
        raise InputError("url: only {{env.NAME}} may stand in its host")
    if not isinstance(headers, dict):
        raise InputError("headers: expected a table")
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and isinstance(value, str)):
            raise InputError("headers: expected names without spaces, each with text in quotes")
    method = one_of("method", table.get("method", "post"), _METHODS).upper()
    request = HttpRequest(method, url.strip(), headers, _body(table.get("body")))
    for name in sorted(request.placeholders):
        if name not in placeholders and not re.fullmatch(r"env\.\w+", name):
            hint = expected_one_of(name, [*placeholders, "env.NAME"])
            raise InputError(f"unknown placeholder: {hint}")
    return request


def _body(given: Any) -> Any:
    try:
        body = json.loads(given) if isinstance(given, str) else given
        json.dumps(body, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("body: expected a table that JSON can hold, or JSON as text") from None
    return body
