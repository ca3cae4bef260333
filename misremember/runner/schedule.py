"""Plays an experiment's trials, many at a time, a replicate's arms together."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from misremember.agents import agent_of, spoilage
from misremember.agents.base import SessionFactory, TrialContext
from misremember.agents.truncation import reusable_calls
from misremember.agents.user.base import attempts_under, pause_after
from misremember.core.errors import LimitError, MessageError, ModelDownError, RunError, WriteError
from misremember.core.trial import AnyAgentSpec, Experiment, Trial, blocks_of
from misremember.journal.calls import SharedCalls
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import Judge
from misremember.models.pool import ModelPool
from misremember.protocols import protocol_of
from misremember.runner.config import Budget, RunConfig, log
from misremember.runner.player import Player, Setback
from misremember.runner.scoring import carry_reviews, is_due
from misremember.runner.stops import Stops
from misremember.study.reuse import Reuse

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
class _Block:
    """What one model's arms of one scenario and replicate have in common."""

    shared_calls: SharedCalls | None = None
    reviewed: list[Journal] = field(default_factory=list)  # set aside, with a person's decisions


@dataclass
class Schedule:
    experiment: Experiment
    folder: RunFolder
    reuse: Reuse
    config: RunConfig
    pool: ModelPool
    sessions: Mapping[AnyAgentSpec, SessionFactory]
    judge: Judge
    stops: Stops = field(default_factory=Stops)
    _down: set[Hashable] = field(default_factory=set)  # lanes

    async def play(self) -> None:
        trials = self.experiment.trials
        if self.config.budget.limited:
            await self._play_within(self.config.budget, trials)
        else:
            await self._play_all(trials)

    async def _play_within(self, budget: Budget, trials: Sequence[Trial]) -> None:
        """Whole blocks are started only while they should fit. The first one shows what a reply
        takes; each later wave plans for half of what is left."""
        blocks = [(block, self._work_left(block)) for block in blocks_of(trials)]
        # Retries come last, so that a trial which always fails cannot use up the limit.
        blocks.sort(key=lambda item: self._is_only_retries(item[0]))
        due = deque((block, work) for block, work in blocks if work)
        done = 0
        while due and not self._has_ended():
            fits = (1 - budget.used) * done / budget.used if budget.used else 0
            wave, planned = due.popleft()
            if budget.used and planned > fits + 1e-6:
                self.stops.add_general(budget.stop)
                return
            while due and planned + due[0][1] <= fits / 2:
                block, work = due.popleft()
                wave, planned = wave + block, planned + work
            await self._play_all(wave)
            done += planned

    def _has_ended(self) -> bool:
        is_at_limit = any(isinstance(stop, LimitError) for stop in self.stops.general.values())
        if self.pool.halted and not is_at_limit:
            self.stops.add_general(self.pool.halted)
        return is_at_limit or bool(self.pool.halted)

    def _is_only_retries(self, block: list[Trial]) -> bool:
        return all(t.id in self.reuse.done or t.id in self.reuse.spoiled for t in block)

    def _work_left(self, block: list[Trial]) -> int:
        left = 0
        for trial in block:
            journal = self.folder.journal(trial.id)
            left += trial.id not in self.reuse.done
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
                group.create_task(in_turn(self._with_blocks(lane), self._play_one, width))

    def _with_blocks(self, lane: list[Trial]) -> Iterator[tuple[Trial, _Block]]:
        for trials in blocks_of(lane):
            block = self._block_of(trials)
            for trial in trials:
                yield trial, block

    def _block_of(self, trials: list[Trial]) -> _Block:
        first, block = trials[0], _Block()
        earlier = self.reuse.earlier_for(first)
        can_share = len(trials) > 1 or earlier or first.id in self.reuse.spoiled
        if not (self.config.share and can_share and agent_of(first).shares_calls):
            return block
        journals = []
        for trial in trials:
            with suppress(RunError):  # a damaged journal is reported when its turn comes
                journals.append(self.folder.journal(trial.id))
        set_aside = list(map(Journal, earlier))
        block.shared_calls = SharedCalls()
        for journal in (*journals, *set_aside):
            block.shared_calls.learn(journal, reusable_calls(journal))
        block.reviewed = [j for j in set_aside if any(ruling.is_review for ruling in j.rulings)]
        return block

    async def _play_one(self, work: tuple[Trial, _Block]) -> None:
        trial, block = work
        await asyncio.sleep(0)  # a trial that never waits must still let Ctrl-C through
        try:
            self.pool.check_in()
            if trial.id not in self.reuse.done and _lane(trial) in self._down:
                return
            with self.folder.journal(trial.id) as journal:
                setbacks = await self._attempts(trial, journal, block)
        except RunError as error:
            setbacks = [Setback("", error)]
        for setback in setbacks:
            self._note(trial, setback)
        if not setbacks:
            log(self.folder.path, f"{trial.id}: finished")

    async def _attempts(self, trial: Trial, journal: Journal, block: _Block) -> list[Setback]:
        """A call to a model is retried by itself. After a failed message, the whole trial is."""
        for attempt in range(1, attempts_under(self.config.transport)):
            setbacks = await self._attempt(trial, journal, block)
            error = setbacks[0].error if len(setbacks) == 1 else None
            if not isinstance(error, MessageError) or _lane(trial) in self._down:
                return setbacks
            await pause_after(error, attempt)
        return await self._attempt(trial, journal, block)

    async def _attempt(self, trial: Trial, journal: Journal, block: _Block) -> list[Setback]:
        watcher, agent = self.config.watcher, agent_of(trial)
        if journal.chain.torn:
            watcher.notice(f"{trial.id}: dropping a half-written last line")
        journal.begin(trial, self.experiment.server_of(trial.agent))
        if failure := spoilage(journal) or agent.interruption(journal):
            log(self.folder.path, f"{trial.id}: trying again, after: {failure.cause}")
            journal.retry(failure)
        check = agent.reply_check(trial)
        context = TrialContext(journal, self.folder.scratch(trial), check, block.shared_calls)
        notes = protocol_of(self.folder.manifest.study).call_notes(trial)
        start = self.sessions[trial.agent]
        setbacks = await Player(context, start, notes, self.judge, watcher.advance).play()
        for earlier in block.reviewed:
            carry_reviews(earlier, journal)
        return setbacks

    def _note(self, trial: Trial, setback: Setback) -> None:
        if isinstance(setback.error, ModelDownError):
            self._down.add(_lane(trial))
        if isinstance(setback.error, WriteError):
            self.pool.halt(setback.error)
        if self.stops.add(trial.id, setback):
            where = f" at step {setback.step}" if setback.step else ""
            log(self.folder.path, f"{trial.id}: stopped{where}: {setback.error}")


def _lane(trial: Trial) -> Hashable:
    """Each model has its own, so that a slow or dead one holds up no other."""
    agent = agent_of(trial)
    return agent.model or agent.name
