"""Plays an experiment's trials, many at a time."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from misremember.engine.player import Player
from misremember.errors import RunError
from misremember.files import WriteError
from misremember.journal.folder import open_journal
from misremember.journal.manifest import Manifest
from misremember.judging.judge import Judge
from misremember.models.base import Model, ModelDownError, ModelSpec, Reply, Request
from misremember.models.pool import ModelPool
from misremember.runner.watcher import Watcher, log
from misremember.steps import Trial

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
class _Vital:
    """A model that every trial needs. When it goes down, the whole run stops spending."""

    model: Model
    pool: ModelPool

    async def complete(self, request: Request) -> Reply:
        try:
            return await self.model.complete(request)
        except ModelDownError as error:
            self.pool.halt(f"the judge {error}")
            raise RunError(f"the judge {error}") from None


@dataclass
class Schedule:
    folder: Path
    manifest: Manifest
    pool: ModelPool
    judge: Judge
    watcher: Watcher
    problems: list[str] = field(default_factory=list)
    _down: set[ModelSpec] = field(default_factory=set)

    async def play(self, trials: Iterable[tuple[Trial, Model]]) -> None:
        """Each model has its own lane, so that a slow or dead one holds up no other."""
        lanes = defaultdict(list)
        for trial, agent in trials:
            lanes[trial.model].append((trial, agent))
        async with asyncio.TaskGroup() as group:
            for lane in lanes.values():
                group.create_task(in_turn(lane, self._play_one, self.pool.transport.concurrency))

    async def _play_one(self, pairing: tuple[Trial, Model]) -> None:
        trial, agent = pairing
        await asyncio.sleep(0)  # a trial that never waits must still let Ctrl-C through
        judge = Judge(self.judge.name, self.judge.model and _Vital(self.judge.model, self.pool))
        try:
            self.pool.check_in()
            with open_journal(self.folder, trial.id, self.manifest.trials[trial.id]) as journal:
                if journal.finished or trial.model not in self._down:
                    journal.begin(trial)
                    if journal.chain.torn:
                        self.watcher.notice(f"{trial.id}: dropping a half-written last line")
                    await Player(journal, agent, judge, self.watcher.advance).play()
                    log(self.folder, f"{trial.id}: finished")
        except RunError as error:
            if isinstance(error, ModelDownError):
                self._down.add(trial.model)
            if isinstance(error, WriteError):
                self.pool.halt(str(error))  # a reply that cannot be kept must not be bought
            if str(error) not in self.problems:
                self.problems.append(str(error))
                log(self.folder, f"{trial.id}: stopped: {error}")
