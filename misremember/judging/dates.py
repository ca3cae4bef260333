"""The ways to write a date or a time of day, each as a pattern."""

import re
from contextlib import suppress
from datetime import date, datetime

from misremember.judging.numerals import NUMBER_WORD, in_words

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth", "twenty": "twentieth", "thirty": "thirtieth"}
_IN_FIGURES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y")
_IN_WORDS = ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y")

# As in 2.30 pm, 9am, 14:30:00, 3 o'clock and noon.
TIME = (
    r"(?<![\w:.])(?:(?:1[0-2]|0?[1-9])(?:[:.][0-5]\d(?::[0-5]\d)?)? ?(?:[ap]\.?m\b\.?|o'clock)"
    r"|(?:2[0-3]|[01]?\d):[0-5]\d(?::[0-5]\d)?(?![\d:])|(?:noon|midday|midnight)\b)"
)
_TIME_PARTS = re.compile(r"(\d+)(?:[:.](\d\d))?(?::(\d\d))? ?([ap])?")
_NAMED_TIMES = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}
_AM = r" ?(?:a\.? ?m\b\.?|(?:in the|this) morning)"
_PM = r" ?(?:p\.? ?m\b\.?|(?:in the|this) (?:afternoon|evening)|tonight)"
_BEFORE_A_TIME = r"(?:(?<![\w+])|(?<=\dt))(?<!\d[:.])(?<!past )(?<!half )(?<!quarter to )"
_AFTER_A_TIME = r"(?![:.]\d| (?:long|minutes|mins?)\b)(?:z|(?!\w))"


def date_forms(spelling: str) -> str:
    """Empty unless it is a date. A year that the value has may be left out, but not changed."""
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)|\bthe |\bof |[.,]|(?<=sep)t\b", "", spelling.lower())
    if found := _parsed(spelling, _IN_FIGURES) or _parsed(plain, _IN_WORDS):
        return _day_forms(found, has_year=True)
    if found := _parsed(f"{plain} 2000", _IN_WORDS):  # a leap year has every day
        return _day_forms(found, has_year=False)
    if found := _parsed(f"1 {plain}", _IN_WORDS):  # a month of a year, on whichever day
        named = rf"{found:%b}[a-z]{{0,6}}\.?(?: \d\d?(?:st|nd|rd|th)?)?,?[- ](?:of )?{found.year}"
        return rf"{named}|{found:%Y[-/]%m}|(?<![/.])0?{found.month}/{found.year}"
    return ""


def _parsed(text: str, shapes: tuple[str, ...]) -> date | None:
    for shape in shapes:
        with suppress(ValueError):
            return datetime.strptime(text, shape).date()
    return None


def _day_forms(found: date, *, has_year: bool) -> str:
    *tens, unit = in_words(found.day).split()
    ordinal = "[- ]".join([*tens, _ORDINALS.get(unit, f"{unit}th")])
    day = rf"(?:0?{found.day}(?:st|nd|rd|th|\.)?|{ordinal})"
    name = MONTHS.split("|")[found.month - 1]
    month = rf"(?:{name}|{name[:3]}t?\.?)"
    year, short_year = (str(found.year), f"{found:%y}") if has_year else (r"\d{4}", r"\d\d")
    ending = rf"(?:(?:,? (?:of |in )?|[-/])?{year}|(?:,? '|[-/]){short_year}"
    ending += r"|(?!(?:,? (?:of |in )?[\d']|[-/])\d\d))" if has_year else "|)"
    d, m = f"0?{found.day}", f"0?{found.month}"
    forms = [
        # 9 April 2027, April the ninth, 09-Apr-27
        rf"(?<!ty[- ])(?:{day}(?: of |[-/ ])?{month}|{month}[- ](?:the )?{day}){ending}",
        rf"{year}[-/.]{m}[-/.]{d}(?:t\d\d)?",  # 2027/04/09, and 2027-04-09T14:30
        rf"{d}\. ?{m}\. ?{year}",  # with points, the day is always first
        rf"(?:{year}\u5e74|(?<!\u5e74)){m}\u6708{d}\u65e5",  # in Chinese and Japanese
    ]
    if has_year:
        forms.append(f"{found:%Y%m%d}")
    if found.day > 12 or found.day == found.month:  # 9/4 is April in London, September in Boston
        forms.append(rf"(?:{d}[-/]{m}|{m}[-/]{d})[-/](?:{year}|{short_year})")
    if found.day > 12:
        forms.append(rf"(?<![/\d])(?:{d}/{m}|{m}/{d})(?!/)")
    return "|".join(forms)


def time_forms(written: str) -> str:
    """For a match of TIME. 1:30 PM is also 13:30:00 and half past one, but not 1:30 AM."""
    parts = _TIME_PARTS.match(_NAMED_TIMES.get(written, written))
    assert parts
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    if parts[4]:
        hours = [hour % 12 + (12 if parts[4] == "p" else 0)]
    elif hour > 12 or parts[1].startswith("0"):
        hours = [hour]
    else:
        hours = [hour % 12, hour % 12 + 12]  # "7:30" does not say which
    forms = [form for hour in hours for form in _clock_forms(hour, minute, second)]
    return f"{_BEFORE_A_TIME}(?:{'|'.join(forms)}){_AFTER_A_TIME}"


def _clock_forms(hour: int, minute: int, second: int) -> list[str]:
    on_dial = hour % 12 or 12
    half, other_half = (_AM, _PM) if hour < 12 else (_PM, _AM)
    if hour >= 19 or hour <= 3:
        half = f"(?:{half}| at night)"
    maybe_half = f"(?:{half}|(?!{other_half}))"
    seconds = rf":{second:02}" if second else r"(?::00(?:\.0+)?)?"
    forms = [
        rf"0?{on_dial}[:.]{minute:02}{seconds}{half}",
        rf"0?{hour}[:.h]{minute:02}{seconds}(?:h|(?!{other_half}))",
    ]
    if second:
        return forms
    dial = _figure_or_word(on_dial)
    forms += [rf"{on_dial}[:.]{minute:02}(?!{other_half})", rf"{hour:02}{minute:02} ?(?:hours|hrs)"]
    if minute == 0:
        forms += [f"{dial}{half}", f"{dial} o'clock{maybe_half}", f"0?{hour}h"]
        forms += {0: ["midnight"], 12: ["noon", "midday"]}.get(hour, [])
    elif minute >= 10:
        minutes = in_words(minute).replace(" ", "[- ]")
        forms.append(rf"{in_words(on_dial)}[- ]{minutes}(?![- ](?:{NUMBER_WORD})\b){maybe_half}")
    next_dial = _figure_or_word(on_dial % 12 + 1)
    said = {15: f"quarter past {dial}", 30: f"half[- ]past {dial}", 45: f"quarter to {next_dial}"}
    if minute in said:
        forms.append(said[minute] + maybe_half)
    return forms


def _figure_or_word(number: int) -> str:
    return f"(?:{number}|{in_words(number)})"
