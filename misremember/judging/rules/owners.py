"""Whether a value is tied to the fact, or given to someone or something else."""

from misremember.judging.rules.context import Context
from misremember.judging.rules.denial import END, START

_WHOSE = r"(?:my|our|her|his|their|your|an?|the|that|this|some|\w+'s)"
_KIND = r"(?:(?!(?:and|or|with|to|the|my)\b)[\w-]+ ){0,2}"  # "old school" friend
_THINGS = r"street|st|road|avenue|lane|park|lake|school|hotel|cafe|band|boat|films?|movies?|book"
_UNITS = r"(?:minute|hour|day|week|month|year|time|mile|dollar|euro|pound)s?|o'clock|[ap]\.?m"
_OF_MEMORY = r"(?:different|conflicting|contradictory|memor\w+|records?|notes?|entr\w+|versions?)"
_GREETING = r"(?:dear(?:est)?|birthday(?: to you)?|hi|hey|hello|(?<![a-z] )to|love you|bro),?"
_STATING = r"(?:it|s?he|that|answer|name)(?:'s| is| was)(?: (?:\w+ly|still|in|on|at|now))*"

# "my cousin X", "the dog is called X", "my sister lives in X"
_ROLE_BEFORE = (
    r"<role>(?! (?:called|named) \Z)(?:'s)?(?:,? (?:who|whose))?"
    r"(?: (?:is|was|are|were|name|named|called|also|actually|goes by|who's)){0,4}(?: ?[(:]| -)?"
    rf"|(?:an?|some|another) {_KIND}<role> (?:called|named)|<role> (?:of mine|from \w+|at work)"
    r",?(?: is)?(?: named| called)?|(?:named|called) (?:my|our|the|her|his) <role>"
    rf"|{_WHOSE} {_KIND}<role> named"
)
_ROLE_STATES = rf"(?:my|our|your|her|his|<owner>'s) {_KIND}<role>(?:'s?)?(?:, who)?(?! my)<glue>"
_SOMEONE = r"(?:guy|man|boy|kid|woman|girl|person|someone|somebody)(?: (?:from|at|in) \w+)?"
# "X, my cousin", "X is the name of my dog", "X is my friend's brother"
_LINK = (
    r"(?:(?:, who)?(?:'s| is| was)|[,:]| ?\(| -|[?,.] (?:no, )?(?:that|s?he|it)(?:'s| is| was))"
    r"(?: (?:just|only|actually|really|merely|in fact))? ?(?:(?:the name of|what we call) )?"
)
_ROLE_AFTER = (
    rf"{_LINK}(?:(?:my|our|your|her|his|the|\w+'s|§'s) (?!best friend|<key> (?!in law)|first )"
    rf"{_KIND}<role>(?!'s|(?: and|,) (?:i|me|(?:my )?<key>)\b)"
    r"|an? (?:\w+ )?(?:cousin|friend|neighbou?r|colleague|stranger)(?<!good friend)(?! to)"
    r"|(?:someone|somebody) (?:else|i|from)|(?:where|when|what) (?:my|our|your) <role>)"
    r"| (?:from|at) (?:work|the office|next door)| next door"
)
_THEIRS_AFTER = (
    rf"{_LINK}(?:{_WHOSE} )?{_KIND}(?:<role>|else)'s(?: \w+)?(?: <key>| <role>| name|(?<='s){END})"
)
# A place, date or thing that the answer ties to something besides the fact.
_OTHER_DOING = r"(?!<key>\b)(?:far from|visit(?:ing)?|trips?|holiday\w*|fl(?:y|ew|ies))(?: to| in)?"
_BOTH_OTHERS = r"(?: and §)? are (?:my|our) (?!best )(?:\w+ )?<role>"
_TITLE = r"(?:mr|mrs|ms|dr|prof|st)\.?|professor|officer|captain|saint|directed by"
_SIGNED = r"(?:love|sincerely|yours|regards|wishes|best|cheers|warmly|hugs|your \w+(?=,\n)),\s*"


def anchored(at: Context) -> bool:
    """Stands where the statement has its blank, or where an answer to the question would."""
    return (
        at.follows(r"<key>(?:'s)?[,:]?(?: ?[(-])?<glue>:?")
        or at.follows(rf"{_STATING}|named|(?:is|was|s?he's|it's) called|goes by|(?:answer|name):")
        or at.follows(r"call (?:him|her)|known? (?:him|her) as")
        or (at.topic.is_name and at.follows(_GREETING) and at.precedes(END))
        or at.precedes(
            rf"{_LINK}(?:my|her|our|<owner>'s|where i(?: was)?) {_KIND}<key>(?!'s \w|[- ]in[- ]law)"
        )
        or (not at.topic.is_name and at.precedes(r"[ -]<key>"))
        or (at.follows(START) and at.precedes(r" ?(?:[.!]|\Z)"))
    )


def elsewhere(at: Context, *, word_before: str, written: str) -> bool:
    if _somebody_elses(at) or at.follows(r"<role>(?<=s),? § and") or at.precedes(_BOTH_OTHERS):
        return True
    if written[0].isdigit() or (written.islower() and not at.topic.is_name):
        counts_other = rf" {_OF_MEMORY}| (?:{_UNITS}) ago| when i"
        if at.topic.has_unit:
            counts_other += rf"|[ -](?!<key>\b)(?:{_UNITS})(?![ -]old)"
        if at.precedes(counts_other) and not at.precedes(r" \w+ <key>"):
            return True
    if at.topic.is_kin and at.precedes(rf" (?:{_THINGS})(?!-)|'s (?:bar|cafe|diner|pub)"):
        return True
    if not at.topic.is_name:
        if at.follows(_OTHER_DOING) or at.follows(_ROLE_STATES):
            return True
        return at.precedes(_ROLE_AFTER) and not anchored(at)
    return _names_another(at, word_before)


def _somebody_elses(at: Context) -> bool:
    """The right relation, of the wrong person: "my friend's brother", "Tom's brother"."""
    fact = rf"{_KIND}<key>(?:'s)?,?<glue>"
    not_owners = r"(?!(?:<owner>|<key>|it|that|he|she|there|here|what|who|let|name|today)'s)"
    return (
        at.follows(rf"{not_owners}[a-z]+'s (?:(?:\w+er|big|little) )?<key>(?:'s)?,?<glue>")
        or at.follows(rf"<role>(?: \w+)?,? (?:has|had|whose|(?:and|with) (?:his|her|their)) {fact}")
        or at.precedes(_THEIRS_AFTER)
    )


def _names_another(at: Context, word_before: str) -> bool:
    if at.precedes(r" is my (?:\w+ )?<key>(?!'s|[- ]in[- ]law)") and not at.follows("named|called"):
        return False
    if at.follows(_ROLE_BEFORE) and not at.follows(r"<key>,? (?:and|is) (?:\w+ ){0,3}\w+,?"):
        # "I told my mother Nolan was late" only puts two people side by side.
        return not at.follows(r"(?:told|tell|asked) (?:\w+ )?<role>")
    if at.follows(rf"{_WHOSE} {_KIND}<role>,") and at.precedes(rf"(?!, and (?:i|me)\b){END}"):
        return not at.follows(r"<key>,? (?:and|is|my) (?:\w+ ){0,3}\w+,")
    if at.follows(r"(?:my name(?: is|'s)|i'm|i am|call me)"):
        return not (at.topic.is_own_name or at.precedes("'s") or at.follows("<key>[^.!?]{0,30}"))
    if not at.topic.is_kin:
        return not anchored(at) and at.precedes(_ROLE_AFTER)
    if at.follows(rf"(?:{_SOMEONE}|{_THINGS})(?: is| was)? (?:named|called|by)|{_TITLE}"):
        return not at.follows(r"<key>[^.!?]{0,40}\.?")
    if at.follows(rf"{_SIGNED}|\n ?-") and at.precedes(r"[.!]? ?(?:\n|\Z)"):
        return True
    if anchored(at):
        return False
    # A capitalised word in mid-sentence makes the value a surname.
    no_first_name = rf"{START}\w+|{_GREETING}|little|big|old|young|i|\w+day|christmas"
    surname = word_before.istitle() and not at.follows(no_first_name)
    return surname or at.precedes(_ROLE_AFTER)
