"""Reads text, JSON and CSV however they were saved, and writes a file whole or not at all."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from misremember.core.digest import Data
from misremember.core.errors import UnreadableError, WriteError
from misremember.core.escape import for_csv, from_csv

PARTIAL_SUFFIX = ".partial"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(path, 1, f"cannot be read: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Any other encoding would be a guess, so it is refused."""
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(path, line, "not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path), path, 1)


def read_jsonl(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value with its line number."""
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if line.strip() == "[":
            raise UnreadableError(path, number, "a JSON array; expected one object on each line")
        if line := line.rstrip():
            yield number, _parse_json(line, path, number)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UnreadableError(path, line, f"not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise UnreadableError(path, first_line, "JSON too deep or too large to read") from None


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        try:
            with partial.open("w", encoding=encoding, errors="replace", newline="") as file:
                yield file
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(path, error) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "x", "wahr", "vrai", "verdadero"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False)

csv.field_size_limit(2**31 - 1)  # one reply may be longer than the default allows


def cells_of(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableError(path, line, f"not valid CSV: {error}") from None


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def read_sheet(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Rows by column name. The header is the first row that has the required columns."""
    text = read_text(path)
    nearest = list(required)
    for delimiter in DELIMITERS:
        rows = cells_of(path, text, delimiter)
        for _, (line, cells) in zip(range(_TITLE_ROWS), rows, strict=False):
            header = list(map(column_name, cells))
            missing = [name for name in required if name not in header]
            if not missing:
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise UnreadableError(path, line, f"the column {twice[0]} is there twice")
                return [(number, _row(path, number, header, row)) for number, row in rows]
            nearest = min(nearest, missing, key=len)
    raise UnreadableError(path, 1, f"no header row has the columns {', '.join(nearest)}")


def _row(path: Path, line: int, header: list[str], cells: list[str]) -> dict[str, str]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise UnreadableError(path, line, "more cells than the header has columns")
    padded = zip(header, cells + [""] * len(header), strict=False)
    return {name: from_csv(cell).replace("\r\n", "\n").strip() for name, cell in padded if name}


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
    columns = list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)]))
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        cells = (row.get(column) for column in columns)
        writer.writerow(for_csv(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
