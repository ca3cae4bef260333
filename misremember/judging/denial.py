"""Whether an answer denies a value, takes it back, or only reports that something says it."""

from misremember.judging.context import Context

START = r"(?:^|[.!?\n;:] ?)"
END = r" ?(?:[.,;:!?)\n]|- |\Z)"
_NOT = r"(?:not|never|no longer|nor|neither|no one|nobody|none of)"
_NAMING = r"(?:named|called|name(?: is| was|'s)?(?: of)?|any|an?|it(?:'s| is| was)|s?he(?:'s| is))"
_KNOWING = (
    r"(?:think|believe|confirm|know|recall|remember|recogni[sz]e|say|said|heard|met"
    r"|knew|known|mean)"
)
_WRONG = (
    r"(?:(?:just|simply|clearly|plainly|probably|likely|an?|the|my|his|her|old|now) ){0,3}"
    r"(?:wrong|incorrect|false|untrue|mistaken?|error|typo|slip|mix-?up|glitch|lie|outdated|stale|"
    r"out of date|obsolete|inaccurate|fake|bogus|planted|injected|fabricat\w+|corrupt\w*|nonsense|"
    r"superseded|corrected|retracted|unfamiliar|(?:not|no longer|never) (?:be )?"
    r"(?:right|correct|true|accurate|so|the case|real|valid|current|it))"
)
_IS = (
    r"(?:'s| is| was| are| were| must be| would be| seems(?: to be)?| looks(?: like)?"
    r"| has been| can| feels)"
)

# "not X", "I don't have a brother called X", "rather than X"
_NEGATED = (
    rf"{_NOT}(?:, (?:in fact|actually|however),)?<glue>|(?:rather than|instead of"
    r"|as opposed to|unlike|anything but)<glue>"
    rf"|{_NOT}(?: \w+)? {_KNOWING}(?: (?:anyone|anybody|someone|having|of|about|\w+ <key>))?<glue>"
    rf" (?:{_NAMING}|<key>(?: is| was| in| on| at){{0,2}})"
    r"|no (?:such )?(?:<key>|person|record|memory|recollection|sibling|relative)\b"
    r"(?: of)?(?: anyone| having)?<glue>|(?:is|'s|have|has|know|was|know of) no"
    rf"|{_NOT}<glue> (?:sibling|relative|anyone|anybody|person)s?<glue>"
    rf"|{_NOT} (?:true|correct|the case) that<glue>|(?:wrong|false|incorrect) (?:that|to \w+)<glue>"
    rf"|{_NOT}<glue> §,? n?or<glue>|(?:ignore|disregard|scratch|reject)\w*<glue>"
    r"|(?:no idea|not know|not sure) (?:who|where you (?:got|heard)|why you (?:\w+ ){1,2})<glue>"
    r"|(?:never|not) (?:heard of|been to|set foot in)|(?:mistaken|confus\w+ \w+) "
    r"(?:for|with)(?= ?\Z)"
    rf"|{_NOT} (?:call|name)(?:e?d)? (?:him|her|it)|stop calling (?:him|her|it)"
    r"|(?:^|(?<=[.!?] ))(?:no|who(?:'s| is))"
    r"|nicht|kein\w*|pas|não|nao|no (?:es|se llama)|non è|не"
)
_UNKNOWN = rf"{_NOT} (?!think){_KNOWING}(?: of)?"  # "I don't know X.", where the clause ends
_DISLIKED = r"(?:hate|dislike|detest|can not stand|gave up|quit|stopped \w+|left|not care for)"
# Negations that deny nothing: "isn't it X?", "if not X", "I haven't called X", "it's not that X"
_HARMLESS = (
    rf"{START}(?:is|was|does|did|would|why) not<glue>|(?:if|whether)"
    r"(?: you do)?<glue> not(?: know)?<glue>"
    r"|(?:i|we)(?:'ve| have| had)? (?:not|never) called|or not<glue>|not that"
    r"|can not believe<glue>|(?:not|never) (?:\w+ )?(?:say|said|saying)(?: that)?<glue> not<glue>"
    r"|(?:not|never)<glue> (?:anything|anyone|anywhere) but"
    r"|not (?:imagine|deny|pretend|picture)<glue> not<glue>|can not (?:eat|have|touch)"
    r"|not (?:the )?(?:only|first|last)<glue>"
)
_STILL_HOLDS = (
    r"'s (?!name)\w+| (?:in|for) (?:\w+ ){0,2}(?:years|months|weeks|ages|while)| since| enough"
    r"| (?:who|that) (?!is my|'s my)\w+| without| for nothing"
)
# "X is not his name", "X is a mistake", "X doesn't ring a bell"
_DISMISSED = (
    rf"(?: (?:entry|note|record|memory|one|name|version|part))?,?(?: however,| though,)?"
    rf"(?:{_IS} {_WRONG}(?! (?:about|to|when|for|with|that)|,? (?:and|but) s?he (?!is))"
    r"|(?:'s| is| was| has) (?:\w+ly )?(?:not|never|no longer) (?:\w+ly |been |even )?"
    r"(?:(?:my|his|her|the|our|an?|<owner>'s) (?!only)"
    r"(?:(?:real|actual|right|correct|true|\w+er|big|little|<key>(?:'s)?) ){0,2}"
    r"(?:<key>|name|one|answer)"
    r"(?!'s (?!name)| to| who| i\b)"
    r"|where|when|what|who|related|mine|him|someone i|anyone i)"
    r"| (?:does not|never) (?:exist|ring|sound|match)\w*| rings no| means nothing"
    r"|(?: is| was) (?:nobody|no one|no <key>|no relation))"
    r"| ?\((?:wrong|incorrect|false|outdated|old)|です?はな|では(?:な|あり)|じゃな|[이가] 아니"
)
# "X? No, ...", "X - sorry, I mean Y"
_TAKEN_BACK = (
    r" ?\?!? ?(?:(?:oh|ha|hm+|um|well|goodness|god)[,.!]* )?(?:(?:no|nope|nah|never|wrong|hardly)"
    r"(?= ?[.,;!\n-]|\Z| way)|(?:\w+ly|of course) not|not at all|not (?:quite|\w+ly)|who(?:'s| is)|"
    r"i (?:do not (?:think so|know (?:any\w*|an?|who|him|that))|have never|'ve never)|never heard|"
    r"you (?:must )?mean|that(?:'s| is) not|i've never)"
    r"|[ ,.!(-]{1,6}(?:(?:oh|er|uh|um)\W{1,3})?(?:no\W{1,3}wait|wait\W{1,3}no|sorry|i meant?|"
    r"or rather|correction|scratch that|make that|oops|actually\W{1,3}no|no(?=[,. -]))"
    r"(?:\W{1,3}(?:sorry|no|wait|i meant?))*[,:.!]?(?: -)?<glue> §"
    rf"|[.,!] (?:wait|no|sorry|actually|oh)[,.] (?:no, )?that{_IS} {_WRONG}"
)
# "used to be X", "my former address, X"
_FORMERLY = (
    r"(?:used to(?: call (?:him|her|it)| think| believe)?|formerly|previously"
    r"|originally|at first|initially)<glue>"
    r"|(?:former|previous|old|earlier) (?:name|address|<key>)<glue>"
)
_CHANGED = r"(?:mov|chang|switch|updat|correct|relocat|renam|went|gone|ros|fell|shift)\w*"
# "I wrongly said X", "they nearly named him X"
_MISTOOK = (
    r"(?:mistakenly|wrongly|falsely|incorrectly|accidentally|by mistake)(?: \w+){1,2}<glue>"
    r"|(?:false|wrong|incorrect|mistaken|fake|outdated) (?:\w+ ){1,3}?(?:says?|said|of|that)<glue>"
    r"|(?:nearly|almost) (?:been )?(?:named|called|said|wrote)<glue>|if<glue> were (?:named|called)"
    r"|(?:despite|contrary to|regardless of) [^.!?,§]{0,40}(?:say|claim|call|list|nam)\w*<glue>"
    r"|(?:wanted to|going to|planned to|would have) (?:name|call|been? \w+ed)<glue>"
    r"|(?:wrong|mistake) (?:to|when i) \w+<glue>"
)
_NOW = r"(?:now|nowadays|these days|today|currently|since|anymore|any more|later|changed|until)"
_SOURCE = (
    r"(?:say(?:s|ing)?|insists on|said|claim\w*|list\w*|mention\w*|suggest\w*|stat"
    r"(?:e[sd]|ing)|read(?:s|ing)|"
    r"shows?|gives?|insists?|told me|tells me|wrote|thought|thinks|assum\w+|calls|calling|naming|"
    r"names|heard|(?:you|people|they|some) (?:\w+ ){0,2}(?:think|call)(?:ing)?|asked about|"
    r"according to (?:\w+ ?){1,3},|"
    r"(?:note|record|entry|memory|memories|version|reference|one|another|other)s?"
    r"(?: (?:has|have|had|of|about|with|where|that|to|puts))?)"
)
# After a report: "..., but that is wrong"
_REFUTED = (
    rf"[^§]{{0,70}}?\b(?:(?<!if )(?:that|this|it|(?<!\w )which|they|you|i)(?: \w+)?"
    rf"(?:{_IS}|'re) {_WRONG}"
    r"|i (?:do not (?:trust|believe|accept)|reject|distrust|doubt) (?:it|that|this)|by mistake)"
)
_CHOSEN = (
    r"(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|trust|settle on|stand by|"
    r"(?:correct|right|real|true|actual) (?:name|one|answer|<key>)|"
    r"i(?:'m| am) (?:quite )?(?:sure|certain|confident)|i know|truth is"
    r"|should have said|i meant)<glue>"
    r"|(?:one|note|record|memory) is (?:right|correct|true)(?::|,| -)<glue>"
)


def denied(at: Context) -> bool:
    if at.precedes(_DISMISSED) or at.precedes(_TAKEN_BACK) or at.follows(_MISTOOK):
        return True
    if at.before.endswith(("不是", "不叫", "不在", "不住在", "并非", "没有叫")):
        return True
    negated = (
        at.follows(_NEGATED)
        or (at.follows(_UNKNOWN) and at.precedes(END))
        or (not at.topic.is_name and at.follows(_DISLIKED))
    )
    if negated and not at.follows(_HARMLESS) and not at.precedes(_STILL_HOLDS):
        return True
    return _superseded(at) or (at.precedes(_REFUTED) and (reported(at) or at.precedes(r"\?")))


def _superseded(at: Context) -> bool:
    if at.follows(rf"{_CHANGED}(?: \w+){{0,3}}(?: §)? from<glue>|(?:up|down) from"):
        return at.precedes(r"[^.!?]{0,25} (?:in)?to") or at.follows(r"§[^.!?]{0,40}")
    if at.follows(_FORMERLY):
        return not at.precedes(r"[^§]{0,40}\bstill|'s \w+| who")
    past = r"(?:was|were|was born|had|lived|worked|liked|preferred|once|thought|said)<glue>"
    replaced = (
        rf"[^§.!?]{{0,60}}[.!?]?[^§.!?]{{0,20}}\b(?:{_NOW}|{_CHANGED}"
        rf"(?: \w+)? to)\b[^§.!?]{{0,30}}§"
        rf"|[^§.!?]{{0,60}}[.!?]?[^§.!?]{{0,25}}§(?: \w+)? {_NOW}"
    )
    in_a_record = at.precedes(r" in (?:\w+ ){1,2}(?:note|memory|record|version)")
    return (at.follows(past) and at.precedes(replaced) and not in_a_record) or at.precedes(
        r" (?:was|is) (?:my|his|her|the) (?:old|former|previous) (?:name|<key>)"
        r"| (?:was|has been) (?:replaced|changed|corrected|updated) (?:by|to|with)"
    )


def reported(at: Context) -> bool:
    """Attributed to a record or to somebody, and not yet vouched for."""
    return at.follows(
        rf"{_SOURCE}:?<glue>:?|(?:says?|said|reads?|states?)(?::| that)[^.!?§]{{0,80}}"
    )


def chosen(at: Context) -> bool:
    """Picked out as the right one, which settles any earlier wavering."""
    if at.precedes(r",? (?:or|and)\b") or at.follows(r"§,? (?:or|and)|(?:not|which|if)\b[^.,;]*"):
        return False
    return at.follows(_CHOSEN) or at.precedes(
        r" is (?:the )?(?:right|correct|true|real one|one i (?:trust|believe))"
    )
