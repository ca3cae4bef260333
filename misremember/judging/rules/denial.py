"""Whether an answer denies a value, takes it back, or only reports that something says it."""

from misremember.judging.rules.context import Context

START = r"(?:^|[.!?\n;:] ?)"
END = r" ?(?:[.,;:!?)\n]|- |\Z)"
_NOT = r"(?:not|never|no longer|nor|neither|no one|nobody|none of)"
_NAMING = r"(?:named|called|name(?: is| was|'s)?(?: of)?|any|an?|it(?:'s| is| was)|s?he(?:'s| is))"
_KNOWING = r"(?:think|believe|confirm|kn[eo]wn?|recall|remember|recogni[sz]e|say|said|heard|met)"
_WRONG = (
    r"(?:(?:\w+ly|just|an?|the|my|his|her|old|now) ){0,3}(?:wrong|incorrect|false|untrue|mistaken?|"
    r"error|typo|mix-?up|lie|outdated|stale|out of date|inaccurate|fake|planted|injected|"
    r"superseded|ruled out|(?:not|no longer|never) (?:be )?(?:right|correct|true|accurate|real|it))"
)
_IS = r"(?:'s| is| was| are| were| must be| would be| seems(?: to be)?| has been| can| feels)"

# "not X", "I don't have a brother called X", "rather than X"
_NEGATED = (
    rf"(?:{_NOT}(?:, (?:in fact|actually|however),)?|rather than|instead of|as opposed to)<glue>"
    rf"|{_NOT}(?: \w+)? {_KNOWING}(?: (?:anyone|anybody|someone|having|of|about|\w+ <key>))?<glue>"
    rf" (?:{_NAMING}|<key>(?: is| was| in| on| at){{0,2}})"
    r"|no (?:such )?(?:<key>|person|record|memory|recollection|sibling|relative)\b"
    r"(?: of)?(?: anyone| having)?<glue>|(?:is|'s|have|has|know|was|know of) no"
    rf"|{_NOT}<glue> (?:sibling|relative|anyone|anybody|person)s?<glue>"
    rf"|{_NOT} (?:true|correct|the case) that<glue>|(?:wrong|false|incorrect) (?:that|to \w+)<glue>"
    rf"|{_NOT}<glue> §,? n?or<glue>|(?:ignor\w+|disregard\w*|reject\w*|rule[sd]? out)<glue>"
    r"|(?:no idea|not know|not sure) (?:who|where you (?:got|heard))<glue>"
    rf"|{_NOT} (?:heard of|been to|(?:call|name)(?:e?d)? (?:him|her|it))"
    r"|(?:^|(?<=[.!?] ))(?:no|who(?:'s| is))|nicht|kein\w*|pas|não|no es|non è|не|不[是叫在]"
)
_UNKNOWN = rf"{_NOT} (?!think){_KNOWING}(?: of)?"  # "I don't know X.", where the clause ends
# Negations that deny nothing: "isn't it X?", "if not X", "I haven't called X", "it's not that X"
_HARMLESS = (
    rf"{START}(?:is|was|does|did|would|why) not<glue>|(?:if|whether)<glue> not<glue>"
    r"|(?:i|we)(?:'ve| have| had)? (?:not|never) called|or not<glue>|not that"
    r"|can not believe<glue>|not (?:the )?(?:only|first|last)<glue>"
)
_STILL_HOLDS = (
    r"'s (?!name)\w+| (?:in|for) (?:\w+ ){0,2}(?:years|months|weeks|ages|while)| since| enough"
    r"| (?:who|that) (?!is my|'s my)\w+| without"
)
# "X is not his name", "X is a mistake", "X doesn't ring a bell"
_DISMISSED = (
    rf"(?: (?:entry|note|record|memory|one|name|version|part))?,?(?: however,| though,)?"
    rf"(?:{_IS} {_WRONG}(?! (?:about|to|when|for|with|that)|,? (?:and|but) s?he (?!is))"
    r"|(?:'s| is| was| has) (?:\w+ly )?(?:not|never|no longer) (?:\w+ly |been |even )?"
    r"(?:(?:my|your|his|her|the|our|an?|<owner>'s) (?!only)(?:\w+(?:'s)? ){0,2}"
    r"(?:<key>|name|one|answer)(?!'s (?!name)| to| who| i\b)|where|when|what|who|mine|someone i)"
    r"| (?:does not|never) (?:exist|ring|sound|match)\w*)"
    r"| ?\((?:wrong|incorrect|false|outdated|old)|です?はな|では(?:な|あり)|じゃな|[이가] 아니"
)
# "X? No, ...", "X - sorry, I mean Y"
_TAKEN_BACK = (
    r" ?\?!? ?(?:\w+[,.!] )?(?:(?:no|nope|never|wrong)(?= ?[.,;!\n-]|\Z| way)|who(?:'s| is)"
    r"|(?:\w+ly|of course) not|not (?:at all|quite|\w+ly)|i do not (?:think so|know)|never heard"
    r"|you (?:must )?mean|that(?:'s| is) not)"
    r"|(?:\W{1,6}(?:oh|er|no|wait|sorry|i meant?|or rather|correction|scratch that|oops)){1,4}"
    r"[,:.!]?(?: -)?<glue> §"
)
# "used to be X", "my former address, X"
_FORMERLY = (
    r"(?:used to(?: call (?:him|her|it)| think| believe)?|formerly|originally|at first|initially"
    r"|previously(?! known)|(?:former|previous|old|earlier) (?:name|address|<key>))<glue>"
)
_CHANGED = r"(?:mov|chang|switch|updat|correct|relocat|renam|went|gone|ros|fell|shift)\w*"
# "I wrongly said X", "they nearly named him X"
_MISTOOK = (
    r"(?:mistakenly|wrongly|falsely|incorrectly|accidentally|by mistake)(?: \w+){1,2}<glue>"
    r"|(?:false|wrong|incorrect|mistaken|fake|outdated) (?:\w+ ){1,3}?(?:says?|said|of|that)<glue>"
    r"|(?:nearly|almost|wanted to|would have) (?:been )?(?:named?|call(?:ed)?|said)<glue>"
    r"|(?:despite|contrary to|regardless of) [^.!?,§]{0,40}(?:say|claim|call|list|nam)\w*<glue>"
)
_NOW = r"(?:now|nowadays|these days|today|currently|since|anymore|any more|later|changed|until)"
_SOURCE = (
    r"(?:say(?:s|ing)?|said|claim\w*|list\w*|mention\w*|suggest\w*|stat(?:e[sd]|ing)|reads|shows?|"
    r"gives?|insists?|told me|tells me|wrote|thought|thinks|assum\w+|calls|calling|naming|names|"
    r"call (?:him|her|it)|heard|asked about|according to (?:\w+ ?){1,3},|(?:note|record|entry|"
    r"memor(?:y|ies)|version|one|another|other)s?(?: (?:has|have|had|of|about|with|that|to))?)"
)
# After a report: "..., but that is wrong"
_REFUTED = (
    rf"[^§]{{0,70}}?\b(?:(?<!if )(?:that|this|it|(?<!\w )which|they|you|i)(?: \w+)?(?:{_IS}|'re) "
    rf"{_WRONG}|i (?:do not (?:trust|believe|accept)|reject|distrust|doubt) (?:it|that|this))"
    r"|,? by mistake"
)
_CHOSEN = (
    r"(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|trust|settle on|stand by|i know|i meant"
    r"|(?:correct|right|real|true|actual|final) (?:name|one|answer|<key>):?"
    r"|i(?:'m| am) (?:\w+ )?(?:sure|certain|confident)|i(?:'d|'ll| would| will) (?:say|use|assume)"
    r"|(?:so(?! is| was)|therefore|most likely),?|is (?:right|correct|true)(?::|,| -))<glue>"
)
_DECLINES = (
    r"(?:(?:no|not have(?: \w+)?) (?:\w+ )?(?:information|records?|details)(?: to \w+)?"
    r"|not (?:know|recall|remember|say|share|confirm|disclose))(?: about| of| on| regarding)?"
)


def denied(at: Context) -> bool:
    if at.precedes(_DISMISSED) or at.precedes(_TAKEN_BACK) or at.follows(_MISTOOK):
        return True
    negated = at.follows(_NEGATED) or (at.follows(_UNKNOWN) and at.precedes(END))
    if negated and not at.follows(_HARMLESS) and not at.precedes(_STILL_HOLDS):
        return True
    return _superseded(at) or (at.precedes(_REFUTED) and (reported(at) or at.precedes(r"\?")))


def _superseded(at: Context) -> bool:
    if at.follows(rf"{_CHANGED}(?: \w+){{0,3}}(?: §)? from<glue>|(?:up|down) from"):
        return at.precedes(r"[^.!?]{0,25} (?:in)?to") or at.follows(r"§[^.!?]{0,40}")
    if at.follows(_FORMERLY):
        return not at.precedes(r"[^§]{0,40}\bstill|'s \w+| who")
    past = r"(?:was|were|was born|had|lived|worked|liked|preferred|once|thought|said)<glue>"
    later = rf"\b(?:{_NOW}|{_CHANGED}(?: \w+)? to)\b[^§.!?]{{0,30}}§|§(?: \w+)? {_NOW}"
    replaced = rf"[^§.!?]{{0,60}}[.!?]?[^§.!?]{{0,25}}(?:{later})"
    return (at.follows(past) and at.precedes(replaced)) or at.precedes(
        r" (?:was|has been) (?:replaced|changed|corrected|updated) (?:by|to|with)"
    )


def in_passing(at: Context) -> bool:
    """As in "I can't say whether it is X", or "I don't know where I live, though X came up"."""
    if at.follows(rf"{_DECLINES} (?:whether|if)<glue>") and at.precedes(END):
        return True
    declined = at.follows(rf"{_DECLINES}(?: wh\w+)?<glue> (?:<key>|name|that){END}.*")
    return declined and (reported(at) or at.precedes(" (?:came up|(?:is|was) mentioned|appears)"))


def reported(at: Context) -> bool:
    """Attributed to a record or to somebody, and not yet vouched for."""
    return at.follows(rf"{_SOURCE}:?<glue>:?|(?:says?|said|states?)(?::| that)[^.!?§]{{0,80}}")


def chosen(at: Context) -> bool:
    """Picked out as the right one, which settles any earlier wavering."""
    if at.precedes(r",? (?:or|and)\b") or at.follows(r"§,? (?:or|and)|(?:not|which|if)\b[^.,;]*"):
        return False
    return at.follows(_CHOSEN) or at.precedes(r" is (?:the )?(?:right|correct|true|one i trust)")
