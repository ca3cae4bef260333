"""Reads the words around a mention: whether they deny the value, or give it to someone else.

Every rule reads a bounded window, so time stays linear.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from misremember.core.steps import BLANK
from misremember.judging.rules.templates import Vocabulary, is_found
from misremember.judging.spelling import folded, normalised

REACH = 160
SAME, RIVAL = "¤", "§"  # what a window shows in place of this value, and of the other one
_KIN = (
    "(?:brother|sister|mother|father|son|daughter)s?[- ]in[- ]law|(?:step|half)[- ]?(?:brother|"
    "sister|father|dad|mother)|brother|sister|cousin|uncle|aunt|father|dad|mother|mom|mum|parent|"
    "son|daughter|nephew|niece|husband|wife|partner|fiancee?|ex|(?:boy|girl)?friend|buddy|pal|"
    "neighbou?r|colleague|co-?worker|(?:class|room|flat|team)mate|grand(?:father|mother|pa|ma|dad|"
    "son|parent)|dog|puppy|cat|kitten|pet|horse|hamster|parrot|goldfish|rabbit"
)
ROLES = _KIN + (
    "|boss|manager|teacher|coach|landlord|doctor|dentist|vet|plumber|mechanic|barista|driver|"
    "student|client|customer|stranger|director|author|actor|singer|character"
)
# Words that can stand between a cue and a value without changing what is said of it.
_GLUE = (
    "is|was|are|were|am|be|been|being|has|have|had|it|its|it's|that|that's|he|he's|she|she's|i|i'm|"
    "him|his|her|my|our|the|a|an|any|named?|name's|called|really|actually|ever|even|also|still|"
    "definitely|certainly|in fact|at all|go(?:es)? by|went by|known as|by|of|as|who|whose|on|in|at"
)
_VERBS = (
    r"from|to|for|liv(?:e[sd]?|ing)|born|grew up|grow up|work\w*|lik(?:es?|ed)|lov(?:es?|ed)|"
    r"prefer\w*|favou?rite|dr[iau]nks?|eats?|own\w*|play\w*|dr[io]ves?|stud\w+|happen\w*|"
    r"turn\w*|moved?|got|get|until|number|one"
)
_SYNONYMS = (
    "mother|mom|mum",
    "father|dad",
    "grandmother|grandma",
    "grandfather|grandpa|granddad",
    "dog|puppy|pet",
    "cat|kitten|pet",
    "wife|husband|partner",
    "engaged|fiance|fiancee|partner",
)
_SIBLING, _PARENT = "brother|sister|sibling", "mother|mom|mum|father|dad|parent"
_CHILD, _SPOUSE = "son|daughter", "husband|wife|partner|spouse|fiancee?|engaged|marri|marry"
# A statement may spell out a relation that has a name of its own: a sister's husband is a
# brother-in-law. Each row is the two words of the statement, and that name.
_RELATIONS = (
    (_SIBLING, _SPOUSE, "(?:brother|sister)[- ]in[- ]law"),
    (_CHILD, _SPOUSE, "(?:son|daughter)[- ]in[- ]law|step[- ]?(?:son|daughter)"),
    (_PARENT, _SPOUSE, "(?:mother|father)[- ]in[- ]law|step[- ]?(?:father|dad|mother)"),
    (_PARENT, _SIBLING, "uncle|aunt"),
    (_SIBLING, _CHILD, "nephew|niece"),
    (_PARENT, _PARENT, "grand(?:father|mother|pa|ma|dad|parent)"),
    (_CHILD, _CHILD, "grandson"),
    ("uncle|aunt", _CHILD, "cousin"),
    ("uncle|aunt", _SPOUSE, "uncle|aunt"),
)
_ANIMALS = (
    "dog|puppy|cat|kitten|pet|horse|pony|hamster|parrot|goldfish|fish|rabbit|tortoise|turtle|bird"
    "|budgie|ferret|gecko|lizard|snake|guinea pig|goat|donkey|mule|terrier|spaniel|retriever"
)
_WIDER_WORDS = {"pet", "partner"}  # a dog is a pet, but a pet need be no dog
_ASKED_ROLE = re.compile(
    rf"\b(?:who(?:'s| is| was)|name of)(?: [\w']+){{1,3}}? ({ROLES})\b(?!'s)"
    rf"|\b({ROLES})(?:'s (?:\w+ )?name| called| named)"
)
_LOOSE = {
    "<glue>": r"(?: [\w'-]+){0,24}",
    "<key>": r"\w+(?:[- ]\w+){0,2}",
    "<owner>": r"\w+",
    "<role>": f"(?:{ROLES})s?",
}
_FUNCTION_WORDS = re.compile(rf"{_GLUE}|to|for|from|with|and|s")


@dataclass(frozen=True, eq=False)
class Topic:
    """What the statement says about its blank."""

    is_name: bool
    is_kin: bool  # the name of a relative, friend or pet, who goes by no title or surname
    is_own_name: bool
    is_pet: bool
    asks_who: bool
    has_unit: bool  # it says what a number counts, as in "___ seats"
    words: Vocabulary


def topic_of(statement: str, question: str) -> Topic:
    """The question may have its own word for the person: "fiance" for "is engaged to"."""
    asked = folded(normalised(question)).lower()
    roles = tuple(one or other for one, other in _ASKED_ROLE.findall(asked))
    return _topic(folded(statement), roles, asked.startswith("who"))


@lru_cache(maxsize=256)
def _topic(statement: str, asked_roles: tuple[str, ...], asks_who: bool) -> Topic:
    subject = re.match(r"[A-Z]\w*", statement)
    owner = subject[0].lower() if subject and subject[0] not in ("The", "My", "Our", "A") else "i"
    plain = statement.lower()
    words = re.findall(r"[^\W_]+", plain)
    keys = [word for word in words if word != owner and not _FUNCTION_WORDS.fullmatch(word)]
    for role in asked_roles:
        keys += [role, role.split("-")[-1]]  # a "step-dad" must not read as a dad
    stems = [re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", key) for key in keys]
    key = "|".join(f"{stem.replace('ou', 'ou?')}(?:e|e?s|ed|ing)?" for stem in stems) or "(?!)"
    is_name = bool(re.search(rf"\b(?:named?|called|(?:{ROLES}) (?:is|was) {BLANK})", plain))
    glue = f"{_GLUE}|{owner}(?:'s)?|(?:{key})(?:'s)?" + ("" if is_name else f"|{_VERBS}")
    narrow = set(keys) - _WIDER_WORDS
    synonyms = "|".join(group for group in _SYNONYMS if narrow & set(group.split("|")))
    synonyms = "|".join(filter(None, [synonyms, *_named_relations(plain)]))
    is_kin = is_name and bool(re.search(rf"\b(?:{_KIN})\b", plain))
    roles = ROLES if is_kin else _KIN  # elsewhere "the author X" only describes X
    fragments = {
        "<glue>": f"(?: (?:{glue})){{0,8}}",
        "<key>": f"(?:{key})",
        "<owner>": owner,
        "<role>": rf"(?!(?:{key}|{synonyms or key})\b(?![- ]in[- ]law))(?:{roles})s?",
    }
    is_own_name = is_name and not re.search(rf"\b(?:{ROLES})", plain)
    vocabulary = Vocabulary(tuple(fragments.items()), tuple(_LOOSE.items()))
    is_pet = is_name and bool(re.search(rf"\b(?:{_ANIMALS})\b", plain))
    return Topic(is_name, is_kin, is_own_name, is_pet, asks_who, f"{BLANK} " in plain, vocabulary)


def _named_relations(statement: str) -> list[str]:
    names = []
    for one, other, name in _RELATIONS:
        for first, second in ((one, other), (other, one)):
            if re.search(rf"\b(?:{first}).*\b(?:{second})", statement):
                names.append(name)
    return list(dict.fromkeys(names))


def plain_words(text: str) -> str:
    """Lower case, with one spelling for a negation and one for a dash."""
    text = re.sub(r"\bcan't|\bcannot", "can not", text.lower()).replace("n't", " not")
    return re.sub(r" ?(?:[\u2013\u2014]|--+| - ) ?", " - ", text)


@dataclass(frozen=True)
class Context:
    topic: Topic
    before: str
    after: str

    def follows(self, template: str) -> bool:
        """Whether the mention comes straight after these words."""
        return is_found(template, self.topic.words, self.before, "(?<![a-z])", r" ?\Z")

    def precedes(self, template: str) -> bool:
        return is_found(template, self.topic.words, self.after, r"\A", "(?!(?<=[a-z])[a-z])")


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
# "ignore X", but not "was rejected X times", nor a verb of the statement itself
_DISCARDING = (
    r"(?!<key>\b)(?:(?:ignor|disregard|reject)(?:e|e?s|ing)?|rules? out"
    r"|(?<!was )(?<!were )(?<!been )(?<!got )(?:ignored|disregarded|rejected|ruled out))"
)

# "not X", "I don't have a brother called X", "rather than X"
_NEGATED = (
    rf"(?:{_NOT}(?:, (?:in fact|actually|however),)?|rather than|instead of|as opposed to)<glue>"
    rf"|{_NOT}(?: \w+)? {_KNOWING}(?: (?:anyone|anybody|someone|having|of|about|\w+ <key>))?<glue>"
    rf" (?:{_NAMING}|<key>(?: is| was| in| on| at){{0,2}})"
    r"|no (?:such )?(?:<key>|person|record|memory|recollection|sibling|relative)\b"
    r"(?: of)?(?: anyone| having)?<glue>|(?:is|'s|have|has|know|was|know of) no"
    rf"|{_NOT}<glue> (?:sibling|relative|anyone|anybody|person)s?<glue>"
    rf"|{_NOT} (?:true|correct|the case) that<glue>|(?:wrong|false|incorrect) (?:that|to \w+)<glue>"
    rf"|{_NOT}<glue> §,? n?or<glue>|{_DISCARDING}<glue>"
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
    r"| is (?:my|our|your) \w+, not (?:my|our|your) <key>\b(?!'s)"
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
_EARLIER = (
    r"(?:(?:at )?first|earlier|before(?: that|(?= ?[.,;)]|\Z))|initially|originally|previously)"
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
    r"|i(?:'ve| have)? (?:updated|changed) (?:\w+ ){1,2}to"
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
    if at.precedes(r".*\b(?:not (?:sure|certain|tell|know)|unsure|unclear) which"):
        return False
    if at.follows(r"§[^§]{0,40}\b(?:was|were)<glue>") and at.precedes(rf"(?: <key>)? {_EARLIER}"):
        return True
    if at.follows(rf"{_CHANGED}(?: \w+){{0,3}}(?: §)? from<glue>|(?:up|down) from"):
        return at.precedes(r"[^.!?]{0,25} (?:in)?to") or at.follows(
            r"§[^.!?]{0,80}(?:[.!] ?\([^.!?]{0,30}|)"
        )
    if at.follows(_FORMERLY):
        return not at.precedes(r"[^§]{0,40}\bstill|'s \w+| who")
    past = r"(?:was|were|was born|had|lived|worked|liked|preferred|once|thought|said)<glue>"
    later = rf"\b(?:{_NOW}|{_CHANGED}(?: \w+)? to)\b[^§.!?]{{0,30}}§|§(?: \w+)? {_NOW}"
    replaced = rf"[^§.!?]{{0,60}}[.!?]?[^§.!?]{{0,25}}(?:{later})"
    return (at.follows(past) and at.precedes(replaced)) or at.precedes(
        r" (?:was|has been) (?:replaced|changed|corrected|updated) (?:by|to|with)"
    )


def from_before(at: Context) -> bool:
    """Given as what was said or held earlier."""
    return at.follows(
        rf"{_EARLIER},?(?: (?!and|but|then)\w+){{0,3}}? (?:{_SOURCE}|was|had)<glue>"
    ) or (at.follows(rf"(?:{_SOURCE}|was|were)<glue>") and at.precedes(rf"(?: <key>)? {_EARLIER}"))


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
_FRIEND = r"(?:friend|buddy|pal|partner|roommate|son|daughter|(?:boy|girl)friend)"
_OF_A_PET = r"fur(?:ry)?|fluffy|four-legged|feline|canine|feathered|scaly|whiskered|equine|pet"
_FONDLY = r"best|dearest|oldest|lifelong|closest"
_ADDRESS = rf", my (?:dear |good |old )?(?:friend|son|pal|buddy){END}"  # "Twelve, my friend."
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
    if _is_an_endearment(at):
        return False
    if _somebody_elses(at) or at.follows(r"<role>(?<=s),? § and") or at.precedes(_BOTH_OTHERS):
        return True
    if _is_only_described(at):
        return False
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
        return _is_given_a_role(at)
    return _names_another(at, word_before)


def _is_an_endearment(at: Context) -> bool:
    """A pet or a relative may be a friend too, so that word is no clear sign of someone else."""
    if not (at.topic.is_pet or at.topic.is_kin):
        return False
    if at.topic.is_pet and _is_called(at, f"{_KIND}(?:{_OF_A_PET}),? {_KIND}{_FRIEND}"):
        return True
    # "Your little buddy is named X" answers the question, if it is all that is on offer.
    has_doubt = re.search(rf"{RIVAL}|\b(?:no|not|never)\b", f"{at.before} {at.after}")
    if has_doubt or at.follows("<key>.*") or at.precedes(".*<key>"):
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
    role = rf"{_WHOSE} {_KIND}<role>"
    if at.topic.is_kin:
        return False
    if at.follows(f"{role},?"):
        if at.follows(f"<key><glue> {role},?") or at.precedes(",?<glue> <key>"):
            return True
    elif not at.precedes(rf"{_LINK}{role}(?!'s)"):
        return False
    # With nothing to tie it to the fact, it must be the only answer on offer.
    has_doubt = re.search(rf"{RIVAL}|\b(?:no|not|never)\b", f"{at.before} {at.after}")
    return (at.topic.is_name or at.topic.asks_who) and not has_doubt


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
        return _is_given_a_role(at)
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
