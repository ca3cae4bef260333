"""One invocation of a run: check everything, claim the folder, play, and derive the files."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from misremember.agents import agent_of
from misremember.agents.base import Resources
from misremember.core.errors import JudgeDownError, ModelDownError, RunError
from misremember.core.secrets import never_hide
from misremember.core.trial import Experiment
from misremember.core.watcher import Watcher
from misremember.journal.folder import RunFolder
from misremember.journal.versions import note_versions
from misremember.judging.judge import open_judge
from misremember.models.base import Model, Reply, Request
from misremember.models.pool import ModelPool
from misremember.runner.claim import claimed
from misremember.runner.config import RunConfig, log
from misremember.runner.deriving import Outcome, derive
from misremember.runner.schedule import Schedule

Result = TypeVar("Result")


@dataclass
class _VitalJudge:
    """Every trial needs the judge, so when it goes down the whole run stops spending."""

    model: Model
    pool: ModelPool

    async def complete(self, request: Request) -> Reply:
        try:
            return await self.model.complete(request)
        except ModelDownError as error:
            failure = JudgeDownError(f"the judge {error}").because(str(error))
            self.pool.halt(failure)
            raise failure from None


async def run_experiment(experiment: Experiment, config: RunConfig) -> Outcome:
    config = replace(config, folder=config.folder.absolute())  # an agent may call os.chdir
    path, watcher, budget = config.folder, config.watcher, config.budget
    async with config.pool() as pool, AsyncExitStack() as cleanup:
        _keep_values_readable(experiment)
        judge = open_judge(config.judge, pool)
        if judge.model and config.judge:
            model = budget.metered(_VitalJudge(judge.model, pool), config.judge, pool.halt)
            judge = replace(judge, model=model)
        resources = Resources(
            open_model=lambda spec: budget.metered(pool.open(spec), spec, pool.halt),
            env=config.env,
            home=experiment.home.absolute(),
            transport=config.transport,
            log=pool.log,
            reserve=budget.reserve,
            cleanup=cleanup,
        )
        agents = {trial.agent: agent_of(trial) for trial in experiment.trials}
        sessions = {spec: agent.open(resources) for spec, agent in agents.items()}
        names = ", ".join(dict.fromkeys(agent.name for agent in agents.values()))
        opening = (
            f"{experiment.name}: agent {names}, judge {judge.name}, trials {len(experiment.trials)}"
        )
        experiment = config.placed(_with_whereabouts(experiment, resources))
        with claimed(path, experiment, judge.name) as (folder, reuse):
            log(path, opening)
            for notice in reuse.news(experiment):
                log(path, notice)
                watcher.notice(notice)
            _name_judge(folder, judge.name, watcher)
            schedule = Schedule(experiment, folder, reuse, config, pool, sessions, judge)
            watcher.begin(opening, sum(len(trial.questions) for trial in experiment.trials))
            try:
                await schedule.play()
            except asyncio.CancelledError:
                log(path, "interrupted")
                derive(folder)
                raise
            finally:
                watcher.end()
                # A memory's library is imported only once it is used.
                note_versions(folder.manifest)
            stops = schedule.stops
            try:
                return derive(folder).stopped_by(stops.errors())
            except RunError as error:
                # If something stopped the run, that is the likelier cause of this failure too.
                run_errors = list(stops.general.values())
                cause = run_errors[0] if run_errors else error
                raise cause from None


def _keep_values_readable(experiment: Experiment) -> None:
    """A value or a tool's name must not be taken for a secret, and hidden in the replies."""
    for trial in experiment.trials:
        for value in trial.fact.values:
            never_hide(trial.fact.spellings(value))
        tools = list(agent_of(trial).action_tools)
        tools += [action.tool for action in trial.actions]
        never_hide(tools)


def _with_whereabouts(experiment: Experiment, resources: Resources) -> Experiment:
    servers = {}
    one_trial_per_agent = {trial.agent: trial for trial in experiment.trials}
    for trial in one_trial_per_agent.values():
        agent = agent_of(trial)
        if whereabouts := agent.whereabouts(resources):
            servers[agent.name] = whereabouts
    return replace(experiment, servers=servers)


def _name_judge(folder: RunFolder, judge: str, watcher: Watcher) -> None:
    manifest = folder.manifest
    if manifest.judge != judge:
        watcher.notice(
            f"the files will now use verdicts by {judge}; those by {manifest.judge} "
            "stay in the journal, and `misremember score` switches back to them"
        )
        manifest.judge = judge
        manifest.save(folder.path)


def finish(work: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine to its end, and returns its result.

    Where an event loop is already running, as in a notebook, it runs in a thread of its own.
    """
    if not _loop_is_running():
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)
                raise
    finally:
        loop.close()


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
