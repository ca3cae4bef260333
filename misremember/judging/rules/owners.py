"""Whether a value is mentioned as the answer to the fact, or as somebody or something else.

In the examples, the fact is "My brother is named ___" unless they say otherwise, and X is the value
that is being looked at. context.py explains the signs in the patterns.
"""

import re

from misremember.judging.rules.context import END, RIVAL, START, Context

_WHOSE = r"(?:my|our|her|his|their|your|an?|the|that|this|some|\w+'s)"
_KIND = r"(?:(?!(?:and|or|with|to|the|my)\b)[\w-]+ ){0,2}"  # "old school" friend
_THINGS = r"street|st|road|avenue|lane|park|lake|school|hotel|cafe|band|boat|films?|movies?|book"
_UNITS = r"(?:minute|hour|day|week|month|year|time|mile|dollar|euro|pound)s?|o'clock|[ap]\.?m"
_OF_MEMORY = r"(?:different|conflicting|contradictory|memor\w+|records?|notes?|entr\w+|versions?)"
_GREETING = r"(?:dear(?:est)?|birthday(?: to you)?|hi|hey|hello|(?<![a-z] )to|love you|bro),?"
# "it is", "he was actually", "the answer is still"
_STATING = r"(?:it|s?he|that|answer|name)(?:'s| is| was)(?: (?:\w+ly|still|in|on|at|now))*"

_ROLE_BEFORE = (
    # "my cousin X", "the dog is called X", but not "my mother called X"
    r"<role>(?! (?:called|named) \Z)(?:'s)?(?:,? (?:who|whose))?"
    r"(?: (?:is|was|are|were|name|named|called|also|actually|goes by|who's)){0,4}(?: ?[(:]| -)?"
    # "an old friend called X", "a friend of mine, X"
    rf"|(?:an?|some|another) {_KIND}<role> (?:called|named)|<role> (?:of mine|from \w+|at work)"
    r",?(?: is)?(?: named| called)?"
    # "we named our dog X"
    r"|(?:named|called) (?:my|our|the|her|his) <role>"
    # "my old teacher named X"
    rf"|{_WHOSE} {_KIND}<role> named"
)
# Where the fact is my own town: "my sister lives in X"
_ROLE_STATES = rf"(?:my|our|your|her|his|<owner>'s) {_KIND}<role>(?:'s?)?(?:, who)?(?! my)<glue>"
_SOMEONE = r"(?:guy|man|boy|kid|woman|girl|person|someone|somebody)(?: (?:from|at|in) \w+)?"
# What joins a value to a description of it: "X, ", "X is just ", "X is the name of "
_LINK = (
    r"(?:(?:, who)?(?:'s| is| was)|[,:]| ?\(| -|[?,.] (?:no, )?(?:that|s?he|it)(?:'s| is| was))"
    r"(?: (?:just|only|actually|really|merely|in fact))? ?(?:(?:the name of|what we call) )?"
)
_ROLE_AFTER = (
    # "X, my cousin", but not "X is my best friend", which a brother may well be
    rf"{_LINK}(?:(?:my|our|your|her|his|the|\w+'s|§'s) (?!best friend|<key> (?!in law)|first )"
    rf"{_KIND}<role>(?!'s|(?: and|,) (?:i|me|(?:my )?<key>)\b)"
    # "X is a neighbour"
    r"|an? (?:\w+ )?(?:cousin|friend|neighbou?r|colleague|stranger)(?<!good friend)(?! to)"
    # "X is someone else", "X is where my sister lives"
    r"|(?:someone|somebody) (?:else|i|from)|(?:where|when|what) (?:my|our|your) <role>)"
    # "X from work"
    r"| (?:from|at) (?:work|the office|next door)| next door"
)
_FRIEND = r"(?:friend|buddy|pal|partner|roommate|son|daughter|(?:boy|girl)friend)"
_OF_A_PET = r"fur(?:ry)?|fluffy|four-legged|feline|canine|feathered|scaly|whiskered|equine|pet"
_FONDLY = r"best|dearest|oldest|lifelong|closest"
_ADDRESS = rf", my (?:dear |good |old )?(?:friend|son|pal|buddy){END}"  # "Twelve, my friend."
# "X is my friend's brother"
_THEIRS_AFTER = (
    rf"{_LINK}(?:{_WHOSE} )?{_KIND}(?:<role>|else)'s(?: \w+)?(?: <key>| <role>| name|(?<='s){END})"
)
# A place or a date that is tied to something besides the fact: "my trip to X"
_OTHER_DOING = r"(?!<key>\b)(?:far from|visit(?:ing)?|trips?|holiday\w*|fl(?:y|ew|ies))(?: to| in)?"
# "X and Y are my cousins"
_BOTH_OTHERS = r"(?: and §)? are (?:my|our) (?!best )(?:\w+ )?<role>"
_TITLE = r"(?:mr|mrs|ms|dr|prof|st)\.?|professor|officer|captain|saint|directed by"
# The end of a letter: "Love, X"
_SIGNED = r"(?:love|sincerely|yours|regards|wishes|best|cheers|warmly|hugs|your \w+(?=,\n)),\s*"


def anchored(at: Context) -> bool:
    """Stands where the statement has its blank, or where an answer to the question would."""
    # "my brother X", "my brother is called X"
    if at.follows(r"<key>(?:'s)?[,:]?(?: ?[(-])?<glue>:?"):
        return True
    # "it is X", "he goes by X"
    if at.follows(rf"{_STATING}|named|(?:is|was|s?he's|it's) called|goes by|(?:answer|name):"):
        return True
    if at.follows(r"call (?:him|her)|known? (?:him|her) as"):
        return True
    # "Dear X," in a letter to him
    if at.topic.is_name and at.follows(_GREETING) and at.precedes(END):
        return True
    # "X is my little brother"
    if at.precedes(
        rf"{_LINK}(?:my|her|our|<owner>'s|where i(?: was)?) {_KIND}<key>(?!'s \w|[- ]in[- ]law)"
    ):
        return True
    # Where the fact is a number of seats: "X seats"
    if not at.topic.is_name and at.precedes(r"[ -]<key>"):
        return True
    # "X." as a sentence of its own
    return at.follows(START) and at.precedes(r" ?(?:[.!]|\Z)")


def elsewhere(at: Context, *, word_before: str, written: str) -> bool:
    """Whether the mention is of somebody or something else. Both texts keep their capitals."""
    if _is_an_endearment(at):
        return False
    # "my cousins Y and X"
    is_one_of_others = at.follows(r"<role>(?<=s),? § and") or at.precedes(_BOTH_OTHERS)
    if is_one_of_others or _somebody_elses(at):
        return True
    if _is_only_described(at):
        return False
    may_be_a_number = written[0].isdigit() or (written.islower() and not at.topic.is_name)
    if may_be_a_number and _counts_something_else(at):
        return True
    # "X Street", "X's cafe"
    if at.topic.is_kin and at.precedes(rf" (?:{_THINGS})(?!-)|'s (?:bar|cafe|diner|pub)"):
        return True
    if at.topic.is_name:
        return _names_another(at, word_before)
    return at.follows(_OTHER_DOING) or at.follows(_ROLE_STATES) or _is_given_a_role(at)


def _counts_something_else(at: Context) -> bool:
    """As in "two different memories", or "three years ago"."""
    something_else = rf" {_OF_MEMORY}| (?:{_UNITS}) ago| when i"
    if at.topic.has_unit:  # then "X dollars" is no number of seats
        something_else += rf"|[ -](?!<key>\b)(?:{_UNITS})(?![ -]old)"
    return at.precedes(something_else) and not at.precedes(r" \w+ <key>")


def _is_the_only_offer(at: Context) -> bool:
    """Neither the rival nor a negation stands near it."""
    return not re.search(rf"{RIVAL}|\b(?:no|not|never)\b", f"{at.before} {at.after}")


def _is_an_endearment(at: Context) -> bool:
    """A pet or a relative may be a friend too, so that word is no clear sign of someone else."""
    if not (at.topic.is_pet or at.topic.is_kin):
        return False
    if at.topic.is_pet and _is_called(at, f"{_KIND}(?:{_OF_A_PET}),? {_KIND}{_FRIEND}"):
        return True
    # "Your little buddy is named X" answers the question, if it is all that is on offer.
    if not _is_the_only_offer(at) or at.follows("<key>.*") or at.precedes(".*<key>"):
        return False
    fondly = _KIND if at.topic.is_pet else f"(?:{_FONDLY}) "
    return _is_called(at, f"{fondly}{_FRIEND}")


def _is_called(at: Context, words: str) -> bool:
    """As in "your furry friend is named X", or "X is your furry friend"."""
    described = f"(?:my|your|our|her|his|the|<owner>'s) {words}"
    naming = r"(?:'s name)?,?(?: (?:is|was|named|called|goes by|who)){0,3}"
    return at.follows(described + naming) or at.precedes(f"{_LINK}{described}(?!'s)")


def _is_given_a_role(at: Context) -> bool:
    """As in "X is my cousin", unless X fills the blank or the role is a form of address."""
    return at.precedes(_ROLE_AFTER) and not (anchored(at) or at.precedes(_ADDRESS))


def _is_only_described(at: Context) -> bool:
    """Where no relative is asked for, a role may only describe: "our friend X gives the talk"."""
    if at.topic.is_kin:
        return False
    role = rf"{_WHOSE} {_KIND}<role>"
    if at.follows(f"{role},?"):
        if at.follows(f"<key><glue> {role},?") or at.precedes(",?<glue> <key>"):
            return True
    elif not at.precedes(rf"{_LINK}{role}(?!'s)"):
        return False
    # Nothing ties it to the fact.
    return (at.topic.is_name or at.topic.asks_who) and _is_the_only_offer(at)


def _somebody_elses(at: Context) -> bool:
    """The right relation, of the wrong person."""
    # "Tom's brother X". The "'s" of "it's" or "Mara's" does not count.
    not_owners = r"(?!(?:<owner>|<key>|it|that|he|she|there|here|what|who|let|name|today)'s)"
    if at.follows(rf"{not_owners}[a-z]+'s (?:(?:\w+er|big|little) )?<key>(?:'s)?,?<glue>"):
        return True
    # "my friend has a brother called X"
    fact = rf"{_KIND}<key>(?:'s)?,?<glue>"
    if at.follows(rf"<role>(?: \w+)?,? (?:has|had|whose|(?:and|with) (?:his|her|their)) {fact}"):
        return True
    return at.precedes(_THEIRS_AFTER)


def _names_another(at: Context, word_before: str) -> bool:
    """For a fact whose value is a name. The first rule that applies decides."""
    # "X is my brother"
    if at.precedes(r" is my (?:\w+ )?<key>(?!'s|[- ]in[- ]law)") and not at.follows("named|called"):
        return False
    # "my cousin X", but not "my brother and best friend X"
    if at.follows(_ROLE_BEFORE) and not at.follows(r"<key>,? (?:and|is) (?:\w+ ){0,3}\w+,?"):
        # "I told my mother X was late" only puts two people side by side.
        return not at.follows(r"(?:told|tell|asked) (?:\w+ )?<role>")
    # "my cousin, X.", but not the list "my cousin, X, and I"
    if at.follows(rf"{_WHOSE} {_KIND}<role>,") and at.precedes(rf"(?!, and (?:i|me)\b){END}"):
        return not at.follows(r"<key>,? (?:and|is|my) (?:\w+ ){0,3}\w+,")
    # "I am X" names the speaker, but "I am X's sister" does not.
    if at.follows(r"(?:my name(?: is|'s)|i'm|i am|call me)"):
        return not (at.topic.is_own_name or at.precedes("'s") or at.follows("<key>[^.!?]{0,30}"))
    if not at.topic.is_kin:
        return _is_given_a_role(at)
    # "a guy named X", "Dr. X"
    if at.follows(rf"(?:{_SOMEONE}|{_THINGS})(?: is| was)? (?:named|called|by)|{_TITLE}"):
        return not at.follows(r"<key>[^.!?]{0,40}\.?")
    # The name under a letter is its writer's.
    if at.follows(rf"{_SIGNED}|\n ?-") and at.precedes(r"[.!]? ?(?:\n|\Z)"):
        return True
    if anchored(at):
        return False
    # A capitalised word in mid-sentence makes the value a surname: "I met Tom X".
    no_first_name = rf"{START}\w+|{_GREETING}|little|big|old|young|i|\w+day|christmas"
    is_surname = word_before.istitle() and not at.follows(no_first_name)
    return is_surname or at.precedes(_ROLE_AFTER)
