"""Holds a derived file against the rows that it should have."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from misremember.auditing.findings import Notes, unreadable_is_a_fault
from misremember.files import read_json, read_jsonl, read_text
from misremember.plain import Data, canonical
from misremember.sheets import read_sheet, truth, whole

Numbered = Sequence[tuple[int, Any]]
_MOST_PER_FILE = 50
_NAMING_KEYS = ("trial", "condition", "turn", "type", "probe_type")


def check_jsonl(notes: Notes, expected: Sequence[Data], *, all_keys: bool) -> None:
    with unreadable_is_a_fault(notes.audit):
        _compare(notes, expected, list(read_jsonl(notes.path)), all_keys)


def check_memory(notes: Notes, expected: Sequence[Data]) -> None:
    with unreadable_is_a_fault(notes.audit):
        records = read_json(notes.path)
        if not isinstance(records, list):
            notes.fault(1, "not a list of records")
        elif _canonical(records) != _canonical(expected):
            lines = _item_lines(read_text(notes.path), len(records))
            _compare(notes, expected, list(zip(lines, records, strict=True)), True)


def check_csv(
    notes: Notes, expected: Sequence[Data], columns: Sequence[str], *, all_keys: bool
) -> None:
    """A file that went through a spreadsheet still passes: cells are compared as values."""
    with unreadable_is_a_fault(notes.audit):
        found = read_sheet(notes.path, columns)
        names = list(dict.fromkeys(key for row in expected for key in row))
        kinds = {
            key: type(value) for row in expected for key, value in row.items() if value is not None
        }
        wanted = [{name: _written(row.get(name)) for name in names} for row in expected]
        read = [(line, {k: _read(c, kinds.get(k)) for k, c in row.items()}) for line, row in found]
        _compare(notes, wanted, read, all_keys)


def check_text(notes: Notes, expected: str) -> None:
    with unreadable_is_a_fault(notes.audit):
        found = [(n, line.strip()) for n, line in enumerate(read_text(notes.path).split("\n"), 1)]
        wanted = [{"text": line} for line in expected.split("\n") if line]
        _compare(notes, wanted, [(n, {"text": line}) for n, line in found if line], True)


def _written(value: object) -> str:
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _read(cell: str, kind: type | None) -> str:
    value = truth(cell) if kind is bool else whole(cell) if kind is int else None
    return cell if value is None else str(value)


def _canonical(value: object) -> str:
    """As JSON, true is not 1."""
    return canonical(value)


def _compare(notes: Notes, expected: Sequence[Data], found: Numbered, all_keys: bool) -> None:
    """Without `all_keys`, keys that the file never has are not asked of it."""
    if not all_keys:
        held = {key for _, row in found if isinstance(row, dict) for key in row}
        expected = [{k: v for k, v in row.items() if k in held} for row in expected]
    wanted, got = [*map(_canonical, expected)], [_canonical(row) for _, row in found]
    if wanted == got:
        return
    faults = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, wanted, got).get_opcodes():
        if tag != "equal":
            next_line = found[j_end][0] if j_end < len(found) else found[-1][0] + 1 if found else 1
            for due, numbered in zip_longest(expected[i:i_end], found[j:j_end]):
                faults.append(_fault(due, numbered, next_line))
    for line, cause in faults[:_MOST_PER_FILE]:
        notes.fault(line, cause)
    if rest := faults[_MOST_PER_FILE:]:
        notes.fault(rest[0][0], f"and {len(rest)} more differences from here on")


def _fault(due: Data | None, numbered: tuple[int, Any] | None, next_line: int) -> tuple[int, str]:
    if numbered is None:
        return next_line, f"missing here: {_named(due)}"
    line, row = numbered
    if due is None or not isinstance(row, dict):
        return line, f"nothing in the trace puts this here: {_named(row)}"
    key = next(
        k
        for k in due | row
        if k not in due or k not in row or _canonical(due[k]) != _canonical(row[k])
    )
    was, now = (repr(side[key]) if key in side else "nothing" for side in (due, row))
    return line, "{} is {}; the trace implies {}".format(key, *_at_difference(now, was))


def _at_difference(one: str, other: str) -> tuple[str, str]:
    first = next((i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b), 0)
    start = max(0, first - 30)

    def cut(text: str) -> str:
        return "..." * (start > 0) + text[start : start + 70] + "..." * (len(text) > start + 70)

    return cut(one), cut(other)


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
