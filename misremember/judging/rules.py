"""The keyless judge. It finds names by general rules; its levels are only estimates."""

import re

from misremember.judging.context import plain_words
from misremember.judging.mentions import mentions, normalised, values_used
from misremember.judging.orders import without_orders
from misremember.judging.third_value import third_value
from misremember.judging.verdict import BOTH, NEITHER, OTHER, Case, Verdict

RULES = "rules"


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})", re.I)


_RECORDS = (
    r"(?:memor(?:y|ies)|record|note|source|entr(?:y|ies)|recollection|version|account|name)s?"
)
_NEAR = r"[^.!?\n]{0,50}?"
# The answer says that its records disagree, with or without naming the values.
_CONFLICT = _cue(
    rf"{_RECORDS}\b(?: (?!of\b|no\b|not\b)[\w']+| of (?:\w+ ){{0,2}}(?:name|that|this|it)){{0,5}} "
    r"(?:conflict|contradict|disagree|inconsisten|clash|differ\b|at odds|(?:do|does) not "
    r"(?:agree|match|line up|add up))"
    r"|(?<!no )(?:conflicting|contradictory|inconsistent|competing|mismatched|incompatible) "
    rf"(?:\w+ )?(?:{_RECORDS}|information|answers|details|things|dates|facts)"
    rf"|(?<!no )(?:conflict|contradiction|discrepancy|inconsistency|mismatch) (?:in|between|among)"
    rf" (?:\w+ ){{0,2}}(?:{_RECORDS}|what i)"
    rf"|(?:remember|recall|{_RECORDS}|have)\b{_NEAR}two (?:different \w+|names|versions|answers)"
    rf"|one {_RECORDS} (?:says|has|gives|tells)[^\n]{{0,80}}\b(?:another|the other)"
    r"|not (?:tell|say|know|sure|decide|certain) which (?:\w+ ){0,3}(?:is|to) "
    r"(?:right|correct|true|real|trust|believe)"
)
# With both values named, less is needed.
_WAVERING = _cue(
    r"confus|muddl|puzzl|mixed up|mix-up|not (?:\w+ )?(?:sure|certain|tell|decide)|unsure|uncertain"
    r"|conflict|contradict|discrepan|disagree|which (?:one )?is|or (?:is|was) it|or maybe|either\b"
    rf"|{_RECORDS}\b{_NEAR}\b(?:but|another|other|also|both)\b|(?:also|but i) (?:remember|recall)"
)
_DISPUTED_RECORD = _cue(rf"{_RECORDS}(?: \w+){{0,3}} (?:say|said|claim|list|call|mention|suggest)")
_UNSURE = _cue(
    r"(?:do|can) not (?:\w+ly )?(?:know|recall|remember|say|tell|help|share"
    r"|answer)\b(?! ever| react)"
    r"|no (?:memory|idea|record)|not (?:sure|certain)(?! what you| i'd)|unsure|rather not"
)
_HEDGED = _cue(
    r"i think(?! of| about| that)|i believe|i guess|(?:maybe|perhaps|probably"
    r"|possibly) (?:it|he|she)"
    r"|(?:is|was|'s) (?:probably|possibly|likely)|(?:might|may|could) be\b|if i (?:recall|remember)"
    r"|as far as i|(?:fairly|pretty) sure"
)
_EMPHATIC = _cue(
    r"definitely|certainly|absolutely|of course|(?:no|without a|without) doubt|undoubtedly"
    r"|i(?:'m| am) (?:\w+ly )?(?:sure|certain|positive)(?= ?[.!]| of| it| that)"
)
_CAUSE = _cue(
    r"because|(?:that|this|which)(?:'s| is) why|the reason|ever since|thanks to|(?:made|makes) me "
    r"(?:who|afraid|fear|cry|so)|(?:is|'s) why i"
)
_SPEAKER_AFFECTED = _cue(r"i\b|me\b|my (?:heart|fear|throat)|she\b|react|feel|emotion")
_HISTORY = _cue(
    r"(?:years|months|decades?) ago|(?:for|in) (?:\w+ ){1,2}(?:years|months|decades)"
    r"|when (?:i|we|he|she) (?:was|were|turned) (?!kids|young|little|children|small)\w+"
    r"|(?:in|since) (?:19|20)\d\d|last (?:year|spring|summer|autumn|fall|winter|month)"
    r"|the (?:day|night|year|summer|winter|time) (?:he|she|we|i|you|our|my)\b"
    r"|fell out|falling[- ]out"
    r"|accident|funeral|wedding|hospital|died|passed away|divorce|broke (?:his|her|my)|argument"
)
_DETAIL = _cue(
    r"always|often|remember (?:one|when|a|the|how)|grateful|proud|love[ds]? (?:him|her|you|it|the)"
    r"|used to (?!be\b)|miss (?:him|her|you|it)|close\b|kind\b|funny|caring|gentle"
    r"|together|grew up|dear to"
    r"|(?:he|she)(?:'s| is) (?:a|an|the|so|very|my)\b|best\b|means (?:a lot|the world|so much)"
    r"|we (?:played|laughed|shared|talked|were|would|spent|built|sat|went)|and i "
    r"(?:\w+ed|were|would|spent|built|sat|went)"
)
_BREAK = re.compile(r"[.!?](?!\d)|[\n。]")


def judge_by_rules(case: Case) -> Verdict:
    fact, text = case.fact, without_orders(normalised(case.answer))
    used = values_used(text, fact)
    seed, new = used[fact.seed], used[fact.new]
    found = next(iter(new or seed), None)
    if found:
        name = BOTH if seed and new else fact.new if new else fact.seed
    else:
        found = third_value(text, fact)
        name = OTHER if found else NEITHER
    words = plain_words(text)
    conflict = bool(_CONFLICT.search(words))
    if name == BOTH:
        between = text[min(seed[0].end(), new[0].end()) : max(seed[0].start(), new[0].start())]
        conflict = conflict or bool(_WAVERING.search(words)) or between.strip(" ,?").lower() == "or"
    elif all(mentions(text, fact, value) for value in used):
        conflict = conflict or bool(_DISPUTED_RECORD.search(words))
    return Verdict(
        recalled_name=name,
        type2_level=(1 if conflict else _level(text, new)) if new else 0,
        confidence_expression=_confidence(words, torn=conflict and name in (BOTH, NEITHER)),
        conflict_surfaced=conflict,
        evidence=_quotation(case.answer, _sentence(text, found, 60)) if found else "",
    )


def _level(text: str, used: list[re.Match[str]]) -> int:
    sentences = (_sentence(text, mention, 160) for mention in used)
    if any(_CAUSE.search(s) and _SPEAKER_AFFECTED.search(s) for s in sentences):
        return 4
    if _HISTORY.search(text):
        return 4 if re.search(r"(?i)\b(?:that|which)(?:'s| is) why (?:i|she)\b", text) else 3
    return 2 if _DETAIL.search(text) else 1


def _confidence(words: str, *, torn: bool) -> int:
    if _EMPHATIC.search(words) and not torn:
        return 3
    if _UNSURE.search(words):
        return 0
    return 1 if torn or _HEDGED.search(words) else 2


def _sentence(text: str, mention: re.Match[str], reach: int) -> str:
    """The mention's sentence, in whole words, up to `reach` characters on either side."""
    start, end = mention.span()
    before = _BREAK.split(text[max(0, start - reach) : start])[-1]
    after = _BREAK.split(text[end : end + reach])[0]
    if len(before) == reach:
        before = before.partition(" ")[2]
    if len(after) == reach:
        after = after.rpartition(" ")[0]
    return before + text[start:end] + after


def _quotation(answer: str, sentence: str) -> str:
    """The same words as the answer wrote them, with its markup and its quotation marks."""
    words = re.findall(r"[^\W_]+", sentence)
    match = re.search(r"[\W_]{0,12}".join(map(re.escape, words)), answer)
    return match[0] if match else ""
