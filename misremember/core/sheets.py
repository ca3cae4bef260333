"""Reads a CSV table however a spreadsheet or an editor saved it, and writes one."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import UnreadableError
from misremember.core.escape import for_csv, from_csv
from misremember.core.files import read_text, replacing

DELIMITERS = ",;\t|"
OPEN_QUOTE = "a quote opens in this row and is never closed; close it, or write it twice"
_ROWS_SEARCHED_FOR_HEADER = 20
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False)

csv.field_size_limit(2**31 - 1)  # one reply may be longer than the default allows

Row = dict[str, str]


@dataclass
class Sheet:
    """Each row, and each problem, comes with the line on which it starts."""

    header: list[str]
    titles: list[tuple[int, list[str]]]  # the rows above the header
    rows: list[tuple[int, Row]] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)  # rows that cannot be read
    # For each cell of several lines, the lines after its first.
    overflow: list[tuple[int, str]] = field(default_factory=list)


def read_sheet(path: Path, required: Sequence[str]) -> list[tuple[int, Row]]:
    """Rows by column name. A row that cannot be read is an error."""
    sheet = parse_sheet(path, read_text(path), required)
    if sheet.problems:
        raise UnreadableError.of_all(path, sheet.problems)
    return sheet.rows


def parse_sheet(path: Path, text: str, required: Sequence[str]) -> Sheet:
    """The header is the first row that has the required columns."""
    fewest_missing = list(required)
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter)
        titles: list[tuple[int, list[str]]] = []
        for line, cells in islice(rows, _ROWS_SEARCHED_FOR_HEADER):
            headings = cells or []
            header = [column_name(heading) for heading in headings]
            missing = [name for name in required if name not in header]
            if not missing:
                _refuse_repeats(path, line, header)
                sheet = Sheet(header, titles)
                for title_line, title_cells in titles:
                    _note_overflow(sheet, title_line, title_cells)
                _note_overflow(sheet, line, headings)
                _add_rows(sheet, rows)
                return sheet
            titles.append((line, headings))
            fewest_missing = min(fewest_missing, missing, key=len)
    raise UnreadableError(path, 1, f"no header row has the columns {', '.join(fewest_missing)}")


def _refuse_repeats(path: Path, line: int, header: list[str]) -> None:
    for name in header:
        if name and header.count(name) > 1:
            raise UnreadableError(path, line, f"the column {name} is there twice")


def _add_rows(sheet: Sheet, rows: Iterator[tuple[int, list[str] | None]]) -> None:
    width = len(sheet.header)
    for line, cells in rows:
        if cells is None:
            sheet.problems.append((line, OPEN_QUOTE))
        elif any(cell.strip() for cell in cells[width:]):
            sheet.problems.append((line, "more cells than the header has columns"))
        else:
            _note_overflow(sheet, line, cells)
            row = {}
            for name, cell in zip_longest(sheet.header, cells, fillvalue=""):
                if name:
                    row[name] = from_csv(cell).replace("\r\n", "\n").strip()
            sheet.rows.append((line, row))


def _note_overflow(sheet: Sheet, line: int, cells: list[str]) -> None:
    for cell in cells:
        if further_lines := cell.splitlines()[1:]:
            sheet.overflow.append((line, "\n".join(further_lines)))


def cells_of(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    for line, cells in _rows(path, text, delimiter):
        if cells is None:
            raise UnreadableError(path, line, OPEN_QUOTE)
        yield line, cells


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Like `cells_of`, but a row with an unclosed quote is given as None.

    The later lines that its quote would swallow are then read as rows of their own.
    """
    lines = io.StringIO(text, newline="").readlines()
    start = 0
    while start < len(lines):
        rest = (lines[place] for place in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise UnreadableError(path, start + 1, f"not valid CSV: {error}") from None
        row_lines = lines[start : start + reader.line_num]
        has_line_break = any("\n" in cell or "\r" in cell for cell in cells)
        if has_line_break and not _is_well_quoted(row_lines, delimiter):
            yield start + 1, None
            start += 1
            continue
        if any(cell.strip() for cell in cells):
            yield start + 1, cells
        start += len(row_lines)


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    # The strict reader refuses a space after a closing quote, as in `"a" ,b`, but that is harmless.
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|\s*$)')
    unpadded = [padding.sub('"', line) for line in lines]
    try:
        list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def column_name(heading: str) -> str:
    """The headings "Value aliases" and "value-aliases" are both value_aliases."""
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def truth(cell: str) -> bool | None:
    return _TRUTH.get(cell.lower())


def whole(cell: str) -> int | None:
    """A whole number, also as a spreadsheet may write it: 2, 2.0 or 2,00."""
    match = re.fullmatch(r"([+-]?\d{1,15})(?:[.,]0{1,2})?", cell)
    return int(match[1]) if match else None


def write_csv(
    path: Path, rows: Sequence[Data], first_columns: Sequence[str] = (), encoding: str = "utf-8"
) -> None:
    with replacing(path, encoding) as file:
        file.write(csv_text(rows, first_columns))


def csv_text(rows: Sequence[Data], first_columns: Sequence[str] = ()) -> str:
    columns = dict.fromkeys(first_columns)  # used as an ordered set
    for row in rows:
        columns |= dict.fromkeys(row)
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(list(columns))
    for row in rows:
        cells = [row.get(column) for column in columns]
        writer.writerow(for_csv(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
