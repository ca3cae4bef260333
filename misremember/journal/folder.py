"""A run folder: its manifest, its journals, and the lock that keeps other writers out."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO, ClassVar

from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data, digest
from misremember.core.errors import DamagedError, InputError, expected_one_of
from misremember.core.files import read_json, write_text
from misremember.core.trial import StudyRecord, Trial
from misremember.journal.chain import Chain
from misremember.journal.trial_journal import Journal
from misremember.journal.upgrade import Undigested, upgraded_manifest

FORMAT = 4
CHECK = "check"  # the protocol in a check's manifest, whose journals are conversations
MANIFEST = "manifest.json"
OUTCOME = "outcome.jsonl"
TRACES, SCORES = "raw_traces.jsonl", "scores.jsonl"
DERIVE_AGAIN = "`misremember summary DIR` derives them"
SAFE_NAME = re.compile(r"\w[\w.+=,-]{0,119}")
LOCK = ".lock"
EARLIER = "journal/earlier"  # the journals of trials that the study no longer asks for
EARLIER_RUNS = "earlier"  # whole checks that a later one took the place of
LOG = "experiment.log"


@dataclass
class Listing:
    """A planned trial, and how far its journal had come when the files were last derived."""

    identity: str
    entries: int = 0
    head: str = ""


@dataclass
class Manifest:
    name: str
    study: StudyRecord
    judge: str
    trials: dict[str, Listing]
    versions: list[dict[str, str]] = field(default_factory=list)  # each set that wrote here
    derived_by: str = ""  # the release that last wrote the derived files
    derived: dict[str, dict[str, str]] = field(default_factory=dict)  # each file's digests
    earlier: int = 0  # how many journals are in EARLIER
    outcome: str = ""  # the hash of the entry in OUTCOME that stands
    # Derived files that have no digest. Deriving them again gives them one.
    undigested: dict[str, Undigested] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        data = {"tool": "misremember", "format": FORMAT} | asdict(self) | {"study": self.study.data}
        del data["undigested"]
        text = json.dumps(data | {"digest": digest(data)}, indent=1, ensure_ascii=False)
        write_text(folder / MANIFEST, text + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        data = read_json(path)
        if not isinstance(data, dict) or data.get("tool") != "misremember":
            raise InputError(f"{path}: not a manifest that misremember wrote")
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(
                f"{path}: format {data['format']} is newer than this release reads ({FORMAT}); "
                "upgrade misremember"
            )
        if data.pop("digest", None) != digest(data):
            raise DamagedError(path, 1, "the manifest does not match its digest: it was edited")
        try:
            del data["tool"]
            data = upgraded_manifest(data, data.pop("format"))
            trials = {name: Listing(**listing) for name, listing in data.pop("trials").items()}
            manifest = cls(trials=trials, study=StudyRecord(data.pop("study")), **data)
        except (LookupError, TypeError, AttributeError) as error:
            raise DamagedError(path, 1, f"not a whole manifest ({error!r})") from None
        if unsafe := [name for name in trials if not SAFE_NAME.fullmatch(name)]:
            raise DamagedError(path, 1, f"{unsafe[0]!r} cannot be the name of a trial")
        if unsafe := [name for name in manifest.derived if Path(name).name != name]:
            raise DamagedError(path, 1, f"{unsafe[0]!r} cannot be the name of a derived file")
        return manifest


def holds_a_check(path: Path) -> bool:
    """A folder that cannot be read is left to the reader of studies, which says why."""
    try:
        return Manifest.load(path).study.protocol == CHECK
    except (InputError, DamagedError):
        return False


def journal_path(folder: Path, trial_id: str) -> Path:
    return folder / "journal" / f"{trial_id}.jsonl"


def memory_file(trial: Trial) -> str:
    """The first replicate keeps the pilot's file name, so that a run can grow."""
    return f"memory_{trial.id.removesuffix('_r1')}.json"


@dataclass
class RunFolder:
    path: Path
    manifest: Manifest
    # Another program wrote it, so it is never changed, and we derived none of its files.
    read_only: ClassVar[bool] = False

    def outcome(self) -> Data | None:
        """A check's verdict and the settings behind it, as they were when it was reached."""
        if not self.manifest.outcome:
            return None
        chain = Chain(self.path / OUTCOME)
        entries = chain.read()
        if self.manifest.outcome not in chain.hashes:
            raise DamagedError(chain.path, 1, "the verdict that the manifest records is missing")
        if chain.torn:
            raise DamagedError(chain.path, len(entries) + 1, "the last line is not a whole entry")
        return entries[chain.hashes.index(self.manifest.outcome)][1]

    def add_outcome(self, outcome: Data) -> None:
        """Earlier ones stay in the file. The caller saves the manifest."""
        chain = Chain(self.path / OUTCOME)
        entries = chain.read()
        if not entries or entries[-1][1] != outcome or chain.torn:
            chain.append(outcome)
            chain.close()
        self.manifest.outcome = chain.head

    def journal(self, trial_id: str) -> Journal:
        journal = Journal(journal_path(self.path, trial_id))
        self.require_whole(journal, trial_id)
        listed = trial_id, self.manifest.trials[trial_id].identity
        if journal.entries and (journal.trial.id, journal.trial.identity()) != listed:
            cause = "not the trial that the manifest lists under this name"
            raise DamagedError(journal.chain.path, 1, cause)
        return journal

    def require_whole(self, journal: Journal, name: str) -> None:
        """A journal may have grown since the manifest was written, but it may not have shrunk."""
        path, hashes, listing = journal.chain.path, journal.chain.hashes, self.manifest.trials[name]
        if listing.entries and not path.exists():
            raise DamagedError(path, 1, "the journal is missing; running again plays its trial")
        if len(hashes) < listing.entries:
            counts = f"the manifest records {listing.entries} entries, {len(hashes)} are here"
            raise DamagedError(path, len(hashes) + 1, f"cut short: {counts}")
        if listing.entries and hashes[listing.entries - 1] != listing.head:
            raise DamagedError(path, listing.entries, "not the chain that the manifest records")

    def journals(self) -> Iterator[Journal]:
        """Of the started trials. One at a time, so that a large study never sits in memory."""
        for trial_id in self.manifest.trials:
            journal = self.journal(trial_id)
            if journal.plan:
                yield journal

    def chosen(self, asked: str | None) -> Journal:
        """The first trial, unless one is named; a condition's name means its first replicate."""
        ids = list(self.manifest.trials)
        for trial_id in ids:
            if asked is None or trial_id in (asked, f"{asked}_r1"):
                journal = self.journal(trial_id)
                if not journal.plan:
                    raise InputError(f"the trial {trial_id} has not been started")
                return journal
        raise InputError(f"no such trial: {expected_one_of(asked, ids[:40])}")

    def faults(self, journal: Journal) -> Iterator[Fault]:
        """Where a trial breaks the rules of whatever recorded it."""
        yield from ()

    def caveats(self, journal: Journal) -> Iterator[Caveat]:
        """What is unusual about it."""
        yield from ()

    def scratch(self, trial: Trial) -> Path:
        """Where a trial's memory may keep files of its own."""
        return self.path / "stores" / trial.id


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


def safe_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not SAFE_NAME.fullmatch(name) or len(name.encode()) > 120:
        raise InputError(
            f"{what} must be a short name of letters, digits, '_', '-' and '.'; got {name!r}"
        )
    return name
