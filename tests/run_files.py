"""Reads run folders as a user's own script would, and damages them on purpose."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from misremember.journal.chain import Chain
from misremember.journal.folder import Manifest

ROOT = Path(__file__).parent.parent
PILOT = ROOT.parent / "shared" / "pilot"
OUTPUT = ROOT / "output"
OPEN_RUN = OUTPUT / "pilot-granite-labelled"  # the other published runs are archives
ARCHIVES = sorted(OUTPUT.glob("*.tar.xz"))
needs_pilot = pytest.mark.skipif(not PILOT.is_dir(), reason="the pilot's folders are not here")


def unpacked(name):
    """A published run, in the current folder."""
    shutil.unpack_archive(OUTPUT / f"{name}.tar.xz", filter="data")
    return Path(name)


def copy_checkout():
    """Puts what the docs and the notebook use into the current folder."""
    for folder in (OPEN_RUN, ROOT / "examples", ROOT / "scripts"):
        shutil.copytree(folder, folder.relative_to(ROOT))
    for file in (
        *ROOT.glob("*.py"),
        *ARCHIVES,
        *OUTPUT.glob("*.toml"),
        OUTPUT / "read-answers.csv",
    ):
        shutil.copy(file, file.relative_to(ROOT))


def rows(folder, name="results.csv"):
    with (Path(folder) / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def entries(folder, kind):
    paths = sorted(Path(folder).glob("journal/*.jsonl"))
    return [entry for path in paths for entry in jsonl(path) if entry["kind"] == kind]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def rechain(folder, trial, change):
    """What a bug in the engine would leave: a wrong journal with a sound chain."""
    path = Path(folder, "journal", f"{trial}.jsonl")
    changed = change([entry for _, entry in Chain(path).read()])
    path.unlink()
    chain = Chain(path)
    for entry in changed:
        chain.append(entry)
    chain.close()
    manifest = Manifest.load(Path(folder))
    manifest.trials[trial].entries = 0
    manifest.save(Path(folder))
