"""The files of one drift command. Only what an earlier one wrote, unchanged, is replaced."""

import csv
import hashlib
import io
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from misremember.drift.tiers import Trace
from misremember.errors import InputError, UnreadableError
from misremember.escape import for_csv
from misremember.files import WriteError, read_bytes, read_json, replacing
from misremember.plain import Data

TRACE, PLOT, RECORD = "trace.csv", "drift_plot.png", "drift.json"
_FILES = "misremember_drift_files"


def trace_rows(trace: Trace, names: Sequence[str], beside: Data) -> Iterator[Data]:
    """`beside` holds more columns, each with a value for every step."""
    columns = dict(beside)
    for tier, vectors in trace.vectors.items():
        columns |= {f"{tier}_{n}": c for n, c in zip(names, vectors.T.tolist(), strict=True)}
    columns |= {metric: values.tolist() for metric, values in trace.metrics.items()}
    for t, row in enumerate(zip(*columns.values(), strict=True)):
        yield {"t": t} | dict(zip(columns, row, strict=True))


def as_csv(rows: Sequence[Data]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return for_csv(value) if isinstance(value, str) else value


def write_files(out: Path, files: dict[str, bytes], about: Data, source: Path | None) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out: {out} is not a folder")
    earlier = _written_earlier(out)
    for name, content in files.items():
        path = out / name
        if not path.exists():
            continue
        if source and path.samefile(source):
            raise InputError(f"{path} is the input; choose another --out")
        if _digest(read_bytes(path)) not in (earlier.get(name), _digest(content)):
            raise _in_the_way(path)
    record = about | {_FILES: {name: _digest(content) for name, content in files.items()}}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in out.iterdir():  # an earlier result must not pass for a part of this one
            left = path.name in earlier and path.name not in files and path.is_file()
            is_input = source and left and path.samefile(source)
            if left and not is_input and _digest(read_bytes(path)) == earlier[path.name]:
                path.unlink()
    except OSError as error:
        raise WriteError(out, error) from None
    for name, content in (files | {RECORD: f"{json.dumps(record, indent=2)}\n".encode()}).items():
        with replacing(out / name) as file:
            file.buffer.write(content)


def _written_earlier(out: Path) -> Data:
    if not (out / RECORD).exists():
        return {}
    try:
        return dict(read_json(out / RECORD)[_FILES])
    except (UnreadableError, KeyError, TypeError, ValueError):
        raise _in_the_way(out / RECORD) from None


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not as this command wrote it; move it, or choose another --out")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
