"""Opening a run folder's journals, and holding the folder against other writers."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from misremember.errors import DamagedError, InputError
from misremember.journal.manifest import Listing, Manifest, journal_path
from misremember.journal.trial_journal import Journal

LOCK = ".lock"


def open_journal(folder: Path, trial_id: str, listing: Listing) -> Journal:
    """A journal may have grown since the manifest was written, but it may not have shrunk."""
    path = journal_path(folder, trial_id)
    journal = Journal(path)
    hashes = journal.chain.hashes
    if len(hashes) < listing.entries:
        cause = f"cut short: the manifest records {listing.entries} entries, {len(hashes)} are here"
        raise DamagedError(path, len(hashes) + 1, cause)
    if listing.entries and hashes[listing.entries - 1] != listing.head:
        raise DamagedError(path, listing.entries, "not the chain that the manifest records")
    if hashes and (journal.trial.id, journal.trial.identity()) != (trial_id, listing.identity):
        raise DamagedError(path, 1, "not the trial that the manifest lists under this name")
    return journal


def started_journals(folder: Path, manifest: Manifest) -> Iterator[Journal]:
    """One at a time, so that a large study never sits in memory whole."""
    for trial_id, listing in manifest.trials.items():
        journal = open_journal(folder, trial_id, listing)
        if journal.plan:
            yield journal


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops this lock when its process dies, so a crash leaves none behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / LOCK).open("ab")
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    with file:
        try:
            _lock(file)
        except OSError:
            raise InputError(f"{folder} is in use by a run that is still going") from None
        yield


def _lock(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
