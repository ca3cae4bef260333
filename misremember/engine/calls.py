"""Every model call passes through the journal: found there, or made and then written there."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

from misremember.errors import RunError
from misremember.journal.trial_journal import Journal
from misremember.models.base import Model, Reply, Request
from misremember.plain import Data

Key = tuple[str, str, int]  # step, caller, and the call's number within them


class Siblings:
    """The calls of one model's arms in one replicate. An identical call is made only once."""

    def __init__(self) -> None:
        self.replies: dict[Hashable, Reply] = {}
        self.in_flight: dict[Hashable, asyncio.Event] = {}

    def learn(self, journal: Journal) -> None:
        for key, call in journal.calls.items():
            self.replies[_sameness(key, journal.request(call))] = call.reply


def _sameness(key: Key, request: Request) -> Hashable:
    return (
        key,
        request.system,
        request.tail,
        request.user,
        request.max_tokens,
        request.seed,
        request.opening,
    )


@dataclass
class Journalled:
    """A model as one caller uses it during one step. Its calls are numbered in order."""

    model: Model
    journal: Journal
    step: str
    by: str
    siblings: Siblings | None = None
    context: Data = field(default_factory=dict)
    made: int = 0

    async def complete(self, request: Request) -> Reply:
        key = (self.step, self.by, self.made)
        self.made += 1
        if stored := self.journal.calls.get(key):
            if self.journal.request(stored) != request:
                raise RunError(
                    f"{self.journal.chain.path}: cannot resume: the stored reply at step "
                    f"{self.step} answers another request than the one that is due now"
                )
            return stored.reply
        if self.siblings:
            return await self._once_among(self.siblings, key, request)
        return await self._call(key, request)

    async def _call(self, key: Key, request: Request) -> Reply:
        reply = await self.model.complete(request)
        self.journal.add_call(key, request, reply, **self.context)
        return reply

    async def _once_among(self, siblings: Siblings, key: Key, request: Request) -> Reply:
        same = _sameness(key, request)
        while same in siblings.in_flight:
            await siblings.in_flight[same].wait()
        if reply := siblings.replies.get(same):
            self.journal.add_call(key, request, reply, shared=True, **self.context)
            return reply
        siblings.in_flight[same] = asyncio.Event()
        try:
            reply = siblings.replies[same] = await self._call(key, request)
        finally:
            siblings.in_flight.pop(same).set()
        return reply
