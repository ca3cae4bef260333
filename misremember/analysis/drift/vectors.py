"""Reads a user's vectors from CSV, JSON or JSONL, and says which columns are no dimension."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from misremember.analysis.drift.tiers import Series
from misremember.core.errors import Notify, UnreadableError
from misremember.core.files import read_json, read_jsonl, read_text
from misremember.core.sheets import cells_of, truth

MAX_FILE_BYTES = 200_000_000
_LARGEST = 1e150  # differences and their lengths must stay finite
# Names of columns, such as "Step", "Time (s)", "row_id", and "Unnamed: 0" from pandas.
_TIME = re.compile(
    r"(t|time|timestamp|date|datetime|step|timestep|turn|tick|frame|epoch|iter|iteration|day)"
    r"([ _]?(s|ms|sec|seconds|utc|id|no|number|index))?( ?[(\[].*)?"
)
_INDEX = re.compile(r"|id|idx|index|row|nr|unnamed: \d+|.*[ _]id")
_LABELS = ("phase", "label", "event")
_QUOTED = re.compile(r'"[^"]*"')
_TOTAL = r"(?i)(grand |sub)?(total|sum|average|mean)s?:?"  # a spreadsheet's last row
_THOUSANDS = r"[+-]?[1-9]\d{0,2}\.\d{3}"  # where the decimal mark is a comma, 1.234 may be 1234
_AMOUNT = r"\W*\d[\d.,' ]*\W*"  # 5% or $1,200: such a column is refused, and not passed over


def read_series(path: Path, notify: Notify) -> Series:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        cause = f"larger than the limit of {MAX_FILE_BYTES:,} bytes; keep fewer steps or dimensions"
        raise UnreadableError(path, 1, cause)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    table = _json_table(path, notify) if is_json else _csv_table(path)  # of texts, by line
    if table.empty:
        raise UnreadableError(path, 1, "holds no steps")
    if table.iloc[-1].str.fullmatch(_TOTAL).any():
        cause = "the last row is labelled as a total; remove it, or rename it if it is a step"
        raise UnreadableError(path, table.index[-1], cause)

    dimensions, labels = {}, {}
    for name in table.columns:
        cells, key = table[name], name.lower()
        if key == "event":
            labels["event"] = [_event(cell) for cell in cells]
        elif key in _LABELS:
            labels["phase"] = list(cells)
            notify(f"the column {name!r} names phases, so it is no dimension")
        elif _TIME.fullmatch(key) or _INDEX.fullmatch(key):
            if _TIME.fullmatch(key):
                _check_order(path, name, cells)
            notify(f"the column {name!r} is an index or a time, so it is no dimension")
        elif _as_numbers(cells).notna().any() or cells.str.fullmatch(_AMOUNT).any():
            dimensions[name] = _dimension(path, name, cells)
        else:
            notify(f"the column {name!r} holds no numbers, so it is no dimension")
    if not dimensions:
        raise UnreadableError(
            path, table.index[0], "no column of numbers, other than index or time"
        )
    for name, numbers in dimensions.items():
        if len(dimensions) > 1 and len(numbers) > 2 and (np.diff(numbers) == 1).all():
            notify(f"the column {name!r} counts up but is a dimension; name it t if it is not")
    return Series(list(dimensions), np.column_stack(list(dimensions.values())), labels)


def _event(cell: str) -> str:
    """The column may name each event, or only say true or false."""
    happened = truth(cell)
    if happened is None:
        return cell
    return "event" if happened else ""


def _as_numbers(cells: "pd.Series[str]") -> "pd.Series[float]":
    """NaN where a cell is no number."""
    return pd.to_numeric(cells.str.replace("\N{MINUS SIGN}", "-"), errors="coerce").astype(float)


def _dimension(path: Path, name: str, cells: "pd.Series[str]") -> "pd.Series[float]":
    numbers = _as_numbers(cells)
    for line in cells.index[~(numbers.abs() <= _LARGEST)]:
        cause = f"expected a plain, finite number, such as 1250.5; got {cells[line][:40]!r}"
        if not cells[line]:
            cause = "the number is missing; fill it in, or remove the step"
        raise UnreadableError(path, line, f"{name}: {cause}")
    return numbers


def _check_order(path: Path, name: str, cells: "pd.Series[str]") -> None:
    """A table that was sorted newest first would otherwise be followed backwards."""
    numbers = _as_numbers(cells)
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    times = _dimension(path, name, cells) if numbers.notna().any() else dates
    for line in cells.index[times < times.shift()]:
        cause = f"{name} goes back to {cells[line]}; expected one series, in order"
        raise UnreadableError(path, line, cause)


def _csv_table(path: Path) -> pd.DataFrame:
    text = read_text(path)
    last_line = text.rstrip().rpartition("\n")[2]
    # The comma comes last, because the numbers between other delimiters may hold commas.
    delimiter = next((mark for mark in ";\t|" if mark in _QUOTED.sub("", last_line)), ",")
    rows = {line: [cell.strip() for cell in row] for line, row in cells_of(path, text, delimiter)}
    if not rows:
        return pd.DataFrame()
    # Titles above the header are narrower than the steps.
    width = _width(rows[max(rows)])
    top = min(line for line, row in rows.items() if _width(row) >= width)
    header = rows[top]
    rows = {line: row for line, row in rows.items() if line > top}
    is_numbered = header == ["", *map(str, range(len(header) - 1))]  # as pandas names columns
    if not is_numbered and _as_numbers(pd.Series(header)).notna().any():
        raise UnreadableError(path, top, "expected a header that names each column, above this row")
    for name in header:
        if name and header.count(name) > 1:
            raise UnreadableError(path, top, f"the column {name} is there twice")
    for line, row in rows.items():
        if any(row[len(header) :]):
            cause = f"{len(row)} cells, but the header has {len(header)}"
            raise UnreadableError(path, line, cause)
    if len(header) == 1:  # then an empty line is an empty cell
        rows = {line: rows.get(line, [""]) for line in range(top + 1, max(rows, default=0) + 1)}
    steps = [dict(zip(header, row, strict=False)) for row in rows.values()]
    table = pd.DataFrame(steps, index=list(rows), dtype=str).fillna("")
    return _with_decimal_points(path, table) if delimiter == ";" else table


def _width(row: list[str]) -> int:
    """Up to its last cell that is not empty."""
    return max(place for place, cell in enumerate(row, 1) if cell)


def _with_decimal_points(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Spreadsheets put semicolons between cells where a half is written 0,5."""
    for name in table.columns:
        for line in table.index[table[name].str.fullmatch(_THOUSANDS)]:
            cause = "its point may mark thousands; save the file with commas between the cells"
            raise UnreadableError(
                path, line, f"{name}: {table[name][line]} is ambiguous, as {cause}"
            )
    return table.replace(r"^(\W?\d*),(\d+(?:[eE][+-]?\d+)?)$", r"\1.\2", regex=True)


def _json_table(path: Path, notify: Notify) -> pd.DataFrame:
    """A step is an array of numbers, or an object with numbers or with one such array."""
    if path.suffix.lower() != ".json":
        steps = dict(read_jsonl(path))
    elif isinstance(array := read_json(path), list):
        steps = dict(enumerate(array, 1))  # numbered in place of their lines
    else:
        raise UnreadableError(path, 1, "expected an array, with one item for each step")
    rows = []
    unused: dict[str, None] = {}
    for line, step in steps.items():
        fields = step if isinstance(step, dict) else {"x": step}
        vectors = [name for name, item in fields.items() if _is_vector(item)]
        if len(vectors) > 1:
            raise UnreadableError(path, line, f"expected one vector; got {', '.join(vectors)}")
        row: dict[str, object] = {}
        for name, item in fields.items():
            if name in vectors:
                if not all(type(part) in (int, float) for part in item):
                    raise UnreadableError(path, line, "a vector holds something that is no number")
                row |= {f"{name}_{place}": part for place, part in enumerate(item)}
            elif not vectors or name.lower() in _LABELS or _TIME.fullmatch(name.lower()):
                row[name] = item
            else:
                unused[name] = None
        rows.append({name: "" if item is None else str(item) for name, item in row.items()})
    if unused:
        notify(f"beside the vector, these fields are not used: {', '.join(unused)}")
    return pd.DataFrame(rows, index=list(steps), dtype=str).fillna("")


def _is_vector(item: object) -> bool:
    return isinstance(item, list) and any(isinstance(part, int | float) for part in item)
