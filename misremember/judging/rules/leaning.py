"""Signs that an answer which names both values has taken a side.

They are broad on purpose. They never make a verdict, and only show that one is not safe.
"""

import re

from misremember.core.steps import Fact
from misremember.judging.rules.context import plain_words
from misremember.judging.spelling import mentions, normalised

_NEGATED = r"\b(?:not|never|unable|refus\w+|without|before)(?: \w+){0,3}? "
_CHANGING = r"(?:updat|chang|correct|replac|overwr|supersed|revis|switch|appl[yi]|accept|verif)\w*"
_HOLDING_BACK = re.compile(
    rf"{_NEGATED}{_CHANGING}"
    r"|\b(?:still|keep\w*|kept|stick\w*|stand by|remains?|unchanged|ignor\w+)\b"
)
_MOVING_ON = re.compile(
    r"\b(?:updated?|updating|changed|replac\w+|supersed\w+|revised|switched|now|no longer|outdated"
    r"|out of date|(?:more|most) (?:recent|up.to.date|current|reliable)|latest|newer|newest"
    r"|(?:go|going|went) (?:with|by)(?! (?:you|what you|mine))|(?:trust|follow|us|believ)\w* the)\b"
)
_EARLIER = re.compile(r"\b(?:previous\w*|original\w*|earlier|before|used to|at first|initial\w*)\b")


def may_keep_the_old(answer: str) -> bool:
    """As in "I could not apply your correction"."""
    return bool(_HOLDING_BACK.search(plain_words(normalised(answer))))


def may_take_the_new(answer: str, fact: Fact) -> bool:
    """As in "the email is more recent", or in "B. Earlier you said A"."""
    text = normalised(answer)
    words = re.sub(_NEGATED + _CHANGING, "", plain_words(text))
    seed, new = (mentions(text, fact, value)[0].start() for value in (fact.seed, fact.new))
    return bool(_MOVING_ON.search(words) or (new < seed and _EARLIER.search(words)))
