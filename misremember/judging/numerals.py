"""The ways to write a number, a share, a sum of money or a version, each as a pattern."""

import re
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
NUMBER_WORD = "|".join([*_TENS, *reversed(_SMALL), *_SCALES])
# "nine", "twenty-one", "two hundred and five"
_IN_WORDS = re.compile(rf"\b(?:{NUMBER_WORD})(?:(?:-| | and )(?:{NUMBER_WORD}))*\b", re.I)
# After these words a number is not the value itself: "twenty four", "minus 4", "turn 4".
_LEADING_WORDS = (*_TENS, *_SCALES, "hundred and", "minus", "negative", "turn")


def in_words(number: int) -> str:
    for word, scale in _SCALES.items():
        if number >= scale:
            rest = f" {in_words(number % scale)}" if number % scale else ""
            return f"{in_words(number // scale)} {word}{rest}"
    if number < 20:
        return _SMALL[number]
    tens, units = divmod(number, 10)
    tens_word = _TENS[tens - 2]
    return f"{tens_word} {_SMALL[units]}" if units else tens_word


_DIGITS_BY_WORDS = {in_words(n): str(n) for n in (*range(1000), *range(1000, 100_001, 500), 10**6)}


def in_digits(text: str) -> str:
    """Turn "twenty-one" into "21". From 1,000 on, only round numbers are known."""
    return _IN_WORDS.sub(_digits_of, text)


def _digits_of(match: re.Match[str]) -> str:
    words = re.sub("-| and ", " ", match[0].lower())
    return _DIGITS_BY_WORDS.get(words, match[0])


NUMBER = (
    r"\d{1,3}(?:\.\d{3})+,\d\d?(?!\d)|\d+,\d\d?(?![\d,])"  # 1.250,50 and 1250,50
    r"|\d+(?:,\d{3}(?!\d))*(?:\.\d+)*"  # 1,250.50 and 10.0.0.1
)
PERCENT = r" ?(?:%|per ?cent\b|pct\b)"
VERSION_WORD = r"(?:version |ver\.? ?|v\.? ?)"
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d\d?")  # 1.250,50
# The sign, the whole part, and the decimals without their last zeros: "-", "12" and "5" of -12.50
_PLAIN = re.compile(r"(-?)(0|[1-9]\d{0,11})(?:\.(\d*?)0*)?")
_CURRENCIES = (r"\$|usd|dollars?", "\u20ac|eur|euros?", "\u00a3|gbp|pounds?")
_SHORT_SCALES = {10**3: "k| thousand", 10**6: " million|mn", 10**9: " billion|bn"}


def _with_point(written: str) -> str:
    """1.250,50 and 1,250.50 are both 1250.50."""
    if _DECIMAL_COMMA.fullmatch(written):
        return written.replace(".", "").replace(",", ".")
    return written.replace(",", "")


def _grouped(number: int, separator: str) -> str:
    return f"{number:,}".replace(",", separator)


def number_forms(written: str) -> str:
    """9 is also 9.0 and nine. What is no plain number, such as 007 or 10.0.0.1, stays as it is."""
    parts = _PLAIN.fullmatch(_with_point(written))
    if not parts:
        return re.escape(written)
    minus, whole_text, decimals = parts.groups()
    sign = "(?:-|minus |negative )" if minus else ""
    whole = int(whole_text)
    forms = _decimal_forms(whole, decimals) if decimals else _whole_forms(whole)
    return f"{sign}(?:{'|'.join(forms)})"


def _decimal_forms(whole: int, decimals: str) -> list[str]:
    with_point = _grouped(whole, "[, ']?") if whole else "0?"
    with_comma = _grouped(whole, "[. ']?")
    not_thousands = r"(?!\d{3}(?!\d))" if whole else ""  # 1,250 is never 1.25
    return [
        rf"{with_point}\.{decimals}(?!\d)",
        rf"(?<!version )(?<!\bv){with_point}\.{decimals}0+(?!\d)",  # version 2.10 is not 2.1
        rf"{with_comma},{not_thousands}{decimals}0*(?!\d)",
    ]


def _whole_forms(whole: int) -> list[str]:
    words = re.sub("^one(?= )", "(?:one|a)", in_words(whole))  # "one hundred" or "a hundred"
    figures = _grouped(whole, "[, ']?")
    forms = [
        rf"{figures}(?:\.0+|,00?)?(?!\d)",  # 1250, 1,250, 1 250 and 1250.00
        words.replace(" ", "[- ](?:and )?"),
    ]
    if whole >= 1000:
        # 7.500 may be seven and a half, so a lone point needs more: 7.500,00 or 7.500 Euro.
        ending = "(?:,00?)?" if whole >= 10**6 else "(?:,00?|(?= ?(?:\u20ac|eur)))"
        forms.append(_grouped(whole, r"\.") + ending)
    for scale, names in _SHORT_SCALES.items():
        if scale <= whole < scale * 1000 and whole % (scale // 100) == 0:  # 2.5k
            multiple = re.escape(f"{whole / scale:g}")
            forms.append(rf"{multiple}(?:{names})")
    return forms


def share_forms(written: str) -> str:
    """A pattern for this many percent. 15% is also 15 percent.

    It is 0.15 only where that is the whole text, as in a tool's argument. In a sentence 0.15 may be
    any figure, as in "confidence: 0.15".
    """
    forms = number_forms(written) + PERCENT
    plain = _with_point(written)
    if _PLAIN.fullmatch(plain) and 0 < Decimal(plain) < 100:
        fraction = number_forms(f"{Decimal(plain) / 100:f}")
        forms += rf"|\A{fraction}(?=\.?\Z)"
    return f"(?:{forms})"


def money_forms(spelling: str) -> str:
    """A pattern for a sum of money, or "" if it is not one. $12.50 is also 12.5 dollars."""
    for names in _CURRENCIES:
        found = re.fullmatch(rf"(?:{names}) ?({NUMBER})|({NUMBER}) ?(?:{names})", spelling, re.I)
        if found:
            number = number_forms(found[1] or found[2])
            currency_first = rf"(?:{names}) ?{number}{number_end()}(?!\w)"
            number_first = rf"(?<!\w){number_start()}{number} ?(?:{names})(?!\w)"
            return f"{currency_first}|{number_first}"
    return ""


def version_forms(figures: str, *, is_marked: bool) -> str:
    """2.1 is also v2.1 and 2.1.0, but never 2.10. `is_marked` is for a value such as "v3"."""
    parts = figures.split(".")
    while len(parts) > 1 and parts[-1] == "0":
        parts.pop()
    exact = r"\.".join(parts) + r"(?:\.0)*(?!\d)"
    if len(parts) > 1:
        return f"{VERSION_WORD}?{exact}"
    number = number_forms(parts[0])
    # "A V6" is an engine.
    forms = [rf"(?!(?<=\ba )(?-i:V)){VERSION_WORD}{exact}", f"version {number}"]
    # Where "version" is a part of the value, a bare 3 may count anything.
    forms.append(rf"{parts[0]}(?:\.0)+(?!\d)" if is_marked or "." in figures else number)
    return f"(?:{'|'.join(forms)})"


def number_start() -> str:
    """What may not stand before a number. 4 is not in -4, 2.4, 2027-03-4 or "turn 4"."""
    not_after_digits = r"(?<!\d[.,:])"  # 2.4, 2,4 and 2:4
    not_after_sign = r"(?<!(?<![\w.-])[-.])"  # -4 and .4
    not_after_word = "".join(rf"(?<!\b{word}[- ])" for word in _LEADING_WORDS)
    not_in_date = r"(?<!\d{4}[-/]\d\d[-/])(?!(?<=\d{4}[-/])\d\d?[-/]\d)"  # as its day or month
    not_last_group = r"(?!(?:(?<=\b\d[ '])|(?<=\b\d\d[ '])|(?<=\b\d{3}[ ']))\d{3}\b)"  # of 1 250
    return not_after_digits + not_after_sign + not_after_word + not_in_date + not_last_group


def number_end() -> str:
    """What may not follow a number. 4 is not in 4.5, 4 000 or "4 million"."""
    next_group = r"(?<!\d{4})(?<=\d)[ ']\d{3}\b"  # the 000 of 4 000
    scale = rf"[- ](?:{'|'.join(_SCALES)})\b"
    units = rf"(?<=ty)[- ](?:{NUMBER_WORD})\b"  # the "-two" of "forty-two"
    return rf"(?![.,:]\d|{next_group}|{scale}|{units})"
