"""The one retry policy, around every call to a server."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import tenacity

from misremember.errors import RunError
from misremember.escape import well_formed
from misremember.models.access import Access
from misremember.models.base import Backend, ModelDownError, ModelSpec, PassingError, Reply, Request
from misremember.models.gate import Gate
from misremember.models.lifecycle import retirement_warning

LONGEST_WAIT = 300.0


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
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(self.attempts),
            wait=self._wait,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(self._attempt, request)
        except PassingError as error:
            message = f"{self.spec.label}: gave up after {self.attempts} attempts: {error}"
            if self._last_success > started:
                raise RunError(message) from None
            self._down = self._down or message
            raise ModelDownError(self._down) from None
        return replace(reply, text=well_formed(reply.text), model=well_formed(reply.model))

    async def close(self) -> None:
        await self.backend.close()

    async def _attempt(self, request: Request) -> Reply:
        async with self.gate:
            if self._down:
                raise ModelDownError(self._down)
            self.check_in()
            started = time.monotonic()
            try:
                # The SDKs time each read, so a server that trickles bytes would hold them for ever.
                async with asyncio.timeout(self.timeout):
                    reply = await self.backend.complete(request)
            except TimeoutError:
                failure: RunError = PassingError(f"no reply in {self.timeout:g} s")
            except RunError as error:
                failure = self._note(error, started)
            else:
                self.gate.succeeded()
                self._last_success = time.monotonic()
                return reply
        raise failure  # outside the handlers, so that no chained SDK error can carry the key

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
        retired = retirement_warning(self.spec.name, date.today())
        self._down = self._down or f"{self.spec.label}: {said}{'; ' + retired if retired else ''}"
        return ModelDownError(self._down)

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.wait if isinstance(error, PassingError) else None
        backoff = min(30.0, 0.25 * 2.0 ** min(state.attempt_number - 1, 10))
        # A short wait that the server names must not use up the attempts within a moment.
        wait = max(asked or 0, backoff / (1 if asked is None else 8)) * random.uniform(1, 1.25)
        self.log(f"{self.spec.label}: attempt {state.attempt_number} failed: {error}")
        return wait
