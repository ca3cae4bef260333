"""Compares a derived file with the text that it should have, row by row and cell by cell."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Any

from misremember.core.digest import Data, canonical
from misremember.core.errors import UnreadableError
from misremember.core.escape import shortened
from misremember.core.files import numbered_lines, parse_json, parse_json_line
from misremember.core.retyping import may_be_retyped, plain_cell
from misremember.journal.digests import derived_sheet

Rows = list[tuple[int, Data]]  # each with its line
ABSENT = object()
_NAMING_KEYS = ("trial", "condition", "arm", "measure", "turn", "type", "probe_type")
_TEXT = "text"  # the one column of a Markdown file
_NAME = "recalled_name"
_MOST_TO_ALIGN = 5000  # rows; aligning more would take minutes


@dataclass(frozen=True)
class Difference:
    """In one cell or, with no column, a whole row that only one side has."""

    line: int
    column: str
    found: Any
    due: Any

    def words(self, implies: str) -> str:
        """`implies` introduces what is due, as "the journal implies" does."""
        if not self.column and self.found is ABSENT:
            return f"{implies} a further row here: {_named(self.due)}"
        if not self.column:
            return f"{implies} no such row: {_named(self.found)}"
        found, due = _spelt(self.found), _spelt(self.due)
        alike = sum(takewhile(bool, map(str.__eq__, found, due)))
        start = max(0, alike - 30)
        what = "the line" if self.column == _TEXT else self.column
        return f"{what} is {_excerpt(found, start)}; {implies} {_excerpt(due, start)}"


def rows_in(path: Path, text: str) -> Rows:
    if path.suffix == ".csv":
        return list(derived_sheet(path, text).rows)
    if path.suffix == ".md" or path.name == "baseline.json":
        # A table's padding moves with its widest cell.
        return [(n, {_TEXT: re.sub(r"([ -])\1+", r"\1", line)}) for n, line in numbered_lines(text)]
    if path.suffix == ".jsonl":
        rows = [(n, parse_json_line(line, path, n)) for n, line in numbered_lines(text)]
    else:
        rows = _list_items(path, text)
    for line, row in rows:
        if not isinstance(row, dict):
            raise UnreadableError(path, line, "not a record")
    return rows


def differences(path: Path, found: Rows, due: Rows) -> Iterator[Difference]:
    """A cell that a spreadsheet has only retyped is no difference."""
    is_sheet = path.suffix == ".csv"
    names = {row.get(_NAME) for _, row in due} if is_sheet else set()
    for (line, found_row), due_row in _aligned(found, due, is_sheet):
        if found_row is ABSENT or due_row is ABSENT:
            yield Difference(line, "", found_row, due_row)
            continue
        for column in due_row | found_row:
            cell, due_cell = found_row.get(column, ABSENT), due_row.get(column, ABSENT)
            # A spreadsheet turns the version 2.10 into 2.1, but never 2.1 into its rival 2.10.
            is_swapped = column == _NAME and cell in names and len(cell) > len(str(due_cell))
            if is_swapped or not _is_same(cell, due_cell, is_sheet):
                yield Difference(line, column, cell, due_cell)


def _is_same(found: Any, due: Any, is_sheet: bool) -> bool:
    if found is ABSENT or due is ABSENT:
        return False
    if is_sheet:
        return found == due or may_be_retyped(found, due)
    return canonical(found) == canonical(due)  # as JSON, true is not 1


def _aligned(found: Rows, due: Rows, is_sheet: bool) -> Iterator[tuple[tuple[int, Any], Any]]:
    """Pairs each row with the one that it should be, so that a lost row shifts no others."""
    due_rows = [row for _, row in due]
    end = found[-1][0] + 1 if found else 1
    if len(found) == len(due) or len(found) > _MOST_TO_ALIGN:
        blocks = [(0, len(due), 0, len(found))]
    else:
        keys = _keys(due_rows, is_sheet), _keys((row for _, row in found), is_sheet)
        blocks = [opcode[1:] for opcode in SequenceMatcher(None, *keys).get_opcodes()]
    for due_start, due_stop, start, stop in blocks:
        next_line = found[stop][0] if stop < len(found) else end
        for numbered, row in zip_longest(found[start:stop], due_rows[due_start:due_stop]):
            yield numbered or (next_line, ABSENT), ABSENT if row is None else row


def _keys(rows: Iterable[Data], is_sheet: bool) -> list[str]:
    keys = []
    for row in rows:
        plain = {name: plain_cell(cell) for name, cell in row.items()} if is_sheet else row
        keys.append(canonical(plain))
    return keys


def _spelt(value: Any) -> str:
    return "nothing" if value is ABSENT else repr(value)


def _excerpt(text: str, start: int) -> str:
    return ("..." if start else "") + shortened(text[start:], 73)


def _named(row: Data) -> str:
    names = [f"{key} {row[key]}" for key in _NAMING_KEYS if key in row]
    return ", ".join(names) or shortened(str(row.get(_TEXT, row)), 100)


def _list_items(path: Path, text: str) -> list[tuple[int, Any]]:
    """The items of a JSON list, each with the line on which it starts."""
    items = parse_json(text, path)
    if not isinstance(items, list):
        raise UnreadableError(path, 1, "not a list of records")
    item_start, decoder = re.compile(r"[^\s,]"), json.JSONDecoder()
    position, line, counted_to, numbered = text.index("[") + 1, 1, 0, []
    for item in items:
        start = item_start.search(text, position)
        assert start  # the text has been parsed once
        line += text.count("\n", counted_to, start.start())
        counted_to, position = start.start(), decoder.raw_decode(text, start.start())[1]
        numbered.append((line, item))
    return numbered
