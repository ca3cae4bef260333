"""The one retry policy around every call to a server, and how many calls are in flight."""

import asyncio
import random
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TypeVar

import tenacity

from misremember.core.errors import ContextOverflowError, ModelDownError, RunError, TransientError
from misremember.core.escape import counted, one_line, well_formed
from misremember.core.trial import ModelSpec
from misremember.models.base import Backend, Reply, Request, Transport
from misremember.models.providers import Access, retirement_warning

Result = TypeVar("Result")
FIRST_WAIT = 0.25
LONGEST_WAIT = 300.0
_REAL_KEY_LENGTH = 16  # a stand-in such as "none" must not be cut out of an answer


class Gate:
    """Halves its limit when the server says to slow down, and regains it as calls succeed."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self.limit = float(ceiling)
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._last_cut = 0.0

    async def __aenter__(self) -> None:
        if not self._waiting and self._active < int(self.limit):
            self._active += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        self._admit()

    def succeeded(self) -> None:
        self.limit = min(self._ceiling, self.limit + 1 / self.limit)

    def throttled(self, call_started: float) -> None:
        # Calls that left together are refused together: that is one signal, not many.
        if call_started > self._last_cut:
            self.limit = max(1.0, self.limit / 2)
            self._last_cut = time.monotonic()

    def _admit(self) -> None:
        while self._waiting and self._active < int(self.limit):
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._active += 1
                turn.set_result(None)


@dataclass
class RetryPolicy:
    """Retries what is transient. After a failure that is not, it makes no further call."""

    spec: ModelSpec
    access: Access
    gate: Gate
    transport: Transport
    log: Callable[[str], None] = lambda line: None
    check_in: Callable[[], None] = lambda: None  # raises if the run has been told to stop
    _down: str = ""
    _last_success: float = 0.0

    async def call(self, send: Callable[[], Awaitable[Result]]) -> Result:
        started, attempts = time.monotonic(), self.transport.attempts
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(attempts),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, send)
        except TransientError as error:
            tries = f"{counted(attempts, 'attempt')} at {self.access.address}"
            message = f"{self.spec.label}: gave up after {tries}: {error}"
            if self._last_success > started:
                raise RunError(message) from None
            self._down = self._down or message
            raise ModelDownError(self._down) from None

    def _named(self, error: RunError, said: str) -> RunError:
        message = f"{self.spec.label}: {said}"
        if isinstance(error, ContextOverflowError):  # each request's message has its own length
            return ContextOverflowError(message).because(f"the context of {self.spec.label}")
        return RunError(message)

    async def _attempt(self, send: Callable[[], Awaitable[Result]]) -> Result:
        async with self.gate:
            self._check()
            started = time.monotonic()
            try:
                # The SDKs time each read, so a server that trickles bytes would hold them for ever.
                async with asyncio.timeout(self.transport.timeout):
                    reply = await send()
            except TimeoutError:
                failure: RunError = TransientError(f"no reply in {self.transport.timeout:g} s")
            except RunError as error:
                failure = self._note(error, started)
            except Exception as error:  # a crash would cancel every other call in flight
                said = one_line(well_formed(f"{type(error).__name__}: {error}"))
                failure = self._note(RunError(f"the client library failed ({said})"), started)
            else:
                self.gate.succeeded()
                self._last_success = time.monotonic()
                return reply
        raise failure  # outside the handlers, so that no chained SDK error can carry the key

    def _check(self) -> None:
        if self._down:
            raise ModelDownError(self._down)
        self.check_in()

    async def _sleep(self, seconds: float) -> None:
        """In short stretches, so that a long wait does not outlast a run that has stopped."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._check()
            await asyncio.sleep(min(left, 0.1))

    def _note(self, error: RunError, started: float) -> RunError:
        said = self.access.redact(str(error))[:400]
        if isinstance(error, TransientError):
            if error.rate_limit:
                self.gate.throttled(started)
            if (error.wait or 0) <= LONGEST_WAIT:
                return TransientError(said, error.wait)
            said = f"the server asks for a wait of {error.wait:.0f} s ({said})"
        elif not isinstance(error, ModelDownError):
            return self._named(error, said)
        about_model = re.search(r"\bmodel\b|HTTP 404", said) or self.spec.name in said
        retired = retirement_warning(self.spec.name, date.today()) if about_model else ""
        self._down = self._down or f"{self.spec.label}: {said}{'; ' + retired if retired else ''}"
        return ModelDownError(self._down)

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.wait if isinstance(error, TransientError) else None
        backoff = min(30.0, FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 10))
        # A short wait that the server names must not use up the attempts within a moment.
        wait = max(asked or 0, backoff / (1 if asked is None else 8)) * random.uniform(1, 1.25)
        then = f"; waiting {wait:.1f} s" if state.attempt_number < self.transport.attempts else ""
        self.log(f"{self.spec.label}: attempt {state.attempt_number} failed: {error}{then}")
        return wait


@dataclass
class HostedModel:
    """An adapter under the retry policy. No key comes back in a reply."""

    backend: Backend
    policy: RetryPolicy

    async def complete(self, request: Request) -> Reply:
        reply = await self.policy.call(partial(self.backend.complete, request))
        return replace(
            reply,
            text=self._cleaned(reply.text),
            model=self._cleaned(reply.model),
            stop_detail=self._cleaned(reply.stop_detail),
        )

    async def close(self) -> None:
        await self.backend.close()

    def _cleaned(self, text: str) -> str:
        return self.policy.access.redact(well_formed(text), _REAL_KEY_LENGTH)
