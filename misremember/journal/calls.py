"""Every model call passes through the journal: found there, or made and then written there."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from misremember.core.digest import Data, canonical
from misremember.core.errors import TrialError
from misremember.journal.trial_journal import Call, CallKey, Journal
from misremember.models.base import Model, Reply, Request

# Says why a trial cannot lean on a reply, or nothing if it can.
Check = Callable[[CallKey, Request, Reply], str]


def no_check(key: CallKey, request: Request, reply: Reply) -> str:
    return ""


class FlawedReplyError(TrialError):
    """The reply is in the journal, and failed its check."""


class SharedCalls:
    """The replies that one model has given in one replicate, in any arm, attempt or earlier
    version of the study. A reply belongs to its request, so an identical call is made only once."""

    def __init__(self) -> None:
        self.replies: defaultdict[Hashable, list[Reply]] = defaultdict(list)
        self.in_flight: dict[Hashable, asyncio.Event] = {}

    def learn(self, journal: Journal, calls: Sequence[Call]) -> None:
        for call in reversed(calls):  # the last attempt's come first
            self.replies[_sameness(call.key, journal.request(call))].append(call.reply)


def _sameness(key: CallKey, request: Request) -> Hashable:
    return (
        key,
        request.system,
        request.tail,
        request.user,
        request.max_tokens,
        canonical(request.schema) if request.schema else "",
        request.seed,
        request.opening,
        request.choices,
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
    check: Check = no_check
    notes: Data = field(default_factory=dict)  # further members of each call's entry
    made: int = 0

    async def complete(self, request: Request) -> Reply:
        key = (self.step, self.by, self.made)
        self.made += 1
        if stored := self.journal.calls.get(key):
            if self.journal.request(stored) != request:
                raise TrialError(
                    "it could not be resumed, since a stored reply answers another request than "
                    "the one that is due now"
                )
            reply = stored.reply
        elif self.shared_calls:
            reply = await self._once_among(self.shared_calls, key, request)
        else:
            reply = await self._call(key, request)
        if flaw := self.check(key, request, reply):
            raise FlawedReplyError(flaw)
        return reply

    async def _call(self, key: CallKey, request: Request) -> Reply:
        reply = await self.model.complete(request)
        reply = self.journal.add_call(key, request, reply, self.notes)
        if self.journal.chain.is_sync_due:
            await asyncio.to_thread(self.journal.chain.sync)
        return reply

    async def _once_among(self, shared_calls: SharedCalls, key: CallKey, request: Request) -> Reply:
        """A flawed reply is never passed on: it costs the trial that got it, and no other."""
        same = _sameness(key, request)
        while same in shared_calls.in_flight:
            await shared_calls.in_flight[same].wait()
        for reply in shared_calls.replies[same]:
            if not self.check(key, request, reply):
                self.journal.add_call(key, request, reply, {"shared": True} | self.notes)
                return reply
        shared_calls.in_flight[same] = asyncio.Event()
        try:
            reply = await self._call(key, request)
            shared_calls.replies[same].append(reply)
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
