"""Plays a recorded run's prompts through the engine: with its own replies, or to a live model."""

from dataclasses import replace
from pathlib import Path

from misremember.agents import agent_of, spoilage
from misremember.agents.base import Resources, TrialContext
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, RunError
from misremember.core.trial import Experiment, ModelSpec, StudyRecord
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import AGENT, Journal
from misremember.models.base import Reply, Request
from misremember.protocols import protocol_of
from misremember.results.reading import open_folder, require_own
from misremember.runner.claim import claimed
from misremember.runner.config import log
from misremember.runner.deriving import Outcome, derive
from misremember.runner.player import Player
from misremember.runner.session import finish


class _RecordedModel:
    """Gives the recorded replies. Each step has its own seed, by which its reply is found."""

    def __init__(self, journal: Journal) -> None:
        self._trial = journal.trial
        self._replies_by_seed: dict[int, Reply] = {}
        for step, reply in _replies_by_step(journal).items():
            self._replies_by_seed[self._trial.seed_at(step)] = reply

    async def complete(self, request: Request) -> Reply:
        if request.seed not in self._replies_by_seed:
            raise RunError(f"{self._trial.id} is unfinished, and is replayed as far as it goes")
        return self._replies_by_seed[request.seed]


def _replies_by_step(journal: Journal) -> dict[str, Reply]:
    return {call.step: call.reply for call in journal.calls.values() if call.by == AGENT}


def _open_source(path: Path, out: Path) -> RunFolder:
    if out.resolve().is_relative_to(path.resolve()):
        raise InputError(f"--out must lie outside {path}, which is only read")
    return open_folder(path)


async def replay(path: Path, out: Path) -> Outcome:
    """No model is called. Verdicts and reviews are carried over as they stand."""
    source = _open_source(path, out)
    name = source.manifest.name
    trials, digests = [], []
    for recorded in source.journals():
        trials.append(recorded.trial)
        texts = {step: reply.text for step, reply in _replies_by_step(recorded).items()}
        digests.append(digest(texts))
    replay_of = {"name": name, "replies": digest(digests)}
    study = StudyRecord(source.manifest.study.data | {"replay_of": replay_of})
    experiment = Experiment(name, study, tuple(trials))
    stops = []
    with claimed(out, experiment, source.manifest.judge) as (folder, _):
        log(out, f"replaying {name}")
        for recorded in source.journals():
            with folder.journal(recorded.trial.id) as journal:
                try:
                    await _play(recorded, journal, folder)
                except RunError as error:
                    stops.append(error)
                _copy_rulings(recorded, journal)
        if outcome := source.outcome():
            folder.add_outcome(outcome)
        return derive(folder).stopped_by(stops)


def _copy_rulings(recorded: Journal, journal: Journal) -> None:
    already_copied = _portable_rulings(journal)
    for entry in _portable_rulings(recorded):
        if entry not in already_copied:
            journal.add(**entry)


def _portable_rulings(journal: Journal) -> list[Data]:
    """The rulings without their references to the judge's calls, which a replay does not have."""
    entries = [dict(ruling.entry) for ruling in journal.rulings]
    for entry in entries:
        entry.pop("calls", None)
    return entries


async def _play(recorded: Journal, journal: Journal, folder: RunFolder) -> None:
    """Plays a trial again if its agent is replayable, and otherwise copies its journal.

    That way no memory library or stranger's class is run. A trial that has failed is copied too,
    since a failure need not have left a reply.
    """
    trial = recorded.trial
    agent = agent_of(trial)
    if agent.is_replayable and not (spoilage(recorded) or recorded.failed_attempts):
        journal.begin(trial)
        start_session = agent.open(Resources(lambda spec: _RecordedModel(recorded)))
        notes = protocol_of(folder.manifest.study).call_notes(trial)
        context = TrialContext(journal, folder.scratch(trial), agent.reply_check(trial))
        setbacks = await Player(context, start_session, notes).play()
        if setbacks:
            raise setbacks[0].error
    elif not journal.entries:
        for _, entry in recorded.entries:
            journal.add(**entry)


def recorded_prompts(path: Path, out: Path, model: ModelSpec) -> Experiment:
    """The same steps, for another model to answer."""
    source = _open_source(path, out)
    recorded = [journal.trial for journal in source.journals()]
    agents = [agent_of(trial) for trial in recorded]
    if not all(agent.model for agent in agents):
        raise InputError(f"{path} tested your own agent, so it holds no prompts for a model")
    if len({agent.model for agent in agents}) > 1:
        raise InputError(f"{path} compares several models; run its study with --model instead")
    if not all(agent.is_replayable for agent in agents):
        raise InputError(f"{path} used a memory system; run its study with --model instead")
    trials = []
    for trial in recorded:
        factors = trial.factors | {"model": model.label}
        agent = replace(trial.our_agent, model=model)
        trials.append(replace(trial, agent=agent, factors=factors))
    name = source.manifest.name
    study: Data = source.manifest.study.data | {"prompts_of": name}
    for key in ("replay_of", "looks", "list_prices", "price_list"):
        study.pop(key, None)
    if "models" in study:  # The run came from a study file.
        study["models"] = [model.to_data()]
        study["factors"] = study["factors"] | {"model": [model.label]}
    else:
        study["model"] = model.to_data()
    return Experiment(name, StudyRecord(study), tuple(trials))


def writable(path: Path, out: Path | None) -> Path:
    """The folder that takes new verdicts: the run's own, or a replay of it."""
    if out:
        finish(replay(path, out))
        return out
    require_own(open_folder(path))
    return path
