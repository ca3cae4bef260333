"""Plays a recorded run's prompts through the engine: with its own replies, or to a live model."""

from dataclasses import replace
from pathlib import Path

from misremember.engine.player import Cast, Player
from misremember.errors import InputError, RunError
from misremember.journal.folder import open_journal
from misremember.journal.trial_journal import Journal
from misremember.memory.logs import FullMemory
from misremember.models.base import ModelSpec, Reply, Request
from misremember.plain import digest
from misremember.results.reading import read_journal, read_run, recordings
from misremember.results.recording import Recording
from misremember.results.rows import Run
from misremember.runner.claim import claimed
from misremember.runner.deriving import Outcome, derive
from misremember.runner.watcher import log
from misremember.steps import Experiment
from misremember.view import seed_of


class _Recorded:
    """A request's seed is particular to its step, so it finds the reply recorded there."""

    def __init__(self, recording: Recording) -> None:
        self._trial = recording.trial
        self._replies = {seed_of(self._trial, step): r for step, r in recording.replies.items()}

    async def complete(self, request: Request) -> Reply:
        if request.seed not in self._replies:
            raise RunError(f"{self._trial.id} is unfinished, and is replayed as far as it goes")
        return self._replies[request.seed]


def _source(folder: Path, out: Path) -> Run:
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"--out must lie outside {folder}, which is only read")
    return read_run(folder)


async def replay(folder: Path, out: Path) -> Outcome:
    """No model is called. Verdicts and reviews are carried over as they stand."""
    run = _source(folder, out)
    trials = tuple(result.trial for result in run.results)
    texts = [digest({s: reply.text for s, reply in r.replies.items()}) for r in recordings(folder)]
    source = {"name": run.name, "replies": digest(texts)}
    experiment = Experiment(run.name, run.study | {"replay_of": source}, trials)
    problems = []
    with claimed(out, experiment, run.judge) as manifest:
        log(out, f"replaying {run.name}")
        for recording in recordings(folder):
            trial = recording.trial
            with open_journal(out, trial.id, manifest.trials[trial.id]) as journal:
                try:
                    await _play(recording, journal, folder)
                except RunError as error:
                    problems.append(str(error))
                held = Recording.of(journal)
                for ruling in recording.rulings:
                    if ruling not in held.rulings:
                        journal.add(**ruling)
        return replace(derive(out, manifest), problems=problems)


async def _play(recording: Recording, journal: Journal, source: Path) -> None:
    """A trial on another memory is copied as it stands: no library or stranger's class is run."""
    trial = recording.trial
    if trial.is_plain_log:
        journal.begin(trial)
        await Player(journal, Cast(_Recorded(recording), lambda _: FullMemory())).play()
    elif not journal.entries:
        for _, entry in read_journal(source, trial.id).entries:
            journal.add(**entry)


def recorded_prompts(folder: Path, out: Path, model: ModelSpec) -> Experiment:
    """The same steps, for another model to answer."""
    run = _source(folder, out)
    if len({result.trial.model for result in run.results}) > 1:
        raise InputError(f"{folder} compares several models; run its study with --model instead")
    if not all(result.trial.is_plain_log for result in run.results):
        raise InputError(f"{folder} used a memory system; run its study with --model instead")
    trials = tuple(
        replace(r.trial, model=model, factors=r.trial.factors | {"model": model.label})
        for r in run.results
    )
    study = {key: value for key, value in run.study.items() if key != "replay_of"}
    return Experiment(run.name, study | {"model": model.to_data(), "prompts_of": run.name}, trials)
