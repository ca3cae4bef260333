"""How many calls are in flight at one address."""

import asyncio
import time
from collections import deque


class Gate:
    """Halves its limit when the server cannot keep up, and regains it as calls succeed."""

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
