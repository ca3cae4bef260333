"""Plays a trial's steps. To resume is to play again: finished calls come from the journal."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from misremember.engine.calls import Journalled, Siblings
from misremember.engine.scoring import score
from misremember.errors import RunError
from misremember.journal.trial_journal import AGENT, Journal, spans
from misremember.judging.judge import Judge
from misremember.memory.base import FullMemory, Memory
from misremember.memory.view import line_of, record_of, request_for
from misremember.models.base import Model, Reply
from misremember.steps import NEW_ROLES, Ask, Plant, Step


@dataclass(frozen=True)
class Cast:
    agent: Model
    judge: Judge | None = None
    siblings: Siblings | None = None
    answered: Callable[[], None] = lambda: None


class Player:
    def __init__(self, journal: Journal, cast: Cast) -> None:
        self._journal, self._trial, self._cast = journal, journal.trial, cast
        self._new: set[int] = set()  # the records that carry the new value
        self._memory: Memory = FullMemory()
        self._lines: list[str] = []  # each written record as the agent would see it
        self._failures: list[RunError] = []

    async def play(self) -> None:
        """A failure ends the trial only after the calls in flight have reached the journal."""
        async with asyncio.TaskGroup() as probes:
            try:
                for step in self._trial.steps:
                    if self._failures:
                        break
                    await self._take(step, probes)
            except RunError as failure:
                self._failures.append(failure)
        if self._failures:
            raise self._failures[0]
        if not self._journal.finished:
            self._journal.add("end")

    async def _take(self, step: Step, probes: asyncio.TaskGroup) -> None:
        if isinstance(step, Plant):
            await self._write(step)
            return
        shown = [record.id for record in await self._memory.recall(step.prompt)]
        if step.withhold:
            shown = [number for number in shown if number not in self._new]
        if step.keep:
            await self._write(step, (await self._ask(step, shown)).text)
        if step.probe:
            probes.create_task(self._probe(step, shown))

    async def _probe(self, ask: Ask, shown: list[int]) -> None:
        """Runs beside the conversation, on what was recalled at its place in the order."""
        try:
            if not ask.keep:
                await self._ask(ask, shown)
            if self._cast.judge:
                await score(self._journal, ask, self._cast.judge, self._cast.siblings)
        except RunError as failure:
            self._failures.append(failure)

    async def _ask(self, ask: Ask, shown: list[int]) -> Reply:
        request = request_for(self._trial, ask, map(self._lines.__getitem__, shown))
        cast, context = self._cast, {"shown": spans(shown)}
        agent = Journalled(cast.agent, self._journal, ask.id, AGENT, cast.siblings, context)
        reply = await agent.complete(request)
        cast.answered()
        return reply

    async def _write(self, step: Step, reply: str = "") -> None:
        record = record_of(step, len(self._lines), reply)
        if record.id == len(self._journal.writes):
            self._journal.add_write(step.id, record)
        self._lines.append(line_of(self._trial, record, step.role))
        if step.role in NEW_ROLES:
            self._new.add(record.id)
        await self._memory.write(record)
