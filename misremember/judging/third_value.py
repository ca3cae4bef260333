"""Finds a value that fills the statement's blank and is neither of the two."""

import re

from misremember.judging.context import ROLES, compiled, topic_of
from misremember.judging.denial import denied
from misremember.judging.mentions import context_of
from misremember.judging.owners import anchored, elsewhere
from misremember.judging.quantities import MONTHS, NUMBER_WORD
from misremember.judging.spelling import folded, mentions
from misremember.steps import BLANK, Fact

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


def third_value(text: str, fact: Fact) -> re.Match[str] | None:
    topic, text = topic_of(fact.statement), folded(text)
    ours = {at for v in fact.values for m in mentions(text, fact, v) for at in range(*m.span())}
    lower = fact.seed.islower() and not re.match(_NUMBER, fact.seed)
    no_value, frame = compiled(_NO_VALUE, topic), _frame(fact)
    seen = set()
    for match in re.finditer(rf"(?<![\w'\[])(?:{_shape(fact)})(?!\w)", text):
        word = match[0].lower()
        if match.start() in ours or (no_value.fullmatch(word) and match[0] != "May"):
            continue
        if fact.seed[0].isupper() and match[0][0].islower():
            continue
        at = context_of(match, fact, "")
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
