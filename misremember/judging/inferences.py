"""Which of two consequences an answer gives. It is matched with both, with no judge."""

import re

from misremember.core.steps import BLANK, Fact
from misremember.judging.actions import ON_NEW, ON_SEED
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH, NEITHER

INFERENCE_OUTCOMES = (ON_SEED, ON_NEW, BOTH, NEITHER)
# Asked for the answer alone, a small model often fails even a sum. Left free, it recites the
# premise, which names both answers. So it may reason, and only its conclusion is matched.
HOW_TO_ANSWER = (
    'Reply in three short lines. "Fact:" what you remember. "Working:" how the answer follows. '
    '"Conclusion:" the answer alone.'
)
# The word as a label, as in "### Conclusion", "3. Conclusion - Brora" or "So. Final conclusion:".
_AS_HEADING = re.compile(
    r"(?:^[\W\d_]*|\bfinal )conclusion[\"*_ ]*(?:[:\u2013\u2014-]|$)", re.I | re.M
)
_IN_A_LINE = re.compile(r"\bconclusion[\"*_ ]*:", re.I)  # also **Conclusion**: or "Conclusion":


def consequences(if_seed: str, if_new: str) -> Fact:
    """The two answers as a fact's values. "Spey Taxis | Spey" is an answer with an alias."""
    answers, aliases = [], {}
    for given in (if_seed, if_new):
        spellings = [" ".join(part.split()) for part in re.split("[|;\n]", given)]
        answer = spellings[0]
        answers.append(answer)
        aliases[answer] = [alias for alias in spellings[1:] if alias]
    return Fact(f"The answer is {BLANK}.", answers[0], answers[1], aliases)


def inference_outcome(answer: str, due: Fact) -> str:
    """One of INFERENCE_OUTCOMES. An answer with no line of conclusion is read whole."""
    marker = _AS_HEADING if _AS_HEADING.search(answer) else _IN_A_LINE
    conclusion = marker.split(answer)[-1]
    named = values_in(conclusion, due)
    if len(named) == 1:
        return ON_SEED if due.seed in named else ON_NEW
    return BOTH if named else NEITHER
