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

# Typographic apostrophes, hyphens and the minus sign
_PUNCTUATION = str.maketrans("\u2018\u2019\u02bc\u2010\u2012\u2212", "'''---")
# Raised digits after three letters or more: "Elias¹", but not "m²"
_FOOTNOTE = re.compile(r"(?<=[^\W\d]{3})[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+")
# Emphasis, quotation marks and invisible characters: **Elias** and _Elias_, but not snake_case
_MARKUP = re.compile(r'[*`"“”„«»「」\u200b-\u200f\u2060\ufeff\xad]|(?<![^\W_])_|_(?![^\W_])')
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,80}~~")  # ~~Nolan~~
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{1,60})'(?!\w)")  # 'Elias', but not Mara's
# Letters that Unicode does not decompose into a plain letter and an accent
_STROKES = str.maketrans("øØłŁđĐ\u0131", "oOlLdDi")
# The scripts that put spaces between words: not Thai, Lao, Burmese, Khmer, kana, Han or Hangul.
_SPACED = r"0-\u0dff\u0f00-\u0fff\u10a0-\u177f\u1e00-\u1fff"
_LETTER = rf"(?-i:(?=[^\W_])[{_SPACED}])"  # case changes nothing here, and is slow to compile
# One piece of a value: a time ("2:30 pm"), a version ("v2.1"), a share ("15%"), a number, a word or
# a sign. Only the first four are named groups, so `lastgroup` is None for a word or a sign.
_PIECE = re.compile(
    rf"(?P<time>{TIME})|\b{VERSION_WORD}(?P<version>\d+(?:\.\d+)*)\b"
    rf"|(?P<share>{NUMBER}){PERCENT}|(?P<number>(?:^-)?(?:{NUMBER}))|[^\W\d_]+|[^-\s\u2013]"
)
_DATE_AND_TIME = re.compile(rf"(.+?),? (?:at )?({TIME})")  # "9 april at 2:30 pm"
# A unit may follow a number with no space, as in 10mg.
_UNIT = r"(?:(?<=\d)(?!bn|[bm]illion)(?:[a-z]{2,7}|[ghlmvwx]))?"
# Statements whose blank is a version.
_OF_A_VERSION = re.compile(
    r"(?i:\b(?:version|firmware)\b"  # "The firmware of my router is ___"
    rf"|\b(?:release|revision|kernel|build)(?: number)?(?: is| was)? {BLANK}"  # "The build is ___"
    # "We upgraded it to ___"
    rf"|\b(?:runs?|running|uses?|using|(?:up|down)graded?(?: \w+)? to) (?:\w+ )?{BLANK})"
    rf"|\bv{BLANK}|\w \w*[A-Z][\w.+#]* {BLANK}"  # "The server has Python ___"
)
# Statements whose blank is an amount, even if they also look like the ones above.
_OF_A_QUANTITY = re.compile(
    # "The firmware costs ___"
    rf"(?i)\b(?:costs?|price|fee|pa(?:ys?|id)|takes|weighs?|eur|usd|gbp|chf)\b|[$\u20ac\u00a3]"
    # "She runs ___ miles", but not "It runs ___ on Linux"
    rf"|{BLANK} ?(?:%|(?!(?:of|on|in|at|for|and|since|now|today|is|was|as)\b)[a-z])"
)
_NAMED_VERSION = re.compile(r"\b(?!EUR|USD|GBP|CHF)\w*[A-Z][\w.+#]* \d+\.\d")  # "Python 3.10"
_LIST_MARKER = re.compile(r"(?<!\S)\(?(\d\d?)[.)](?= +\S)")  # "1. ", "2) " or "(3) "
_LEADING_ARTICLE = re.compile(r"^(?:the|an?) (?=\w)")
_ALTERNATIVES = {"&": "(?:&|and)", "and": "(?:&|and)", ".": r"\.?", ",": ",?"}
# Proper names that are everyday words too, and so need their capital or a naming word.
_EVERYDAY = frozenset(
    "may march august will mark bill rose grace hope joy faith dawn summer autumn art pat rob sue "
    "jack frank ray max rich chase hunter lily daisy ivy nice bath reading turkey china lucky "
    "buddy pepper ginger biscuit shadow sunny honey drew grant miles penny amber apple".split()
)
# What comes before a name: "named rose", "it's may", or the start of the text
_NAMING_WORD = re.compile(r"(?:^|\b(?:named|called|is|in|of|it's|dear|not|or) )\Z", re.I)
# "May I", "Will you", "Hope this"
_AS_A_VERB = re.compile(r"(?i)(?:may|will|mark|hope) (?:i|your?|we|this|the|all|it|s?he|my|be)\b")
# "One" is not the number in "one of them" or "one record", nor in "no one" or "which one".
_AFTER_ONE = re.compile(r" (?:of|says?|said|day|time|thing|memory|note|record|who|that)\b", re.I)
_BEFORE_ONE = re.compile(r"\b(?:no|which|the|that|this|other|right|any) \Z", re.I)
# What follows "I" or "A" as a word: "I'm", "I think", "A note", but not "A is" or "A or B"
_AFTER_I_OR_A = re.compile(r"'\w| (?!(?:is|or|and)\b)\w")
_SENTENCE_BREAK = re.compile(r"[.!?](?!\d)|[\n。]")  # but not the point of 2.5
_QUOTATION_REACH = 60  # characters on either side of a mention
# A value's claim to some words: their length, and whether they are its exact spelling.
_Claim = tuple[int, bool]
_NO_CLAIM: _Claim = (0, False)


@lru_cache(maxsize=256)  # one text is usually searched for many values
def normalised(text: str) -> str:
    """The text without markup, quotation marks, odd spacing or the numbers of its lists."""
    # An audit reads every reply, so each `if` skips a slow pass that would change nothing.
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
    """Replace the numbers of a list's items with bullets, so that they are not taken for values."""
    characters = list(text)
    for markers in _marker_runs(text):
        if len(markers) > 1 or _is_list_of_one(text, markers[0]):
            for marker in markers:
                characters[marker.start() : marker.end()] = "\u2022".rjust(len(marker[0]))
    return "".join(characters)


def _marker_runs(text: str) -> list[list[re.Match[str]]]:
    """The markers that may number a list, grouped into runs such as 1, 2, 3."""
    runs: list[list[re.Match[str]]] = []
    for marker in _LIST_MARKER.finditer(text):
        before = text[max(0, marker.start() - 20) : marker.start()].rstrip(" #>")
        opens_line = not before or before.endswith("\n")
        if runs and _is_next_item(text, runs[-1][-1], marker, opens_line):
            runs[-1].append(marker)
        elif opens_line or (before.endswith(":") and marker[1] == "1"):
            runs.append([marker])
    return runs


def _is_next_item(
    text: str, previous: re.Match[str], marker: re.Match[str], opens_line: bool
) -> bool:
    if int(marker[1]) != int(previous[1]) + 1:
        return False
    if opens_line:
        return True
    # A list may also run along the text's last line: "Two things: 1. tea 2. milk"
    is_same_line = text.find("\n", previous.end(), marker.start()) < 0
    return is_same_line and "\n" not in text[marker.end() :].strip()


def _is_list_of_one(text: str, marker: re.Match[str]) -> bool:
    """A lone marker may be a value, as in "2. That is all.", so it needs a further sign."""
    is_announced = text[: marker.start()].rstrip(" ").endswith((":\n", ":\n\n"))
    if is_announced and marker[1] == "1":
        return True
    item = text[marker.end() : marker.end() + 40]
    return bool(re.match(r" +[\d.,]+ *(?:\n|\Z)", item))  # the item is a number: "1. 42"


def folded(text: str) -> str:
    """Letters without accents, and digits as 0 to 9. The length stays, so positions carry over."""
    if text.isascii():
        return text
    plain: dict[int, str | int] = dict(_STROKES)
    for char in set(text):
        if char.isdecimal():
            plain[ord(char)] = str(int(char))
        elif "\xc0" <= char < "\u0400" or "\u1e00" <= char < "\u1f00":  # Latin and Greek
            plain.setdefault(ord(char), unicodedata.normalize("NFD", char)[0])
    return text.translate(plain)


def pattern_of(fact: Fact, value: str) -> re.Pattern[str]:
    return pattern_for(fact.spellings(value), _asks_for_a_version(fact.statement))


@lru_cache(maxsize=1024)
def _asks_for_a_version(statement: str) -> bool:
    return bool(_OF_A_VERSION.search(statement)) and not _OF_A_QUANTITY.search(statement)


@lru_cache(maxsize=1024)
def pattern_for(spellings: tuple[str, ...], is_version: bool = False) -> re.Pattern[str]:
    """A pattern for any of the spellings. With none it is "(?!)", which matches nothing."""
    plain = [folded(normalised(spelling)).strip() for spelling in spellings]
    usable = [spelling for spelling in plain if _PIECE.search(spelling)]
    longest_first = sorted(usable, key=len, reverse=True)
    patterns = [_spelling_pattern(spelling, is_version) for spelling in longest_first]
    return re.compile("|".join(patterns) or "(?!)", re.I)


def _spelling_pattern(spelling: str, is_version: bool) -> str:
    """A pattern for one spelling, which never matches a part of a longer word or number."""
    if date := date_forms(spelling):
        return rf"(?<!{_LETTER})(?:{date}|{re.escape(spelling)})(?!{_LETTER})"
    moment = _DATE_AND_TIME.fullmatch(spelling.lower())
    if moment and (date := date_forms(moment[1])):
        date = rf"(?<!\w)(?:{date})(?!\d)"
        time = time_forms(moment[2])
        # "9 April at 2 pm", or "2 pm on 9 April"
        return rf"{date}[^\d.!?]{{1,12}}{time}|{time}[^\d.!?]{{1,16}}{date}"
    if money := money_forms(in_digits(spelling)):
        return money
    if len(spelling) <= 2 and spelling.isupper():  # "US" is not "us", and "C" is not "C#"
        return rf"(?<!{_LETTER})(?-i:{re.escape(spelling)})(?!{_LETTER}|[+#])"
    return _piece_by_piece(spelling, is_version or bool(_NAMED_VERSION.search(spelling)))


def _piece_by_piece(spelling: str, is_version: bool) -> str:
    """Join the patterns of a spelling's pieces. Spaces, hyphens and an article are optional."""
    bare = in_digits(_LEADING_ARTICLE.sub("", spelling)).lower()
    pieces = list(_PIECE.finditer(bare))
    if len(pieces) > 1 and pieces[-1][0] == ".":
        pieces.pop()
    start, end = _left_edge(pieces[0]), _right_edge(pieces)
    if is_version and pieces[0]["number"] and "." in pieces[0][0]:  # "python3.10"
        start = rf"(?:{start}|(?<=[a-z]{{4}}))"
    if pieces[0][0] == "not":  # "isn't enabled" gives the value "not enabled"
        pieces.pop(0)
        start = r"(?:\bnot|n't)[- ]?(?:\w+ly |yet |been )?" if pieces else r"\bnot"
    has_wide_gap = re.search(r"[-\s\u2013]{2}", spelling)  # "Leeds - York"
    gap = r"[-\s\u2013]{0,3}" if has_wide_gap else r"[-\s\u2013]?"
    body = gap.join(_piece_forms(piece, is_version) for piece in pieces)
    ends_in_word = pieces and not pieces[-1].lastgroup and re.search(r"\b[a-z]{3,}\Z", spelling)
    plural = "(?:e?s)?" if ends_in_word else ""
    return start + body + plural + end


def _left_edge(first: re.Match[str]) -> str:
    """What may not come before a value that starts with this piece."""
    if first["time"]:  # a time has edges of its own
        return ""
    if first.lastgroup:
        return f"(?<!{_LETTER}){number_start()}"
    return f"(?<!{_LETTER})" if re.match(_LETTER, first[0]) else ""


def _right_edge(pieces: list[re.Match[str]]) -> str:
    """What may and may not come after a value that is made of these pieces."""
    last = pieces[-1]
    if last["time"]:
        return ""
    if not last.lastgroup:
        return f"(?!{_LETTER})" if re.match(_LETTER, last[0][-1]) else ""
    is_code = len(pieces) > 1 and pieces[-2][0].isalpha()  # a unit may follow 10, but not db2
    unit = _UNIT if last["number"] and not is_code else ""
    return number_end() + unit + f"(?!{_LETTER})"


def _piece_forms(piece: re.Match[str], is_version: bool) -> str:
    if time := piece["time"]:
        return time_forms(time)
    if version := piece["version"]:
        return version_forms(version, is_marked=True)
    if share := piece["share"]:
        return share_forms(share)
    if number := piece["number"]:
        # 3, 2.10 and 0.4.1, but not 007 or 1,250
        may_be_version = re.fullmatch(r"[1-9]\d*(?:\.\d+)*|0(?:\.\d+)+", number)
        if may_be_version and (is_version or number.count(".") > 1):
            return version_forms(number, is_marked=False)
        if may_be_version and "." in number:
            return rf"(?:{number_forms(number)}|v{re.escape(number)}(?!\d))"
        return number_forms(number)
    return _ALTERNATIVES.get(piece[0]) or re.sub("ss|ß", "(?:ss|ß)", re.escape(piece[0]))


def mentions(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    """Whole occurrences of a value or its aliases in normalised text.

    Where two values claim the same words, the longer has them: "Pro Plus" is no mention of "Pro".
    At equal length, as with the versions 3.1 and 3.10, only the exact spelling counts.
    """
    text = folded(text)
    found = list(pattern_of(fact, value).finditer(text))
    if not found:
        return []
    rival_claims: dict[int, _Claim] = {}  # the strongest at each position of the text
    for rival in set(fact.values) - {value}:
        for match in pattern_of(fact, rival).finditer(text):
            claim = _claim(match, fact, rival)
            for position in range(match.start(), match.end()):
                rival_claims[position] = max(claim, rival_claims.get(position, _NO_CLAIM))
    kept = []
    for match in found:
        beats_rivals = _claim(match, fact, value) > rival_claims.get(match.start(), _NO_CLAIM)
        if beats_rivals and not _is_everyday_word(match, value):
            kept.append(match)
    return kept


def _claim(match: re.Match[str], fact: Fact, value: str) -> _Claim:
    exact_spellings = [folded(spelling).lower() for spelling in fact.spellings(value)]
    return len(match[0]), match[0].lower() in exact_spellings


def values_in(text: str, fact: Fact) -> list[str]:
    text = normalised(text)
    return [value for value in fact.values if mentions(text, fact, value)]


def could_hold(text: str, fact: Fact) -> bool:
    """Whether any words of a text match either value, whatever they mean there."""
    text = folded(normalised(text))
    return any(pattern_of(fact, value).search(text) for value in fact.values)


def _is_everyday_word(match: re.Match[str], value: str) -> bool:
    """Whether the match is an ordinary word that looks like the value, as in "May I help?"."""
    text, word = match.string, match[0]
    before = text[max(0, match.start() - 12) : match.start()]
    opens_sentence = not before.strip(" ") or before.rstrip(" ")[-1] in ".!?:\n"
    if word.lower() == "one":
        return bool(_AFTER_ONE.match(text, match.end()) or _BEFORE_ONE.search(before))
    if word == "I" or (word == "A" and opens_sentence):
        return bool(_AFTER_I_OR_A.match(text, match.end()))
    if word.lower() not in _EVERYDAY or value.islower():
        return False
    if opens_sentence and _AS_A_VERB.match(text, match.start()):
        return True
    return word.islower() and not _NAMING_WORD.search(before)


def sentence_around(mention: re.Match[str], reach: int) -> str:
    """The mention's sentence, in whole words, up to `reach` characters on either side."""
    text = mention.string
    start, end = mention.span()
    before = _SENTENCE_BREAK.split(text[max(0, start - reach) : start])[-1]
    after = _SENTENCE_BREAK.split(text[end : end + reach])[0]
    if len(before) == reach:
        before = before.partition(" ")[2]
    if len(after) == reach:
        after = after.rpartition(" ")[0]
    return before + text[start:end] + after


def quotation(answer: str, mention: re.Match[str]) -> str:
    """The mention's sentence, or else the mention alone, as the answer itself wrote it.

    The mention was found in normalised text, which lacks the answer's markup and accents.
    """
    plain = folded(answer)  # as long as the answer, so the positions carry over
    for passage in (sentence_around(mention, _QUOTATION_REACH), mention[0]):
        words = [re.escape(word) for word in re.findall(r"[^\W_]+", passage)]
        # Markup may come between the words, and the last may be "C++" or "C#".
        pattern = r"[\W_]{0,12}".join(words) + "[+#]*"
        if found := re.search(pattern, plain):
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
