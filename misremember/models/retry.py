"""The one retry policy around every call to a server, and when a model counts as down."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import TypeVar

from misremember.core.errors import (
    ContextOverflowError,
    ModelDownError,
    RateLimitError,
    RefusedError,
    RunError,
    SuspectRefusalError,
    TimedOutError,
    TransientError,
    TrialError,
)
from misremember.core.escape import counted, well_formed
from misremember.core.secrets import quoted
from misremember.core.trial import ModelSpec
from misremember.models.access import Access
from misremember.models.base import Backend, Reply, Request, Transport
from misremember.models.gate import Gate
from misremember.models.parsing import without_reasoning
from misremember.models.providers import retirement_warning

Result = TypeVar("Result")
Send = Callable[[], Awaitable[Result]]
FIRST_WAIT = 0.25
LONGEST_WAIT = 300.0
_RATE_LIMIT_FACTOR = 4  # so that the usual attempts last a minute and a half
_SUSPECT_REFUSALS = 8  # in a row


@dataclass
class RetryPolicy:
    """Retries what is transient. Once the model is known to be down, it makes no further call."""

    spec: ModelSpec
    access: Access
    gate: Gate
    transport: Transport
    log: Callable[[str], None] = lambda line: None
    check_in: Callable[[], None] = lambda: None  # raises if the run has been told to stop
    answered: float = 0.0  # when a call last succeeded
    _refusals: int = 0  # since then
    _down: str = ""
    _pinging: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def call(self, send: Send[Result], ping: Send[object]) -> Result:
        """`ping` sends a harmless request, which tells a bad request from a model that is down."""
        started = time.monotonic()
        try:
            return await self._with_retries(send)
        except TransientError as error:
            tries = f"{counted(self.transport.attempts, 'attempt')} at {self.access.address}"
            said = f"gave up after {tries}{self.access.detour}: {error}"
            failure = TrialError(f"{self.spec.label}: {said}")
            await self._ping(ping, started, (TransientError, RefusedError), said)
        except RefusedError as error:
            said = f"{error}{self.access.detour}"
            failure = RefusedError(f"{self.spec.label}: {said}")
            self._refusals += 1
            is_suspect = isinstance(error, SuspectRefusalError) or self._names_a_setting(said)
            if is_suspect or self._refusals % _SUSPECT_REFUSALS == 0:
                await self._ping(ping, time.monotonic(), (RefusedError,), said)
        raise ModelDownError(self._down) if self._down else failure

    async def _with_retries(self, send: Send[Result]) -> Result:
        attempt = failures = 0
        last_failure = time.monotonic()
        while True:
            attempt += 1
            try:
                return await self._attempt(send)
            except TransientError as error:
                # A rate limit while other calls get through is only a queue, so the count restarts.
                is_queued = isinstance(error, RateLimitError) and self.answered > last_failure
                failures = 1 if is_queued else failures + 1
                last_failure = time.monotonic()
                wait = self._wait(error, attempt)
                if failures >= self.transport.attempts:
                    raise
            await self._sleep(wait)

    def _names_a_setting(self, refusal: str) -> bool:
        """A setting goes with every request, so all may be refused."""
        names = [*self.spec.sampling, *self.spec.options]
        if self.spec.reasoning:
            names += ["reasoning", "effort", "thinking"]
        return any(name in refusal for name in names)

    async def _ping(
        self, ping: Send[object], since: float, signs: tuple[type[RunError], ...], said: str
    ) -> None:
        """The model is down if this fails with one of these signs."""
        async with self._pinging:
            if self._down or self.answered > since:
                return
            self.log(f"{self.spec.label}: sending a short request, to see whether it answers")
            try:
                await self._attempt(ping)
            except (TransientError, TrialError) as error:
                if isinstance(error, signs):
                    self._gone_down(said)

    async def _attempt(self, send: Send[Result]) -> Result:
        timeout = self.transport.timeout
        async with self.gate:
            self._check()
            started = time.monotonic()
            try:
                # The SDKs time each read, so a server that trickles bytes would hold them for ever.
                async with asyncio.timeout(timeout):
                    reply = await send()
            except TimeoutError:
                failure: RunError = TimedOutError(f"no reply in {timeout:g} s")
            except RunError as error:
                failure = self._sorted(error)
            except Exception as error:  # a crash would cancel every other call in flight
                said = f"{type(error).__name__}: {error}"
                failure = self._sorted(RunError(f"the client library failed ({said})"))
            else:
                self.answered, self._refusals = time.monotonic(), 0
                if self.answered - started < timeout / 2:  # else more calls would time out
                    self.gate.succeeded()
                return reply
            if isinstance(failure, RateLimitError | TimedOutError):
                self.gate.throttled(started)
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

    def _sorted(self, error: RunError) -> RunError:
        """The error with no key in it, as the kind that says what follows."""
        said, label = quoted(error), self.spec.label
        if isinstance(error, TransientError):
            if (error.wait or 0) <= LONGEST_WAIT:
                return type(error)(said, error.wait)
            return self._gone_down(f"the server asks for a wait of {error.wait:.0f} s ({said})")
        if isinstance(error, ModelDownError):
            return self._gone_down(said)
        if isinstance(error, ContextOverflowError):  # each request's message has its own length
            return ContextOverflowError(f"{label}: {said}").because(f"the context of {label}")
        return type(error)(said) if isinstance(error, RefusedError) else RefusedError(said)

    def _gone_down(self, said: str) -> ModelDownError:
        about_model = re.search(r"\bmodel\b|HTTP 404", said) or self.spec.name in said
        retired = retirement_warning(self.spec.name, date.today()) if about_model else ""
        self._down = self._down or f"{self.spec.label}: {said}{'; ' + retired if retired else ''}"
        return ModelDownError(self._down)

    def _wait(self, error: TransientError, attempt: int) -> float:
        first = FIRST_WAIT * (_RATE_LIMIT_FACTOR if isinstance(error, RateLimitError) else 1)
        backoff = min(30.0, first * 2.0 ** min(attempt - 1, 10))
        # A short wait that the server names must not use up the attempts within a moment.
        wait = backoff if error.wait is None else max(error.wait, backoff / 8)
        wait *= random.uniform(1, 1.25)
        failed = f"attempt {attempt} failed: {error}"
        self.log(f"{self.spec.label}: {failed}; any next one is due in {wait:.1f} s")
        return wait


@dataclass
class HostedModel:
    """An adapter under the retry policy."""

    backend: Backend
    policy: RetryPolicy

    async def complete(self, request: Request) -> Reply:
        ping = Request(("Be brief.",), "Reply with the word OK.", request.max_tokens)
        send = self.backend.complete
        reply = await self.policy.call(partial(send, request), partial(send, ping))
        reply = replace(
            reply,
            text=well_formed(reply.text),
            model=well_formed(reply.model),
            stop_detail=well_formed(reply.stop_detail),
            tier=well_formed(reply.tier),
            speed=well_formed(reply.speed),
        )
        return reply if request.wants_json else without_reasoning(reply)

    async def close(self) -> None:
        await self.backend.close()
