"""Reads a user's vectors from CSV or JSONL, and says which columns are no dimension."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from misremember.analysis.drift.tiers import Series
from misremember.core.errors import Notify, UnreadableError
from misremember.core.escape import from_csv
from misremember.core.files import read_json, read_jsonl, read_text
from misremember.core.sheets import DELIMITERS, cells_of, truth

Rows = list[tuple[int, dict[str, str]]]
_LABELS = ("phase", "label", "event")
_TIME = re.compile(
    r"(t|time|timestamp|date|datetime|step|timestep|turn|tick|frame|epoch|iter|iteration|day)"
    r"(_?(s|ms|sec|seconds|utc|id|no|number|index))?"
)
_INDEX = re.compile(r"|id|idx|index|row|nr|unnamed_\d+|.*_id")
_DATE = re.compile(r"\d+([-/.])\w+\1\d+.*|\d+:\d\d.*")
_AMOUNT = re.compile(r"[\W_]*\d")
Cell = tuple[int, str, str]  # line, column, text
MAX_FILE_BYTES = 200_000_000
_TOTAL = re.compile(r"(grand_|sub_?)?(totals?|sums?|summe|gesamt|averages?|avg|means?|median)")
_LARGEST = 1e150  # differences and their lengths must stay finite
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other}' \xa0\u202f\u2019]\d{{3}})+|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_SIGNS = str.maketrans("\u2212\u2013", "--")
_MISSING = re.compile(r"[+-]?(?:nan|inf|infinity)|na|n/a|null|#\S+", re.I)


def read_series(path: Path, notify: Notify) -> Series:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        cause = f"larger than the limit of {MAX_FILE_BYTES:,} bytes; keep fewer steps or dimensions"
        raise UnreadableError(path, 1, cause)
    text = read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or (
        path.suffix.lower() not in (".csv", ".tsv") and text.lstrip().startswith(("[", "{"))
    )
    delimiter = "," if is_json else _delimiter(path, text)
    rows = _json_rows(path, text, notify) if is_json else _csv_rows(path, text, delimiter)
    if not rows:
        raise UnreadableError(path, 1, "holds no steps")
    line, last = rows[-1]
    for name, cell in last.items():
        if _TOTAL.fullmatch(_key(cell)) and all(row.get(name) != cell for _, row in rows[:-1]):
            cause = f"the last row is labelled {cell!r}; remove it, or rename it if it is a step"
            raise UnreadableError(path, line, cause)
    names, labels = [], {}
    for name in dict.fromkeys(name for _, row in rows for name in row):
        cells, key = [row.get(name, "") for _, row in rows], _key(name)
        if key == "event":
            labels[key] = [{True: key, False: "", None: cell}[truth(cell)] for cell in cells]
        elif key in _LABELS:
            labels["phase"] = cells
            if all(map(is_number, cells)):
                notify(
                    f"the column {name!r} names phases, so it is no dimension; rename it if it is"
                )
        elif _TIME.fullmatch(key) or _INDEX.fullmatch(key):
            _check_order(path, rows, name)
            notify(f"the column {name!r} is an index or a time, so it is no dimension")
        elif not any(map(_is_amount, cells)):
            notify(f"the column {name!r} holds no numbers, so it is no dimension")
        else:
            names.append(name)
    if not names:
        raise UnreadableError(path, rows[0][0], "no column of numbers, other than index or time")
    if len(rows[0][1]) == 1 and (blank := rows[-1][0] - rows[0][0] + 1 - len(rows)) and not is_json:
        notify(f"empty lines inside the one column are taken as no steps: {blank}")
    every = [(line, name, row.get(name, "")) for line, row in rows for name in names]
    values = numbers(path, every, points_are_decimal=delimiter != ";")
    vectors = np.array(values).reshape(len(rows), len(names))
    for name, column in zip(names, vectors.T, strict=True):
        rises = np.diff(column)
        if (
            len(names) > 1
            and len(rises) > 1
            and rises[0] > 0
            and np.allclose(rises, rises[0], 1e-9, 0)
        ):
            notify(f"the column {name!r} rises evenly but is a dimension; name it t if it is not")
    return Series(names, vectors, labels)


def _key(name: str) -> str:
    """Lower case, without a unit in brackets."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=.)[(\[].*", "", name).lower()).strip("_")


def _is_amount(cell: str) -> bool:
    """Also 5% or $5: a column of those is refused, not dropped."""
    return stands_for_number(cell) or bool(_AMOUNT.match(cell) and not _DATE.fullmatch(cell))


def _check_order(path: Path, rows: Rows, name: str) -> None:
    if not _TIME.fullmatch(_key(name)):
        return
    cells = [(line, row.get(name, "")) for line, row in rows]
    mark = "," if any(number(text) is None for _, text in cells) else "."
    times = [(line, time) for line, text in cells if (time := number(text, mark)) is not None]
    if len(times) > len(cells) / 2:
        for line, text in cells:
            if not is_number(text):  # such as a row of totals
                cause = f"{name} is {text[:40]!r} here and a number elsewhere; is this a step?"
                raise UnreadableError(path, line, cause)
    dates = [(line, date) for line, text in cells if (date := _instant(text)) is not None]
    written = dict(cells)
    for (earlier, before), (line, now) in pairwise(times or dates):
        if now < before:
            steps = f"{written[earlier]} to {written[line]}"
            cause = f"{name} goes back from {steps}; expected one series, in order"
            raise UnreadableError(path, line, cause)


def _instant(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _delimiter(path: Path, text: str) -> str:
    """The comma comes last, because the numbers between other delimiters may hold commas."""
    for delimiter in DELIMITERS.replace(",", ""):
        split = [len(cells) > 1 for _, cells in cells_of(path, text, delimiter)]
        if sum(split) > 1 and sum(split) >= len(split) / 2:
            return delimiter
    return ","


def _csv_rows(path: Path, text: str, delimiter: str) -> Rows:
    rows = [(line, _trimmed(cells)) for line, cells in cells_of(path, text, delimiter)]
    rows = [(line, cells) for line, cells in rows if cells]
    rows = list(dropwhile(lambda row: row[1][0].startswith(("sep=", "# ")), rows))
    if not rows:
        return []
    widths = Counter(len(cells) for _, cells in rows if any(map(is_number, cells)))
    if not widths:
        raise UnreadableError(path, rows[0][0], "expected a header, then a row of numbers a step")
    width = widths.most_common(1)[0][0]
    # Titles are narrower than the table. Whatever follows the header is a step, or a fault.
    top = next(
        place
        for place, (_, cells) in enumerate(rows)
        if len(cells) >= width or any(map(is_number, cells[:1]))
    )
    (line, header), body = rows[top], rows[top + 1 :]
    by_place = header == ["", *map(str, range(len(header) - 1))]  # as pandas names columns
    if any(map(is_number, header)) and not by_place:
        cause = f"expected a header that names each of these {len(header)} columns, above this row"
        raise UnreadableError(path, line, cause)
    if len(header) == 1 and " " in header[0] and any(" " in cells[0] for _, cells in body):
        raise UnreadableError(path, line, "separate columns by commas or tabs, not by spaces")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise UnreadableError(path, line, f"the column {twice[0]} is there twice")
    for line, cells in body:
        if len(cells) > len(header):
            raise UnreadableError(path, line, f"{len(cells)} cells, but {len(header)} columns")
    lead = min(_leading_blanks(cells) for _, cells in rows[top:])
    for line, cells in body:
        for name, cell in zip(header[lead + 1 :], cells[lead + 1 :], strict=False):
            if cell and not name:
                raise UnreadableError(path, line, "a cell stands in a column that has no name")
    return [(line, dict(zip(header[lead:], cells[lead:], strict=False))) for line, cells in body]


def _leading_blanks(cells: list[str]) -> int:
    return next(place for place, cell in enumerate(cells) if cell)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [from_csv(cell).strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _json_steps(path: Path, text: str) -> Iterable[tuple[int, Any]]:
    """One a line, or all in one array. Those of an array are numbered in place of their lines."""
    if re.match(r"\s*\[\s*[\[{]", text) or re.match(r"\s*\[[^]\n]*\n", text):
        return enumerate(read_json(path), 1)
    return read_jsonl(path)


def _json_rows(path: Path, text: str, notify: Notify) -> Rows:
    rows: Rows = []
    shape: dict[str, int] | None = None
    beside: dict[str, None] = {}
    for line, value in _json_steps(path, text):
        fields = value if isinstance(value, dict) else {"x": value}
        lists = {name: len(item) for name, item in fields.items() if _is_vector(item)}
        if len(lists) > 1:
            raise UnreadableError(path, line, f"one vector a line; got {', '.join(lists)}")
        if shape is not None and lists != shape:
            cause = f"{_spelt(lists)}, but the first line has {_spelt(shape)}"
            raise UnreadableError(path, line, cause)
        shape = lists
        row: dict[str, str] = {}
        for name, item in fields.items():
            if name in lists:
                row |= {f"{name}_{place}": _cell(part) for place, part in enumerate(item)}
            elif not lists or _key(name) in _LABELS or _TIME.fullmatch(_key(name)):
                row[name] = "" if item is None else _cell(item)
            else:
                beside[name] = None
        if any(not stands_for_number(_cell(part)) for name in lists for part in fields[name]):
            raise UnreadableError(path, line, "a vector holds something that is no number")
        rows.append((line, row))
    if beside:
        notify(f"beside the vector, these fields are not used: {', '.join(beside)}")
    return rows


def _is_vector(item: Any) -> bool:
    return isinstance(item, list) and any(stands_for_number(_cell(part)) for part in item)


def _cell(item: Any) -> str:
    return item.strip() if isinstance(item, str) else json.dumps(item)


def _spelt(lists: dict[str, int]) -> str:
    return next((f"{size} numbers in {name}" for name, size in lists.items()), "no vector")


def number(text: str, mark: str = ".") -> float | None:
    text = text.translate(_SIGNS)
    if not _SPELLINGS[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, "."))


def is_number(text: str) -> bool:
    return any(number(text, mark) is not None for mark in _SPELLINGS)


def stands_for_number(text: str) -> bool:
    """A number, or what a program writes in the place of one."""
    return is_number(text) or bool(_MISSING.fullmatch(text))


def numbers(path: Path, cells: Sequence[Cell], *, points_are_decimal: bool) -> list[float]:
    readings: dict[str, list[float]] = {mark: [] for mark in _SPELLINGS}
    for line, column, text in cells:
        values = {mark: number(text, mark) for mark in readings}
        for mark, value in values.items():
            if value is None:
                del readings[mark]
            elif abs(value) > _LARGEST:
                raise UnreadableError(path, line, f"{column}: {text} is too large")
            else:
                readings[mark].append(value)
        if not readings:
            raise UnreadableError(path, line, f"{column}: {_fault(text)}")
    if len(readings) > 1:
        for (line, column, text), point, comma in zip(cells, *readings.values(), strict=True):
            if point != comma and ("," in text or not points_are_decimal):
                raise UnreadableError(
                    path,
                    line,
                    f"{column}: {text} could be {point:g} or {comma:g}; save the file with "
                    "commas between cells, decimal points and no thousands marks",
                )
    return next(iter(readings.values()))


def _fault(text: str) -> str:
    if is_number(text):
        return f"{text} has another decimal mark than the numbers before it"
    if not text:
        return "the number is missing; fill it in, or remove the step"
    return f"expected a finite number; got {text[:40]!r}"
