"""What a folder already holds of an experiment. Trials are matched by what they do, not by name."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from misremember.agents import agent_of, spoilage
from misremember.core.digest import Data
from misremember.core.errors import DamagedError, InputError
from misremember.core.escape import counted
from misremember.core.files import PARTIAL_SUFFIX
from misremember.core.trial import Experiment, ModelSpec, Trial, UserAgentSpec
from misremember.journal import check_of_0_2
from misremember.journal.folder import (
    CHECK,
    EARLIER,
    EARLIER_RUNS,
    LOCK,
    MANIFEST,
    Manifest,
    RunFolder,
    journal_path,
)
from misremember.journal.trial_journal import Journal
from misremember.study.difference import change_of, difference

_LITTER = {LOCK, EARLIER_RUNS, MANIFEST + PARTIAL_SUFFIX, ".DS_Store", "Thumbs.db", "desktop.ini"}
_ELSEWHERE = "choose another folder with --out (for a run, also OUTPUT_DIR or RUN_NAME)"
_UNCHECKED = "; the folder has no record of their address, so make sure that it is the same"
Block = tuple[str, int]  # scenario and replicate


@dataclass(eq=False)
class Held:
    """A journal in the folder, in brief."""

    path: Path
    trial: Trial
    server: str
    head: str
    has_replies: bool
    is_done: bool
    is_spoiled: bool  # also while a retry is under way
    reached: set[str]  # the steps that have their replies
    model: ModelSpec | None = None  # the experiment's model that gave these replies, if any did

    @classmethod
    def of(cls, journal: Journal) -> "Held":
        failure = spoilage(journal)
        steps = (step.id for step in journal.trial.steps)
        sound = set(takewhile(lambda step: not (failure and failure.step == step), steps))
        return cls(
            path=journal.chain.path,
            trial=journal.trial,
            server=journal.server,
            head=journal.chain.head,
            has_replies=bool(journal.every_call),
            is_done=journal.finished and not failure,
            is_spoiled=bool(failure or journal.being_retried),
            reached={call.step for call in journal.every_call} & sound,
        )

    @property
    def is_set_aside(self) -> bool:
        return self.path.parent.match(EARLIER)

    def is_elsewhere(self, experiment: Experiment) -> bool:
        """Whether the user's agent of its name is now at another address, or has other code."""
        if self.trial.agent.model or not self.has_replies:
            return False
        now = experiment.server_of(self.trial.agent)
        return bool(self.server and now and self.server != now)

    def histories(self) -> Iterator[int]:
        """Of the calls that it has made, as `plan` tells calls apart."""
        if not self.model:
            return
        trial = _with_model(self.trial, self.model)
        for call in agent_of(trial).expected_calls(trial):
            if self.is_done or call.step.id in self.reached:
                yield call.history


@dataclass
class Reuse:
    manifest: Manifest | None = None
    in_place: set[str] = field(default_factory=set)  # trials whose journals stay as they are
    deleted: set[str] = field(default_factory=set)  # trials whose journals have gone
    held: list[Held] = field(default_factory=list)  # every journal that is not in place
    same: dict[str, Held] = field(default_factory=dict)  # by trial, its journal under other names
    done: set[str] = field(default_factory=set)  # trials that are finished and sound
    spoiled: set[str] = field(default_factory=set)
    # By block, every journal of one of the experiment's models. Each reply can answer again.
    sources: dict[Block, list[Held]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)
    is_edit: bool = False  # the folder has replies, and was last asked for other trials

    @property
    def set_aside(self) -> int:
        return sum(held.has_replies for held in self.held) - len(self.same)

    def note(self, trial_id: str, held: Held) -> None:
        if held.is_done:
            self.done.add(trial_id)
        if held.is_spoiled:
            self.spoiled.add(trial_id)

    def earlier_for(self, trial: Trial) -> list[Path]:
        """The journals that were set aside, and may have replies to this trial's requests."""
        paths = []
        for held in self.sources.get(_block(trial), ()):
            if held.is_set_aside and held.path.exists() and held.model == trial.agent.model:
                paths.append(held.path)
        return paths

    def histories(self, trial: Trial) -> set[int]:
        """Of the calls in this trial's block that need not be made again."""
        return {one for held in self.sources.get(_block(trial), ()) for one in held.histories()}

    def news(self, experiment: Experiment) -> list[str]:
        """What a user should hear before the run. Nothing, if it only resumes."""
        return [*self.notices, str(self.counts(experiment))] if self.is_edit else self.notices

    def counts(self, experiment: Experiment) -> "Counts":
        return Counts(len(self.done), len(experiment.trials) - len(self.done), self.set_aside)


@dataclass(frozen=True)
class Counts:
    """Of trials. Its fields are keys of `plan --json`."""

    reused: int
    to_play: int
    set_aside: int

    def __str__(self) -> str:
        return (
            f"Trials reused: {self.reused:,}; to play: {self.to_play:,}; no longer asked for, and "
            f"kept outside the statistics: {self.set_aside:,}. A trial to play takes any reply "
            "that the folder has to the same request."
        )


def refuse_foreign(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        Manifest.load(folder)
    elif folder.exists() and (not folder.is_dir() or {p.name for p in folder.iterdir()} - _LITTER):
        raise InputError(f"{folder} holds files that are not a misremember run; {_ELSEWHERE}")


def reuse_of(folder: Path, experiment: Experiment) -> Reuse:
    """It only reads. Raises InputError if the folder has replies and none would be used."""
    if not (folder / MANIFEST).exists():
        return Reuse()
    manifest = Manifest.load(folder)
    if manifest.study.protocol in (CHECK, check_of_0_2.PROTOCOL):
        raise InputError(f"{folder} holds a check, and not a study; {_ELSEWHERE}")
    reuse = Reuse(manifest)
    listed = list(_listed(RunFolder(folder, manifest), experiment, reuse))
    unlisted = list(_unlisted(folder, manifest))
    paid = [held for held in (*listed, *unlisted) if held.has_replies]
    if paid and manifest.study.replay_of != experiment.study.replay_of:
        raise _refusal(folder, "replayed replies never share a folder with other replies")
    _find_models(folder, [held for held in paid if held.trial.agent.model], experiment, reuse)
    staying = _find_staying(listed, experiment, reuse)
    reuse.held += unlisted
    _find_renamed(experiment, reuse)
    for held in paid:
        if held.model:
            reuse.sources[_block(held.trial)].append(held)
    is_any_kept = reuse.same or any(held.has_replies for held in staying)
    if paid and not (is_any_kept or _would_use_a_reply(experiment, reuse)):
        raise _refusal(folder, difference(paid[0].trial, experiment.trials))
    is_moved = any(held.path.stem in manifest.trials for held in reuse.held)
    is_resized = manifest.trials.keys() != {trial.id for trial in experiment.trials}
    reuse.notices[:0] = _not_asked_again(experiment, reuse)
    reuse.is_edit = bool(paid and (is_moved or is_resized))
    return reuse


def _listed(folder: RunFolder, experiment: Experiment, reuse: Reuse) -> Iterator[Held]:
    asked = {trial.id: trial for trial in experiment.trials}
    for trial_id, listing in folder.manifest.trials.items():
        is_asked = trial_id in asked and asked[trial_id].identity() == listing.identity
        if not journal_path(folder.path, trial_id).exists():
            if listing.entries and is_asked:
                reuse.deleted.add(trial_id)
            continue
        try:
            journal = folder.journal(trial_id)
        except DamagedError:
            if not is_asked:
                raise
            reuse.in_place.add(trial_id)  # it is reported when its turn comes
            continue
        if journal.plan:
            held = Held.of(journal)
            if is_asked and _names(held.trial) == _names(asked[trial_id]):
                held.trial = asked[trial_id]
            yield held


def _find_staying(listed: list[Held], experiment: Experiment, reuse: Reuse) -> list[Held]:
    """The journals that already stand under the right name."""
    asked = {trial.id: trial for trial in experiment.trials}
    staying = []
    for held in listed:
        trial = held.trial
        is_its_models = held.model == trial.agent.model or not held.has_replies
        if asked.get(trial.id) is trial and is_its_models and not held.is_elsewhere(experiment):
            reuse.in_place.add(trial.id)
            reuse.note(trial.id, held)
            staying.append(held)
        else:
            reuse.held.append(held)
    return staying


def _names(trial: Trial) -> str:
    return json.dumps([trial.condition, trial.factors])


def _unlisted(folder: Path, manifest: Manifest) -> Iterator[Held]:
    """Those set aside before, and any that a crash left on their way there."""
    strays = [path for path in folder.glob("journal/*.jsonl") if path.stem not in manifest.trials]
    for path in sorted([*strays, *folder.glob(f"{EARLIER}/*.jsonl")]):
        try:
            journal = Journal(path)
        except DamagedError:
            continue  # no figure rests on it, and the audit names it
        if journal.plan:
            yield Held.of(journal)


def _find_models(folder: Path, paid: list[Held], asked: Experiment, reuse: Reuse) -> None:
    """Replies go to the model with the same settings at the same address, or else of that name."""
    known = {(held.trial.our_agent.model.column, held.server) for held in paid}
    heirs: dict[tuple[ModelSpec, str], ModelSpec | None] = {}
    for held in paid:
        old, server = held.trial.our_agent.model, held.server
        if (old, server) not in heirs:
            namesake, there = _candidates(old, server, asked)
            heir = namesake
            if there and namesake not in there:
                heir = min(there, key=lambda model: (model.column, server) in known)
                if namesake and (heir.column, asked.server_of(namesake)) in known:
                    if not held.is_set_aside:
                        raise _swap_refusal(folder, namesake, heir)
                    heir = None
            if heir and not held.is_set_aside:
                if (heir.column, server) not in known:
                    notice = f"{old.column}'s replies now count as {heir.column}'s"
                    is_unchecked = not server and asked.server_of(heir)
                    reuse.notices.append(notice + _UNCHECKED if is_unchecked else notice)
                elif server not in ("", asked.server_of(heir)):
                    reuse.notices.append(f"{old.column} has a new address, and keeps its replies")
                known.add((heir.column, server))
            heirs[old, server] = heir
        held.model = heirs[old, server]


def _candidates(
    old: ModelSpec, server: str, asked: Experiment
) -> tuple[ModelSpec | None, list[ModelSpec]]:
    """Of the models with its settings, the one with its name, and those at its address."""
    alike = [model for model in asked.models if _settings(model) == _settings(old)]
    namesake = next((model for model in alike if model.column == old.column), None)
    if not (server or namesake or old.alias) and len(alike) == 1:
        return None, alike  # an earlier format kept no address, and the model has got a name
    return namesake, [model for model in alike if asked.server_of(model) == server]


def _swap_refusal(folder: Path, one: ModelSpec, other: ModelSpec) -> InputError:
    return InputError(
        f"{folder}: {one.column} now has the address that {other.column} had, so it is not clear "
        "whose replies are whose. Put the addresses back, or give both models new names, and "
        "their replies will follow the addresses"
    )


def _settings(model: ModelSpec) -> Data:
    return replace(model.without_caps(), alias=None).to_data()


def _with_model(trial: Trial, model: ModelSpec) -> Trial:
    """Under the model's present name and address, with the trial's own caps."""
    own = trial.our_agent.model
    caps: Data = {key: getattr(own, key) for key in ("neutral_max_tokens", "probe_max_tokens")}
    return replace(trial, agent=replace(trial.our_agent, model=replace(model, **caps)))


def _find_renamed(experiment: Experiment, reuse: Reuse) -> None:
    candidates = defaultdict(list)
    for held in sorted(reuse.held, key=lambda held: not held.is_done):
        if held.has_replies and (held.model or not held.trial.agent.model):
            candidates[held.model, held.trial.meaning()].append(held)
    unchecked = set()
    for trial in experiment.trials if candidates else ():
        if trial.id in reuse.in_place:
            continue
        alike, agent = candidates[trial.agent.model, trial.meaning()], trial.agent
        server = "" if agent.model else experiment.server_of(agent)
        for held in alike:
            is_at_same_place = not (server and held.server) or server == held.server
            if held.trial.agent.code in ("", agent.code) and is_at_same_place:
                if held.trial.agent.code != agent.code:
                    unchecked.add(agent.code_owner)
                reuse.same[trial.id] = held
                reuse.note(trial.id, held)
                alike.remove(held)
                break
        else:
            if any(held.trial.agent.code_owner == agent.code_owner for held in alike):
                reuse.notices.append(change_of(agent))
    for system in sorted(unchecked):
        reuse.notices.append(
            f"this folder has no record of the code of {system}, which is taken to be unchanged"
        )
    reuse.notices = list(dict.fromkeys(reuse.notices))


def _not_asked_again(experiment: Experiment, reuse: Reuse) -> Iterator[str]:
    """The user's agent can change unseen, so it must be plain when old replies are reported."""
    asked = Counter(trial.agent for trial in experiment.trials)
    reused = Counter(trial.agent for trial in experiment.trials if trial.id in reuse.done)
    for agent, count in reused.items():
        if not isinstance(agent, UserAgentSpec):
            continue
        said = f"reusing {counted(count, 'trial')} of {agent.name}"
        if count == asked[agent]:
            said = f"no message is sent to {agent.name}: these are the results of an earlier run"
        if not agent.version:
            yield f"{said}. It states no version; if it has changed since, use another folder"
        elif count == asked[agent]:
            yield f"{said} of its version {agent.version}"


def _block(trial: Trial) -> Block:
    return trial.scenario, trial.replicate


def _would_use_a_reply(experiment: Experiment, reuse: Reuse) -> bool:
    made: dict[Block, set[int]] = {}
    for trial in experiment.trials:
        if _block(trial) not in made:
            made[_block(trial)] = reuse.histories(trial)
        if any(c.history in made[_block(trial)] for c in agent_of(trial).expected_calls(trial)):
            return True
    return False


def _refusal(folder: Path, difference: str) -> InputError:
    return InputError(f"{folder} holds a different experiment ({difference}); {_ELSEWHERE}")
