"""One invocation of a run: check everything, claim the folder, play, and derive the files."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from misremember.errors import RunError
from misremember.judging.judge import open_judge
from misremember.memory.systems import maker_for
from misremember.models.access import Environment
from misremember.models.base import Model, ModelDownError, ModelSpec, Reply, Request
from misremember.models.pool import ModelPool, Transport
from misremember.runner.budget import Budget
from misremember.runner.claim import claimed, note_versions
from misremember.runner.deriving import Outcome, derive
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
    budget: Budget = field(default_factory=Budget)
    share: bool = True

    def pool(self) -> ModelPool:
        return ModelPool(self.env, self.transport, partial(log, self.folder))


@dataclass
class _VitalJudge:
    """Every trial needs the judge, so when it goes down the whole run stops spending."""

    model: Model
    pool: ModelPool

    async def complete(self, request: Request) -> Reply:
        try:
            return await self.model.complete(request)
        except ModelDownError as error:
            self.pool.halt(f"the judge {error}")
            raise RunError(f"the judge {error}") from None


async def run_experiment(experiment: Experiment, setting: Setting) -> Outcome:
    folder, watcher, budget = setting.folder, setting.watcher, setting.budget
    async with setting.pool() as pool:
        judge = open_judge(setting.judge, pool)
        if judge.model and setting.judge:
            model = budget.metered(_VitalJudge(judge.model, pool), setting.judge, pool.halt)
            judge = replace(judge, model=model)
        specs = dict.fromkeys(trial.model for trial in experiment.trials)
        agents = {spec: budget.metered(pool.open(spec), spec, pool.halt) for spec in specs}
        systems = dict.fromkeys(trial.memory for trial in experiment.trials)
        memories = {spec: maker_for(spec, setting.env, experiment.home) for spec in systems}
        with claimed(folder, experiment, judge.name) as manifest:
            opening = (
                f"{experiment.name}: agent {', '.join(spec.column for spec in specs)}, "
                f"judge {judge.name}, trials {len(experiment.trials)}"
            )
            log(folder, opening)
            if manifest.judge != judge.name:
                watcher.notice(
                    f"the files will now use verdicts by {judge.name}; those by {manifest.judge} "
                    "stay in the journal, and `misremember score` switches back to them"
                )
                manifest.judge = judge.name
                manifest.save(folder)
            schedule = Schedule(
                folder, manifest, pool, agents, memories, judge, watcher, setting.share
            )
            watcher.begin(opening, sum(len(trial.asks) for trial in experiment.trials))
            try:
                await schedule.play(experiment.trials, budget)
            except asyncio.CancelledError:
                log(folder, "interrupted")
                derive(folder, manifest)
                raise
            finally:
                watcher.end()
                note_versions(manifest)  # a memory's library is imported only once it is used
            try:
                return replace(derive(folder, manifest), problems=schedule.problems)
            except RunError as error:
                raise RunError(next(iter(schedule.problems), str(error))) from None
