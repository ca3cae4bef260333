"""The ways to write a date or a time of day, each as a pattern."""

import re
from contextlib import suppress
from datetime import date, datetime

from misremember.judging.numerals import NUMBER_WORD, in_words

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth", "twenty": "twentieth", "thirty": "thirtieth"}
# What strptime cannot read: the st of "21st", "the", "of", punctuation, and the t of "Sept"
_DATE_EXTRAS = re.compile(r"(?<=\d)(?:st|nd|rd|th)|\bthe |\bof |[.,]|(?<=sep)t\b")
_IN_FIGURES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y")
_IN_WORDS = ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y")

# As in 2.30 pm, 9am, 14:30:00, 3 o'clock and noon.
TIME = (
    r"(?<![\w:.])(?:(?:1[0-2]|0?[1-9])(?:[:.][0-5]\d(?::[0-5]\d)?)? ?(?:[ap]\.?m\b\.?|o'clock)"
    r"|(?:2[0-3]|[01]?\d):[0-5]\d(?::[0-5]\d)?(?![\d:])|(?:noon|midday|midnight)\b)"
)
# The hour, the minute, the second, and the a or p of "2:30:15 pm"
_TIME_PARTS = re.compile(r"(\d+)(?:[:.](\d\d))?(?::(\d\d))? ?([ap])?")
_NAMED_TIMES = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}
_AM = r" ?(?:a\.? ?m\b\.?|(?:in the|this) morning)"
_PM = r" ?(?:p\.? ?m\b\.?|(?:in the|this) (?:afternoon|evening)|tonight)"
# 2:00 is in 2027-04-09T02:00, but not in +02:00, 14:02:00 or "half past 2:00".
_BEFORE_A_TIME = r"(?:(?<![\w+])|(?<=\dt))(?<!\d[:.])(?<!past )(?<!half )(?<!quarter to )"
# 2:30 is in 02:30Z, but not in 2:30:15 or "2:30 minutes".
_AFTER_A_TIME = r"(?![:.]\d| (?:long|minutes|mins?)\b)(?:z|(?!\w))"


def date_forms(spelling: str) -> str:
    """A pattern for a date, or "" if the spelling is not one.

    A text may leave out the date's year, but may not give another.
    """
    plain = _DATE_EXTRAS.sub("", spelling.lower())
    if found := _parsed(spelling, _IN_FIGURES) or _parsed(plain, _IN_WORDS):
        return _day_forms(found, has_year=True)
    if found := _parsed(f"{plain} 2000", _IN_WORDS):  # a leap year has every day
        return _day_forms(found, has_year=False)
    if found := _parsed(f"1 {plain}", _IN_WORDS):  # a month of a year, on whichever day
        # "April 2027", "Apr 9th, 2027"; and in figures, 2027-04 and 4/2027
        named = rf"{found:%b}[a-z]{{0,6}}\.?(?: \d\d?(?:st|nd|rd|th)?)?,?[- ](?:of )?{found.year}"
        return rf"{named}|{found:%Y[-/]%m}|(?<![/.])0?{found.month}/{found.year}"
    return ""


def _parsed(text: str, formats: tuple[str, ...]) -> date | None:
    for date_format in formats:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date()
    return None


def _day_forms(found: date, *, has_year: bool) -> str:
    *tens, unit = in_words(found.day).split()
    ordinal = "[- ]".join([*tens, _ORDINALS.get(unit, f"{unit}th")])
    day = rf"(?:0?{found.day}(?:st|nd|rd|th|\.)?|{ordinal})"  # 09, 9th, ninth
    name = MONTHS.split("|")[found.month - 1]
    month = rf"(?:{name}|{name[:3]}t?\.?)"  # September, Sep, Sept.
    if has_year:
        year, short_year = str(found.year), f"{found:%y}"
        year_left_out = r"(?!(?:,? (?:of |in )?[\d']|[-/])\d\d)"  # no other year may follow
    else:
        year, short_year = r"\d{4}", r"\d\d"
        year_left_out = ""
    # ", 2027", " of 2027", " '27", "-27", or nothing
    ending = rf"(?:(?:,? (?:of |in )?|[-/])?{year}|(?:,? '|[-/]){short_year}|{year_left_out})"
    d, m = f"0?{found.day}", f"0?{found.month}"
    forms = [
        # 9 April 2027, April the ninth, 09-Apr-27, but not the end of "twenty-ninth of April"
        rf"(?<!ty[- ])(?:{day}(?: of |[-/ ])?{month}|{month}[- ](?:the )?{day}){ending}",
        rf"{year}[-/.]{m}[-/.]{d}(?:t\d\d)?",  # 2027/04/09, and 2027-04-09T14:30
        rf"{d}\. ?{m}\. ?{year}",  # with points, the day is always first
        rf"(?:{year}\u5e74|(?<!\u5e74)){m}\u6708{d}\u65e5",  # in Chinese and Japanese
    ]
    if has_year:
        forms.append(f"{found:%Y%m%d}")  # 20270409
    if found.day > 12 or found.day == found.month:  # 9/4 is April in London, September in Boston
        forms.append(rf"(?:{d}[-/]{m}|{m}[-/]{d})[-/](?:{year}|{short_year})")
    if found.day > 12:
        forms.append(rf"(?<![/\d])(?:{d}/{m}|{m}/{d})(?!/)")  # 19/4 and 4/19
    return "|".join(forms)


def time_forms(written: str) -> str:
    """A pattern for a time that TIME matched. 1:30 PM is also 13:30:00 and half past one."""
    parts = _TIME_PARTS.match(_NAMED_TIMES.get(written, written))
    assert parts
    hour_text, minute_text, second_text, am_or_pm = parts.groups()
    hour, minute, second = int(hour_text), int(minute_text or 0), int(second_text or 0)
    if am_or_pm == "a":
        possible_hours = [hour % 12]
    elif am_or_pm == "p":
        possible_hours = [hour % 12 + 12]
    elif hour > 12 or hour_text.startswith("0"):  # on the 24-hour clock
        possible_hours = [hour]
    else:
        possible_hours = [hour % 12, hour % 12 + 12]  # "7:30" does not say which
    forms: list[str] = []
    for possible_hour in possible_hours:
        forms += _clock_forms(possible_hour, minute, second)
    return f"{_BEFORE_A_TIME}(?:{'|'.join(forms)}){_AFTER_A_TIME}"


def _clock_forms(hour: int, minute: int, second: int) -> list[str]:
    """`hour` is on the 24-hour clock. A `period` is AM or PM, in any of its spellings."""
    on_dial = hour % 12 or 12
    period, other_period = (_AM, _PM) if hour < 12 else (_PM, _AM)
    if hour >= 19 or hour <= 3:
        period = f"(?:{period}| at night)"
    optional_period = f"(?:{period}|(?!{other_period}))"
    seconds = rf":{second:02}" if second else r"(?::00(?:\.0+)?)?"
    forms = [
        rf"0?{on_dial}[:.]{minute:02}{seconds}{period}",  # 1:30 pm
        rf"0?{hour}[:.h]{minute:02}{seconds}(?:h|(?!{other_period}))",  # 13:30, 13h30
    ]
    if second:
        return forms
    dial = _figure_or_word(on_dial)
    forms.append(rf"{on_dial}[:.]{minute:02}(?!{other_period})")  # 1:30
    forms.append(rf"{hour:02}{minute:02} ?(?:hours|hrs)")  # 1330 hours
    if minute == 0:
        forms += [f"{dial}{period}", f"{dial} o'clock{optional_period}", f"0?{hour}h"]
        if hour == 0:
            forms.append("midnight")
        elif hour == 12:
            forms += ["noon", "midday"]
    elif minute >= 10:
        # "one thirty", but not the start of "one thirty-five"
        minutes = in_words(minute).replace(" ", "[- ]")
        forms.append(
            rf"{in_words(on_dial)}[- ]{minutes}(?![- ](?:{NUMBER_WORD})\b){optional_period}"
        )
    next_dial = _figure_or_word(on_dial % 12 + 1)
    spoken = {15: f"quarter past {dial}", 30: f"half[- ]past {dial}", 45: f"quarter to {next_dial}"}
    if minute in spoken:
        forms.append(spoken[minute] + optional_period)
    return forms


def _figure_or_word(number: int) -> str:
    return f"(?:{number}|{in_words(number)})"
