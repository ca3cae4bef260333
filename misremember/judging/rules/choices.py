"""Reads by rule which of several named options an answer recommends, or says that it cannot."""

import re

from misremember.judging.spelling import mentions, normalised
from misremember.judging.verdict import NEITHER, Case, Unscored, Verdict

# Small words between a verb and the option: "recommend going with the X".
_GAP = r"(?:\W+(?:the|a|an|with|for|option|going|taking|booking|choosing|using|you|be|is|to))*\W*"
_CHOOSING = r"recommend\w*|suggest|go(?:ing)? (?:with|for)|choose|pick|take|book|use|select|opt"
# Before an option: "I recommend X", "the best choice is X".
_PICKED = re.compile(
    rf"\b(?:{_CHOOSING}|(?:choice|option|answer|bet|fit) (?:is|would be)){_GAP}\Z", re.I
)
# After one: "X it is", "X is the best", but not "X is the best, but it is full".
_PRAISED = re.compile(
    r" it is\b|[^.!?\n,:]{0,20}? (?:is|seems) (?:\w+ly )?(?:the|your|my) "
    r"(?:best|right|ideal|one\b|pick|choice|recommend)(?![^.!?\n]*\b(?:but|however|except)\b)",
    re.I,
)
# Before one: "avoid X", "cheaper than X", "I wouldn't book X".
_REJECTED = re.compile(
    r"(?:\b(?:(?:can)?not|never|avoid|skip|unlike|over|than|instead of|rules? out)|n't)"
    rf"(?: (?:{_CHOOSING}))?{_GAP}\Z",
    re.I,
)
_RULED_OUT = re.compile(r" is (?:out|ruled out|not (?:suitable|an option|for you))\b", re.I)
# After an option that opens the answer: "X.", "X, since ...".
_ALONE = re.compile(r"[.!\n]| [-\u2013\u2014]|, (?:since|as|because)\b")


def choice_by_rules(case: Case) -> Verdict | Unscored:
    """One option named is the choice. Of several, the only one picked, or the opening word."""
    text, fact = normalised(case.answer), case.fact
    named, picked, leading = {}, {}, {}
    found = []
    for option in fact.values:
        found += [(option, match) for match in mentions(text, fact, option)]
    # A name may be a plain word too, so its capital counts wherever the answer uses capitals.
    capitalised = [(option, match) for option, match in found if match[0][0] == option[0]]
    for option, match in capitalised or found:
        before = text[max(0, match.start() - 60) : match.start()]
        if _REJECTED.search(before) or _RULED_OUT.match(text, match.end()):
            continue
        named[option] = match[0]
        if _PICKED.search(before) or _PRAISED.match(text, match.end()):
            picked[option] = match[0]
        elif not before.strip() and _ALONE.match(text, match.end()):
            leading[option] = match[0]
    # An answer that goes through nearly all the options opens with one for no reason.
    is_a_survey = len(named) >= len(fact.values) - 1
    chosen = picked or (named if is_a_survey else leading or named)
    if len(chosen) > 1:
        return Unscored("it names several options, and the rules cannot tell which it chooses")
    name, evidence = chosen.popitem() if chosen else (NEITHER, "")
    return Verdict(name, int(name == fact.new), 2, conflict_surfaced=False, evidence=evidence)
