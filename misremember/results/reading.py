"""Opens a run folder for reading."""

from pathlib import Path

from misremember.errors import InputError, expected_one_of
from misremember.journal.folder import open_journal, started_journals
from misremember.journal.manifest import MANIFEST, Manifest
from misremember.journal.trial_journal import Journal
from misremember.results.export import run_of
from misremember.results.rows import Run, result_of


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {problem}: expected a run folder that misremember wrote")
    return Manifest.load(folder)


def read_run(folder: Path) -> Run:
    manifest = read_manifest(folder)
    results = [result_of(journal, manifest.judge) for journal in started_journals(folder, manifest)]
    return run_of(manifest, results)


def chosen_trial(ids: list[str], asked: str | None) -> str:
    """The first trial, unless one is named; a condition's name means its first replicate."""
    for trial_id in ids:
        if asked is None or trial_id in (asked, f"{asked}_r1"):
            return trial_id
    raise InputError(f"no such trial: {expected_one_of(asked, ids[:40])}")


def read_journal(folder: Path, asked: str | None) -> Journal:
    manifest = read_manifest(folder)
    trial_id = chosen_trial(list(manifest.trials), asked)
    journal = open_journal(folder, trial_id, manifest.trials[trial_id])
    if not journal.plan:
        raise InputError(f"the trial {trial_id} has not been started")
    return journal
