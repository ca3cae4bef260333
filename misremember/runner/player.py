"""The engine: it puts a trial's steps to an agent, and journals what comes back.

To resume is to play again, since a call that the journal has is not made a second time.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any

from misremember.agents.base import Outgoing, SessionFactory, TrialContext
from misremember.core.digest import Data
from misremember.core.errors import ContextOverflowError, RunError
from misremember.core.steps import Judged, Measured, Question, Remembered, Step
from misremember.journal.calls import JournalledModel
from misremember.journal.trial_journal import AGENT
from misremember.judging.judge import Judge
from misremember.runner.scoring import score


@dataclass
class Player:
    context: TrialContext
    start_session: SessionFactory
    call_notes: Mapping[str, Data]  # by step, what the protocol wants journalled with the reply
    judge: Judge | None = None
    on_reply: Callable[[], None] = lambda: None
    _failures: list[RunError] = field(default_factory=list)

    async def play(self) -> None:
        """A failure ends the trial only after the calls in flight have reached the journal."""
        journal = self.context.journal
        async with asyncio.TaskGroup() as beside:
            work = self._revisit if journal.finished else self._converse
            await self._noting(work(beside))
        if self._failures:
            raise self._failures[0]
        if not journal.finished:
            journal.add("end")

    async def _noting(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except RunError as failure:
            self._failures.append(failure)

    async def _revisit(self, beside: asyncio.TaskGroup) -> None:
        """A finished trial needs no agent; at most another judge has work to do."""
        for step in self.context.journal.trial.questions:
            self.on_reply()
            if isinstance(step, Judged):
                beside.create_task(self._noting(self._score(step)))

    async def _converse(self, beside: asyncio.TaskGroup) -> None:
        session = self.start_session(self.context)
        try:
            for step in self.context.journal.trial.steps:
                if self._failures:
                    break
                outgoing = await session.prepare(step)
                if isinstance(step, Remembered):
                    await session.remember(step, await self._send(step, outgoing))
                    outgoing = None
                if isinstance(step, Measured):
                    beside.create_task(self._noting(self._measure(step, outgoing)))
        finally:
            await session.close()

    async def _measure(self, step: Measured, unsent: Outgoing | None) -> None:
        """Runs beside the conversation, on the agent as it was at this step."""
        await self._send(step, unsent)
        if isinstance(step, Judged):
            await self._score(step)

    async def _score(self, step: Judged) -> None:
        if self.judge:
            await score(self.context.journal, step, self.judge, self.context.shared_calls)

    async def _send(self, step: Step, outgoing: Outgoing | None) -> str:
        if outgoing is None:
            return ""
        journal, shared_calls = self.context.journal, self.context.shared_calls
        notes = outgoing.notes | self.call_notes.get(step.id, {})
        agent = JournalledModel(outgoing.recipient, journal, step.id, AGENT, shared_calls, notes)
        try:
            reply = await agent.complete(outgoing.request)
        except ContextOverflowError as error:
            raise ContextOverflowError(
                f"{error}; such a trial cannot finish unless the server is given a longer context. "
                "Otherwise use fewer turns or a smaller memory, in a new folder"
            ).because(error.common_cause) from None
        if isinstance(step, Question):
            self.on_reply()
        return reply.text
