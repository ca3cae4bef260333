"""Plays an experiment's trials, many at a time, a replicate's arms together."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from misremember.agents import agent_of
from misremember.agents.base import SessionFactory, TrialContext
from misremember.core.errors import ModelDownError, RunError, WriteError
from misremember.core.trial import AgentSpec, Trial, blocks_of
from misremember.journal.calls import SharedCalls
from misremember.journal.folder import RunFolder
from misremember.judging.judge import Judge
from misremember.models.pool import ModelPool
from misremember.protocols import protocol_of
from misremember.runner.config import Budget, RunConfig, log
from misremember.runner.player import Player
from misremember.runner.scoring import is_due

Item = TypeVar("Item")


async def in_turn(
    items: Iterable[Item], work: Callable[[Item], Awaitable[None]], width: int
) -> None:
    async def worker(queue: Iterator[Item]) -> None:
        for item in queue:
            await work(item)

    queue = iter(items)
    async with asyncio.TaskGroup() as workers:
        for _ in range(width):
            workers.create_task(worker(queue))


@dataclass
class Schedule:
    folder: RunFolder
    config: RunConfig
    pool: ModelPool
    sessions: Mapping[AgentSpec, SessionFactory]
    judge: Judge
    stops: list[RunError] = field(default_factory=list)  # why work is left; one for each cause
    _down: set[Hashable] = field(default_factory=set)  # lanes

    async def play(self, trials: Sequence[Trial]) -> None:
        if self.config.budget.limited:
            await self._play_within(self.config.budget, trials)
        else:
            await self._play_all(trials)

    async def _play_within(self, budget: Budget, trials: Sequence[Trial]) -> None:
        """Whole blocks are started only while they should fit. The first one shows what a reply
        takes; each later wave plans for half of what is left."""
        due = deque[tuple[list[Trial], int]]()
        for block in blocks_of(trials):
            if work := self._work_left(block):
                due.append((block, work))
        done = 0
        while due and not self.stops:
            fits = (1 - budget.used) * done / budget.used if budget.used else 0
            wave, planned = due.popleft()
            if budget.used and planned > fits + 1e-6:
                self.stops.append(budget.stop)
                return
            while due and planned + due[0][1] <= fits / 2:
                block, work = due.popleft()
                wave, planned = wave + block, planned + work
            await self._play_all(wave)
            done += planned

    def _work_left(self, block: list[Trial]) -> int:
        left = 0
        for trial in block:
            journal = self.folder.journal(trial.id)
            left += not journal.finished
            left += sum(not journal.answer(step.id) for step in trial.questions)
            left += sum(is_due(journal, probe, self.judge.name) for probe in trial.probes)
        return left

    async def _play_all(self, trials: Iterable[Trial]) -> None:
        lanes = defaultdict(list)
        for trial in trials:
            lanes[_lane(trial)].append(trial)
        width = self.config.transport.concurrency
        async with asyncio.TaskGroup() as group:
            for lane in lanes.values():
                group.create_task(in_turn(self._with_shared_calls(lane), self._play_one, width))

    def _with_shared_calls(self, lane: list[Trial]) -> Iterator[tuple[Trial, SharedCalls | None]]:
        for block in blocks_of(lane):
            shared_calls = None
            if self.config.share and len(block) > 1 and agent_of(block[0]).shares_calls:
                shared_calls = SharedCalls()
                for trial in block:
                    with suppress(RunError):  # a damaged journal is reported when its turn comes
                        shared_calls.learn(self.folder.journal(trial.id))
            for trial in block:
                yield trial, shared_calls

    async def _play_one(self, work: tuple[Trial, SharedCalls | None]) -> None:
        trial, shared_calls = work
        watcher = self.config.watcher
        await asyncio.sleep(0)  # a trial that never waits must still let Ctrl-C through
        try:
            self.pool.check_in()
            with self.folder.journal(trial.id) as journal:
                if not journal.finished and _lane(trial) in self._down:
                    return
                if journal.chain.torn:
                    watcher.notice(f"{trial.id}: dropping a half-written last line")
                journal.begin(trial)
                context = TrialContext(journal, self.folder.scratch(trial), shared_calls)
                notes = protocol_of(self.folder.manifest.study).call_notes(trial)
                start = self.sessions[trial.agent]
                await Player(context, start, notes, self.judge, watcher.advance).play()
                log(self.folder.path, f"{trial.id}: finished")
        except RunError as error:
            self._note(trial, error)

    def _note(self, trial: Trial, error: RunError) -> None:
        if isinstance(error, ModelDownError):
            self._down.add(_lane(trial))
        if isinstance(error, WriteError):
            self.pool.halt(error)
        if _cause(error) not in map(_cause, self.stops):
            self.stops.append(error)
            log(self.folder.path, f"{trial.id}: stopped: {error}")


def _lane(trial: Trial) -> Hashable:
    """Each model has its own, so that a slow or dead one holds up no other."""
    agent = agent_of(trial)
    return agent.model or agent.name


def _cause(error: RunError) -> str:
    return error.common_cause or str(error)
