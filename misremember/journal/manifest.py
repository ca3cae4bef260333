"""What a run folder holds: format version, study, judge, packages, and each journal's head."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from misremember.errors import DamagedError, InputError
from misremember.files import read_json, write_text
from misremember.plain import Data, digest

FORMAT = 2
MANIFEST = "manifest.json"
SAFE_NAME = re.compile(r"\w[\w.+=,-]{0,119}")


@dataclass
class Listing:
    """A planned trial, and how far its journal had come when the files were last derived."""

    identity: str
    entries: int = 0
    head: str = ""


@dataclass
class Manifest:
    name: str
    study: Data
    judge: str
    trials: dict[str, Listing]
    versions: list[dict[str, str]] = field(default_factory=list)  # each set that wrote here
    derived_by: str = ""  # the release that last wrote the derived files
    derived: dict[str, str] = field(default_factory=dict)  # digests of summary and estimates

    def save(self, folder: Path) -> None:
        data = {"tool": "misremember", "format": FORMAT} | asdict(self)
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
            del data["tool"], data["format"]
            trials = {name: Listing(**listing) for name, listing in data.pop("trials").items()}
            manifest = cls(trials=trials, **data)
        except (LookupError, TypeError, AttributeError) as error:
            raise DamagedError(path, 1, f"not a whole manifest ({error!r})") from None
        if unsafe := [name for name in trials if not SAFE_NAME.fullmatch(name)]:
            raise DamagedError(path, 1, f"{unsafe[0]!r} cannot be the name of a trial")
        return manifest


def journal_path(folder: Path, trial_id: str) -> Path:
    return folder / "journal" / f"{trial_id}.jsonl"
