"""Plays an experiment's trials, many at a time, a replicate's arms together."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path
from typing import TypeVar

from misremember.engine.calls import Siblings
from misremember.engine.player import Cast, Player
from misremember.engine.scoring import is_due
from misremember.errors import RunError
from misremember.files import WriteError
from misremember.garbage import collecting_every
from misremember.journal.folder import open_journal
from misremember.journal.manifest import Manifest
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import Judge
from misremember.memory.base import Maker, MemorySpec
from misremember.models.base import Model, ModelDownError, ModelSpec
from misremember.models.pool import ModelPool
from misremember.runner.budget import Budget
from misremember.runner.watcher import Watcher, log
from misremember.steps import Trial

Item = TypeVar("Item")
_YOUNG_OBJECTS = 10_000  # by default Python walks those of every call in flight too often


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


def _blocks(trials: Iterable[Trial]) -> list[list[Trial]]:
    """All arms of one scenario and replicate."""
    return [list(block) for _, block in groupby(trials, lambda t: (t.scenario, t.replicate))]


@dataclass
class Schedule:
    folder: Path
    manifest: Manifest
    pool: ModelPool
    agents: Mapping[ModelSpec, Model]
    memories: Mapping[MemorySpec, Maker]
    judge: Judge
    watcher: Watcher
    share: bool = True
    problems: list[str] = field(default_factory=list)
    _down: set[ModelSpec] = field(default_factory=set)

    async def play(self, trials: Sequence[Trial], budget: Budget) -> None:
        if not budget.limited:
            await self._play_all(trials)
            return
        # Under a limit, whole blocks are started only while they should fit. The first one shows
        # what a reply takes; each later wave plans for half of what is left.
        due = [(block, work) for block in _blocks(trials) if (work := self._work_left(block))]
        done = 0
        while due and not self.problems:
            fits = (1 - budget.used) * done / budget.used if budget.used else 0
            if budget.used and due[0][1] > fits + 1e-6:
                self.problems.append(budget.stop)
                return
            size = max(1, sum(total <= fits / 2 for total in accumulate(work for _, work in due)))
            wave, due = due[:size], due[size:]
            await self._play_all([trial for block, _ in wave for trial in block])
            done += sum(work for _, work in wave)

    def _open(self, trial: Trial) -> Journal:
        return open_journal(self.folder, trial.id, self.manifest.trials[trial.id])

    def _work_left(self, block: list[Trial]) -> int:
        left = 0
        for trial in block:
            journal = self._open(trial)
            left += sum(not journal.answer(ask.id) for ask in trial.asks) + (not journal.finished)
            left += sum(is_due(journal, ask, self.judge.name) for ask in trial.probes)
        return left

    async def _play_all(self, trials: Iterable[Trial]) -> None:
        """Each model has its own lane, so that a slow or dead one holds up no other."""
        lanes = defaultdict(list)
        for trial in trials:
            lanes[trial.model].append(trial)
        width = self.pool.transport.concurrency
        with collecting_every(_YOUNG_OBJECTS):
            async with asyncio.TaskGroup() as group:
                for lane in lanes.values():
                    group.create_task(in_turn(self._with_siblings(lane), self._play_one, width))

    def _with_siblings(self, lane: list[Trial]) -> Iterator[tuple[Trial, Siblings | None]]:
        for block in _blocks(lane):
            siblings = Siblings() if self.share and len(block) > 1 else None
            if siblings:
                for trial in block:
                    with suppress(RunError):  # a damaged journal is reported when its turn comes
                        siblings.learn(self._open(trial))
            yield from ((trial, siblings) for trial in block)

    async def _play_one(self, work: tuple[Trial, Siblings | None]) -> None:
        trial, siblings = work
        await asyncio.sleep(0)  # a trial that never waits must still let Ctrl-C through
        try:
            self.pool.check_in()
            with self._open(trial) as journal:
                if journal.finished or trial.model not in self._down:
                    if journal.chain.torn:
                        self.watcher.notice(f"{trial.id}: dropping a half-written last line")
                    journal.begin(trial)
                    cast = Cast(
                        self.agents[trial.model],
                        self.memories[trial.memory],
                        self.judge,
                        siblings,
                        self.watcher.advance,
                    )
                    await Player(journal, cast).play()
                    log(self.folder, f"{trial.id}: finished")
        except RunError as error:
            self._note(trial, error)

    def _note(self, trial: Trial, error: RunError) -> None:
        if isinstance(error, ModelDownError):
            self._down.add(trial.model)
        if isinstance(error, WriteError):
            self.pool.halt(str(error))  # a reply that cannot be kept must not be bought
        # One cause gets one line, however many trials it stops.
        if not any(_cause(problem) == _cause(str(error)) for problem in self.problems):
            self.problems.append(str(error))
            log(self.folder, f"{trial.id}: stopped: {error}")


def _cause(problem: str) -> str:
    return re.sub(
        r"^the judge |^.*(?=: cannot be written)|(?<=context) \(.*| at step \S+", "", problem
    )
