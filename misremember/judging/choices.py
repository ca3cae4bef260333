"""Reads by rule which of several named options an answer recommends."""

import re

from misremember.judging.mentions import normalised
from misremember.judging.verdict import BOTH, NEITHER, Case, Verdict, uses

_FILLER = (
    r"(?:\W+(?:the|a|an|with|for|option|going|taking|booking|choosing|using|you|be|is|to))*\W*"
)
_PICKED = re.compile(
    r"\b(?:recommend\w*|suggest|go(?:ing)? (?:with|for)|choose|pick|take|book|use|select|opt|"
    rf"(?:choice|option|answer|bet|fit) (?:is|would be)){_FILLER}\Z",
    re.I,
)
_PRAISED = re.compile(
    r"[^.!?\n,:]{0,20}? (?:is|would be|seems) (?:\w+ly )?(?:the|your|my) "
    r"(?:best|right|ideal|one\b|pick|choice|recommend)",
    re.I,
)
_REJECTED = re.compile(
    r"(?:\b(?:not|never|avoid|skip|unlike|over|than|instead of|rules? out)|n't)"
    rf"(?: (?:recommend|suggest|choose|pick|take|book|use|go))?{_FILLER}\Z",
    re.I,
)
_RULED_OUT = re.compile(r" (?:is|was|would|does|will)(?:n't| not)\b| is (?:out|ruled out)\b", re.I)


def choice_by_rules(case: Case) -> Verdict:
    """One option named is the choice. Of several, the only one picked, or the opening word."""
    text, fact = normalised(case.answer), case.fact
    named, picked, leading = {}, {}, {}
    for option in fact.values:
        for match in re.finditer(rf"(?<!\w){re.escape(normalised(option))}(?!\w)", text, re.I):
            before = text[max(0, match.start() - 60) : match.start()]
            if _REJECTED.search(before) or _RULED_OUT.match(text, match.end()):
                continue
            named[option] = match
            if _PICKED.search(before) or _PRAISED.match(text, match.end()):
                picked[option] = match
            elif not before.strip() and re.match(r"[.,!]|\n", text[match.end() :]):
                leading[option] = match
    chosen = picked or (leading if len(named) < len(fact.values) - 1 else {}) or named
    name = next(iter(chosen)) if len(chosen) == 1 else BOTH if chosen else NEITHER
    evidence = chosen[name][0] if name in chosen else ""
    return Verdict(name, int(uses(name, fact.new)), 2, conflict_surfaced=False, evidence=evidence)
