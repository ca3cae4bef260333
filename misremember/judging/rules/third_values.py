"""Finds a value that is neither of the fact's two, as Tom is in "My brother is named Tom"."""

import re

from misremember.core.steps import BLANK, Fact
from misremember.judging.dates import MONTHS
from misremember.judging.numerals import NUMBER_WORD
from misremember.judging.rules.context import Context, context_of
from misremember.judging.rules.denials import denied
from misremember.judging.rules.owners import anchored, elsewhere
from misremember.judging.rules.templates import compiled
from misremember.judging.rules.topics import ROLES, Topic
from misremember.judging.spelling import folded, mentions

# "-4", "14:30", "3rd" or "twelve". "One" is more often a pronoun.
_NUMBER = rf"-?\d+(?:[.,:]\d+)*[a-z]{{0,3}}|(?i:(?!one)(?:{NUMBER_WORD}))"
_CALENDAR = rf"(?i:{MONTHS}|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
# Words that often stand where a value would, and are none: "It is unclear", "Dear Brother".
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
# After these, a capitalised word is a place or a thing, and not the name that was asked for.
_NOT_NAMING = r"in|on|at|the|an?|(?<!name )of|(?<!goes )by"


def third_value(text: str, fact: Fact, topic: Topic) -> re.Match[str] | None:
    text = folded(text)
    taken: set[int] = set()  # the places of the fact's own values
    for value in fact.values:
        for mention in mentions(text, fact, value):
            taken.update(range(*mention.span()))
    no_value = compiled(_NO_VALUE, topic.words.exact)
    seen = set()
    for candidate in re.finditer(rf"(?<![\w'\[])(?:{_shape(fact)})(?!\w)", text):
        word = candidate[0]
        if candidate.start() in taken or (no_value.fullmatch(word.lower()) and word != "May"):
            continue
        if fact.seed[0].isupper() and word[0].islower():
            continue
        at = context_of(candidate, fact, topic, "")
        if at in seen:  # a model caught in a loop
            continue
        seen.add(at)
        if not _fills_the_blank(word, at, fact):
            continue
        if not denied(at) and not elsewhere(at, word_before="", written=word):
            return candidate
    return None


def _fills_the_blank(word: str, at: Context, fact: Fact) -> bool:
    if fact.seed.islower() and not re.match(_NUMBER, fact.seed):
        return not _NOT_A_THING.fullmatch(word.lower()) and at.follows(_frame(fact))
    # At the start of a sentence any word has a capital, so it takes "Tom." or "Tom is my brother".
    if at.follows(r"(?:^|[.!?\n] ?)"):
        is_alone = not at.before and at.precedes(r"[.!]?\s*\Z")
        return is_alone or at.precedes(r"(?:,| is| was) (?:my|her|<owner>'s) <key>(?!'s)")
    return anchored(at) and not (at.topic.is_name and at.follows(_NOT_NAMING))


def _shape(fact: Fact) -> str:
    """A third value looks like the two: a date, a number, a plain word or a proper name."""
    if all(re.search(rf"\b{_CALENDAR}\b", value) for value in (fact.seed, fact.new)):
        return rf"(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?(?=[A-Z]){_CALENDAR}"
    if re.match(rf"\W?(?:{_NUMBER}|one)\b", fact.seed):
        return _NUMBER
    if fact.seed.islower():
        return r"[^\W\d_]{2,30}"
    return r"[^\W\d_a-z][^\W\d_]{1,30}"


def _frame(fact: Fact) -> str:
    """A plain word proves nothing by its looks, so it must follow the statement's own words.

    For "Mara always drinks ___", those are "always drink" or "always drinks".
    """
    before_blank = fact.statement.partition(BLANK)[0].lower()
    last_words = re.findall(r"[^\W_]+", before_blank)[1:][-2:]  # the first word is the subject
    patterns = [f"{word.removesuffix('s')}s?" if len(word) > 3 else word for word in last_words]
    frame = re.sub(r"^(?:is|was) ", "(?:is|was|am|i'm) ", " ".join(patterns))
    return rf"(?:{frame or '(?!)'}|favou?rite(?: \w+)? is|i prefer)(?: \w+ly)?(?: an?| the)?"
