"""Plays a trial's steps. To resume is to play again: finished calls come from the journal."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from misremember.engine.calls import Journalled, Siblings
from misremember.engine.remembering import Remembering
from misremember.engine.scoring import score
from misremember.errors import RunError
from misremember.journal.trial_journal import AGENT, Journal, unspan
from misremember.judging.judge import Judge
from misremember.lineage import lineage_of
from misremember.memory.base import Maker
from misremember.models.base import ContextOverflowError, Model, Reply
from misremember.plain import Data
from misremember.steps import Ask, Plant
from misremember.view import request_for


@dataclass(frozen=True)
class Cast:
    agent: Model
    memory: Maker
    judge: Judge | None = None
    siblings: Siblings | None = None
    answered: Callable[[], None] = lambda: None


class Player:
    def __init__(self, journal: Journal, cast: Cast) -> None:
        self._journal, self._trial, self._cast = journal, journal.trial, cast
        self._lineage = lineage_of(self._trial)
        self._failures: list[RunError] = []

    async def play(self) -> None:
        """A failure ends the trial only after the calls in flight have reached the journal."""
        async with asyncio.TaskGroup() as beside:
            work = self._revisit if self._journal.finished else self._converse
            await self._noting(work(beside))
        if self._failures:
            raise self._failures[0]
        if not self._journal.finished:
            self._journal.add("end")

    async def _noting(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except RunError as failure:
            self._failures.append(failure)

    async def _revisit(self, beside: asyncio.TaskGroup) -> None:
        """A finished trial needs no memory; at most another judge has work to do."""
        for ask in self._trial.asks:
            self._cast.answered()
            if ask.probe:
                beside.create_task(self._noting(self._score(ask)))

    async def _converse(self, beside: asyncio.TaskGroup) -> None:
        cast = self._cast
        memory = Remembering(self._journal, cast.memory, cast.agent, cast.siblings)
        try:
            for step in self._trial.steps:
                if self._failures:
                    break
                if isinstance(step, Plant):
                    await memory.write(step)
                    continue
                recalled = await memory.recall(step)
                if step.keep:
                    await memory.write(step, (await self._ask(step, recalled)).text)
                if step.is_measured:
                    beside.create_task(self._noting(self._measure(step, recalled)))
        finally:
            await memory.close()

    async def _measure(self, ask: Ask, recalled: Data) -> None:
        """Runs beside the conversation, on what was recalled at its place in the order."""
        if not ask.keep:
            await self._ask(ask, recalled)
        await self._score(ask)

    async def _score(self, ask: Ask) -> None:
        if ask.probe and self._cast.judge:
            await score(self._journal, ask, self._cast.judge, self._cast.siblings)

    async def _ask(self, ask: Ask, recalled: Data) -> Reply:
        cast, journal = self._cast, self._journal
        request = request_for(self._trial, ask, map(journal.line, unspan(recalled["shown"])))
        context = recalled | ({"lineage": self._lineage[ask.id]} if ask.lineage else {})
        agent = Journalled(cast.agent, journal, ask.id, AGENT, cast.siblings, context)
        try:
            reply = await agent.complete(request)
        except ContextOverflowError as error:
            raise RunError(
                f"{error}; such a trial cannot finish unless the server is given a longer context. "
                "Otherwise use fewer turns or a smaller memory, in a new folder"
            ) from None
        cast.answered()
        return reply
