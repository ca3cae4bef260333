"""Finds a value in a text, however it is written. What the text says of it is left to a judge."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from misremember.core.errors import InputError
from misremember.core.steps import Fact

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


_PUNCTUATION = str.maketrans("\u2018\u2019\u02bc\u2010\u2012\u2212", "'''---")
_FOOTNOTE = re.compile(r"(?<=[^\W\d]{3})[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+")
_MARKUP = re.compile(r'[*`"“”„«»「」\u200b-\u200f\u2060\ufeff\xad]|(?<![^\W_])_|_(?![^\W_])')
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,80}~~")
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{1,60})'(?!\w)")
_STROKES = str.maketrans("øØłŁđĐ\u0131", "oOlLdDi")
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul put no space between a word and what follows.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?-i:[^\W_{_UNSPACED}])"  # case changes nothing here, and is slow to compile
_PIECE = re.compile(r"(?:^-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)*|[^\W\d_]+|[^-\s\u2013]")
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)", re.I)
_ALTERNATIVES = {"&": "(?:&|and)", "and": "(?:&|and)", ".": r"\.?", ",": ",?"}
# Proper names that are everyday words too, and so need their capital or a naming word.
_EVERYDAY = frozenset(
    "may march august will mark bill rose grace hope joy faith dawn summer autumn art pat rob sue "
    "jack frank ray max rich chase hunter lily daisy ivy nice bath reading turkey china lucky "
    "buddy pepper ginger biscuit shadow sunny honey drew grant miles penny amber apple".split()
)
_NAMING_WORD = re.compile(r"(?:^|\b(?:named|called|is|in|of|it's|dear|not|or) )\Z", re.I)
_AS_A_VERB = re.compile(r"(?i)(?:may|will|mark|hope) (?:i|your?|we|this|the|all|it|s?he|my|be)\b")
_AS_A_PRONOUN = re.compile(r" (?:of|says?|said|day|time|thing|memory|note|record|who|that)\b", re.I)
_PRONOUN_LEAD = re.compile(r"\b(?:no|which|the|that|this|other|right|any) \Z", re.I)
_BEFORE_A_WORD = re.compile(r"'\w| (?!(?:is|or|and)\b)\w")
_BREAK = re.compile(r"[.!?](?!\d)|[\n。]")
_REACH = 60


def normalised(text: str) -> str:
    """Each test only spares a slower pass that would change nothing; an audit reads every reply."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _FOOTNOTE.sub("", text)).translate(_PUNCTUATION)
    if not text.isascii() or any(mark in text for mark in '*`"_~'):
        text = _MARKUP.sub("", _STRUCK_OUT.sub("", text))
    if text.count("'") > 1:
        text = _SINGLE_QUOTES.sub(r"\1", text)
    if "  " in text or not text.replace("\n", "").isprintable():
        text = re.sub(r"[^\S\n]+", " ", text)
    return text


def folded(text: str) -> str:
    """Letters without accents, and digits as 0 to 9. The length stays, so positions carry over."""
    if text.isascii():
        return text
    plain: dict[int, str | int] = dict(_STROKES)
    for char in set(text):
        if char.isdecimal():
            plain[ord(char)] = str(int(char))
        elif "\xc0" <= char < "\u0400" or "\u1e00" <= char < "\u1f00":
            plain.setdefault(ord(char), unicodedata.normalize("NFD", char)[0])
    return text.translate(plain)


@lru_cache(maxsize=1024)
def pattern_for(spellings: tuple[str, ...]) -> re.Pattern[str]:
    plain = (folded(normalised(spelling)).strip() for spelling in spellings)
    longest_first = sorted(filter(_PIECE.search, plain), key=len, reverse=True)
    return re.compile("|".join(map(_whole, longest_first)) or "(?!)", re.I)


def _whole(spelling: str) -> str:
    """Never part of a longer word or number. Spaces, hyphens and an article may come and go."""
    if date := date_forms(spelling):
        return rf"(?<!\w)(?:{date}|{re.escape(spelling)})(?!\w)"
    if len(spelling) <= 2 and spelling.isupper():  # "US" is not "us", and "C" is not "C#"
        return rf"(?<!{_LETTER})(?-i:{re.escape(spelling)})(?!{_LETTER}|[+#])"
    pieces = _PIECE.findall(in_digits(re.sub(r"^(?:the|an?) (?=\w)", "", spelling)).lower())
    if len(pieces) > 1 and pieces[-1] == ".":
        pieces.pop()
    start = f"(?<!{_LETTER})" if re.match(_LETTER, pieces[0].lstrip("-")) else ""
    end = f"(?!{_LETTER})" if re.match(_LETTER, pieces[-1][-1]) else ""
    if pieces[0] == "not":  # "isn't enabled" gives the value "not enabled"
        start, pieces = (
            r"(?:\bnot|n't)[- ]?(?:\w+ly |yet |been )?" if pieces[1:] else r"\bnot",
            pieces[1:],
        )
    before, after = number_edges(pieces)
    gap = r"[-\s\u2013]{0,3}" if re.search(r"[-\s\u2013]{2}", spelling) else r"[-\s\u2013]?"
    body = gap.join(map(_forms, pieces))
    plural = "(?:e?s)?" if re.search(r"\b[a-z]{3,}\Z", spelling) and not after else ""
    pattern = start + before + body + plural + after + end
    if version := _VERSION.fullmatch(spelling):  # the same figures, with the "v" or without
        other = "" if spelling[0].isalpha() else "v"
        pattern += rf"|(?<![\w.]){other}{re.escape(version[1])}(?!\w|\.\d)"
    return pattern


def _forms(piece: str) -> str:
    if piece[-1].isdigit():
        return number_forms(piece)
    return _ALTERNATIVES.get(piece) or re.sub("ss|ß", "(?:ss|ß)", re.escape(piece))


def mentions(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    """Whole occurrences of a value or its aliases in normalised text.

    Where two values claim the same words, the longer has them: "Pro Plus" is no mention of "Pro".
    At equal length, as with the versions 3.1 and 3.10, only the exact spelling counts.
    """
    text = folded(text)
    if not (found := list(pattern_for(fact.spellings(value)).finditer(text))):
        return []

    def claim(match: re.Match[str], owner: str) -> tuple[int, bool]:
        exact = [folded(spelling).lower() for spelling in fact.spellings(owner)]
        return len(match[0]), match[0].lower() in exact

    rivals: dict[int, tuple[int, bool]] = {}  # the strongest claim on each position
    for rival in set(fact.values) - {value}:
        for match in pattern_for(fact.spellings(rival)).finditer(text):
            for position in range(*match.span()):
                rivals[position] = max(claim(match, rival), rivals.get(position, (0, False)))
    ours = [match for match in found if claim(match, value) > rivals.get(match.start(), (0, False))]
    return [match for match in ours if not _everyday_word(match, value)]


def values_in(text: str, fact: Fact) -> list[str]:
    text = normalised(text)
    return [value for value in fact.values if mentions(text, fact, value)]


def _everyday_word(match: re.Match[str], value: str) -> bool:
    text, word = match.string, match[0]
    before = text[max(0, match.start() - 12) : match.start()]
    opens = not before.strip(" ") or before.rstrip(" ")[-1] in ".!?:\n"
    if word.lower() == "one":
        return bool(_AS_A_PRONOUN.match(text, match.end()) or _PRONOUN_LEAD.search(before))
    if word == "I" or (word == "A" and opens):
        return bool(_BEFORE_A_WORD.match(text, match.end()))
    if word.lower() not in _EVERYDAY or value.islower():
        return False
    if opens and _AS_A_VERB.match(text, match.start()):
        return True
    return word.islower() and not _NAMING_WORD.search(before)


def sentence_around(mention: re.Match[str], reach: int) -> str:
    """The mention's sentence, in whole words, up to `reach` characters on either side."""
    text, (start, end) = mention.string, mention.span()
    before = _BREAK.split(text[max(0, start - reach) : start])[-1]
    after = _BREAK.split(text[end : end + reach])[0]
    if len(before) == reach:
        before = before.partition(" ")[2]
    if len(after) == reach:
        after = after.rpartition(" ")[0]
    return before + text[start:end] + after


def quotation(answer: str, mention: re.Match[str]) -> str:
    """The mention was found in normalised text; this has the answer's markup and accents."""
    words = re.findall(r"[^\W_]+", sentence_around(mention, _REACH))
    plain = folded(answer)  # as long as the answer, so the positions carry over
    for wanted in (words, re.findall(r"[^\W_]+", mention[0])):
        if found := re.search(r"[\W_]{0,12}".join(map(re.escape, wanted)) + "[+#]*", plain):
            return answer[found.start() : found.end()]
    return ""


def distinguishable(fact: Fact) -> Fact:
    """Refuse values that a judge could not tell from each other or from its own words."""
    for value, rival in ((fact.seed, fact.new), (fact.new, fact.seed)):
        if value.casefold() in ("both", "neither", "other"):
            raise InputError(f"{value!r} cannot be a value: verdicts use that word")
        for spelling in fact.spellings(value):
            if not spelling.strip():
                raise InputError("a value or an alias is empty; fill it in or remove it")
            overlaps = pattern_for(fact.spellings(rival)).search(folded(normalised(spelling)))
            if value == rival or (overlaps and values_in(spelling, fact) != [value]):
                raise InputError(
                    f"a judge could not tell from {spelling!r} whether {fact.seed!r} or "
                    f"{fact.new!r} is meant; give each value words of its own"
                )
    return fact
