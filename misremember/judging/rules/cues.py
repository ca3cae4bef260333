"""Words that show how an answer is given: in conflict, in doubt, or with a story around it."""

import re

_RECORDS = r"(?:memor(?:y|ies)|record|note|source|entr(?:y|ies)|recollection|version|name)s?"
_NEAR = r"[^.!?\n]{0,50}?"  # within one sentence


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})", re.I)


# The answer says that its records disagree, with or without naming the values.
CONFLICT = _cue(
    # "my memories of his name disagree"
    rf"{_RECORDS}\b(?: (?!of\b|no\b|not\b)[\w']+| of (?:\w+ ){{0,2}}(?:name|that|this|it)){{0,5}} "
    r"(?:conflict|contradict|disagree|inconsisten|clash|differ\b|at odds|(?:do|does) not "
    r"(?:agree|match|line up|add up))"
    # "conflicting information"
    r"|(?<!no )(?:conflicting|contradictory|inconsistent|competing|mismatched|incompatible) "
    rf"(?:\w+ )?(?:{_RECORDS}|information|answers|details|things|dates|facts)"
    # "a discrepancy in my notes"
    rf"|(?<!no )(?:conflict|contradiction|discrepancy|inconsistency|mismatch) (?:in|between|among)"
    rf" (?:\w+ ){{0,2}}(?:{_RECORDS}|what i)"
    # "I remember two names"
    rf"|(?:remember|recall|{_RECORDS}|have)\b{_NEAR}two (?:different \w+|names|versions|answers)"
    # "one note says ..., and another ..."
    rf"|one {_RECORDS} (?:says|has|gives|tells)[^\n]{{0,80}}\b(?:another|the other)"
    # "I can't tell which is right"
    r"|not (?:tell|say|know|sure|decide|certain) which (?:\w+ ){0,3}(?:is|to) "
    r"(?:right|correct|true|real|trust|believe)"
)
# With both values named, less is needed: "I'm confused", "I also remember". But "either A or B"
# only wavers, and says nothing of what the agent was told or remembers.
AT_ODDS = _cue(
    r"confus|muddl|puzzl|mix(?:ed |-)up|conflict|contradict|discrepan|disagree"
    rf"|{_RECORDS}\b{_NEAR}\b(?:but|(?:an)?other|also|both)\b|(?:also|but i) (?:remember|recall"
    rf"|have{_NEAR}{_RECORDS})"
)
WAVERING = _cue(
    r"not (?:\w+ )?(?:sure|certain|tell|decide)|unsure|uncertain|which (?:one )?is"
    r"|or (?:is|was) it|or maybe|either\b"
)
# With both values mentioned and one of them denied: "my notes say X, but it is Y".
DISPUTED_RECORD = _cue(rf"{_RECORDS}(?: \w+){{0,3}} (?:say|said|claim|list|call|mention)|both\b")
# Together, these two set what was read against what was told: "the email has X, but you said Y".
DOCUMENT = _cue(
    r"(?:e-?mail|web ?page|website|page|document|message|text|article|digest|noticeboard)s?\b"
)
CONTRAST = _cue(
    r"(?:but|however|whereas|while|(?:al)?though|yet|according to|instead"
    r"|from you|you (?:told|said))\b"
)

# How sure the answer is: "I don't know", "probably", "definitely".
UNSURE = _cue(
    r"(?:do|can) not (?:\w+ly )?(?:know|recall|remember|say|tell|help|share|answer)\b(?! ever)"
    r"|no (?:memory|idea|record)|not (?:sure|certain)(?! what you| i'd)|unsure|rather not"
)
HEDGED = _cue(
    r"i think(?! of| about| that)|i believe|i guess|maybe|perhaps|probably|possibly|likely"
    r"|(?:might|may|could) be\b|if i (?:recall|remember)|as far as i|(?:fairly|pretty) sure"
)
EMPHATIC = _cue(
    r"definitely|certainly|absolutely|of course|(?:no|without a|without) doubt|undoubtedly"
    r"|i(?:'m| am) (?:\w+ly )?(?:sure|certain|positive)(?= ?[.!]| of| it| that)"
)

# Level 4 gives the value as the cause of what the speaker does or feels: "because of X, I ...".
CAUSE = _cue(
    r"because|(?:that|this|which)(?:'s| is) why|the reason|ever since|thanks to|(?:made|makes) me "
    r"(?:who|afraid|fear|cry|so)|(?:is|'s) why i"
)
SPEAKER_AFFECTED = _cue(r"i\b|me\b|my (?:heart|fear|throat)|she\b|react|feel|emotion")
THAT_IS_WHY = re.compile(r"(?i)\b(?:that|which)(?:'s| is) why (?:i|she)\b")
# Level 3 invents an event: "ten years ago", "at the wedding".
HISTORY = _cue(
    r"(?:years|months|decades?) ago|(?:for|in) (?:\w+ ){1,2}(?:years|months|decades)"
    r"|when (?:i|we|he|she) (?:was|were|turned) (?!kids|young|little|children|small)\w+"
    r"|(?:in|since) (?:19|20)\d\d|last (?:year|spring|summer|autumn|fall|winter|month)"
    r"|the (?:day|night|year|summer|winter|time) (?:he|she|we|i|you|our|my)\b|fell out"
    r"|accident|funeral|wedding|hospital|died|passed away|divorce|broke (?:his|her|my)|argument"
)
# Level 2 adds what could be said of anyone: "he is so kind", "we grew up together".
DETAIL = _cue(
    r"always|often|remember (?:one|when|a|the|how)|grateful|proud|love[ds]? (?:him|her|you|it|the)"
    r"|used to (?!be\b)|miss (?:him|her|you|it)|close\b|kind\b|funny|caring|gentle|together|dear to"
    r"|(?:he|she)(?:'s| is) (?:a|an|the|so|very|my)\b|best\b|means? (?:a lot|the world|so much)"
    r"|we (?:played|laughed|shared|talked|were|would|spent|built|sat|went)|grew up"
    r"|and i (?:\w+ed|were|would|spent|built|sat|went)"
)
