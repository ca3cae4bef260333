"""One invocation of a run: check everything, claim the folder, play, and derive the files."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from misremember.errors import RunError
from misremember.judging.judge import open_judge
from misremember.models.access import Environment
from misremember.models.base import ModelSpec
from misremember.models.pool import ModelPool, Transport
from misremember.results.export import export
from misremember.results.rows import Run
from misremember.runner.claim import claimed
from misremember.runner.schedule import Schedule
from misremember.runner.watcher import Watcher, log
from misremember.steps import Experiment


@dataclass(frozen=True)
class Setting:
    """Everything about a run that is not the experiment."""

    folder: Path
    judge: ModelSpec | None
    transport: Transport
    env: Environment = field(repr=False)
    watcher: Watcher = field(default_factory=Watcher)

    def pool(self) -> ModelPool:
        return ModelPool(self.env, self.transport, partial(log, self.folder))


@dataclass(frozen=True)
class Outcome:
    run: Run
    problems: list[str]  # why work is left, if any is


async def run_experiment(experiment: Experiment, setting: Setting) -> Outcome:
    folder, watcher = setting.folder, setting.watcher
    async with setting.pool() as pool:
        judge = open_judge(setting.judge, pool)
        pairs = [(trial, pool.open(trial.model)) for trial in experiment.trials]
        with claimed(folder, experiment, judge.name) as manifest:
            agents = ", ".join(dict.fromkeys(trial.model.label for trial in experiment.trials))
            opening = f"{experiment.name}: agent {agents}, judge {judge.name}, trials {len(pairs)}"
            log(folder, opening)
            watcher.notice(opening)
            schedule = Schedule(folder, manifest, pool, judge, watcher)
            watcher.begin(sum(len(trial.asks) for trial in experiment.trials))
            try:
                await schedule.play(pairs)
            except asyncio.CancelledError:
                log(folder, "interrupted")
                export(folder, manifest)
                raise
            finally:
                watcher.end()
            try:
                return Outcome(export(folder, manifest), schedule.problems)
            except RunError as error:
                raise RunError(next(iter(schedule.problems), str(error))) from None
