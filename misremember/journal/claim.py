"""Decides whether an experiment may use a folder. A folder that is refused stays untouched."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from misremember import __version__
from misremember.core.errors import InputError
from misremember.core.files import PARTIAL_SUFFIX
from misremember.core.trial import AgentSpec, Experiment, Trial
from misremember.journal.folder import (
    LOCK,
    MANIFEST,
    Listing,
    Manifest,
    RunFolder,
    journal_path,
    locked,
    memory_file,
)
from misremember.models.providers import PROVIDERS

_LITTER = {LOCK, MANIFEST + PARTIAL_SUFFIX, ".DS_Store", "Thumbs.db", "desktop.ini"}
_ELSEWHERE = "choose another folder with OUTPUT_DIR, RUN_NAME or --out"
# As module or module=package. spaCy and fastembed change what mem0 retrieves.
_MEMORY_PACKAGES = (
    "onnxruntime mem0=mem0ai qdrant_client=qdrant-client spacy fastembed langgraph".split()
)


@contextmanager
def claimed(folder: Path, experiment: Experiment, judge: str) -> Iterator[RunFolder]:
    """A folder that is claimed again keeps its judge; the caller may then name another."""
    if (folder / MANIFEST).exists():
        Manifest.load(folder)  # another tool's manifest must not even get a lock file beside it
    elif folder.exists() and (not folder.is_dir() or {p.name for p in folder.iterdir()} - _LITTER):
        raise InputError(f"{folder} holds files that are not a misremember run; {_ELSEWHERE}")
    with locked(folder):
        listings = {trial.id: Listing(trial.identity()) for trial in experiment.trials}
        manifest = Manifest(experiment.name, experiment.study, judge, listings)
        if (folder / MANIFEST).exists():
            _carry_over(folder, Manifest.load(folder), manifest, experiment)
        note_versions(manifest)
        manifest.save(folder)
        yield RunFolder(folder, manifest)


def note_versions(manifest: Manifest) -> None:
    versions = {"misremember": __version__, "python": platform.python_version()}
    for name in chain(*(provider.packages for provider in PROVIDERS.values()), _MEMORY_PACKAGES):
        module, _, package = name.partition("=")
        if module in sys.modules:
            from importlib.metadata import version  # slow to import, and a mock run never needs it

            versions[package or module] = version(package or module)
    earlier = [known for known in manifest.versions if not known.items() < versions.items()]
    if not any(versions.items() <= known.items() for known in earlier):
        earlier.append(versions)
    manifest.versions = earlier


def _carry_over(folder: Path, old: Manifest, new: Manifest, experiment: Experiment) -> None:
    """A run may grow. Trials may also be dropped or changed, but only if they hold no reply."""
    unplayed = []
    same_source = old.study.replay_of == new.study.replay_of
    for trial_id, listing in old.trials.items():
        if (
            same_source
            and trial_id in new.trials
            and new.trials[trial_id].identity == listing.identity
        ):
            new.trials[trial_id] = listing
            continue
        journal = RunFolder(folder, old).journal(trial_id)
        if journal.calls:
            mixed = "replayed replies never share a folder with other replies"
            difference = _difference(journal.trial, experiment) if same_source else mixed
            raise InputError(f"{folder} holds a different experiment ({difference}); {_ELSEWHERE}")
        unplayed.append((trial_id, journal.plan))
    new.versions, new.judge = old.versions, old.judge
    if unplayed:
        for trial_id, _ in unplayed:
            old.trials[trial_id] = Listing(old.trials[trial_id].identity)
        old.save(folder)  # first, so that a crash here cannot look like a journal cut short
    for trial_id, plan in unplayed:
        journal_path(folder, trial_id).unlink(missing_ok=True)
        if plan:
            (folder / memory_file(plan)).unlink(missing_ok=True)


def _difference(held: Trial, experiment: Experiment) -> str:
    asked = next((trial for trial in experiment.trials if trial.id == held.id), None)
    if asked is None:
        return f"its trial {held.id} is not among those asked for"
    was, now = held.design(), asked.design()
    key = next(key for key in was | now if was.get(key) != now.get(key))
    if key in ("steps", "persona"):
        what = "turns, probe_lags or texts" if key == "steps" else "instructions"
        return f"{held.id} was played with other {what}"
    usual = asdict(AgentSpec(held.agent.model))  # a design leaves out what has its default
    was, now = usual | was, usual | now
    return f"its {key} is {was.get(key)}, not {now.get(key)}"
