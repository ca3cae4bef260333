"""Numbers as a file spells them. One file has one decimal mark."""

import re
from collections.abc import Sequence
from pathlib import Path

from misremember.errors import UnreadableError

Cell = tuple[int, str, str]  # line, column, text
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
