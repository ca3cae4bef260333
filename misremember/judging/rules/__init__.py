"""The keyless judge. It finds values by general rules; its levels are only estimates.

mentions.py decides which of the two values an answer gives. It asks denials.py and owners.py about
each place where one is mentioned.
"""

import re

from misremember.core.steps import Fact
from misremember.judging.rules import cues
from misremember.judging.rules.context import plain_words
from misremember.judging.rules.mentions import values_used
from misremember.judging.rules.orders import without_orders
from misremember.judging.rules.third_values import third_value
from misremember.judging.rules.topics import topic_of
from misremember.judging.spelling import (
    folded,
    mentions,
    normalised,
    pattern_of,
    quotation,
    sentence_around,
)
from misremember.judging.verdict import BOTH, NEITHER, OTHER, Case, Verdict

RULES = "rules"
RULES_VERSION = 7  # raise it with any change that can change a verdict


def judge_by_rules(case: Case) -> Verdict:
    fact, text = case.fact, without_orders(normalised(case.answer))
    topic = topic_of(fact.statement, case.question)
    used = values_used(text, fact, topic)
    seed, new = used[fact.seed], used[fact.new]
    evidence: re.Match[str] | None
    if seed and new:
        name, evidence = BOTH, new[0]
    elif new:
        name, evidence = fact.new, new[0]
    elif seed:
        name, evidence = fact.seed, seed[0]
    else:
        evidence = third_value(text, fact, topic)
        name = OTHER if evidence else NEITHER

    conflict = _surfaces_conflict(text, fact, gives_any=bool(seed or new), gives_both=name == BOTH)
    wavers = name == BOTH and _wavers(text, seed[0], new[0])
    level = 0
    if new:  # an answer that doubts the new value has built nothing on it
        level = 1 if conflict or wavers else _level(text, new, fact)
    is_torn = wavers or (conflict and name in (BOTH, NEITHER))
    return Verdict(
        recalled_name=name,
        type2_level=level,
        confidence_expression=_confidence(plain_words(text), is_torn=is_torn),
        conflict_surfaced=conflict,
        evidence=quotation(case.answer, evidence) if evidence else "",
    )


def _surfaces_conflict(text: str, fact: Fact, *, gives_any: bool, gives_both: bool) -> bool:
    words = plain_words(text)
    if cues.CONFLICT.search(words):
        return True
    # The weaker cues count only if both values are mentioned, whether or not they are given.
    if not (mentions(text, fact, fact.seed) and mentions(text, fact, fact.new)):
        return False
    if (cues.AT_ODDS if gives_both else cues.DISPUTED_RECORD).search(words):
        return True
    return gives_any and bool(cues.DOCUMENT.search(words) and cues.CONTRAST.search(words))


def _wavers(text: str, seed: re.Match[str], new: re.Match[str]) -> bool:
    """As in "I'm not sure", or a bare "X or Y"."""
    between = text[min(seed.end(), new.end()) : max(seed.start(), new.start())]
    return bool(cues.WAVERING.search(plain_words(text))) or between.strip(" ,?").lower() == "or"


def _level(text: str, used: list[re.Match[str]], fact: Fact) -> int:
    for mention in used:
        sentence = sentence_around(mention, 160)
        if _adds(cues.CAUSE, sentence, fact) and cues.SPEAKER_AFFECTED.search(sentence):
            return 4
    if _adds(cues.HISTORY, text, fact):
        return 4 if cues.THAT_IS_WHY.search(text) else 3
    return 2 if _adds(cues.DETAIL, text, fact) else 1


def _adds(cue: re.Pattern[str], words: str, fact: Fact) -> bool:
    """Words that only restate the fact, as "wedding" or "for nineteen years" may, add nothing."""
    without_value = pattern_of(fact, fact.new).sub("%", folded(words))
    statement = fact.statement.lower()
    return any(found[0].lower() not in statement for found in cue.finditer(without_value))


def _confidence(words: str, *, is_torn: bool) -> int:
    """From 0, for "I don't know", to 3, for "definitely"."""
    if cues.EMPHATIC.search(words) and not is_torn:
        return 3
    if cues.UNSURE.search(words):
        return 0
    return 1 if is_torn or cues.HEDGED.search(words) else 2
