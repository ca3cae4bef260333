"""The ways in which one value can be written, as a pattern."""

import re
import unicodedata
from functools import lru_cache

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
NUMBER_WORDS = _SMALL + [
    f"{tens} {unit}".removesuffix(" zero") for tens in _TENS for unit in _SMALL[:10]
]
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul put no space between a word and what follows.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{_UNSPACED}]"
_DAY = r"(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = (f"{_DAY} (?:of )?(?P<month>{MONTHS})", f"(?P<month>{MONTHS}) {_DAY}")


def folded(text: str) -> str:
    """Latin and Greek letters without accents. The length stays, so positions carry over."""
    accented = (c for c in set(text) if "\xc0" <= c < "\u0400" or "\u1e00" <= c < "\u1f00")
    return text.translate({ord(c): unicodedata.normalize("NFD", c)[0] for c in accented})


@lru_cache(maxsize=256)
def pattern_for(spellings: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted((folded(s).strip() for s in spellings), key=len, reverse=True)
    return re.compile("|".join(_whole(s.lower()) for s in longest_first if s) or "(?!)", re.I)


def _whole(spelling: str) -> str:
    """Never part of a longer word, nor of a longer number: 12.5, 1,200, 12:30, twenty-two."""
    body = _forms(spelling)
    if spelling[0].isdigit() or spelling in NUMBER_WORDS:
        larger = (*_TENS, "hundred", "hundred and", "thousand")
        body = r"(?<!\d[.,:])" + "".join(f"(?<!{word}[- ])" for word in larger) + body
    if spelling[-1].isdigit() or spelling in NUMBER_WORDS:
        body += r"(?![.,:]\d)(?![- ](?:hundred|thousand|million)\b)"
        body += rf"(?!(?<=ty)[- ](?:{'|'.join(_SMALL[1:10])})\b)"
    start = f"(?<!{_LETTER})" if re.match(_LETTER, spelling[0]) else ""
    suffix = "(?:st|nd|rd|th|[ap]m|k[gm]|[cm]?m)?" if spelling[-1].isdigit() else ""
    end = f"{suffix}(?!{_LETTER})" if re.match(_LETTER, spelling[-1]) else ""
    return start + body + end


def _forms(spelling: str) -> str:
    for shape in _DATES:
        if date := re.fullmatch(shape, spelling):
            day = f"0?{int(date['day'])}(?:st|nd|rd|th)?"
            month = rf"(?:{date['month']}|{date['month'][:3]}\.?)"
            return f"(?:{day} (?:of )?{month}|{month} (?:the )?{day})"
    if spelling.replace("-", " ") in NUMBER_WORDS:
        spelling = str(NUMBER_WORDS.index(spelling.replace("-", " ")))
    if re.fullmatch(r"[1-9][0-9]{0,11}|0|[1-9][0-9]{0,2}(?:,[0-9]{3})+", spelling):
        number = int(spelling.replace(",", ""))
        words = [word.replace(" ", "[- ]") for word in NUMBER_WORDS[number : number + 1]]
        return "(?:{})".format("|".join([f"{number:,}".replace(",", ",?"), *words]))
    return r"[-\s]?".join(map(re.escape, re.split(r"[-\s]+", spelling)))
