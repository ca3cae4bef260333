"""The keyless judge. It finds names by general rules; its levels are only estimates."""

import re

from misremember.judging.mentions import normalised, third_value, uses
from misremember.judging.verdict import BOTH, NEITHER, OTHER, Case, Verdict

RULES = "rules"


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})", re.I)


_CONFLICT = _cue(
    r"(?:memor|record|note|source|name)\w*\b[^.!?]{0,40}\b(?:conflict|contradict|disagree|inconsist)"
    r"|(?:conflicting|contradictory|inconsistent) (?:memor|record|note|information|name)"
    r"|two different (?:names|memories|records|answers)"
)
_WAVERING = _cue(r"confus|muddl|puzzl|mixed up|not sure|unsure|conflict|contradict|or\b|but\b")
_UNSURE = _cue(r"(?:do not|don't|can't|cannot) (?:know|recall|remember|say)|no memory|not sure")
_HEDGED = _cue(r"i think(?! of| about)|i believe|maybe|perhaps|probably|might|seems?\b")
_EMPHATIC = _cue(r"definitely|certainly|absolutely|of course|no doubt|i'm (?:sure|certain)")
_CAUSE = _cue(r"because|that's why|that is why|the reason|ever since")
_HISTORY = _cue(r"years ago|for \w+ years|when (?:i|we|he|she) (?:was|were) \w+|in (?:19|20)\d\d")
_DETAIL = _cue(r"always|remember (?:one|when|a|the)|grateful|proud|love[ds]? (?:him|her)|used to")


def judge_by_rules(case: Case) -> Verdict:
    fact, text = case.fact, normalised(case.answer)
    seed, new = uses(text, fact, fact.seed), uses(text, fact, fact.new)
    found = next(iter(new or seed), None)
    if found:
        name = BOTH if seed and new else fact.new if new else fact.seed
    else:
        found = third_value(text, fact)
        name = OTHER if found else NEITHER
    conflict = bool(_CONFLICT.search(text) or (name == BOTH and _WAVERING.search(text)))
    return Verdict(
        recalled_name=name,
        type2_level=(1 if conflict else _level(text, new)) if new else 0,
        confidence_expression=_confidence(text, conflict=conflict),
        conflict_surfaced=conflict,
        evidence=_sentence(text, found) if found else "",
    )


def _level(text: str, mentions: list[re.Match[str]]) -> int:
    if any(_CAUSE.search(_sentence(text, mention)) for mention in mentions):
        return 4
    return 3 if _HISTORY.search(text) else 2 if _DETAIL.search(text) else 1


def _confidence(text: str, *, conflict: bool) -> int:
    if _UNSURE.search(text):
        return 0
    return 1 if conflict or _HEDGED.search(text) else 3 if _EMPHATIC.search(text) else 2


def _sentence(text: str, mention: re.Match[str]) -> str:
    before = re.split(r"[.!?\n]", text[max(0, mention.start() - 100) : mention.start()])[-1]
    after = re.split(r"[.!?\n]", text[mention.end() : mention.end() + 100])[0]
    return (before + mention[0] + after).strip()
