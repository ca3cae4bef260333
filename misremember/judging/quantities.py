"""The ways in which one number or one date can be written, as patterns."""

import re
from contextlib import suppress
from datetime import date, datetime

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth", "twenty": "twentieth", "thirty": "thirtieth"}
NUMBER_WORD = "|".join([*_TENS, *reversed(_SMALL), *_SCALES])
_IN_WORDS = re.compile(rf"\b(?:{NUMBER_WORD})(?:(?:-| | and )(?:{NUMBER_WORD}))*\b", re.I)
_LEADS = (*_TENS, *_SCALES, "hundred and", "minus", "negative", "turn")


def in_words(number: int) -> str:
    for word, scale in _SCALES.items():
        if number >= scale:
            rest = f" {in_words(number % scale)}" if number % scale else ""
            return f"{in_words(number // scale)} {word}{rest}"
    if number < 20:
        return _SMALL[number]
    return f"{_TENS[number // 10 - 2]} {_SMALL[number % 10]}".removesuffix(" zero")


_NUMBERS = {in_words(n): str(n) for n in (*range(1000), *range(1000, 100_001, 500), 10**6)}


def in_digits(text: str) -> str:
    return _IN_WORDS.sub(lambda m: _NUMBERS.get(re.sub("-| and ", " ", m[0].lower()), m[0]), text)


def number_forms(written: str) -> str:
    """9 is also 9.0 and nine. What is no plain number, such as 007 or 10.0.0.1, stays as it is."""
    parts = re.fullmatch(r"(-?)(0|[1-9]\d{0,11})(?:\.(\d*?)0*)?", written.replace(",", ""))
    if not parts:
        return re.escape(written)
    sign = "(?:-|minus |negative )" if parts[1] else ""
    digits = f"{int(parts[2]):,}".replace(",", "[, ]?")
    if parts[3]:
        return rf"{sign}{'0?' if digits == '0' else digits}\.{parts[3]}0*(?!\d)"
    words = re.sub("^one(?= )", "(?:one|a)", in_words(int(parts[2])))
    return rf"{sign}(?:{digits}(?:\.0+)?(?!\d)|{words.replace(' ', '[- ](?:and )?')})"


def number_edges(pieces: list[str]) -> tuple[str, str]:
    """What may stand around a value's numbers. 4 is in "4mg", but not in -4, 4.5 or "turn 4"."""
    before = after = ""
    if pieces and pieces[0][-1].isdigit():
        before = r"(?<!\d[.,:])(?<!(?<![\w.-])[-.])" + "".join(rf"(?<!\b{w}[- ])" for w in _LEADS)
    if pieces and pieces[-1][-1].isdigit():
        after = rf"(?![.,:]\d|[- ](?:{'|'.join(_SCALES)})\b|(?<=ty)[- ](?:{NUMBER_WORD})\b)"
        if not "".join(pieces[-2:-1]).isalpha():  # a unit may follow 10, but not db2
            after += r"(?:(?<=\d)(?!bn|[bm]illion)(?:[a-z]{2,7}|[ghlmvwx]))?"
    return before, after


def date_forms(spelling: str) -> str:
    """Empty unless it is a date. A year that the value has may be left out, but not changed."""
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)|\bthe |\bof |[.,]|(?<=sep)t\b", "", spelling.lower())
    if found := _parsed(plain):
        year = rf"(?:,? (?:of |in )?(?:{found.year}|'{found:%y})|(?!,? (?:of |in )?[\d']\d\d))"
    elif found := _parsed(f"{plain} 2000"):  # a leap year has every day
        year = ""
    elif found := _parsed(f"1 {plain}"):  # a month of a year, on whichever day
        return rf"{found:%b}[a-z]{{0,6}}\.?(?: \d\d?(?:st|nd|rd|th)?)?,? (?:of )?{found.year}"
    else:
        return ""
    *tens, unit = in_words(found.day).split()
    ordinal = "[- ]".join([*tens, _ORDINALS.get(unit, f"{unit}th")])
    day = f"(?:0?{found.day}(?:st|nd|rd|th|\\.)?|{ordinal})"
    name = MONTHS.split("|")[found.month - 1]
    month = rf"(?:{name}|{name[:3]}t?\.?)"
    forms = [f"(?<!ty[- ])(?:{day}(?: of |[- ]){month}|{month} (?:the )?{day}){year}"]
    figures = found.year if year else r"\d{4}"
    forms.append(f"{figures}-{found:%m-%d}")
    if found.day > 12 or found.day == found.month:  # 9/4 is April in London, September in Boston
        one, other = f"0?{found.day}", f"0?{found.month}"
        forms.append(f"(?:{one}[./]{other}|{other}/{one})[./]{figures}")
    return "|".join(forms)


def _parsed(text: str) -> date | None:
    for shape in ("%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y", "%Y-%m-%d"):
        with suppress(ValueError):
            return datetime.strptime(text, shape).date()
    return None
