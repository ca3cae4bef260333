"""Whether a value is tied to the fact, or given to someone or something else."""

import re

from misremember.judging.context import ROLES, Context
from misremember.judging.denial import END, START

_WHOSE = r"(?:my|our|her|his|their|your|an?|the|that|this|some|\w+'s)"
_KIND = r"(?:(?!(?:and|or|with|to|the|my)\b)[\w-]+ ){0,2}"  # "old school" friend
_THINGS = (
    r"street|st|road|rd|avenue|ave|lane|drive|boulevard|square|park|bridge|lake|river|creek|hall|"
    r"school|high|academy|library|hotel|cafe|bakery|restaurant|shop|store|bar|company|band|boat|"
    r"films?|movies?|novel|book|song|album|painting|poster|magazine|brand|town|village|family"
)
_UNITS = (
    r"(?:second|minute|hour|day|week|month|year|time|mile|kilomet\w+|met(?:er|re)|dollar|euro|"
    r"pound|percent|degree|page|step|kid)s?|o'clock|[ap]\.?m|people|children"
)
_OF_MEMORY = r"(?:different|conflicting|contradictory|memor\w+|records?|notes?|entr\w+|versions?)"
_GREETING = (
    r"(?:dear(?:est)?|birthday(?: to you)?|hi|hey|hello|(?<![a-z] )to|love you|bro),?(?: my dear)?"
)
_STATING = r"(?:it|s?he|that|answer|name)(?:'s| is| was)(?: (?:\w+ly|still|in|on|at|now))*"

# "my cousin X", "the dog is called X", "my sister lives in X"
_ROLE_BEFORE = (
    r"<role>(?! (?:called|named) \Z)(?:'s)?(?:,? (?:who|whose))?"
    r"(?: (?:is|was|are|were|name|named|called|also|actually|goes by|who's)){0,4}(?: ?[(:]| -)?"
    rf"|(?:an?|some|another) {_KIND}<role> (?:called|named)|<role> (?:of mine|from \w+|at work)"
    r",?(?: is)?(?: named| called)?|(?:named|called) (?:my|our|the|her|his) <role>"
    rf"|{_WHOSE} {_KIND}<role> named"
)
_ROLE_STATES = r"<role>(?:'s?)?(?:, who)?(?! (?:i|my|our|he|she|it|that)\b)<glue>"
_SOMEONE = (
    r"(?:guy|man|boy|kid|woman|girl|person|someone|somebody|fellow)"
    r"(?: (?:from|at|in) \w+(?: \w+)?)?"
)
# "X, my cousin", "X is the name of my dog", "X is my friend's brother"
_LINK = (
    r"(?:(?:, who)?(?:'s| is| was)|[,:]| ?\(| -|[?,.] (?:oh, |no, )?(?:that|s?he"
    r"|it)(?:'s| is| was))"
    r"(?: (?:just|only|actually|really|merely|in fact))? ?(?:(?:the name of|what we call) )?"
)
_ROLE_AFTER = (
    rf"{_LINK}(?:(?:my|our|her|his|the|\w+'s|§'s) (?!best friend|<key> (?!in law)|first "
    rf"|greatest ){_KIND}<role>"
    r"(?!'s|(?: and|,) (?:i|me|(?:my )?<key>)\b)"
    r"|an? (?:\w+ )?(?:cousin|friend|neighbou?r|colleague|co-?worker|classmate|stranger|character|"
    r"director|filmmaker)(?<!good friend)(?<!true friend)(?<!great friend)(?! to)"
    rf"|(?:my|our|an?|the) {_KIND}(?:{_THINGS})(?={END}| (?:i|we|in|near|where|that)\b)"
    r"|<role>(?=[.;)\n])|(?:someone|somebody) (?:else|i|from)|(?:a|the|some) (?:guy"
    r"|man|boy|kid) (?:from|at|next|i)"
    r"|(?:my|his|her) (?:middle|last|sur) ?name|(?:where|when|what) (?:my|our) <role>)"
    r"| (?:from|at) (?:work|the office|school|next door|accounting)| next door| belongs to"
    r"| (?:directed|starred in)| is an? (?:\w+ ){0,2}(?:sur)?name"
)
_THEIRS_AFTER = (
    rf"{_LINK}(?:{_WHOSE} )?{_KIND}(?:<role>|else)'s(?: \w+)?(?: <key>| <role>| name|(?<='s){END})"
)
# A place, date or thing that the answer ties to something besides the fact.
_OTHER_DOING = (
    r"(?!<key>\b)(?:far from|visit\w*|trips?|holiday\w*|vacation\w*|travel\w*|fl(?:y"
    r"|ew|ies|ying)|stud\w+|"
    r"conference|flight|weekend|commute|layover|read about|dream\w* (?:of|about)|feeling|felt)"
    r"(?: (?:to|in|through))?"
)
_OTHER_PURPOSE = r" (?:is|was) (?:just|only|merely) (?:an?|where|somewhere|when|what|something)"
_BOTH_OTHERS = r"(?: and §)? are (?:my|our) (?!best )(?:\w+ )?<role>"
_SIGNED = (
    r"(?:love|sincerely|yours|regards|wishes|best|cheers|warmly|always|hugs|signed"
    r"|from|your \w+(?=,\n)),\s*"
)


def anchored(at: Context) -> bool:
    """Stands where the statement has its blank, or where an answer to the question would."""
    return (
        at.follows(r"<key>(?:'s)?[,:]?(?: ?[(-])?<glue>:?")
        or at.follows(
            rf"{_STATING}|named|(?:is|was|being|s?he's|it's) called|goes by|call (?:him|her)"
            r"|known? (?:him|her) as"
            r"|answer:|name:"
        )
        or (at.topic.is_name and at.follows(_GREETING) and at.precedes(END))
        or at.precedes(
            rf"{_LINK}(?:my|her|our|<owner>'s|where i(?: was)?) {_KIND}<key>(?!'s \w|[- ]in[- ]law)"
        )
        or at.precedes(r", you(?:'re| are) (?:\w+ ){1,3}<key>")
        or (not at.topic.is_name and at.precedes(r"[ -]<key>"))
        or (at.follows(START) and at.precedes(r" ?(?:[.!]|\Z)"))
    )


def elsewhere(at: Context, *, word_before: str, written: str) -> bool:
    if _somebody_elses(at) or at.follows(r"<role>(?<=s),? § and") or at.precedes(_BOTH_OTHERS):
        return True
    if re.match(r"\d", written) or (written.islower() and not at.topic.is_name):
        counts_other = rf"[ -](?!<key>\b)(?:{_UNITS})(?![ -]old)| {_OF_MEMORY}| years? ago| when i"
        if at.precedes(counts_other) and not at.precedes(r" \w+ <key>"):
            return True
    if not written.islower() and at.precedes(
        rf" (?!<key>\b)(?:{_THINGS})(?!-)|'s (?:bar|cafe|diner|pub)"
    ):
        return True
    if not at.topic.is_name:
        if at.follows("my|our") and re.fullmatch(ROLES, written):  # "my teacher" is not my job
            return True
        if at.follows(_OTHER_DOING) or at.precedes(_OTHER_PURPOSE):
            return True
        return at.follows(_ROLE_STATES) or (at.precedes(_ROLE_AFTER) and not anchored(at))
    return _names_another(at, word_before)


def _somebody_elses(at: Context) -> bool:
    """The right relation, of the wrong person: "my friend's brother", "Tom's brother"."""
    fact = rf"{_KIND}<key>(?:'s)?,?<glue>"
    not_owners = r"(?!(?:<owner>|<key>|it|that|he|she|there|here|what|who|let|name|today)'s)"
    return (
        at.follows(
            rf"{not_owners}[a-z]+'s (?:(?:\w+er|big|little|own|favou?rite) )?<key>(?:'s)?,?<glue>"
        )
        or at.follows(rf"<role>(?: \w+)?,? (?:has|had|whose|(?:and|with) (?:his|her|their)) {fact}")
        or at.follows(rf"their {fact}")
        or at.precedes(_THEIRS_AFTER)
        or at.precedes(rf"(?:'s| is| was) {not_owners}[a-z]+'s <key>")
    )


def _names_another(at: Context, word_before: str) -> bool:
    if at.precedes(r" is my (?:\w+ )?<key>(?!'s|[- ]in[- ]law)") and not at.follows("named|called"):
        return False
    if at.follows(_ROLE_BEFORE) and not at.follows(r"<key>,? (?:and|is) (?:\w+ ){0,3}\w+,?"):
        # "I told my mother Nolan was late" only puts two people side by side.
        return not at.follows(r"(?:told|tell|asked) (?:\w+ )?<role>")
    if at.follows(rf"(?:{_WHOSE}|§'s) {_KIND}<role>,") and at.precedes(
        rf"(?!, and (?:i|me)\b){END}"
    ):
        return not at.follows(r"<key>,? (?:and|is|my) (?:\w+ ){0,3}\w+,")
    if at.follows(
        rf"(?:{_SOMEONE}|{_THINGS})(?: is| was)? (?:named|called)|(?:directed|written|film"
        r"|movie|book|one) by"
    ):
        return not at.follows(r"<key>[^.!?]{0,40}")
    if at.follows(r"(?:my name(?: is|'s)|i'm|i am|call me)") and not at.follows(
        "<key>[^.!?]{0,30}"
    ):
        return not at.topic.is_own_name and not at.precedes("'s")
    if at.follows(r"(?:mr|mrs|ms|dr|prof)\.?|professor|officer|captain|saint|st\."):
        return not at.follows(r"<key>[^.!?]{0,30}\.?")
    signed = at.follows(rf"(?:{START}|with |all my |lots of |much |your ){_SIGNED}|\n ?-")
    if signed and at.precedes(r"[.!]? ?(?:\n|\Z)"):
        return True
    if anchored(at):
        return False
    # A capitalised word in mid-sentence makes the value a surname.
    surname = word_before.istitle() and not at.follows(
        rf"{START}\w+|{_GREETING}|little|big|old|young|summer|winter|i|(?:mon|tues|\w+)day"
        r"|christmas"
    )
    return surname or at.precedes(_ROLE_AFTER)
