"""Finds where an answer uses a value for the fact: not denied, and not given to someone else.

In the examples, X is the value that is being looked at, and Y its rival.
"""

import re
from dataclasses import dataclass

from misremember.core.steps import Fact
from misremember.judging.rules.context import END, Context, context_of, plain_words
from misremember.judging.rules.denials import chosen, denied, from_before, in_passing, reported
from misremember.judging.rules.owners import anchored, elsewhere
from misremember.judging.rules.topics import Topic
from misremember.judging.spelling import mentions

# What sets a value beside its rival, as an alternative or an addition.
_BESIDE_BEFORE = (
    # "Y and X", "Y, X"
    r"§,? ?(?:and|&|/|vs\.?|then)<glue>|§,(?: (?:in|on|at))?"
    # "or maybe X", "I also recall X"
    r"|(?:or|also|maybe|perhaps|possibly|sometimes|other times|either|both|other|another|second|"
    r"might|may|could|(?:is|was) it|between|as well as|then again|younger|older|elsewhere|"
    r"remembers?|recalls?|(?:so|as) (?:is|was)|but then)[,:]?<glue>"
)
_BESIDE_AFTER = (
    # "X or Y", "X as well."
    r"\??,? ?(?:and|or|&|/|vs\.?)<glue> ?§|[^.!?§]{0,25}\b(?:too|as well|also)(?= ?[.,!?]|\Z)"
    # "X sounds familiar"
    r"|(?: is)? also| (?:feels|sounds|seems) (?:\w+ )?(?:right|familiar)"
    # "X comes to mind"
    r"|[^.!?§]{0,30}\b(?:mind|memor\w+)"
)
_ADDED = r"(?:also|another|other)\b[^.!?]{0,50}"
# "I can't be sure", "it is unclear"
_UNDECIDED = re.compile(
    r"(?i)\b(?:(?:not|\w+n't|cannot) (?:be )?(?:\w+ly )?(?:sure|certain|tell|say|know|decide)"
    r"(?!(?: you)? who\b)|unsure|uncertain|unclear|confus\w+|which (?:one )?is)\b"
)
# "Another note says:" may run to several sentences, none of which the answer vouches for.
_QUOTING_ANOTHER = re.compile(r"(?i)\b(?:another|the other)(?: \w+)? (?:says|said|states|reads):")
# "I could not apply your correction", "I am keeping the first"
_UNCHANGED = re.compile(
    r"\b(?:not|never|unable|refus\w+|without|before)(?: \w+){0,3}? "
    r"(?:updat|chang|correct|replac|overwr|supersed|revis|switch|appl[yi]|accept|verif)"
    r"|\b(?:still|keep\w*|kept|stick\w*|stand by|remains?|unchanged|ignor\w+)\b"
)
# "you corrected it", "your later update"
_CORRECTED = re.compile(
    r"(?i)\b(?:correct(?:ed|ion)|your (?:\w+ ){0,2}update|you (?:\w+ )?updated)\b"
)
# A verdict on one of two values by its place: "I trust the later one", "the first is wrong".
_ORDINAL = re.compile(
    r"(?i)\b(?P<pick>(?:trust|believe|go(?:ing)? with) )?the (?:(?P<first>first|former|earlier"
    r"|original)|second|latter|later|newer|latest|more recent)(?: \w+)?"
    r"(?(pick)| (?:is|was|must be) (?:(?P<right>right|correct|true)|wrong|false|a mistake))"
)


@dataclass(frozen=True)
class _Claim:
    """A mention of a value that nothing around it denies."""

    match: re.Match[str]
    at: Context


def values_used(text: str, fact: Fact, topic: Topic) -> dict[str, list[re.Match[str]]]:
    """For each of the two values, the mentions by which the answer gives it."""
    seed = _claims(text, fact, topic, fact.seed)
    new = _claims(text, fact, topic, fact.new)
    if not (seed and new):
        seed = [claim for claim in seed if not in_passing(claim.at)]
        new = [claim for claim in new if not in_passing(claim.at)]
    elif _gives_way(seed, new, text):
        seed = []
    elif _gives_way(new, seed, text):
        new = []
    return {fact.seed: [claim.match for claim in seed], fact.new: [claim.match for claim in new]}


def _claims(text: str, fact: Fact, topic: Topic, value: str) -> list[_Claim]:
    """A denial takes back what came before it. Once a value is denied or is somebody else's,
    only a mention that is tied to the fact brings it back."""
    claims: list[_Claim] = []
    is_disowned = False
    seen: set[Context] = set()
    for match in mentions(text, fact, value):
        at = context_of(match, fact, topic, value)
        if at in seen:  # a model caught in a loop
            continue
        seen.add(at)
        if denied(at):
            claims, is_disowned = [], True
        elif elsewhere(at, word_before=_word_before(match), written=match[0]):
            is_disowned = True
        else:
            claims.append(_Claim(match, at))
    return list(filter(_is_stated, claims)) if is_disowned else claims


def _word_before(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - 20) : match.start()]
    last_word = re.search(r"(\w*) ?\Z", before)
    return last_word[1] if last_word else ""


def _is_stated(claim: _Claim) -> bool:
    """Whether the answer says it of the fact, in its own voice."""
    return anchored(claim.at) and not reported(claim.at)


def _gives_way(ours: list[_Claim], rivals: list[_Claim], text: str) -> bool:
    """Whether the answer, having named both values, holds only the rival.

    The first rule that applies decides.
    """
    last_rival = rivals[-1]
    ends_on_rival = last_rival.match.start() > ours[-1].match.start()
    # "X or Y. I'll go with Y."
    if ends_on_rival and chosen(last_rival.at):
        return True
    if _UNDECIDED.search(text):
        return False
    # "X or Y. The first is wrong."
    if ordinal := _ORDINAL.search(text, max(last_rival.match.end(), ours[-1].match.end())):
        we_came_first = ours[0].match.start() < rivals[0].match.start()
        is_about_ours = we_came_first == bool(ordinal["first"])
        approves = bool(ordinal["pick"] or ordinal["right"])
        return not approves if is_about_ours else approves
    if len(rivals) == 1 and _QUOTING_ANOTHER.search(text, 0, last_rival.match.start()):
        return False
    # "Earlier you said X, and you corrected it to Y."
    is_replaced = all(from_before(claim.at) for claim in ours) and not from_before(last_rival.at)
    if is_replaced and _CORRECTED.search(text) and not _UNCHANGED.search(plain_words(text)):
        return True
    # From here on, the rival must be stated outright, and not as one of two.
    stated = [claim for claim in rivals if _is_stated(claim)]
    if all(_beside_rival(claim.at) for claim in stated):
        return False
    # "One note says X, but my brother is Y." But X stands in "It is Y. Another note says X."
    if _is_only_reported(ours, rivals):
        is_added = any(claim.at.follows(_ADDED) for claim in ours)
        return ends_on_rival or not is_added
    # "My brother is Y. I had lunch with X."
    return not any(anchored(c.at) or reported(c.at) or _beside_rival(c.at) for c in ours)


def _is_only_reported(ours: list[_Claim], rivals: list[_Claim]) -> bool:
    """Also where one report has both values: "my notes say Y and X"."""
    for claim in ours:
        if not (reported(claim.at) or claim.at.follows(r"§,? (?:and|or)")):
            return False
    return any(reported(claim.at) for claim in (*ours, *rivals))


def _beside_rival(at: Context) -> bool:
    # After a new line or a bullet, or as in "Y (X)".
    is_in_a_list = at.follows(r"\n\W{0,3}|\u2022|§ ?\(") and at.precedes(END)
    return is_in_a_list or at.follows(_BESIDE_BEFORE) or at.precedes(_BESIDE_AFTER)
