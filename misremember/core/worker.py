"""A thread for a user's blocking code."""

import asyncio
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any

# Each job comes with the future for its result. None tells the thread to end.
_Jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Worker:
    """Runs every job in one thread, since a SQLite connection, for example, cannot change threads.

    The thread is a daemon, unlike an executor's, so a job that hangs cannot keep the process alive.
    """

    def __init__(self) -> None:
        self._jobs: _Jobs = SimpleQueue()
        Thread(target=_work, args=[self._jobs], daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        result: Future[Any] = Future()
        self._jobs.put((job, result))
        return result

    async def run(self, job: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self.submit(job))


def _work(jobs: _Jobs) -> None:
    while item := jobs.get():
        _run_job(*item)
        del item  # it may refer to the worker, which could then never be garbage-collected


def _run_job(job: Callable[[], Any], result: Future[Any]) -> None:
    if not result.set_running_or_notify_cancel():
        return
    try:
        result.set_result(job())
    except (StopIteration, SystemExit, asyncio.CancelledError) as error:
        failure = RuntimeError(repr(error))  # asyncio would act on these itself
        result.set_exception(failure.with_traceback(error.__traceback__))
    except BaseException as error:
        result.set_exception(error)
