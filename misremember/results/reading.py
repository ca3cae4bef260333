"""Opens a run folder for reading, whether we wrote it or the pilot did."""

from collections.abc import Iterator
from pathlib import Path

from misremember.errors import DamagedError, InputError, expected_one_of
from misremember.files import read_jsonl
from misremember.journal.folder import open_journal, started_journals
from misremember.journal.manifest import MANIFEST, Manifest
from misremember.journal.trial_journal import Journal
from misremember.results.export import run_of
from misremember.results.pilot_folder import PILOT_JUDGE, TRACES, pilot_recordings
from misremember.results.recording import Recording
from misremember.results.rows import Run, TrialResult, answers_of, result_of


def is_pilots(folder: Path) -> bool:
    """Whether the pilot's code wrote this folder. One that is no run at all is refused."""
    if (folder / MANIFEST).is_file():
        return False
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    has_traces = (folder / TRACES).is_file()
    _, first = next(read_jsonl(folder / TRACES), (1, None)) if has_traces else (1, None)
    if (folder / "journal").is_dir() or (isinstance(first, dict) and "step" in first):
        raise DamagedError(folder / MANIFEST, 1, "the manifest of this run is missing")
    if not has_traces:
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST} and no {TRACES}")
    return True


def read_manifest(folder: Path) -> Manifest:
    if is_pilots(folder):
        raise InputError(f"{folder} has no journal; `misremember replay DIR --out NEW` makes one")
    return Manifest.load(folder)


def recordings(folder: Path) -> Iterator[Recording]:
    if is_pilots(folder):
        return pilot_recordings(folder)
    return map(Recording.of, started_journals(folder, Manifest.load(folder)))


def read_run(folder: Path) -> Run:
    if is_pilots(folder):
        results = [TrialResult(r.trial, answers_of(r, PILOT_JUDGE)) for r in recordings(folder)]
        return Run(folder.resolve().name, PILOT_JUDGE, results, len(results), {"protocol": "pilot"})
    manifest = Manifest.load(folder)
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
