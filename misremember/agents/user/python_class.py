"""The user's agent as a Python class. One instance is one user's memory."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from misremember.agents.base import Resources
from misremember.agents.user.base import Answer, BadForkError, Connection, User
from misremember.core.errors import InputError, RunError, TrialError
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.core.trial import UserAgentSpec
from misremember.core.user_code import wider_digest
from misremember.core.worker import Worker
from misremember.models.base import Reply


@dataclass(frozen=True)
class PythonClass:
    load: Callable[[], Any]  # this runs the user's code
    seems_to_fork: bool  # as far as its source shows, for `plan`


class ClassConnection(Connection):
    def __init__(self, spec: UserAgentSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self._class = cls = spec.target.load()
        if not (inspect.isclass(cls) and _has(cls, "say")):
            raise InputError(f"{spec.class_name} must be a class with a method say(self, text)")
        try:
            inspect.signature(cls).bind()
        except TypeError as error:
            raise InputError(f"{spec.class_name} is made with no arguments: {error}") from None
        if inspect.isfunction(say := inspect.getattr_static(cls, "say", None)):
            try:
                inspect.signature(say).bind("self", "text")
            except TypeError as error:
                raise InputError(f"{spec.class_name} needs say(self, text): {error}") from None
        self.forks, self.has_sessions = _has(cls, "fork"), _has(cls, "new_session")

    def whereabouts(self) -> str:
        return wider_digest(self._class.__module__)

    async def new_user(self) -> User:
        caller = _Caller(self, is_async=inspect.iscoroutinefunction(self._class.say))
        return _Instance(self, caller, await caller.call("the constructor", self._class))


def _has(owner: object, method: str) -> bool:
    return callable(getattr(owner, method, None))


class _Caller:
    """Calls an instance and its forks, one call at a time, and in a thread unless `say` is async.

    A fork is made in its original's thread, so it must stay there.
    """

    def __init__(self, connection: Connection, *, is_async: bool) -> None:
        self._connection = connection
        self._worker = None if is_async else Worker()
        self._turn = asyncio.Lock()
        self._timed_out = ""  # the thread is then still busy with that call

    async def call(self, what: str, method: Callable[..., Any], *arguments: object) -> Any:
        def job() -> Any:
            result = method(*arguments)
            return list(result) if isinstance(result, Iterator) else result  # it may be lazy

        seconds = self._connection.resources.transport.timeout
        async with self._turn:
            if self._timed_out and self._worker:
                raise self._connection.failure(self._timed_out)
            try:
                async with asyncio.timeout(seconds) as deadline:
                    result = await self._worker.run(job) if self._worker else job()
                    return await result if inspect.isawaitable(result) else result
            except (Exception, SystemExit) as error:
                cause = f"{what} raised {_described(error)}"
                if deadline.expired():
                    cause = f"{what} took over {seconds:g} seconds; REQUEST_TIMEOUT sets the limit"
                    self._timed_out = cause
                raise self._connection.failure(cause) from None


def _described(error: BaseException) -> str:
    """With the outermost place in the user's own code, if the error came from there."""
    said = quoted(f"{type(error).__name__}: {error}")
    frames = traceback.extract_tb(error.__traceback__)
    for place, frame in enumerate(frames[:-1]):
        is_last_of_ours = all(later.filename != __file__ for later in frames[place + 1 :])
        if frame.filename == __file__ and is_last_of_ours:
            theirs = frames[place + 1]
            return f"{said} ({Path(theirs.filename).name}, line {theirs.lineno})"
    return said


class _Instance(User):
    def __init__(self, connection: Connection, caller: _Caller, inner: Any) -> None:
        super().__init__(connection)
        self._caller, self._inner = caller, inner
        self._is_closed = False

    async def _reply(self, text: str) -> Reply:
        said = await self._call("say", text)
        return self.reply_of(said if isinstance(said, Answer) else Answer(said))

    async def new_session(self) -> bool:
        if not _has(self._inner, "new_session"):
            return False
        await self._call("new_session")
        self.session = str(uuid4())
        return True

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
        return await self._caller.call(f"{method}()", getattr(self._inner, method), *arguments)
