"""Runs a blocking library in a thread of its own, from which it can call back into the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from misremember.errors import RunError

T = TypeVar("T")


class Bridge:
    """One for each trial: in a shared pool, threads that wait for a model would starve the rest."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "memory")
        self._calls: set[asyncio.Task[Any]] = set()
        self._failure: Exception | None = None

    async def run(self, work: Callable[[], T]) -> T:
        """A failed call back is raised here, even if the library swallowed or wrapped it."""
        self._loop = asyncio.get_running_loop()
        try:
            result = await self._loop.run_in_executor(self._thread, work)
        except asyncio.CancelledError:
            self._failure = RunError("the trial was interrupted")
            for call in self._calls:
                call.cancel()
            raise
        except Exception as error:
            raise self._failure or error from None
        if self._failure:
            raise self._failure
        return result

    def wait_for(self, call: Callable[[], Awaitable[T]]) -> T:
        """For the library's thread. After one failure, no further call is made."""
        return asyncio.run_coroutine_threadsafe(self._noted(call), self._loop).result()

    async def close(self, last: Callable[[], object]) -> None:
        """Waits for the thread, which must not outlive the loop that it calls."""
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, last)
        finally:
            self._thread.shutdown(wait=False)

    async def _noted(self, call: Callable[[], Awaitable[T]]) -> T:
        if self._failure:
            raise self._failure
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        try:
            return await call()
        except Exception as error:
            self._failure = error
            raise
        finally:
            self._calls.discard(task)
