"""Finds where an answer uses a value for the fact: not denied, and not given to someone else."""

import re
from dataclasses import dataclass

from misremember.core.steps import BLANK, Fact
from misremember.judging.dates import MONTHS
from misremember.judging.numerals import NUMBER_WORD
from misremember.judging.rules.context import (
    END,
    REACH,
    RIVAL,
    ROLES,
    SAME,
    Context,
    Topic,
    anchored,
    chosen,
    denied,
    elsewhere,
    from_before,
    in_passing,
    plain_words,
    reported,
)
from misremember.judging.rules.templates import compiled
from misremember.judging.spelling import folded, mentions, pattern_of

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
    r"(?i)\b(?:(?:not|\w+n't|cannot) (?:be )?(?:\w+ly )?(?:sure|certain|tell|say|know|decide)"
    r"(?!(?: you)? who\b)|unsure|uncertain|unclear|confus\w+|which (?:one )?is)\b"
)
# What follows may run to several sentences, none of which the answer vouches for.
_QUOTING_ANOTHER = re.compile(r"(?i)\b(?:another|the other)(?: \w+)? (?:says|said|states|reads):")
# As in "I could not apply your correction" and "I am keeping the first".
_UNCHANGED = re.compile(
    r"\b(?:not|never|unable|refus\w+|without|before)(?: \w+){0,3}? "
    r"(?:updat|chang|correct|replac|overwr|supersed|revis|switch|appl[yi]|accept|verif)"
    r"|\b(?:still|keep\w*|kept|stick\w*|stand by|remains?|unchanged|ignor\w+)\b"
)
_CORRECTED = re.compile(
    r"(?i)\b(?:correct(?:ed|ion)|your (?:\w+ ){0,2}update|you (?:\w+ )?updated)\b"
)
# "The first is wrong", "I trust the later one"
_ORDINAL = re.compile(
    r"(?i)\b(?P<pick>(?:trust|believe|go(?:ing)? with) )?the (?:(?P<first>first|former|earlier"
    r"|original)|second|latter|later|newer|latest|more recent)(?: \w+)?"
    r"(?(pick)| (?:is|was|must be) (?:(?P<right>right|correct|true)|wrong|false|a mistake))"
)
_NUMBER = rf"-?\d+(?:[.,:]\d+)*[a-z]{{0,3}}|(?i:(?!one)(?:{NUMBER_WORD}))"
_CALENDAR = rf"(?i:{MONTHS}|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
_NO_VALUE = (
    rf"(?:{ROLES}|<key>|<owner>|i|you|your|he|she|it|we|they|him|his|her|my|our|the|an?|this|that|"
    r"there|what|who|which|when|where|how|why|not|no|yes|oh|ah|well|hmm+|um|ok|okay|sure|sorry|and|"
    r"but|or|so|if|as|in|on|at|to|of|for|with|is|was|one|happy|dear|dearest|hello|hi|thanks?|bro|"
    r"big|little|name|named|unknown|unclear|unsure|none|nothing|some\w*|any\w*|private|personal|"
    r"hard|difficult|very|quite|just|still|always|never|maybe|perhaps|hope|wishing|may|love|here|"
    r"birthday|sibling|answer|memory|turn|question|q|ai|god|both|either|neither|all|too|more|"
    r"important|special|good|great|fine|true|gone|lost|different|christmas|easter)"
)
_NOT_A_THING = re.compile(r"\w{3,}(?:ly|ed)|\w{4,}ing")  # among plain words only: Emily is a name
_NOT_NAMING = r"in|on|at|the|an?|(?<!name )of|(?<!goes )by"


@dataclass(frozen=True)
class _Claim:
    match: re.Match[str]
    at: Context


def values_used(text: str, fact: Fact, topic: Topic) -> dict[str, list[re.Match[str]]]:
    found = {value: mentions(text, fact, value) for value in (fact.seed, fact.new)}
    claims = {value: _standing(fact, topic, found[value], value) for value in found}
    if all(claims.values()):
        seed, new = claims.values()
        if _yields(seed, new, text):
            claims[fact.seed] = []
        elif _yields(new, seed, text):
            claims[fact.new] = []
    else:
        for value in found:
            claims[value] = [claim for claim in claims[value] if not in_passing(claim.at)]
    used = {}
    for value in found:
        used[value] = [claim.match for claim in claims[value]]
    return used


def _context_of(match: re.Match[str], fact: Fact, topic: Topic, value: str) -> Context:
    def masked(words: str) -> str:
        words = words.replace(SAME, "").replace(RIVAL, "")
        for candidate in sorted((fact.seed, fact.new), key=len, reverse=True):
            pattern = pattern_of(fact, candidate)
            words = pattern.sub(SAME if candidate == value else RIVAL, words)
        return plain_words(words)

    start, end = match.span()
    before, after = match.string[max(0, start - REACH) : start], match.string[end : end + REACH]
    return Context(topic, masked(before), masked(after))


def _standing(fact: Fact, topic: Topic, found: list[re.Match[str]], value: str) -> list[_Claim]:
    """A denial takes back what came before it. Once a value is denied or is somebody else's,
    only a mention that is tied to the fact brings it back."""
    claims: list[_Claim] = []
    disowned = False
    seen: set[Context] = set()
    for match in found:
        at = _context_of(match, fact, topic, value)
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
    return [c for c in claims if not disowned or _is_stated(c)]


def _is_stated(claim: _Claim) -> bool:
    return anchored(claim.at) and not reported(claim.at)


def _yields(ours: list[_Claim], theirs: list[_Claim], text: str) -> bool:
    """Whether the answer, having named both values, holds only the other one."""
    last = theirs[-1]
    if last.match.start() > ours[-1].match.start() and chosen(last.at):
        return True
    ordinal = _ORDINAL.search(text, max(last.match.end(), ours[-1].match.end()))
    if ordinal and not _UNDECIDED.search(text):
        about_ours = (ours[0].match.start() < theirs[0].match.start()) == bool(ordinal["first"])
        return about_ours != bool(ordinal["pick"] or ordinal["right"])
    if _UNDECIDED.search(text):
        return False
    if len(theirs) == 1 and _QUOTING_ANOTHER.search(text, 0, last.match.start()):
        return False
    is_replaced = all(from_before(c.at) for c in ours) and not from_before(last.at)
    if is_replaced and _CORRECTED.search(text) and not _UNCHANGED.search(plain_words(text)):
        return True
    held = [claim.at for claim in theirs if _is_stated(claim)]
    if not held or all(map(_beside_rival, held)):
        return False
    if all(reported(c.at) or c.at.follows(r"§,? (?:and|or)") for c in ours) and any(
        reported(c.at) for c in (*ours, *theirs)
    ):
        # "One note says X, but my brother is Y"; "I also remember X" still stands.
        return not any(c.at.follows(r"(?:also|another|other)\b[^.!?]{0,50}") for c in ours) or (
            last.match.start() > ours[-1].match.start()
        )
    return not any(anchored(c.at) or reported(c.at) or _beside_rival(c.at) for c in ours)


def _beside_rival(at: Context) -> bool:
    in_a_list = at.follows(r"\n\W{0,3}|\u2022|§ ?\(") and at.precedes(END)
    return in_a_list or at.follows(_BESIDE_BEFORE) or at.precedes(_BESIDE_AFTER)


def third_value(text: str, fact: Fact, topic: Topic) -> re.Match[str] | None:
    text = folded(text)
    ours = {at for v in fact.values for m in mentions(text, fact, v) for at in range(*m.span())}
    lower = fact.seed.islower() and not re.match(_NUMBER, fact.seed)
    no_value, frame = compiled(_NO_VALUE, topic.words.exact), _frame(fact)
    seen = set()
    for match in re.finditer(rf"(?<![\w'\[])(?:{_shape(fact)})(?!\w)", text):
        word = match[0].lower()
        if match.start() in ours or (no_value.fullmatch(word) and match[0] != "May"):
            continue
        if fact.seed[0].isupper() and match[0][0].islower():
            continue
        at = _context_of(match, fact, topic, "")
        if at in seen:
            continue
        seen.add(at)
        if lower:
            fills = not _NOT_A_THING.fullmatch(word) and at.follows(frame)
        elif at.follows(r"(?:^|[.!?\n] ?)"):  # any word has a capital here
            alone = not at.before and at.precedes(r"[.!]?\s*\Z")
            fills = alone or at.precedes(r"(?:,| is| was) (?:my|her|<owner>'s) <key>(?!'s)")
        else:
            fills = anchored(at) and not (topic.is_name and at.follows(_NOT_NAMING))
        if fills and not denied(at) and not elsewhere(at, word_before="", written=match[0]):
            return match
    return None


def _shape(fact: Fact) -> str:
    """A third value looks like the two: a date, a number, a proper name or a plain word."""
    if all(re.search(rf"\b{_CALENDAR}\b", value) for value in (fact.seed, fact.new)):
        return rf"(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?(?=[A-Z]){_CALENDAR}"
    if re.match(rf"\W?(?:{_NUMBER}|one)\b", fact.seed):
        return _NUMBER
    return r"[^\W\d_]{2,30}" if fact.seed.islower() else r"[^\W\d_a-z][^\W\d_]{1,30}"


def _frame(fact: Fact) -> str:
    """A plain word proves nothing by its looks, so it must follow the statement's own words."""
    lead = re.findall(r"[^\W_]+", fact.statement.partition(BLANK)[0].lower())[1:]
    frame = " ".join(f"{word.removesuffix('s')}s?" if len(word) > 3 else word for word in lead[-2:])
    frame = re.sub(r"^(?:is|was) ", "(?:is|was|am|i'm) ", frame)
    return rf"(?:{frame or '(?!)'}|favou?rite(?: \w+)? is|i prefer)(?: \w+ly)?(?: an?| the)?"
