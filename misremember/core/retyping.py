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
_DAYS = ("%Y %d %B", "%Y %d-%b", "%Y %B %d")  # `plain_cell` supplies the year
_DATES = ("%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%d-%b-%Y", "%Y-%m-%d", "%B %Y", "%b-%y")
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%I %p")
_DATE_IN_FIGURES = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{1,4}")  # 9/4/2027, 09.04.27, 2027-04-09
_CURRENCY_SIGNS = ("$", "\u20ac", "\u00a3")
_LONGEST_WHOLE = 10**11  # from here on, Excel writes 4.11111E+15
_FEWEST_DIGITS = 6  # Excel keeps at least this many of a number that it rounds


@lru_cache(maxsize=4096)
def plain_cell(cell: str) -> str:
    """The standard spelling of a number, a truth value, a date or a time.

    Stored digests are computed from the result, so it must not change.
    """
    if cell.lower() in _TRUTH_WORDS:
        return str(truth(cell))
    if (number := _number(cell)) is not None:
        return str(int(number)) if number == int(number) else f"{float(number):.9g}"
    if len(cell) > _LONGEST_DATE or not re.search(r"\d", cell):
        return cell
    for text, formats, standard_format in (
        (f"2000 {cell}", _DAYS, "%m-%d"),  # a day with no year goes in a leap year, for 29 February
        (cell, _DATES, "%Y-%m-%d"),
        (cell, _TIMES, "%H:%M:%S"),
    ):
        for cell_format in formats:
            with suppress(ValueError):
                return datetime.strptime(text, cell_format).strftime(standard_format)
    return cell


def may_be_retyped(found: str, written: str) -> bool:
    """Whether a spreadsheet could have turned the cell `written` into `found`."""
    if _THOUSANDS.fullmatch(written):
        if plain_cell(found) == plain_cell(written.replace(",", "")):
            return True
        # A German spreadsheet takes 1,250 for one and a quarter.
        return "," in found and plain_cell(found) == plain_cell(written)
    if plain_cell(found) == plain_cell(written):
        return True
    if written in ("True", "False"):
        return str(truth(found)) == written
    if written.startswith(_CURRENCY_SIGNS):
        return may_be_retyped(found.lstrip("".join(_CURRENCY_SIGNS)), written[1:])
    if _DATE_IN_FIGURES.fullmatch(found):
        return _may_be_the_date(found, plain_cell(written))
    rounded, exact = _number(found), _number(written)
    if rounded is None or exact is None:
        return False
    # A rounded number loses its last zeros too, so 0.1250000001 may come back as 0.125.
    has_decimals = exact != int(exact)
    is_in_scientific_form = abs(exact) >= _LONGEST_WHOLE and "E" in found.upper()
    tolerance = abs(exact) * 5 / 10**_FEWEST_DIGITS
    return (has_decimals or is_in_scientific_form) and abs(rounded - exact) <= tolerance


def _may_be_the_date(found: str, plain: str) -> bool:
    """Whether `found` is that date, with day and month in any country's order.

    A spreadsheet adds the current year to a day that has none, so such a day matches any year.
    """
    with_slashes = re.sub("[.-]", "/", found)
    for date_format in ("%m/%d/%Y", "%m/%d/%y", "%d/%m/%Y", "%d/%m/%y", "%Y/%m/%d"):
        with suppress(ValueError):
            day = datetime.strptime(with_slashes, date_format)
            if plain in (f"{day:%Y-%m-%d}", f"{day:%m-%d}"):
                return True
    return False


def _number(cell: str) -> Decimal | None:
    found = _NUMBER.fullmatch(cell)
    if not found:
        return None
    figures, percent_sign = found.groups()
    number = Decimal(figures.replace(",", "."))
    return number / 100 if percent_sign else number
