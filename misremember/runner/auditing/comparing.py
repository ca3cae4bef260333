"""Compares a derived file with the text that it should have, row by row and cell by cell."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import Any

from misremember.core.digest import Data, canonical
from misremember.core.errors import UnreadableError
from misremember.core.escape import shortened
from misremember.core.files import numbered_lines, parse_json, parse_json_line
from misremember.core.prefixes import common_prefix_length
from misremember.core.retyping import may_be_retyped, plain_cell
from misremember.journal.digests import derived_sheet

Rows = list[tuple[int, Data]]  # each with the number of its line
ABSENT = object()  # stands for a cell or a row that one side does not have
_NAMING_KEYS = ("trial", "condition", "arm", "measure", "turn", "type", "probe_type")
_TEXT = "text"  # the one column of a Markdown file
_RECALLED_NAME = "recalled_name"
_MOST_TO_ALIGN = 5000  # rows; aligning more would take minutes
_PADDING = re.compile(r"([ -])\1+")  # the runs of spaces and dashes in "| a    |" and "|------|"
_ITEM_START = re.compile(r"[^\s,]")  # after an item of a JSON list, the "{" in ",\n  {"


@dataclass(frozen=True)
class Difference:
    """A cell that differs or, if `column` is empty, a whole row that only one side has."""

    line: int
    column: str
    found: Any
    expected: Any

    def words(self, implies: str) -> str:
        """`implies` is the phrase before what was expected, such as "the journal implies"."""
        if not self.column and self.found is ABSENT:
            return f"{implies} a further row here: {_row_name(self.expected)}"
        if not self.column:
            return f"{implies} no such row: {_row_name(self.found)}"
        found, expected = _cell_text(self.found), _cell_text(self.expected)
        # Both excerpts start a little before the first character that differs.
        start = max(0, common_prefix_length(found, expected) - 30)
        what = "the line" if self.column == _TEXT else self.column
        return f"{what} is {_excerpt(found, start)}; {implies} {_excerpt(expected, start)}"


def rows_in(path: Path, text: str) -> Rows:
    if path.suffix == ".csv":
        return list(derived_sheet(path, text).rows)
    if path.suffix == ".md" or path.name == "baseline.json":
        # Padding is ignored, since one wider cell changes it in every line of a table.
        lines: Rows = []
        for number, content in numbered_lines(text):
            lines.append((number, {_TEXT: _PADDING.sub(r"\1", content)}))
        return lines
    if path.suffix == ".jsonl":
        rows = []
        for number, content in numbered_lines(text):
            rows.append((number, parse_json_line(content, path, number)))
    else:
        rows = _list_items(path, text)
    for line, row in rows:
        if not isinstance(row, dict):
            raise UnreadableError(path, line, "not a record")
    return rows


def differences(path: Path, found: Rows, expected: Rows) -> Iterator[Difference]:
    """A cell that a spreadsheet has only retyped is no difference."""
    is_sheet = path.suffix == ".csv"
    names = {row.get(_RECALLED_NAME) for _, row in expected} if is_sheet else set()
    for line, found_row, expected_row in _aligned(found, expected, is_sheet):
        if found_row is ABSENT or expected_row is ABSENT:
            yield Difference(line, "", found_row, expected_row)
            continue
        for column in expected_row | found_row:
            cell = found_row.get(column, ABSENT)
            expected_cell = expected_row.get(column, ABSENT)
            # A spreadsheet turns the version 2.10 into 2.1, but never 2.1 into its rival 2.10.
            is_known_name = is_sheet and column == _RECALLED_NAME and cell in names
            is_swapped = is_known_name and len(cell) > len(str(expected_cell))
            if is_swapped or not _is_same(cell, expected_cell, is_sheet):
                yield Difference(line, column, cell, expected_cell)


def _is_same(found: Any, expected: Any, is_sheet: bool) -> bool:
    if found is ABSENT or expected is ABSENT:
        return False
    if is_sheet:
        return found == expected or may_be_retyped(found, expected)
    return canonical(found) == canonical(expected)  # Python has True == 1, but JSON does not.


def _aligned(found: Rows, expected: Rows, is_sheet: bool) -> Iterator[tuple[int, Any, Any]]:
    """Pairs each row with the one that it should be, so that a lost row shifts no others.

    Yields the line, the row that was found, and the row that was expected. Either may be ABSENT.
    """
    # A block is a range of the expected rows, and the range of the found rows that stands for it.
    if len(found) == len(expected) or len(found) > _MOST_TO_ALIGN:
        blocks = [(0, len(expected), 0, len(found))]
    else:
        matcher = SequenceMatcher(None, _keys(expected, is_sheet), _keys(found, is_sheet))
        blocks = [opcode[1:] for opcode in matcher.get_opcodes()]
    line_after_last = found[-1][0] + 1 if found else 1
    for expected_start, expected_stop, found_start, found_stop in blocks:
        next_line = found[found_stop][0] if found_stop < len(found) else line_after_last
        expected_rows = [row for _, row in expected[expected_start:expected_stop]]
        for numbered_row, expected_row in zip_longest(found[found_start:found_stop], expected_rows):
            if numbered_row is None:
                yield next_line, ABSENT, expected_row
                continue
            line, found_row = numbered_row
            if expected_row is None:
                yield line, found_row, ABSENT
            else:
                yield line, found_row, expected_row


def _keys(rows: Rows, is_sheet: bool) -> list[str]:
    """A text for each row, which is the same for rows that are alike."""
    keys = []
    for _, row in rows:
        if is_sheet:
            row = {name: plain_cell(cell) for name, cell in row.items()}
        keys.append(canonical(row))
    return keys


def _cell_text(value: Any) -> str:
    return "nothing" if value is ABSENT else repr(value)


def _excerpt(text: str, start: int) -> str:
    return ("..." if start else "") + shortened(text[start:], 73)


def _row_name(row: Data) -> str:
    names = [f"{key} {row[key]}" for key in _NAMING_KEYS if key in row]
    return ", ".join(names) or shortened(str(row.get(_TEXT, row)), 100)


def _list_items(path: Path, text: str) -> list[tuple[int, Any]]:
    """The items of a JSON list, each with the line on which it starts."""
    items = parse_json(text, path)
    if not isinstance(items, list):
        raise UnreadableError(path, 1, "not a list of records")
    decoder = json.JSONDecoder()
    position = text.index("[") + 1
    line = 1
    previous_start = 0
    numbered = []
    for item in items:
        match = _ITEM_START.search(text, position)
        assert match  # The text has already been parsed, so the item is there.
        start = match.start()
        line += text.count("\n", previous_start, start)
        numbered.append((line, item))
        previous_start = start
        _, position = decoder.raw_decode(text, start)  # the end of this item
    return numbered
