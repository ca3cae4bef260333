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
    """A request's seed is particular to its step, so it finds the reply recorded there."""

    def __init__(self, journal: Journal) -> None:
        self._trial = journal.trial
        self._replies = {self._trial.seed_at(step): r for step, r in _replies(journal).items()}

    async def complete(self, request: Request) -> Reply:
        if request.seed not in self._replies:
            raise RunError(f"{self._trial.id} is unfinished, and is replayed as far as it goes")
        return self._replies[request.seed]


def _replies(journal: Journal) -> dict[str, Reply]:
    return {call.step: call.reply for call in journal.calls.values() if call.by == AGENT}


def _source(path: Path, out: Path) -> RunFolder:
    if out.resolve().is_relative_to(path.resolve()):
        raise InputError(f"--out must lie outside {path}, which is only read")
    return open_folder(path)


async def replay(path: Path, out: Path) -> Outcome:
    """No model is called. Verdicts and reviews are carried over as they stand."""
    source = _source(path, out)
    name, study = source.manifest.name, source.manifest.study
    trials, digests = [], []
    for recorded in source.journals():
        trials.append(recorded.trial)
        digests.append(digest({step: reply.text for step, reply in _replies(recorded).items()}))
    study = StudyRecord(study.data | {"replay_of": {"name": name, "replies": digest(digests)}})
    stops = []
    experiment = Experiment(name, study, tuple(trials))
    with claimed(out, experiment, source.manifest.judge) as (folder, _):
        log(out, f"replaying {name}")
        for recorded in source.journals():
            with folder.journal(recorded.trial.id) as journal:
                try:
                    await _play(recorded, journal, folder)
                except RunError as error:
                    stops.append(error)
                held = _portable_rulings(journal)
                for entry in _portable_rulings(recorded):
                    if entry not in held:
                        journal.add(**entry)
        if outcome := source.outcome():
            folder.add_outcome(outcome)
        return derive(folder).stopped_by(stops)


def _portable_rulings(journal: Journal) -> list[Data]:
    """A replay has no judge's calls, so its rulings cannot refer to any."""
    entries = [dict(ruling.entry) for ruling in journal.rulings]
    for entry in entries:
        entry.pop("calls", None)
    return entries


async def _play(recorded: Journal, journal: Journal, folder: RunFolder) -> None:
    """Any other agent's trial is copied as it stands: no library or stranger's class is run.

    So is a trial that has failed, since a failure need not have left a reply.
    """
    trial, agent = recorded.trial, agent_of(recorded.trial)
    if agent.is_replayable and not (spoilage(recorded) or recorded.failed_attempts):
        journal.begin(trial)
        start = agent.open(Resources(lambda spec: _RecordedModel(recorded)))
        notes = protocol_of(folder.manifest.study).call_notes(trial)
        context = TrialContext(journal, folder.scratch(trial), agent.reply_check(trial))
        if setbacks := await Player(context, start, notes).play():
            raise setbacks[0].error
    elif not journal.entries:
        for _, entry in recorded.entries:
            journal.add(**entry)


def recorded_prompts(path: Path, out: Path, model: ModelSpec) -> Experiment:
    """The same steps, for another model to answer."""
    source = _source(path, out)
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
    if "models" in study:  # from a study file
        study["models"] = [model.to_data()]
        study["factors"] = study["factors"] | {"model": [model.label]}
    else:
        study["model"] = model.to_data()
    return Experiment(name, StudyRecord(study), tuple(trials))


def writable(path: Path, out: Path | None) -> Path:
    """The folder that takes new verdicts: the run's own, or a replay of it."""
    if out:
        finish(replay(path, out))
    else:
        require_own(open_folder(path))
    return out or path
