"""One invocation of a run: check everything, claim the folder, play, and derive the files."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from misremember.agents import agent_of
from misremember.agents.base import Resources
from misremember.core.errors import (
    InputError,
    JudgeDownError,
    ModelDownError,
    Notify,
    RunError,
    not_installed,
)
from misremember.core.files import write_csv, write_text
from misremember.core.output_files import report_files
from misremember.core.trial import Experiment
from misremember.core.watcher import Watcher
from misremember.journal.folder import RunFolder
from misremember.journal.versions import note_versions
from misremember.judging.judge import open_judge
from misremember.models.base import Model, Reply, Request
from misremember.models.pool import ModelPool
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run
from misremember.results.export import content_digest, export, text_digest
from misremember.results.reading import held_folder, open_folder, read_run
from misremember.results.summary import summary_of
from misremember.runner.claim import claimed
from misremember.runner.config import RunConfig, log
from misremember.runner.early_stopping import EarlyStopping
from misremember.runner.schedule import Schedule

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    run: Run
    statistics: str = ""
    stops: list[RunError] = field(default_factory=list)  # why work is left, if any is
    brief: str = ""  # what a run prints in place of the whole text, if the study has one

    def text(self) -> str:
        return "\n".join(filter(None, [summary_of(self.run), self.statistics]))


def derive(folder: RunFolder) -> Outcome:
    """The caller holds the lock. A run with no study file stays on the standard library."""
    manifest = folder.manifest
    before = asdict(manifest)
    is_study = protocol_of(manifest.study).design is not None
    outcome = _with_statistics(folder) if is_study else Outcome(export(folder))
    if asdict(manifest) != before:  # a report of verdicts that have changed shows wrong numbers
        report_files(folder.path).discard()
    manifest.save(folder.path)
    return outcome


def _with_statistics(folder: RunFolder) -> Outcome:
    try:
        from misremember.analysis.breakdown import FILES, breakdowns
        from misremember.analysis.tables import analyse, csv_rows
    except ImportError as error:
        raise not_installed("a study's statistics", error) from None
    run = export(folder)
    analysis, digests = analyse(run), folder.manifest.derived
    frames = {"estimates.csv": analysis.estimates, "contrasts.csv": analysis.contrasts}
    if not analysis.effects.empty:
        frames["effects.csv"] = analysis.effects
    frames |= breakdowns(run)
    for name in {"effects.csv", *FILES} - frames.keys():  # an edit can leave an older one behind
        (folder.path / name).unlink(missing_ok=True)
    for name, frame in frames.items():
        write_csv(folder.path / name, csv_rows(frame), list(frame.columns))
        digests[name] = content_digest(folder.path / name)
    text = analysis.text()
    write_text(folder.path / "statistics.md", text)
    digests["statistics.md"] = text_digest(text)
    return Outcome(run, text, brief=analysis.brief(run) if run.study.is_brief else "")


def summarise(path: Path, notify: Notify) -> Outcome:
    """Derives the files again where that is possible, and otherwise only reads them."""
    folder = open_folder(path)
    if folder.read_only:
        return Outcome(read_run(folder))
    try:
        with held_folder(path) as folder:
            return derive(folder)
    except InputError as obstacle:
        notify(f"{obstacle}; the files are left as they are")
    return Outcome(read_run(open_folder(path)))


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


async def run_experiment(
    experiment: Experiment, config: RunConfig, stopping: EarlyStopping | None = None
) -> Outcome:
    path, watcher, budget = config.folder, config.watcher, config.budget
    stopping = stopping or EarlyStopping()
    async with config.pool() as pool, AsyncExitStack() as cleanup:
        judge = open_judge(config.judge, pool)
        if judge.model and config.judge:
            model = budget.metered(_VitalJudge(judge.model, pool), config.judge, pool.halt)
            judge = replace(judge, model=model)
        resources = Resources(
            open_model=lambda spec: budget.metered(pool.open(spec), spec, pool.halt),
            env=config.env,
            home=experiment.home,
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
        experiment = config.placed(experiment)
        with claimed(path, experiment, judge.name) as (folder, reuse):
            log(path, opening)
            for notice in reuse.news(experiment):
                log(path, notice)
                watcher.notice(notice)
            _name_judge(folder, judge.name, watcher)
            schedule = Schedule(experiment, folder, reuse, config, pool, sessions, judge, stopping)
            watcher.begin(opening, sum(len(trial.questions) for trial in experiment.trials))
            try:
                await stopping.begin(folder, resources)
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
                return replace(derive(folder), stops=stops.errors())
            except RunError as error:  # what stopped the run is the likelier cause
                raise next(iter(stops.general.values()), error) from None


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
