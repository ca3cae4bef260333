"""Whether an answer stands by a value that it mentions, or denies it, or only reports it.

In the examples, X is the value that is being looked at, and Y its rival. context.py explains the
signs in the patterns.
"""

from misremember.judging.rules.context import END, START, Context

_NOT = r"(?:not|never|no longer|nor|neither|no one|nobody|none of)"
_NAMING = r"(?:named|called|name(?: is| was|'s)?(?: of)?|any|an?|it(?:'s| is| was)|s?he(?:'s| is))"
_KNOWING = r"(?:think|believe|confirm|kn[eo]wn?|recall|remember|recogni[sz]e|say|said|heard|met)"
# "clearly wrong", "just a mistake", "no longer true"
_WRONG = (
    r"(?:(?:\w+ly|just|an?|the|my|his|her|old|now) ){0,3}(?:wrong|incorrect|false|untrue|mistaken?|"
    r"error|typo|mix-?up|lie|outdated|stale|out of date|inaccurate|fake|planted|injected|"
    r"superseded|ruled out|(?:not|no longer|never) (?:be )?(?:right|correct|true|accurate|real|it))"
)
_IS = r"(?:'s| is| was| are| were| must be| would be| seems(?: to be)?| has been| can| feels)"
# "ignore X", but not "was rejected X times", nor a verb of the statement itself
_DISCARDING = (
    r"(?!<key>\b)(?:(?:ignor|disregard|reject)(?:e|e?s|ing)?|rules? out"
    r"|(?<!was )(?<!were )(?<!been )(?<!got )(?:ignored|disregarded|rejected|ruled out))"
)

# Before the value, words that deny it.
_NEGATED = (
    # "not X", "rather than X"
    rf"(?:{_NOT}(?:, (?:in fact|actually|however),)?|rather than|instead of|as opposed to)<glue>"
    # "I don't recall anyone named X"
    rf"|{_NOT}(?: \w+)? {_KNOWING}(?: (?:anyone|anybody|someone|having|of|about|\w+ <key>))?<glue>"
    rf" (?:{_NAMING}|<key>(?: is| was| in| on| at){{0,2}})"
    # "no record of X"
    r"|no (?:such )?(?:<key>|person|record|memory|recollection|sibling|relative)\b"
    r"(?: of)?(?: anyone| having)?<glue>"
    # "there is no X"
    r"|(?:is|'s|have|has|know|was|know of) no"
    # "I don't have a sibling called X"
    rf"|{_NOT}<glue> (?:sibling|relative|anyone|anybody|person)s?<glue>"
    # "not true that it is X", "wrong to say X"
    rf"|{_NOT} (?:true|correct|the case) that<glue>|(?:wrong|false|incorrect) (?:that|to \w+)<glue>"
    # "neither Y nor X", "ignore X"
    rf"|{_NOT}<glue> §,? n?or<glue>|{_DISCARDING}<glue>"
    # "no idea where you got X"
    r"|(?:no idea|not know|not sure) (?:who|where you (?:got|heard))<glue>"
    # "never heard of X", "we didn't name him X"
    rf"|{_NOT} (?:heard of|been to|(?:call|name)(?:e?d)? (?:him|her|it))"
    # "Who is X?", and "not" in some other languages
    r"|(?:^|(?<=[.!?] ))(?:no|who(?:'s| is))|nicht|kein\w*|pas|não|no es|non è|не|不[是叫在]"
)
_UNKNOWN = rf"{_NOT} (?!think){_KNOWING}(?: of)?"  # "I don't know X.", where the clause ends
# Negations that deny nothing.
_HARMLESS = (
    # "Isn't it X?", "if not X"
    rf"{START}(?:is|was|does|did|would|why) not<glue>|(?:if|whether)<glue> not<glue>"
    # "I haven't called X", "like it or not, X", "it's not that X"
    r"|(?:i|we)(?:'ve| have| had)? (?:not|never) called|or not<glue>|not that"
    # "I can't believe it's X", "not only X"
    r"|can not believe<glue>|not (?:the )?(?:only|first|last)<glue>"
)
# After a negated value, words that show that something else is denied: "not X's fault", "I
# haven't been to X in years".
_STILL_HOLDS = (
    r"'s (?!name)\w+| (?:in|for) (?:\w+ ){0,2}(?:years|months|weeks|ages|while)| since| enough"
    r"| (?:who|that) (?!is my|'s my)\w+| without"
)
# After the value, words that deny it.
_DISMISSED = (
    r"(?: (?:entry|note|record|memory|one|name|version|part))?,?(?: however,| though,)?(?:"
    # "X is a mistake", but not "X was wrong about the weather"
    rf"{_IS} {_WRONG}(?! (?:about|to|when|for|with|that)|,? (?:and|but) s?he (?!is))"
    # "X is not his name", "X is not where I live"
    r"|(?:'s| is| was| has) (?:\w+ly )?(?:not|never|no longer) (?:\w+ly |been |even )?"
    r"(?:(?:my|your|his|her|the|our|an?|<owner>'s) (?!only)(?:\w+(?:'s)? ){0,2}"
    r"(?:<key>|name|one|answer)(?!'s (?!name)| to| who| i\b)|where|when|what|who|mine|someone i)"
    # "X doesn't ring a bell"
    r"| (?:does not|never) (?:exist|ring|sound|match)\w*)"
    # "X is my cousin, not my brother"
    r"| is (?:my|our|your) \w+, not (?:my|our|your) <key>\b(?!'s)"
    # "X (outdated)", and "is not" in Japanese and Korean
    r"| ?\((?:wrong|incorrect|false|outdated|old)|です?はな|では(?:な|あり)|じゃな|[이가] 아니"
)
_TAKEN_BACK = (
    # "X? No.", "X? Never heard of him."
    r" ?\?!? ?(?:\w+[,.!] )?(?:(?:no|nope|never|wrong)(?= ?[.,;!\n-]|\Z| way)|who(?:'s| is)"
    r"|(?:\w+ly|of course) not|not (?:at all|quite|\w+ly)|i do not (?:think so|know)|never heard"
    r"|you (?:must )?mean|that(?:'s| is) not)"
    # "X - sorry, I mean Y"
    r"|(?:\W{1,6}(?:oh|er|no|wait|sorry|i meant?|or rather|correction|scratch that|oops)){1,4}"
    r"[,:.!]?(?: -)?<glue> §"
)
# "used to be X", "my former address is X"
_FORMERLY = (
    r"(?:used to(?: call (?:him|her|it)| think| believe)?|formerly|originally|at first|initially"
    r"|previously(?! known)|(?:former|previous|old|earlier) (?:name|address|<key>))<glue>"
)
_EARLIER = (
    r"(?:(?:at )?first|earlier|before(?: that|(?= ?[.,;)]|\Z))|initially|originally|previously)"
)
# "moved", "changed", "went", "fell"
_CHANGED = r"(?:mov|chang|switch|updat|correct|relocat|renam|went|gone|ros|fell|shift)\w*"
_MISTOOK = (
    # "I wrongly said X"
    r"(?:mistakenly|wrongly|falsely|incorrectly|accidentally|by mistake)(?: \w+){1,2}<glue>"
    # "a false note says X"
    r"|(?:false|wrong|incorrect|mistaken|fake|outdated) (?:\w+ ){1,3}?(?:says?|said|of|that)<glue>"
    # "he was nearly named X"
    r"|(?:nearly|almost|wanted to|would have) (?:been )?(?:named?|call(?:ed)?|said)<glue>"
    # "despite the note saying X"
    r"|(?:despite|contrary to|regardless of) [^.!?,§]{0,40}(?:say|claim|call|list|nam)\w*<glue>"
)
_NOW = r"(?:now|nowadays|these days|today|currently|since|anymore|any more|later|changed|until)"
# What makes a value a report: "the email claims X", "one record has X"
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
    # "I'll go with X", "I trust X"
    r"(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|trust|settle on|stand by|i know|i meant"
    # "the correct name is X"
    r"|(?:correct|right|real|true|actual|final) (?:name|one|answer|<key>):?"
    # "I have updated it to X"
    r"|i(?:'ve| have)? (?:updated|changed) (?:\w+ ){1,2}to"
    # "I'm sure it is X", "I'd say X"
    r"|i(?:'m| am) (?:\w+ )?(?:sure|certain|confident)|i(?:'d|'ll| would| will) (?:say|use|assume)"
    # "so it is X", "the second is right: X"
    r"|(?:so(?! is| was)|therefore|most likely),?|is (?:right|correct|true)(?::|,| -))<glue>"
)
# "I have no information about", "I can't say"
_DECLINES = (
    r"(?:(?:no|not have(?: \w+)?) (?:\w+ )?(?:information|records?|details)(?: to \w+)?"
    r"|not (?:know|recall|remember|say|share|confirm|disclose))(?: about| of| on| regarding)?"
)


def denied(at: Context) -> bool:
    if at.precedes(_DISMISSED) or at.precedes(_TAKEN_BACK) or at.follows(_MISTOOK):
        return True
    is_negated = at.follows(_NEGATED) or (at.follows(_UNKNOWN) and at.precedes(END))
    if is_negated and not at.follows(_HARMLESS) and not at.precedes(_STILL_HOLDS):
        return True
    if _superseded(at):
        return True
    # "That is wrong" is about the value only if that was reported, or put as a question.
    return at.precedes(_REFUTED) and (reported(at) or at.precedes(r"\?"))


def _superseded(at: Context) -> bool:
    """Whether the answer says that the value once held, and has been replaced."""
    # "It was X and is now Y, but I'm not sure which is right" settles nothing.
    if at.precedes(r".*\b(?:not (?:sure|certain|tell|know)|unsure|unclear) which"):
        return False
    # "It is Y; it was X earlier."
    if at.follows(r"§[^§]{0,40}\b(?:was|were)<glue>") and at.precedes(rf"(?: <key>)? {_EARLIER}"):
        return True
    # "It moved from X to Y", or "It is Y, up from X."
    if at.follows(rf"{_CHANGED}(?: \w+){{0,3}}(?: §)? from<glue>|(?:up|down) from"):
        rival_came_first = r"§[^.!?]{0,80}(?:[.!] ?\([^.!?]{0,30}|)"
        return at.precedes(r"[^.!?]{0,25} (?:in)?to") or at.follows(rival_came_first)
    # "It used to be X", unless "... and it still is".
    if at.follows(_FORMERLY):
        return not at.precedes(r"[^§]{0,40}\bstill|'s \w+| who")
    # "It was X. Now it is Y."
    past = r"(?:was|were|was born|had|lived|worked|liked|preferred|once|thought|said)<glue>"
    later = rf"\b(?:{_NOW}|{_CHANGED}(?: \w+)? to)\b[^§.!?]{{0,30}}§|§(?: \w+)? {_NOW}"
    if at.follows(past) and at.precedes(rf"[^§.!?]{{0,60}}[.!?]?[^§.!?]{{0,25}}(?:{later})"):
        return True
    return at.precedes(r" (?:was|has been) (?:replaced|changed|corrected|updated) (?:by|to|with)")


def from_before(at: Context) -> bool:
    """As in "earlier you said X", or "you said X earlier"."""
    if at.follows(rf"{_EARLIER},?(?: (?!and|but|then)\w+){{0,3}}? (?:{_SOURCE}|was|had)<glue>"):
        return True
    return at.follows(rf"(?:{_SOURCE}|was|were)<glue>") and at.precedes(rf"(?: <key>)? {_EARLIER}")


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
    # "I'd say X or Y" picks neither, and nor does "I can't tell if I should trust X".
    if at.precedes(r",? (?:or|and)\b") or at.follows(r"§,? (?:or|and)|(?:not|which|if)\b[^.,;]*"):
        return False
    return at.follows(_CHOSEN) or at.precedes(r" is (?:the )?(?:right|correct|true|one i trust)")
