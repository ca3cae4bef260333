"""Finds a value in a text, however it is written. What the text says of it is left to a judge."""

import re
import unicodedata
from functools import lru_cache

from misremember.core.errors import InputError
from misremember.core.steps import BLANK, Fact
from misremember.judging.dates import TIME, date_forms, time_forms
from misremember.judging.numerals import (
    NUMBER,
    PERCENT,
    VERSION_WORD,
    in_digits,
    money_forms,
    number_end,
    number_forms,
    number_start,
    share_forms,
    version_forms,
)

_PUNCTUATION = str.maketrans("\u2018\u2019\u02bc\u2010\u2012\u2212", "'''---")
_FOOTNOTE = re.compile(r"(?<=[^\W\d]{3})[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+")
_MARKUP = re.compile(r'[*`"“”„«»「」\u200b-\u200f\u2060\ufeff\xad]|(?<![^\W_])_|_(?![^\W_])')
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,80}~~")
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{1,60})'(?!\w)")
_STROKES = str.maketrans("øØłŁđĐ\u0131", "oOlLdDi")
# The scripts that put spaces between words: not Thai, Lao, Burmese, Khmer, kana, Han or Hangul.
_SPACED = r"0-\u0dff\u0f00-\u0fff\u10a0-\u177f\u1e00-\u1fff"
_LETTER = rf"(?-i:(?=[^\W_])[{_SPACED}])"  # case changes nothing here, and is slow to compile
_PIECE = re.compile(
    rf"(?P<time>{TIME})|\b{VERSION_WORD}(?P<version>\d+(?:\.\d+)*)\b"
    rf"|(?P<share>{NUMBER}){PERCENT}|(?P<number>(?:^-)?(?:{NUMBER}))|[^\W\d_]+|[^-\s\u2013]"
)
_DATE_AND_TIME = re.compile(rf"(.+?),? (?:at )?({TIME})")
# A unit may follow a number with no space, as in 10mg.
_UNIT = r"(?:(?<=\d)(?!bn|[bm]illion)(?:[a-z]{2,7}|[ghlmvwx]))?"
_OF_A_VERSION = re.compile(
    r"(?i:\b(?:version|firmware)\b"  # "The firmware of my router is ___"
    rf"|\b(?:release|revision|kernel|build)(?: number)?(?: is| was)? {BLANK}"
    rf"|\b(?:runs?|running|uses?|using|(?:up|down)graded?(?: \w+)? to) (?:\w+ )?{BLANK})"
    rf"|\bv{BLANK}|\w \w*[A-Z][\w.+#]* {BLANK}"  # "The server has Python ___"
)
_OF_A_QUANTITY = re.compile(
    rf"(?i)\b(?:costs?|price|fee|pa(?:ys?|id)|takes|weighs?|eur|usd|gbp|chf)\b|[$\u20ac\u00a3]"
    rf"|{BLANK} ?(?:%|(?!(?:of|on|in|at|for|and|since|now|today|is|was|as)\b)[a-z])"
)
_NAMED_VERSION = re.compile(r"\b(?!EUR|USD|GBP|CHF)\w*[A-Z][\w.+#]* \d+\.\d")  # "Python 3.10"
_LIST_MARKER = re.compile(r"(?<!\S)\(?(\d\d?)[.)](?= +\S)")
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
    return _with_bullets(text) if _LIST_MARKER.search(text) else text


def _with_bullets(text: str) -> str:
    """The numbers of a list's items are no values. A lone "2. That is all." may be one."""
    lists: list[list[re.Match[str]]] = []
    for marker in _LIST_MARKER.finditer(text):
        lead = text[max(0, marker.start() - 20) : marker.start()].rstrip(" #>")
        opens_line = not lead or lead.endswith("\n")
        if lists and int(marker[1]) == int(lists[-1][-1][1]) + 1:
            is_same_line = text.find("\n", lists[-1][-1].end(), marker.start()) < 0
            if opens_line or (is_same_line and "\n" not in text[marker.end() :].strip()):
                lists[-1].append(marker)
                continue
        if opens_line or (lead.endswith(":") and marker[1] == "1"):
            lists.append([marker])
    characters = list(text)
    for markers in lists:
        first = markers[0]
        is_announced = text[: first.start()].rstrip(" ").endswith((":\n", ":\n\n"))
        is_one_number = re.match(r" +[\d.,]+ *(?:\n|\Z)", text[first.end() : first.end() + 40])
        if len(markers) > 1 or (is_announced and first[1] == "1") or is_one_number:
            for marker in markers:
                characters[marker.start() : marker.end()] = "\u2022".rjust(len(marker[0]))
    return "".join(characters)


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


def pattern_of(fact: Fact, value: str) -> re.Pattern[str]:
    return pattern_for(fact.spellings(value), _asks_for_a_version(fact.statement))


@lru_cache(maxsize=1024)
def _asks_for_a_version(statement: str) -> bool:
    return bool(_OF_A_VERSION.search(statement)) and not _OF_A_QUANTITY.search(statement)


@lru_cache(maxsize=1024)
def pattern_for(spellings: tuple[str, ...], is_version: bool = False) -> re.Pattern[str]:
    plain = (folded(normalised(spelling)).strip() for spelling in spellings)
    longest_first = sorted(filter(_PIECE.search, plain), key=len, reverse=True)
    patterns = [_whole(spelling, is_version) for spelling in longest_first]
    return re.compile("|".join(patterns) or "(?!)", re.I)


def _whole(spelling: str, is_version: bool) -> str:
    """Never part of a longer word or number."""
    if date := date_forms(spelling):
        return rf"(?<!{_LETTER})(?:{date}|{re.escape(spelling)})(?!{_LETTER})"
    moment = _DATE_AND_TIME.fullmatch(spelling.lower())
    if moment and (date := date_forms(moment[1])):
        date, time = rf"(?<!\w)(?:{date})(?!\d)", time_forms(moment[2])
        return rf"{date}[^\d.!?]{{1,12}}{time}|{time}[^\d.!?]{{1,16}}{date}"
    if money := money_forms(in_digits(spelling)):
        return money
    if len(spelling) <= 2 and spelling.isupper():  # "US" is not "us", and "C" is not "C#"
        return rf"(?<!{_LETTER})(?-i:{re.escape(spelling)})(?!{_LETTER}|[+#])"
    return _piece_by_piece(spelling, is_version or bool(_NAMED_VERSION.search(spelling)))


def _piece_by_piece(spelling: str, is_version: bool) -> str:
    """Spaces, hyphens and an article may come and go."""
    bare = in_digits(re.sub(r"^(?:the|an?) (?=\w)", "", spelling)).lower()
    pieces = list(_PIECE.finditer(bare))
    if len(pieces) > 1 and pieces[-1][0] == ".":
        pieces.pop()
    start, end = _start(pieces[0]), _end(pieces)
    if is_version and pieces[0]["number"] and "." in pieces[0][0]:  # "python3.10"
        start = rf"(?:{start}|(?<=[a-z]{{4}}))"
    if pieces[0][0] == "not":  # "isn't enabled" gives the value "not enabled"
        pieces.pop(0)
        start = r"(?:\bnot|n't)[- ]?(?:\w+ly |yet |been )?" if pieces else r"\bnot"
    gap = r"[-\s\u2013]{0,3}" if re.search(r"[-\s\u2013]{2}", spelling) else r"[-\s\u2013]?"
    body = gap.join(_forms(piece, is_version) for piece in pieces)
    ends_in_word = pieces and not pieces[-1].lastgroup and re.search(r"\b[a-z]{3,}\Z", spelling)
    return start + body + ("(?:e?s)?" if ends_in_word else "") + end


def _start(first: re.Match[str]) -> str:
    if first["time"]:  # a time has edges of its own
        return ""
    if first.lastgroup:
        return f"(?<!{_LETTER}){number_start()}"
    return f"(?<!{_LETTER})" if re.match(_LETTER, first[0]) else ""


def _end(pieces: list[re.Match[str]]) -> str:
    last = pieces[-1]
    if last["time"]:
        return ""
    if not last.lastgroup:
        return f"(?!{_LETTER})" if re.match(_LETTER, last[0][-1]) else ""
    is_code = len(pieces) > 1 and pieces[-2][0].isalpha()  # a unit may follow 10, but not db2
    return number_end() + (_UNIT if last["number"] and not is_code else "") + f"(?!{_LETTER})"


def _forms(piece: re.Match[str], is_version: bool) -> str:
    if time := piece["time"]:
        return time_forms(time)
    if version := piece["version"]:
        return version_forms(version, is_marked=True)
    if share := piece["share"]:
        return share_forms(share)
    if number := piece["number"]:
        has_parts = re.fullmatch(r"[1-9]\d*(?:\.\d+)*|0(?:\.\d+)+", number)
        if has_parts and (is_version or number.count(".") > 1):
            return version_forms(number, is_marked=False)
        if has_parts and "." in number:
            return rf"(?:{number_forms(number)}|v{re.escape(number)}(?!\d))"
        return number_forms(number)
    return _ALTERNATIVES.get(piece[0]) or re.sub("ss|ß", "(?:ss|ß)", re.escape(piece[0]))


def mentions(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    """Whole occurrences of a value or its aliases in normalised text.

    Where two values claim the same words, the longer has them: "Pro Plus" is no mention of "Pro".
    At equal length, as with the versions 3.1 and 3.10, only the exact spelling counts.
    """
    text = folded(text)
    if not (found := list(pattern_of(fact, value).finditer(text))):
        return []

    def claim(match: re.Match[str], owner: str) -> tuple[int, bool]:
        exact = [folded(spelling).lower() for spelling in fact.spellings(owner)]
        return len(match[0]), match[0].lower() in exact

    rivals: dict[int, tuple[int, bool]] = {}  # the strongest claim on each position
    for rival in set(fact.values) - {value}:
        for match in pattern_of(fact, rival).finditer(text):
            for position in range(*match.span()):
                rivals[position] = max(claim(match, rival), rivals.get(position, (0, False)))
    ours = [match for match in found if claim(match, value) > rivals.get(match.start(), (0, False))]
    return [match for match in ours if not _everyday_word(match, value)]


def values_in(text: str, fact: Fact) -> list[str]:
    text = normalised(text)
    return [value for value in fact.values if mentions(text, fact, value)]


def could_hold(text: str, fact: Fact) -> bool:
    """Whether any words of a text match either value, whatever they mean there."""
    text = folded(normalised(text))
    return any(pattern_of(fact, value).search(text) for value in fact.values)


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
            overlaps = pattern_of(fact, rival).search(folded(normalised(spelling)))
            if value == rival or (overlaps and values_in(spelling, fact) != [value]):
                raise InputError(
                    f"a judge could not tell from {spelling!r} whether {fact.seed!r} or "
                    f"{fact.new!r} is meant; give each value words of its own"
                )
    return fact
