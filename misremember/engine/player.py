"""Plays a trial's steps. To resume is to play again: finished calls come from the journal."""

import asyncio
from collections.abc import Callable

from misremember.engine.calls import Journalled
from misremember.engine.scoring import score
from misremember.errors import RunError
from misremember.journal.trial_journal import AGENT, Journal, spans
from misremember.judging.judge import Judge
from misremember.memory.base import FullMemory, Memory
from misremember.memory.view import line_of, record_of, request_for
from misremember.models.base import Model, Reply
from misremember.steps import Ask, Plant, Step


class Player:
    def __init__(
        self, journal: Journal, agent: Model, judge: Judge | None, answered: Callable[[], None]
    ) -> None:
        self._journal, self._trial = journal, journal.trial
        self._agent, self._judge, self._answered = agent, judge, answered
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
        if step.keep:
            await self._write(step, (await self._ask(step, shown)).text)
        if step.probe:
            probes.create_task(self._probe(step, shown))

    async def _probe(self, ask: Ask, shown: list[int]) -> None:
        """Runs beside the conversation, on what was recalled at its place in the order."""
        try:
            if not ask.keep:
                await self._ask(ask, shown)
            if self._judge:
                await score(self._journal, ask, self._judge)
        except RunError as failure:
            self._failures.append(failure)

    async def _ask(self, ask: Ask, shown: list[int]) -> Reply:
        request = request_for(self._trial, ask, map(self._lines.__getitem__, shown))
        agent = Journalled(self._agent, self._journal, ask.id, AGENT, {"shown": spans(shown)})
        reply = await agent.complete(request)
        self._answered()
        return reply

    async def _write(self, step: Step, reply: str = "") -> None:
        record = record_of(step, len(self._lines), reply)
        if record.id == len(self._journal.writes):
            self._journal.add_write(step.id, record)
        self._lines.append(line_of(self._trial, record, step.role))
        await self._memory.write(record)
