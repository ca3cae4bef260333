"""How fast the user's agent is sent its requests. One that it turns away is sent again."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from misremember.core.errors import MessageError, ModelDownError, Notify
from misremember.models.base import Transport
from misremember.models.gate import Gate

Result = TypeVar("Result")
FIRST_WAIT = 0.5  # it doubles, so the usual eight attempts outlast a limit that is set per minute
_LONGEST_WAIT = 600.0
_ATTEMPTS_AT_THE_START = 5  # where nothing has ever answered, the address is probably wrong


class NotProcessedError(Exception):
    """The agent never saw the request, so sending it again doubles nothing."""

    def __init__(self, cause: str, wait: float | None = None, *, was_reached: bool = True) -> None:
        super().__init__(cause)
        self.wait, self.was_reached = wait, was_reached


class OverloadError(MessageError):
    """A failure that fewer requests at a time may prevent, such as a time-out."""


class Pace:
    """When one request is turned away, all wait, and then fewer go at a time."""

    def __init__(self, name: str, transport: Transport, log: Notify) -> None:
        self._name, self._attempts, self._log = name, transport.attempts, log
        self._gate = Gate(transport.concurrency)
        self._refusals_in_a_row = 0
        self._last_refusal = self._resume_at = 0.0
        self.has_answered = False
        self.turned_away = 0

    async def keep(self, send: Callable[[], Awaitable[Result]]) -> Result:
        """Sends when it may, and again for as long as the agent turns the request away."""
        while True:
            async with self._gate:
                while (left := self._resume_at - time.monotonic()) > 0:
                    await asyncio.sleep(left)
                started = time.monotonic()
                try:
                    result = await send()
                except NotProcessedError as refusal:
                    self._gate.throttled(started)
                    self._hold_back(refusal, started)
                except OverloadError:
                    self._gate.throttled(started)
                    raise
                else:
                    self._gate.succeeded()
                    self._refusals_in_a_row, self.has_answered = 0, True
                    return result

    def _hold_back(self, refusal: NotProcessedError, started: float) -> None:
        """Makes all requests wait, or gives the agent up."""
        self.turned_away += 1
        if started > self._last_refusal:  # requests that left together are one signal
            self._refusals_in_a_row += 1
            self._last_refusal = time.monotonic()
        attempts = self._attempts
        if not self.has_answered and not refusal.was_reached:
            attempts = min(attempts, _ATTEMPTS_AT_THE_START)
        if self._refusals_in_a_row >= attempts:
            raise ModelDownError(f"{self._name} takes no messages: {refusal}")
        wait = min(60.0, FIRST_WAIT * 2 ** (self._refusals_in_a_row - 1))
        if refusal.wait:  # we wait as asked, and longer if that has just proved too short
            wait = refusal.wait if self._refusals_in_a_row <= 1 else max(wait, refusal.wait)
        if wait > _LONGEST_WAIT:
            raise ModelDownError(f"{self._name} asks for a wait of {wait:,.0f} seconds: {refusal}")
        self._resume_at = max(self._resume_at, time.monotonic() + wait)
        self._log(f"{self._name}: sending it again in {wait:.1f} seconds, after: {refusal}")
