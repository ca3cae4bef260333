"""The one retry policy, around every call to a server."""

import asyncio
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import tenacity

from misremember.errors import RunError
from misremember.escape import one_line, well_formed
from misremember.models.access import Access
from misremember.models.base import Backend, ModelDownError, ModelSpec, PassingError, Reply, Request
from misremember.models.gate import Gate
from misremember.models.lifecycle import retirement_warning

FIRST_WAIT = 0.25
LONGEST_WAIT = 300.0
_REAL_KEY_LENGTH = 16  # a stand-in such as "none" must not be cut out of an answer


@dataclass
class Retrying:
    """Retries what is passing. After a failure that is not, it makes no further call."""

    backend: Backend
    spec: ModelSpec
    access: Access
    gate: Gate
    attempts: int
    timeout: float
    log: Callable[[str], None]
    check_in: Callable[[], None]  # raises if the run has been told to stop
    _down: str = ""
    _last_success: float = 0.0

    async def complete(self, request: Request) -> Reply:
        started = time.monotonic()
        try:
            reply = await self._persist(request)
        except PassingError as error:
            tries = f"{self.attempts} attempt{'s' * (self.attempts > 1)} at {self.access.address}"
            message = f"{self.spec.label}: gave up after {tries}: {error}"
            if self._last_success > started:
                raise RunError(message) from None
            self._down = self._down or message
            raise ModelDownError(self._down) from None
        text, model, detail = (
            self.access.redact(well_formed(said), _REAL_KEY_LENGTH)
            for said in (reply.text, reply.model, reply.stop_detail)
        )
        if (text, model, detail) == (reply.text, reply.model, reply.stop_detail):
            return reply
        return replace(reply, text=text, model=model, stop_detail=detail)

    async def close(self) -> None:
        await self.backend.close()

    async def _persist(self, request: Request) -> Reply:
        """Most calls succeed at once, so tenacity is set up only for a first failure."""
        try:
            return await self._attempt(request)
        except PassingError as error:
            unseen = [error]

        async def attempt() -> Reply:
            if unseen:
                raise unseen.pop()
            return await self._attempt(request)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(self.attempts),
            wait=self._wait,
            sleep=self._sleep,
            reraise=True,
        )
        return await retrying(attempt)

    async def _attempt(self, request: Request) -> Reply:
        async with self.gate:
            self._check()
            started = time.monotonic()
            try:
                # The SDKs time each read, so a server that trickles bytes would hold them for ever.
                async with asyncio.timeout(self.timeout):
                    reply = await self.backend.complete(request)
            except TimeoutError:
                failure: RunError = PassingError(f"no reply in {self.timeout:g} s")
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
        if isinstance(error, PassingError):
            if error.rate_limit:
                self.gate.throttled(started)
            if (error.wait or 0) <= LONGEST_WAIT:
                return PassingError(said, error.wait)
            said = f"the server asks for a wait of {error.wait:.0f} s ({said})"
        elif not isinstance(error, ModelDownError):
            return type(error)(f"{self.spec.label}: {said}")
        about_model = re.search(r"\bmodel\b|HTTP 404", said) or self.spec.name in said
        retired = retirement_warning(self.spec.name, date.today()) if about_model else ""
        self._down = self._down or f"{self.spec.label}: {said}{'; ' + retired if retired else ''}"
        return ModelDownError(self._down)

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.wait if isinstance(error, PassingError) else None
        backoff = min(30.0, FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 10))
        # A short wait that the server names must not use up the attempts within a moment.
        wait = max(asked or 0, backoff / (1 if asked is None else 8)) * random.uniform(1, 1.25)
        then = f"; waiting {wait:.1f} s" if state.attempt_number < self.attempts else ""
        self.log(f"{self.spec.label}: attempt {state.attempt_number} failed: {error}{then}")
        return wait
