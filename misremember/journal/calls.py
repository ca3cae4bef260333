"""Every model call passes through the journal: found there, or made and then written there."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field

from misremember.core.digest import Data
from misremember.core.errors import RunError
from misremember.journal.trial_journal import CallKey, Journal
from misremember.models.base import Model, Reply, Request


class SharedCalls:
    """The calls of one model's arms in one replicate. An identical call is made only once."""

    def __init__(self) -> None:
        self.replies: dict[Hashable, Reply] = {}
        self.in_flight: dict[Hashable, asyncio.Event] = {}

    def learn(self, journal: Journal) -> None:
        for key, call in journal.calls.items():
            self.replies[_sameness(key, journal.request(call))] = call.reply


def _sameness(key: CallKey, request: Request) -> Hashable:
    return (
        key,
        request.system,
        request.tail,
        request.user,
        request.max_tokens,
        request.seed,
        request.opening,
        request.history,
    )


@dataclass
class JournalledModel:
    """A model as one caller uses it during one step. Its calls are numbered in order."""

    model: Model
    journal: Journal
    step: str
    by: str
    shared_calls: SharedCalls | None = None
    notes: Data = field(default_factory=dict)  # further members of each call's entry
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
        if self.shared_calls:
            return await self._once_among(self.shared_calls, key, request)
        return await self._call(key, request)

    async def _call(self, key: CallKey, request: Request) -> Reply:
        reply = await self.model.complete(request)
        self.journal.add_call(key, request, reply, self.notes)
        return reply

    async def _once_among(self, shared_calls: SharedCalls, key: CallKey, request: Request) -> Reply:
        same = _sameness(key, request)
        while same in shared_calls.in_flight:
            await shared_calls.in_flight[same].wait()
        if reply := shared_calls.replies.get(same):
            self.journal.add_call(key, request, reply, {"shared": True} | self.notes)
            return reply
        shared_calls.in_flight[same] = asyncio.Event()
        try:
            reply = shared_calls.replies[same] = await self._call(key, request)
        finally:
            shared_calls.in_flight.pop(same).set()
        return reply


@dataclass
class JudgeCalls:
    """The calls behind one ruling. A reply that an interrupted attempt left is used, not bought
    again. Replies to other requests, from an earlier ruling or rubric, are passed over."""

    calls: JournalledModel
    used: list[int] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        calls, journal = self.calls, self.calls.journal
        while stored := journal.calls.get((calls.step, calls.by, calls.made)):
            if journal.request(stored) == request:
                break
            calls.made += 1
        reply = await calls.complete(request)
        self.used.append(calls.made - 1)
        return reply
