"""Reads run folders as a user's own script would, without the package."""

import csv
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PILOT = ROOT.parent / "shared" / "pilot"
needs_pilot = pytest.mark.skipif(not PILOT.is_dir(), reason="the pilot's folders are not here")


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
