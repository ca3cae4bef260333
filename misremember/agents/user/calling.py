"""Calls the user's Python code away from our own event loop, so that it can always be timed out."""

import asyncio
import inspect
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import Any

from misremember.agents.user.base import Connection
from misremember.agents.user.replies import LONGEST_REPLY
from misremember.core.errors import RunError
from misremember.core.user_code import described
from misremember.core.worker import Worker
from misremember.models.waits import limit_reset, retry_after


class AgentLoop:
    """The thread in which the agent's module is imported, and all its async code then runs.

    No loop runs there during the import, so the module may call asyncio.run itself.
    """

    def __init__(self, load: Callable[[], Any]) -> None:
        self._worker = Worker()
        self.loaded = self._worker.submit(load).result()
        self._started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._worker.submit(lambda: asyncio.run(self._serve()))
        self._loop, self._is_over = self._started.result()

    async def _serve(self) -> None:
        is_over = asyncio.Event()
        self._started.set_result((asyncio.get_running_loop(), is_over))
        await is_over.wait()

    async def run(self, job: Callable[[], Any]) -> Any:
        future = asyncio.run_coroutine_threadsafe(_awaited(job), self._loop)
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._is_over.set)


async def _awaited(job: Callable[[], Any]) -> Any:
    """The job's result, whether it is a plain function, a coroutine or a generator."""
    try:
        result = job()
        if inspect.isawaitable(result):
            result = await result
        if not isinstance(result, AsyncIterator):
            return _listed(result)
        pieces = []
        async for piece in result:
            pieces.append(piece)
            if len(pieces) > LONGEST_REPLY:
                break
        return pieces
    except (SystemExit, asyncio.CancelledError) as error:  # asyncio would act on these itself
        if (task := asyncio.current_task()) and task.cancelling():  # by us, and not by the agent
            raise
        raise RuntimeError(repr(error)).with_traceback(error.__traceback__) from None


def _listed(result: Any) -> Any:
    """A generator does its work only as it is read, and may never end."""
    return list(islice(result, LONGEST_REPLY + 1)) if isinstance(result, Iterator) else result


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


class Caller:
    """Makes the calls for one user and its forks, one at a time.

    Code that is not async gets a thread for each user, since an SQLite connection, for one, works
    only in the thread that opened it. A fork is made in its original's thread, and stays there.
    """

    def __init__(self, connection: Connection, loop: AgentLoop, *, is_async: bool) -> None:
        self._connection, self._loop = connection, loop
        self._worker = None if is_async else Worker()
        self._turn = asyncio.Lock()
        self._last_job: Future[Any] | None = None

    async def call(self, what: str, job: Callable[[], Any]) -> Any:
        async with self._turn:
            if self._last_job and self._last_job.running():  # it timed out, and cannot be stopped
                raise self._connection.timed_out("an earlier call")
            return await self._connection.pace.keep(partial(self._timed, what, job))

    async def _timed(self, what: str, job: Callable[[], Any]) -> Any:
        try:
            async with asyncio.timeout(self._connection.resources.transport.timeout) as deadline:
                return await self._run(job)
        except Exception as error:
            if deadline.expired():
                raise self._connection.timed_out(what) from None
            raise self._failure(what, error) from None

    async def _run(self, job: Callable[[], Any]) -> Any:
        if not self._worker:
            return await self._loop.run(job)
        self._last_job = self._worker.submit(lambda: _listed(job()))
        result = await asyncio.wrap_future(self._last_job)
        # A plain function may still hand back something that must be awaited.
        if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
            return await self._loop.run(lambda: result)
        return result

    def _failure(self, what: str, error: Exception) -> RunError:
        """An SDK's error for a 429 says how long to wait. The agent may have done half its work by
        then, so it is still a failure."""
        response: Any = getattr(error, "response", None)
        is_limited = getattr(response, "status_code", None) == 429
        headers = getattr(response, "headers", {}) if is_limited else {}
        return self._connection.failure(
            f"{what} raised {described(error)}",
            wait=retry_after(headers) or limit_reset(headers),
            is_overload=is_limited,
            details="".join(traceback.format_exception(error)),
        )
