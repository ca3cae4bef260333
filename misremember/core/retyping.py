"""What a spreadsheet does to a cell as it opens and saves a table, and how to see through that."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from misremember.core.sheets import truth

_TRUTH_WORDS = ("true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso")
_NUMBER = re.compile(r"([+-]?\d{1,30}(?:[.,]\d{1,30})?(?:[eE][+-]?\d{1,3})?) ?(%?)")  # 1,5E-05
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")  # 1,250.50
_LONGEST_DATE = 20
# A day with no year is put in a leap year, which has every day.
_DAYS = ("%d %B", "%d-%b", "%B %d")
_DATES = ("%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%B %Y", "%b-%y")
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%I %p")
_FEWEST_DIGITS = 6  # Excel keeps at least this many of a number that it rounds


@lru_cache(maxsize=4096)
def plain_cell(cell: str) -> str:
    """One spelling for a number, a truth value, a date or a time. Stored digests rest on it."""
    if cell.lower() in _TRUTH_WORDS:
        return str(truth(cell))
    if (number := _number(cell)) is not None:
        return str(int(number)) if number == int(number) else f"{float(number):.9g}"
    if len(cell) > _LONGEST_DATE or not re.search(r"\d", cell):
        return cell
    for text, shapes, plain in (
        (f"2000 {cell}", [f"%Y {shape}" for shape in _DAYS], "%m-%d"),
        (cell, list(_DATES), "%Y-%m-%d"),
        (cell, list(_TIMES), "%H:%M:%S"),
    ):
        for shape in shapes:
            with suppress(ValueError):
                return datetime.strptime(text, shape).strftime(plain)
    return cell


def may_be_retyped(found: str, written: str) -> bool:
    """Whether a spreadsheet may have made the one cell of the other."""
    if plain_cell(found) == plain_cell(written):
        return True
    if written in ("True", "False"):
        return str(truth(found)) == written
    if _THOUSANDS.fullmatch(written):
        return plain_cell(found) == plain_cell(written.replace(",", ""))
    rounded, exact = _number(found), _number(written)
    if rounded is None or exact is None:
        return False
    # A rounded number loses its last zeros too, so 0.1250000001 may come back as 0.125.
    is_whole = exact == int(exact)
    return not is_whole and abs(rounded - exact) <= abs(exact) * 5 / 10**_FEWEST_DIGITS


def _number(cell: str) -> Decimal | None:
    found = _NUMBER.fullmatch(cell)
    if not found:
        return None
    number = Decimal(found[1].replace(",", "."))
    return number / 100 if found[2] else number
