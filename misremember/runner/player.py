"""The engine: it puts a trial's steps to an agent, and journals what comes back.

To resume is to play again, since a call that the journal has is not made a second time.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from misremember.agents.base import Outgoing, SessionFactory, TrialContext
from misremember.core.digest import Data
from misremember.core.errors import RunError, TrialError
from misremember.core.steps import Judged, Measured, Question, Remembered, Step
from misremember.journal.calls import JournalledModel
from misremember.journal.trial_journal import AGENT, Failure
from misremember.judging.judge import Judge
from misremember.runner.scoring import score


@dataclass(frozen=True)
class Setback:
    step: str
    error: RunError
    in_judging: bool = False  # then the trial itself is as good as it was

    @property
    def spoils(self) -> bool:
        return isinstance(self.error, TrialError) and not self.in_judging


@dataclass
class Player:
    context: TrialContext
    start_session: SessionFactory
    call_notes: Mapping[str, Data]  # by step, what the protocol wants journalled with the reply
    judge: Judge | None = None
    on_reply: Callable[[], None] = lambda: None
    _setbacks: list[Setback] = field(default_factory=list)

    async def play(self) -> list[Setback]:
        """A setback ends the trial only after the calls in flight have reached the journal."""
        journal = self.context.journal
        async with asyncio.TaskGroup() as beside:
            if journal.finished:
                self._revisit(beside)
            else:
                await self._converse(beside)
        if first := next((setback for setback in self._setbacks if setback.spoils), None):
            journal.add_failure(Failure(first.step, str(first.error)))
            return [s for s in self._setbacks if s is first or not isinstance(s.error, TrialError)]
        if not (journal.finished or self._is_stopped):
            journal.add("end", checked=True)
        return self._setbacks

    @property
    def _is_stopped(self) -> bool:
        return any(not setback.in_judging for setback in self._setbacks)

    @contextmanager
    def _noting(self, step: Step, *, in_judging: bool = False) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self._setbacks.append(Setback(step.id, error, in_judging))

    def _revisit(self, beside: asyncio.TaskGroup) -> None:
        """A finished trial needs no agent; at most another judge has work to do."""
        for step in self.context.journal.trial.questions:
            self.on_reply()
            if isinstance(step, Judged):
                beside.create_task(self._score(step))

    async def _converse(self, beside: asyncio.TaskGroup) -> None:
        steps, session = self.context.journal.trial.steps, None
        try:
            for step in steps:
                if self._is_stopped:
                    break
                with self._noting(step):
                    session = session or self.start_session(self.context)
                    outgoing = await session.prepare(step)
                    if isinstance(step, Remembered):
                        await session.remember(step, await self._send(step, outgoing))
                        outgoing = None
                    if isinstance(step, Measured):
                        beside.create_task(self._measure(step, outgoing))
        finally:
            if session:
                with self._noting(steps[-1]):
                    await session.close()

    async def _measure(self, step: Measured, unsent: Outgoing | None) -> None:
        """Runs beside the conversation, on the agent as it was at this step."""
        with self._noting(step):
            await self._send(step, unsent)
            if isinstance(step, Judged):
                await self._score(step)

    async def _score(self, step: Judged) -> None:
        if self.judge:
            with self._noting(step, in_judging=True):
                await score(self.context.journal, step, self.judge, self.context.shared_calls)

    async def _send(self, step: Step, outgoing: Outgoing | None) -> str:
        if outgoing is None:
            return ""
        context, notes = self.context, outgoing.notes | self.call_notes.get(step.id, {})
        agent = JournalledModel(
            outgoing.recipient,
            context.journal,
            step.id,
            AGENT,
            context.shared_calls,
            context.check,
            notes,
        )
        reply = await agent.complete(outgoing.request)
        if isinstance(step, Question):
            self.on_reply()
        return reply.text
