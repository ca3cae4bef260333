"""Takes a folder for an experiment, and fits the journals that it holds to the trials asked for.

A folder that is refused stays untouched. A crash at any point is mended by claiming it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from misremember.core.errors import WriteError
from misremember.core.trial import Experiment
from misremember.journal.folder import (
    EARLIER,
    MANIFEST,
    Listing,
    Manifest,
    RunFolder,
    journal_path,
    locked,
    memory_file,
)
from misremember.journal.trial_journal import Failure, Journal
from misremember.journal.versions import note_versions
from misremember.study.looks import with_looks
from misremember.study.reuse import Reuse, refuse_foreign, reuse_of
from misremember.study.stored import StoredTrial

_DELETED = Failure("", "its journal had been deleted")


@contextmanager
def claimed(folder: Path, experiment: Experiment, judge: str) -> Iterator[tuple[RunFolder, Reuse]]:
    """A folder that is claimed again keeps its judge; the caller may then name another."""
    refuse_foreign(folder)  # another tool's folder must not even get a lock file
    with locked(folder):
        reuse = reuse_of(folder, experiment)
        listings = {trial.id: Listing(trial.identity()) for trial in experiment.trials}
        manifest = Manifest(experiment.name, experiment.study, judge, listings)
        if old := reuse.manifest:
            manifest.versions, manifest.judge = old.versions, old.judge
            manifest.derived = old.derived
            manifest.trials |= {trial_id: old.trials[trial_id] for trial_id in reuse.in_place}
            manifest.earlier = reuse.set_aside
            manifest.study = with_looks(experiment.study, old)
        note_versions(manifest)
        try:
            _rearrange(folder, manifest, experiment, reuse)
        except OSError as error:
            raise WriteError(folder / MANIFEST, error) from None
        yield RunFolder(folder, manifest), reuse


def _rearrange(folder: Path, manifest: Manifest, experiment: Experiment, reuse: Reuse) -> None:
    """Each journal that must move goes to EARLIER first, so that two can swap their names."""
    leaving = [stored for stored in reuse.displaced if not stored.is_set_aside]
    if reuse.manifest and leaving:
        # First, so that a journal which has moved cannot look like one that was deleted.
        staying = {trial_id: manifest.trials[trial_id] for trial_id in reuse.in_place}
        replace(reuse.manifest, trials=staying, derived_by="").save(folder)
    for stored in leaving:
        _set_aside(folder, stored)
    manifest.save(folder)
    for trial in experiment.trials:
        path = journal_path(folder, trial.id)
        if renamed := reuse.renamed.get(trial.id):
            with Journal(renamed.path) as journal:
                journal.add_plan(trial, experiment.server_of(trial.agent))
            renamed.path.rename(path)
        elif trial.id in reuse.deleted:
            with Journal(path) as journal:
                journal.begin(trial)
                journal.add_failure(_DELETED)


def _set_aside(folder: Path, stored: StoredTrial) -> None:
    (folder / memory_file(stored.trial)).unlink(missing_ok=True)
    if stored.has_replies:
        (folder / EARLIER).mkdir(exist_ok=True)
        name = f"{stored.path.stem}.{stored.head[:8]}.jsonl"  # one id may be set aside many times
        stored.path = stored.path.rename(folder / EARLIER / name)
    else:
        stored.path.unlink()
