"""What an audit finds, and how it holds a derived file against the rows that it should have."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Any

from misremember.core.caveats import Fault
from misremember.core.digest import Data, canonical
from misremember.core.errors import FileError
from misremember.core.escape import shortened
from misremember.core.files import (
    csv_text,
    read_json,
    read_jsonl,
    read_sheet,
    read_text,
    truth,
    whole,
)

Numbered = Sequence[tuple[int, Any]]
_MOST_PER_FILE = 50
_NAMING_KEYS = ("trial", "condition", "turn", "type", "probe_type")


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.file else self.cause


@dataclass
class Audit:
    """`ok` unless there are faults. Warnings limit what a run shows, but do not fail it."""

    folder: Path
    trials: int = 0
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults


@dataclass
class Notes:
    """Collects the findings about one file."""

    audit: Audit
    path: Path

    def fault(self, line: int, cause: str) -> None:
        self.audit.faults.append(self._finding(line, cause))

    def warn(self, line: int, cause: str) -> None:
        self.audit.warnings.append(self._finding(line, cause))

    def _finding(self, line: int, cause: str) -> Finding:
        return Finding(self.path.relative_to(self.audit.folder).as_posix(), line, cause)


@contextmanager
def unreadable_is_a_fault(audit: Audit) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        Notes(audit, error.path).fault(error.line, error.cause)


def check_jsonl(notes: Notes, expected: Sequence[Data], *, all_keys: bool) -> None:
    with unreadable_is_a_fault(notes.audit):
        # A file that is still as it was written need not be parsed.
        if read_text(notes.path).splitlines() != list(map(json.dumps, expected)):
            _compare(notes, expected, list(read_jsonl(notes.path)), all_keys)


def check_memory(notes: Notes, expected: Sequence[Data]) -> None:
    with unreadable_is_a_fault(notes.audit):
        records = read_json(notes.path)
        if not isinstance(records, list):
            notes.fault(1, "not a list of records")
        elif canonical(records) != canonical(expected):
            lines = _item_lines(read_text(notes.path), len(records))
            _compare(notes, expected, list(zip(lines, records, strict=True)), True)


def check_csv(
    notes: Notes, expected: Sequence[Data], columns: Sequence[str], *, all_keys: bool
) -> None:
    """A file that went through a spreadsheet still passes: cells are compared as values."""
    with unreadable_is_a_fault(notes.audit):
        if expected and read_text(notes.path) == csv_text(expected):
            return  # a file that is still as it was written need not be parsed
        kinds: dict[str, type | None] = {}
        for row in expected:
            for name, value in row.items():
                kinds[name] = kinds.get(name) if value is None else type(value)
        wanted, found = [], []
        for row in expected:
            wanted.append({name: _written(row.get(name)) for name in kinds})
        for line, cells in read_sheet(notes.path, columns):
            found.append(
                (line, {name: _read(cell, kinds.get(name)) for name, cell in cells.items()})
            )
        _compare(notes, wanted, found, all_keys)


def check_text(notes: Notes, expected: str) -> None:
    with unreadable_is_a_fault(notes.audit):
        found = [(n, line.strip()) for n, line in enumerate(read_text(notes.path).split("\n"), 1)]
        wanted = [{"text": line} for line in expected.split("\n") if line]
        _compare(notes, wanted, [(n, {"text": line}) for n, line in found if line], True)


def _written(value: object) -> str:
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _read(cell: str, kind: type | None) -> str:
    value: int | None = None
    if kind is bool:
        value = truth(cell)
    elif kind is int:
        value = whole(cell)
    return cell if value is None else str(value)


def _only(row: Data, keys: set[str]) -> Data:
    return {key: value for key, value in row.items() if key in keys}


def _compare(notes: Notes, expected: Sequence[Data], found: Numbered, all_keys: bool) -> None:
    """Without `all_keys`, keys that the file never has are not asked of it."""
    if not all_keys:
        held: set[str] = set()
        for _, row in found:
            if isinstance(row, dict):
                held.update(row)
        expected = [_only(row, held) for row in expected]
    # As JSON, true is not 1.
    wanted, got = [canonical(row) for row in expected], [canonical(row) for _, row in found]
    if wanted == got:
        return
    lines = [line for line, _ in found]
    lines.append(max(lines, default=0) + 1)  # where a missing last row would stand
    faults = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, wanted, got).get_opcodes():
        if tag != "equal":
            for due, numbered in zip_longest(expected[i:i_end], found[j:j_end]):
                faults.append(_fault(due, numbered, lines[j_end]))
    for line, cause in faults[:_MOST_PER_FILE]:
        notes.fault(line, cause)
    if rest := faults[_MOST_PER_FILE:]:
        notes.fault(rest[0][0], f"and {len(rest)} more differences from here on")


def _fault(due: Data | None, numbered: tuple[int, Any] | None, next_line: int) -> Fault:
    if numbered is None:
        return Fault(next_line, f"missing here: {_named(due)}")
    line, row = numbered
    if due is None or not isinstance(row, dict):
        return Fault(line, f"nothing in the trace puts this here: {_named(row)}")
    for key in due | row:
        if key not in due or key not in row or canonical(due[key]) != canonical(row[key]):
            break
    found = repr(row[key]) if key in row else "nothing"
    implied = repr(due[key]) if key in due else "nothing"
    alike = sum(takewhile(bool, map(str.__eq__, found, implied)))
    start = max(0, alike - 30)
    return Fault(
        line, f"{key} is {_excerpt(found, start)}; the trace implies {_excerpt(implied, start)}"
    )


def _excerpt(text: str, start: int) -> str:
    return ("..." if start else "") + shortened(text[start:], 73)


def _named(row: Any) -> str:
    keys = [key for key in _NAMING_KEYS if isinstance(row, dict) and key in row]
    return ", ".join(f"{key} {row[key]}" for key in keys) or str(row)[:100]


def _item_lines(text: str, count: int) -> list[int]:
    """The line on which each item of a JSON list starts."""
    gap, decoder = re.compile(r"[\s,]*"), json.JSONDecoder()
    position, lines = text.index("[") + 1, []
    for _ in range(count):
        position = gap.match(text, position).end()  # type: ignore[union-attr]
        lines.append(text.count("\n", 0, position) + 1)
        position = decoder.raw_decode(text, position)[1]
    return lines
