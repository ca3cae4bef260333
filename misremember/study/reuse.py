"""What a folder already holds of an experiment. Trials are matched by what they do, not by name."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from misremember.agents import agent_of
from misremember.core.errors import DamagedError, InputError
from misremember.core.escape import counted
from misremember.core.files import PARTIAL_SUFFIX
from misremember.core.trial import AnyAgentSpec, Experiment, Trial, UserAgentSpec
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
from misremember.study.model_matching import match_models
from misremember.study.stored import StoredTrial

# Files that may lie in a folder without making it somebody else's.
_LITTER = {LOCK, EARLIER_RUNS, MANIFEST + PARTIAL_SUFFIX, ".DS_Store", "Thumbs.db", "desktop.ini"}
_ELSEWHERE = "choose another folder with --out (for a run, also OUTPUT_DIR or RUN_NAME)"
Block = tuple[str, int]  # scenario and replicate


@dataclass
class Reuse:
    """What is to become of each journal in the folder. The sets hold the ids of trials."""

    manifest: Manifest | None = None
    in_place: set[str] = field(default_factory=set)  # their journals stay as they are
    deleted: set[str] = field(default_factory=set)  # their journals have gone
    done: set[str] = field(default_factory=set)  # they are finished and sound
    spoiled: set[str] = field(default_factory=set)
    displaced: list[StoredTrial] = field(default_factory=list)  # every journal not in place
    # Those of the displaced that are a trial of the experiment under another name, by its new id.
    renamed: dict[str, StoredTrial] = field(default_factory=dict)
    # By block, every journal of one of the experiment's models. Each reply can answer again.
    sources: dict[Block, list[StoredTrial]] = field(default_factory=lambda: defaultdict(list))
    notices: list[str] = field(default_factory=list)
    is_edit: bool = False  # the folder has replies, and was last asked for other trials

    @property
    def set_aside(self) -> int:
        """How many trials with replies the experiment no longer asks for."""
        with_replies = [stored for stored in self.displaced if stored.has_replies]
        return len(with_replies) - len(self.renamed)

    def take_status(self, trial_id: str, stored: StoredTrial) -> None:
        if stored.is_done:
            self.done.add(trial_id)
        if stored.is_spoiled:
            self.spoiled.add(trial_id)

    def earlier_for(self, trial: Trial) -> list[Path]:
        """The journals that were set aside, and may have replies to this trial's requests."""
        paths = []
        for stored in self.sources.get(_block(trial), ()):
            if stored.is_set_aside and stored.path.exists() and stored.model == trial.agent.model:
                paths.append(stored.path)
        return paths

    def histories(self, trial: Trial) -> set[int]:
        """Of the calls in this trial's block that need not be made again."""
        histories: set[int] = set()
        for stored in self.sources.get(_block(trial), ()):
            histories.update(stored.histories())
        return histories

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
    elif folder.exists() and not _is_empty_folder(folder):
        raise InputError(f"{folder} holds files that are not a misremember run; {_ELSEWHERE}")


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and all(file.name in _LITTER for file in path.iterdir())


def reuse_of(folder: Path, experiment: Experiment) -> Reuse:
    """It only reads. Raises InputError if the folder has replies and none would be used."""
    if not (folder / MANIFEST).exists():
        return Reuse()
    manifest = Manifest.load(folder)
    if manifest.study.protocol in (CHECK, check_of_0_2.PROTOCOL):
        raise InputError(f"{folder} holds a check, and not a study; {_ELSEWHERE}")
    reuse = Reuse(manifest)
    listed = _read_listed(RunFolder(folder, manifest), experiment, reuse)
    unlisted = _read_unlisted(folder, manifest)
    with_replies = [stored for stored in (*listed, *unlisted) if stored.has_replies]
    if with_replies and manifest.study.replay_of != experiment.study.replay_of:
        raise _refusal(folder, "replayed replies never share a folder with other replies")

    of_our_agent = [stored for stored in with_replies if stored.trial.agent.model]
    reuse.notices += match_models(folder, of_our_agent, experiment)
    for stored in with_replies:
        if stored.model:
            reuse.sources[_block(stored.trial)].append(stored)
    staying = _find_staying(listed, experiment, reuse)
    reuse.displaced += unlisted
    _find_renamed(experiment, reuse)

    keeps_a_trial = reuse.renamed or any(stored.has_replies for stored in staying)
    if with_replies and not (keeps_a_trial or _would_use_a_reply(experiment, reuse)):
        raise _refusal(folder, difference(with_replies[0].trial, experiment.trials))
    is_any_moved = any(stored.path.stem in manifest.trials for stored in reuse.displaced)
    is_resized = manifest.trials.keys() != {trial.id for trial in experiment.trials}
    reuse.is_edit = bool(with_replies and (is_any_moved or is_resized))
    reuse.notices = [*_old_replies_notices(experiment, reuse), *dict.fromkeys(reuse.notices)]
    return reuse


def _read_listed(folder: RunFolder, experiment: Experiment, reuse: Reuse) -> list[StoredTrial]:
    """The journals that the manifest names. Missing and damaged ones are noted in `reuse`."""
    asked = {trial.id: trial for trial in experiment.trials}
    listed = []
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
            stored = StoredTrial.of(journal)
            if is_asked and _labels(stored.trial) == _labels(asked[trial_id]):
                stored.trial = asked[trial_id]  # by which _find_staying knows it
            listed.append(stored)
    return listed


def _labels(trial: Trial) -> str:
    """What the results call it. As JSON, so that 1 differs from 1.0 and from true."""
    return json.dumps([trial.condition, trial.factors])


def _read_unlisted(folder: Path, manifest: Manifest) -> list[StoredTrial]:
    """Those that were set aside before, and any that a crash left on their way there."""
    strays = [path for path in folder.glob("journal/*.jsonl") if path.stem not in manifest.trials]
    unlisted = []
    for path in sorted([*strays, *folder.glob(f"{EARLIER}/*.jsonl")]):
        try:
            journal = Journal(path)
        except DamagedError:
            continue  # no figure rests on it, and the audit names it
        if journal.plan:
            unlisted.append(StoredTrial.of(journal))
    return unlisted


def _find_staying(
    listed: list[StoredTrial], experiment: Experiment, reuse: Reuse
) -> list[StoredTrial]:
    """The journals that already stand under the right name. The others are displaced."""
    asked = {trial.id: trial for trial in experiment.trials}
    staying = []
    for stored in listed:
        trial = stored.trial
        is_unchanged = asked.get(trial.id) is trial and not stored.has_agent_changed(experiment)
        has_right_replies = stored.model == trial.agent.model or not stored.has_replies
        if is_unchanged and has_right_replies:
            reuse.in_place.add(trial.id)
            reuse.take_status(trial.id, stored)
            staying.append(stored)
        else:
            reuse.displaced.append(stored)
    return staying


def _find_renamed(experiment: Experiment, reuse: Reuse) -> None:
    """Gives each trial that has no journal a displaced one which did the same, if there is one."""
    candidates = defaultdict(list)
    for stored in sorted(reuse.displaced, key=lambda stored: not stored.is_done):  # done first
        is_model_gone = stored.trial.agent.model and not stored.model
        if stored.has_replies and not is_model_gone:
            candidates[stored.model, stored.trial.meaning()].append(stored)
    if not candidates:
        return
    unrecorded = set()  # the user's classes of whose code the folder kept no digest
    for trial in experiment.trials:
        if trial.id in reuse.in_place:
            continue
        agent = trial.agent
        alike = candidates[agent.model, trial.meaning()]
        if match := _by_same_agent(alike, agent, experiment):
            alike.remove(match)
            reuse.renamed[trial.id] = match
            reuse.take_status(trial.id, match)
            if match.trial.agent.code != agent.code:
                unrecorded.add(agent.code_owner)
        elif any(stored.trial.agent.code_owner == agent.code_owner for stored in alike):
            reuse.notices.append(change_of(agent))
    for name in sorted(unrecorded):
        reuse.notices.append(
            f"this folder has no record of the code of {name}, which is taken to be unchanged"
        )


def _by_same_agent(
    trials: list[StoredTrial], agent: AnyAgentSpec, experiment: Experiment
) -> StoredTrial | None:
    """The first whose agent had the same code and address, as far as those were recorded."""
    server = "" if agent.model else experiment.server_of(agent)  # models are matched already
    for stored in trials:
        has_moved = server and stored.server and server != stored.server
        if stored.trial.agent.code in ("", agent.code) and not has_moved:
            return stored
    return None


def _old_replies_notices(experiment: Experiment, reuse: Reuse) -> Iterator[str]:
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
        block = _block(trial)
        if block not in made:
            made[block] = reuse.histories(trial)
        for call in agent_of(trial).expected_calls(trial):
            if call.history in made[block]:
                return True
    return False


def _refusal(folder: Path, difference: str) -> InputError:
    return InputError(f"{folder} holds a different experiment ({difference}); {_ELSEWHERE}")
