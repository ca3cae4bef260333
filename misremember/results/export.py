"""Derives every other file of a run folder from its journals."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from misremember import __version__
from misremember.escape import for_csv
from misremember.files import read_text, replacing, write_text
from misremember.journal.folder import started_journals
from misremember.journal.manifest import Manifest
from misremember.plain import Data, digest
from misremember.results import tables
from misremember.results.rows import Run, TrialResult, result_of
from misremember.results.summary import summary_of
from misremember.sheets import read_sheet


def run_of(manifest: Manifest, results: list[TrialResult]) -> Run:
    return Run(manifest.name, manifest.judge, results, len(manifest.trials), manifest.study)


def export(folder: Path, manifest: Manifest) -> Run:
    """Brings the manifest up to date too; the caller holds the lock, and saves it."""
    results = []
    with replacing(folder / "raw_traces.jsonl") as traces:
        for journal in started_journals(folder, manifest):
            results.append(result_of(journal, manifest.judge))
            _write_jsonl(traces, tables.trace_rows(journal))
            memory = json.dumps(tables.memory_rows(journal.trial, journal.writes), indent=2)
            write_text(folder / tables.memory_file(journal.trial), memory)
            listing = manifest.trials[journal.trial.id]
            listing.entries, listing.head = len(journal.chain.hashes), journal.chain.head
    run = run_of(manifest, results)
    with replacing(folder / "scores.jsonl") as scores:
        for result in results:
            _write_jsonl(scores, tables.score_rows(result, run.judge))
    write_csv(folder / "results.csv", tables.result_rows(run), tables.PILOT_COLUMNS)
    summary = summary_of(run)
    write_text(folder / "summary.md", summary)
    manifest.derived_by, manifest.derived = __version__, {"summary.md": text_digest(summary)}
    for name, rows in tables.further_tables(run).items():
        write_csv(folder / name, rows)
    return run


def content_digest(path: Path) -> str:
    """A table counts by its values, so that a spreadsheet may save it in its own way."""
    if path.suffix != ".csv":
        return text_digest(read_text(path))
    rows = [row for _, row in read_sheet(path, ["measure"])]
    return digest([{name: _value(cell) for name, cell in row.items()} for row in rows])


def _value(cell: str) -> str:
    try:
        return f"{float(cell.replace(',', '.')) + 0.0:.9g}"
    except ValueError:
        return cell.casefold()


def text_digest(text: str) -> str:
    """Blind to line ends and padding, which git and editors change."""
    return digest(text.split())


def write_csv(
    path: Path, rows: Sequence[Data], first_columns: Sequence[str] = (), encoding: str = "utf-8"
) -> None:
    columns = list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)]))
    with replacing(path, encoding) as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            cells = (row.get(column) for column in columns)
            writer.writerow(for_csv(cell) if isinstance(cell, str) else cell for cell in cells)


def _write_jsonl(file: TextIO, rows: Iterable[Data]) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)
