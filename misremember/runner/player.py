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
    """An error, and the step at which it came."""

    step: str
    error: RunError
    in_judging: bool = False  # An error in judging does no harm to the trial itself.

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
        async with asyncio.TaskGroup() as background:
            if journal.finished:
                self._revisit(background)
            else:
                await self._converse(background)
        spoiling = [setback for setback in self._setbacks if setback.spoils]
        if spoiling:
            cause = spoiling[0]
            journal.add_failure(Failure(cause.step, str(cause.error)))
            return self._setbacks_to_report(cause)
        if not (journal.finished or self._is_stopped):
            journal.add("end", checked=True)
        return self._setbacks

    def _setbacks_to_report(self, cause: Setback) -> list[Setback]:
        """The one that spoiled the trial, and any that concern more than this trial."""
        reported = []
        for setback in self._setbacks:
            if setback is cause or not isinstance(setback.error, TrialError):
                reported.append(setback)
        return reported

    @property
    def _is_stopped(self) -> bool:
        return any(not setback.in_judging for setback in self._setbacks)

    @contextmanager
    def _noting_setbacks(self, step: Step, *, in_judging: bool = False) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self._setbacks.append(Setback(step.id, error, in_judging))

    def _revisit(self, background: asyncio.TaskGroup) -> None:
        """A finished trial needs no agent, but a new judge may still have to score its answers."""
        for step in self.context.journal.trial.questions:
            self.on_reply()
            if isinstance(step, Judged):
                background.create_task(self._score(step))

    async def _converse(self, background: asyncio.TaskGroup) -> None:
        steps = self.context.journal.trial.steps
        session = None
        try:
            for step in steps:
                if self._is_stopped:
                    break
                with self._noting_setbacks(step):
                    session = session or self.start_session(self.context)
                    unsent = await session.prepare(step)
                    if isinstance(step, Remembered):
                        reply = await self._send(step, unsent)
                        await session.remember(step, reply)
                        unsent = None
                    if isinstance(step, Measured):
                        background.create_task(self._measure(step, unsent))
        finally:
            if session:
                with self._noting_setbacks(steps[-1]):
                    await session.close()

    async def _measure(self, step: Measured, unsent: Outgoing | None) -> None:
        """Runs while the conversation goes on. The request was prepared at its place in it."""
        with self._noting_setbacks(step):
            await self._send(step, unsent)
            if isinstance(step, Judged):
                await self._score(step)

    async def _score(self, step: Judged) -> None:
        if self.judge:
            with self._noting_setbacks(step, in_judging=True):
                await score(self.context.journal, step, self.judge, self.context.shared_calls)

    async def _send(self, step: Step, outgoing: Outgoing | None) -> str:
        if outgoing is None:
            return ""
        context = self.context
        notes = outgoing.notes | self.call_notes.get(step.id, {})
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
