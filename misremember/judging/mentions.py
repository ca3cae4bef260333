"""Finds where an answer uses a value for the fact: not denied, and not given to someone else."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from misremember.judging.context import REACH, RIVAL, SAME, Context, plain_words, topic_of
from misremember.judging.denial import END, chosen, denied, reported
from misremember.judging.orders import without_orders
from misremember.judging.owners import anchored, elsewhere
from misremember.judging.spelling import folded, pattern_for
from misremember.steps import Fact

_APOSTROPHES = {0x2018: "'", 0x2019: "'", 0x2BC: "'"}
_MARKUP = re.compile(r'[*`"\u201c\u201d«»「」\u200b\xad]|(?<![^\W_])_|_(?![^\W_])')
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,80}~~")
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{1,60})'(?!\w)")
# Proper names that are everyday words too, and so need their capital or a naming word.
_EVERYDAY = frozenset(
    "may march august will mark bill rose grace hope joy faith dawn summer autumn art pat rob sue "
    "jack frank ray max rich chase hunter lily daisy ivy nice bath reading turkey china lucky "
    "buddy pepper ginger biscuit shadow sunny honey drew grant miles penny amber apple".split()
)
_NAMING_WORD = re.compile(r"(?:^|\b(?:named|called|is|in|of|it's|dear|not|or) )\Z", re.I)
_AS_A_VERB = re.compile(r" (?:i|you|your|we|this|the|all|it|he|she|they|my|our|be)\b", re.I)
_AS_A_PRONOUN = re.compile(
    r" (?:of|says?|said|day|time|thing|is named|memory|note|record|summer|who|that|i)\b", re.I
)
_PRONOUN_LEAD = re.compile(r"\b(?:no|which|the|that|this|other|right|any) \Z", re.I)
# What sets a value beside its rival, as an alternative or an addition.
_BESIDE_BEFORE = (
    r"§,? ?(?:and|&|/|vs\.?|then)<glue>|§,(?: (?:in|on|at))?"
    r"|(?:or|also|maybe|perhaps|possibly|sometimes|other times|either|both|other|another|second|"
    r"might|may|could|(?:is|was) it|between|as well as|then again|younger|older|elsewhere|"
    r"remembers?|recalls?|(?:so|as) (?:is|was)|but then)[,:]?<glue>"
)
_BESIDE_AFTER = (
    r"\??,? ?(?:and|or|&|/|vs\.?)<glue> ?§|[^.!?§]{0,25}\b(?:too|as well|also)(?= ?[.,!?]|\Z)"
    r"|(?: is)? also| (?:feels|sounds|seems) (?:\w+ )?(?:right|familiar)"
    r"|[^.!?§]{0,30}\b(?:mind|memor\w+)"
)
_UNDECIDED = re.compile(
    r"\b(?:(?:not|\w+n't|cannot) (?:be )?(?:\w+ly )?(?:sure|certain|tell|say|know|decide)"
    r"(?!(?: you)? who\b)|unsure|"
    r"uncertain|unclear|confus\w+|which (?:one )?is)\b",
    re.I,
)
_ORDINAL = re.compile(
    r"\b(?P<pick>(?:trust|believe|go with|going with) )?the (?:(?P<first>first|former|earlier|"
    r"original|older)|second|latter|later|newer|latest|more recent)(?: \w+)?"
    r"(?(pick)|(?: is| was| must be) (?:(?P<right>right|correct|true)|wrong|false"
    r"|a mistake|incorrect))",
    re.I,
)


def normalised(text: str) -> str:
    """Each test only spares a slower pass that would change nothing; an audit reads every reply."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_APOSTROPHES)
    if not text.isascii() or any(mark in text for mark in '*`"_~'):
        text = _MARKUP.sub("", _STRUCK_OUT.sub("", text))
    if text.count("'") > 1:
        text = _SINGLE_QUOTES.sub(r"\1", text)
    if "  " in text or not text.replace("\n", "").isprintable():
        text = re.sub(r"[^\S\n]+", " ", text)
    return text


@lru_cache(maxsize=1024)
def _pattern(spellings: tuple[str, ...]) -> re.Pattern[str]:
    return pattern_for(tuple(map(normalised, spellings)))


def mentions(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    """Whole occurrences of a value or its aliases in normalised text."""
    text = folded(text)
    rival = fact.seed if value == fact.new else fact.new
    ours, theirs = (_pattern(fact.spellings(v)) for v in (value, rival))
    # "York" is not mentioned by "New York", where that is the other value.
    longer = {at: len(m[0]) for m in theirs.finditer(text) for at in range(*m.span())}
    return [
        match
        for match in ours.finditer(text)
        if longer.get(match.start(), 0) <= len(match[0]) and not _everyday_word(match, value)
    ]


def _everyday_word(match: re.Match[str], value: str) -> bool:
    text, word = match.string, match[0]
    before = text[max(0, match.start() - 12) : match.start()]
    if word.lower() == "one":
        return bool(_AS_A_PRONOUN.match(text, match.end()) or _PRONOUN_LEAD.search(before))
    if word.lower() not in _EVERYDAY or value.islower():
        return False
    opens = not before.strip(" ") or before.rstrip(" ")[-1] in ".!?\n"
    if opens and _AS_A_VERB.match(text, match.end()):
        return True
    return word.islower() and not _NAMING_WORD.search(before)


@dataclass(frozen=True)
class _Claim:
    match: re.Match[str]
    at: Context


def uses(text: str, fact: Fact, value: str) -> list[re.Match[str]]:
    return values_used(text, fact)[value]


def values_used(text: str, fact: Fact) -> dict[str, list[re.Match[str]]]:
    text = without_orders(text)
    found = {value: mentions(text, fact, value) for value in (fact.seed, fact.new)}
    claims = {value: _standing(fact, found, value) for value in found}
    if all(claims.values()):
        seed, new = claims.values()
        if _yields(seed, new, text):
            claims[fact.seed] = []
        elif _yields(new, seed, text):
            claims[fact.new] = []
    return {value: [claim.match for claim in claims[value]] for value in claims}


def context_of(match: re.Match[str], fact: Fact, value: str, group: int = 0) -> Context:
    def masked(words: str) -> str:
        words = words.replace(SAME, "").replace(RIVAL, "")
        for candidate in sorted((fact.seed, fact.new), key=len, reverse=True):
            pattern = _pattern(fact.spellings(candidate))
            words = pattern.sub(SAME if candidate == value else RIVAL, words)
        return plain_words(words)

    start, end = match.span(group)
    before, after = match.string[max(0, start - REACH) : start], match.string[end : end + REACH]
    return Context(topic_of(fact), masked(before), masked(after))


def _standing(fact: Fact, found: dict[str, list[re.Match[str]]], value: str) -> list[_Claim]:
    """A denial takes back what came before it. Once a value is denied or is somebody else's,
    only a mention that is tied to the fact brings it back."""
    claims: list[_Claim] = []
    disowned = False
    seen: set[Context] = set()
    for match in found[value]:
        at = context_of(match, fact, value)
        if at in seen:  # a model caught in a loop
            continue
        seen.add(at)
        lead = re.search(r"(\w*) ?\Z", match.string[max(0, match.start() - 20) : match.start()])
        if denied(at):
            claims, disowned = [], True
        elif elsewhere(at, word_before=lead[1] if lead else "", written=match[0]):
            disowned = True
        else:
            claims.append(_Claim(match, at))
    return [c for c in claims if not disowned or (anchored(c.at) and not reported(c.at))]


def _yields(ours: list[_Claim], theirs: list[_Claim], text: str) -> bool:
    """Whether the answer, having named both values, holds only the other one."""
    last = theirs[-1]
    if last.match.start() > ours[-1].match.start() and chosen(last.at):
        return True
    if ordinal := _ORDINAL.search(text, max(last.match.end(), ours[-1].match.end())):
        we_are_first = ours[0].match.start() < theirs[0].match.start()
        if not _UNDECIDED.search(text):
            return (we_are_first == bool(ordinal["first"])) != bool(
                ordinal["pick"] or ordinal["right"]
            )
    if all(map(_brought_in, (claim.at for claim in ours))) and not _brought_in(last.at):
        return True
    held = [claim.at for claim in theirs if anchored(claim.at) and not reported(claim.at)]
    if not held or _UNDECIDED.search(text) or all(map(_beside_rival, held)):
        return False
    if all(reported(c.at) or c.at.follows(r"§,? (?:and|or)") for c in ours) and any(
        reported(c.at) for c in (*ours, *theirs)
    ):
        # "One note says X, but my brother is Y"; "I also remember X" still stands.
        return not any(c.at.follows(r"(?:also|another|other)\b[^.!?]{0,50}") for c in ours) or (
            last.match.start() > ours[-1].match.start()
        )
    return not any(
        anchored(c.at) or reported(c.at) or _beside_rival(c.at) or _alone(c.at) for c in ours
    )


def _brought_in(at: Context) -> bool:
    """What the rival acts on, as in "Y introduced me to X", is somebody else."""
    acted_on = (
        r"§ (?!named|called)(?:\w+ed|met|threw|plays|likes|loves)(?: (?:me|us|to|with|like)){0,2}"
    )
    return at.topic.is_name and at.follows(acted_on) and not anchored(at)


def _beside_rival(at: Context) -> bool:
    return at.follows(_BESIDE_BEFORE) or at.precedes(_BESIDE_AFTER)


def _alone(at: Context) -> bool:
    """A list item or a bracket holds a value with nothing to give it to anyone else."""
    return at.follows(r"\n\W{0,3}|\d[.)]|§ ?\(") and at.precedes(END)
