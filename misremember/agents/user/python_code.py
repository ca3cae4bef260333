"""The user's agent as a Python class, of which each user has an instance, or as a function."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from misremember.agents.base import Resources
from misremember.agents.user.base import BadForkError, Connection, Target, User
from misremember.agents.user.calling import AgentLoop, Caller, is_async
from misremember.core.digest import Data
from misremember.core.errors import InputError, RunError, TrialError
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.core.trial import UserAgentSpec
from misremember.core.user_code import code_digest, defines, imported, named_in_file, wider_digest
from misremember.models.base import Reply

KEYS = ("class", "function")
# bots/support.py:Bot, or bots.support:Bot
NAME = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>\w+(?:\.\w+)*)):(?P<name>\w+)")


@dataclass(frozen=True)
class PythonCode(Target):
    name: str = ""
    digest: str = ""
    load: Callable[[], Any] = object  # this runs the user's code
    seems_to_fork: bool = False

    def code(self, version: str) -> str:
        return self.digest

    def connect(self, spec: UserAgentSpec, resources: Resources) -> Connection:
        loop = AgentLoop(self.load)
        resources.cleanup.callback(loop.close)
        kind = _ClassConnection if inspect.isclass(loop.loaded) else _FunctionConnection
        return kind(spec, resources, loop)


def read(table: Data, beside: Path) -> Target:
    if len(table) > 1:
        raise InputError("expected class or function, and not both")
    key = "class" if "class" in table else "function"
    given = table[key]
    found = NAME.fullmatch(given.strip()) if isinstance(given, str) else None
    if not found:
        raise InputError(f"{key}: expected module:Class or module:function; got {given!r}")
    name, beside = found[0], beside.absolute()
    if found["file"]:
        name, beside = named_in_file(beside / found["file"].replace("\\", "/"), found["name"])
    load = partial(imported, name, beside)
    return PythonCode(name, code_digest(name, beside), load, defines(name, "fork", beside))


def of_object(agent: Any) -> PythonCode:
    """For a class or a function that is already loaded."""
    name = f"{agent.__module__}:{agent.__qualname__}"
    return PythonCode(name, code_digest(name, Path()), lambda: agent, hasattr(agent, "fork"))


def _has(owner: object, method: str) -> bool:
    return callable(getattr(owner, method, None))


def _require_arguments(function: Any, complaint: str, *given: str, **named: str) -> None:
    """Refuses a function that could not be called with these arguments. It does not call it."""
    try:
        inspect.signature(function).bind(*given, **named)
    except (TypeError, ValueError) as error:
        raise InputError(f"{complaint}: {error}") from None


class _PythonConnection(Connection):
    def __init__(self, spec: UserAgentSpec, resources: Resources, loop: AgentLoop) -> None:
        super().__init__(spec, resources)
        self._loop, self.agent = loop, loop.loaded

    def whereabouts(self) -> str:
        return wider_digest(self.agent.__module__)


class _FunctionConnection(_PythonConnection):
    has_sessions = has_parallel_sessions = True

    def __init__(self, spec: UserAgentSpec, resources: Resources, loop: AgentLoop) -> None:
        super().__init__(spec, resources, loop)
        complaint = (
            f"{spec.class_name} must be a class with a method say(self, text), or a function that "
            "takes text, user_id and session_id"
        )
        _require_arguments(self.agent, complaint, "text", user_id="", session_id="")

    async def new_user(self) -> User:
        return _FunctionUser(self, Caller(self, self._loop, is_async=is_async(self.agent)))


class _FunctionUser(User):
    _connection: _FunctionConnection

    def __init__(self, connection: _FunctionConnection, caller: Caller) -> None:
        super().__init__(connection)
        self._caller = caller

    async def _reply(self, text: str) -> Reply:
        job = partial(self._connection.agent, text, user_id=self.id, session_id=self.session)
        return self.reply_of(await self._caller.call("the function", job))

    async def second_session(self) -> User:
        same = await self._connection.new_user()
        same.id = self.id
        return same


class _ClassConnection(_PythonConnection):
    def __init__(self, spec: UserAgentSpec, resources: Resources, loop: AgentLoop) -> None:
        super().__init__(spec, resources, loop)
        cls, name = self.agent, spec.class_name
        if not _has(cls, "say"):
            raise InputError(f"{name} must be a class with a method say(self, text)")
        _require_arguments(cls, f"{name} is made with no arguments")
        say = inspect.getattr_static(cls, "say", None)
        if inspect.isfunction(say):  # and not a static method, which has no self
            _require_arguments(say, f"{name} needs say(self, text)", "self", "text")
        self.forks, self.plants = _has(cls, "fork"), _has(cls, "plant")
        self.has_sessions = _has(cls, "new_session")

    async def new_user(self) -> User:
        caller = Caller(self, self._loop, is_async=is_async(self.agent.say))
        # In a list, or an instance that is awaitable or iterable would be taken for a reply.
        (instance,) = await caller.call("the constructor", lambda: [self.agent()])
        return _Instance(self, caller, instance)


class _Instance(User):
    def __init__(self, connection: Connection, caller: Caller, inner: Any) -> None:
        super().__init__(connection)
        self._caller, self._inner = caller, inner
        self._is_closed = False
        self.has_sessions = _has(inner, "new_session")

    async def _reply(self, text: str) -> Reply:
        return self.reply_of(await self._call("say", text))

    async def _end_session(self) -> None:
        await self._call("new_session")

    async def plant(self, document: str) -> None:
        await self._call("plant", document)

    async def fork(self) -> User:
        copy = await self._call("fork")
        if copy is self._inner or not _has(copy, "say"):
            got = "the agent itself" if copy is self._inner else quoted(repr(copy), 80)
            raise BadForkError(f"fork() must return an independent copy; it returned {got}")
        forked = _Instance(self._connection, self._caller, copy)
        forked.has_spoken = self.has_spoken
        return forked

    async def dump(self) -> list[str] | None:
        if not _has(self._inner, "dump"):
            return None
        texts = await self._call("dump")
        if not isinstance(texts, list | tuple) or not all(isinstance(t, str) for t in texts):
            got = quoted(repr(texts), 80)
            raise TrialError(f"dump() must return a list of texts; it returned {got}")
        return list(map(well_formed, texts))

    async def close(self) -> None:
        if self._is_closed or not _has(self._inner, "close"):
            return
        self._is_closed = True
        try:
            await self._call("close")
        except RunError as error:
            self._connection.resources.log(str(error))

    async def _call(self, method: str, *arguments: object) -> Any:
        job = partial(getattr(self._inner, method), *arguments)
        return await self._caller.call(f"{method}()", job)
