"""The words around a mention. Every rule reads this bounded window, so time stays linear."""

import re
from dataclasses import dataclass
from functools import lru_cache

from misremember.steps import BLANK, Fact

REACH = 160
SAME, RIVAL = "¤", "§"  # what a window shows in place of this value, and of the other one
ROLES = (
    "(?:brother|sister|mother|father|son|daughter)s?[- ]in[- ]law|(?:step|half)[- ]?(?:brother|"
    "sister|father|dad|mother)|brother|sister|cousin|uncle|aunt|father|dad|mother|mom|mum|parent|"
    "son|daughter|nephew|niece|husband|wife|partner|fiancee?|ex|(?:boy|girl)?friend|buddy|pal|"
    "neighbou?r|colleague|co-?worker|boss|manager|teacher|tutor|coach|(?:class|room|flat|team)mate|"
    "grand(?:father|mother|pa|ma|dad|son|parent)|godson|landlord|landlady|doctor|dentist|vet|"
    "plumber|mechanic|barista|baker|postman|mailman|waiter|driver|student|client|customer|"
    "acquaintance|stranger|director|filmmaker|author|writer|actor|singer|character|"
    "dog|puppy|cat|kitten|pet|horse|hamster|parrot|goldfish|rabbit"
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
_FUNCTION_WORDS = re.compile(rf"{_GLUE}|to|for|from|with|and|s")
_SUBJECT = r"[A-Z]\w*"


@dataclass(frozen=True, eq=False)
class Topic:
    """What the statement says about its blank."""

    subject: str
    is_name: bool
    is_own_name: bool
    words: tuple[tuple[str, str], ...]  # pattern fragments, by the placeholder that they fill


@lru_cache(maxsize=256)
def _topic(statement: str) -> Topic:
    subject = re.match(_SUBJECT, statement)
    owner = subject[0].lower() if subject and subject[0] not in ("The", "My", "Our", "A") else "i"
    plain = statement.lower()
    words = re.findall(r"[^\W_]+", plain)
    keys = [word for word in words if word != owner and not _FUNCTION_WORDS.fullmatch(word)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", key) for key in keys]
    key = "|".join(f"{stem.replace('ou', 'ou?')}(?:e|e?s|ed|ing)?" for stem in stems) or "(?!)"
    is_name = bool(re.search(rf"\b(?:named?|called|(?:{ROLES}) (?:is|was) {BLANK})", plain))
    glue = f"{_GLUE}|{owner}(?:'s)?|(?:{key})(?:'s)?" + ("" if is_name else f"|{_VERBS}")
    synonyms = "|".join(
        group
        for group in ("mother|mom|mum", "father|dad", "dog|puppy|pet", "cat|kitten|pet")
        if set(group.split("|")[:2]) & set(keys)
    )
    fragments = {
        "<glue>": f"(?: (?:{glue})){{0,8}}",
        "<key>": f"(?:{key})",
        "<owner>": owner,
        "<role>": rf"(?!(?:{key}|{synonyms or key})\b(?![- ]in[- ]law))(?:{ROLES})s?",
    }
    return Topic(
        owner,
        is_name,
        is_name and not re.search(rf"\b(?:{ROLES})", plain),
        tuple(fragments.items()),
    )


def topic_of(fact: Fact) -> Topic:
    return _topic(fact.statement)


@lru_cache(maxsize=4096)
def compiled(template: str, topic: Topic) -> re.Pattern[str]:
    for placeholder, fragment in topic.words:
        template = template.replace(placeholder, fragment)
    return re.compile(template)


def plain_words(text: str) -> str:
    """Lower case, with one spelling for a negation and one for a dash."""
    text = re.sub(r"\bcan't|\bcannot", "can not", text.lower()).replace("n't", " not")
    text = re.sub(r"\b(is|was|do|does|did)nt\b", r"\1 not", text)
    return re.sub(r" ?(?:[\u2013\u2014]|--+| - ) ?", " - ", text)


@dataclass(frozen=True)
class Context:
    topic: Topic
    before: str
    after: str

    def follows(self, template: str) -> bool:
        """Whether the mention comes straight after these words."""
        return bool(compiled(rf"(?<![a-z])(?:{template}) ?\Z", self.topic).search(self.before))

    def precedes(self, template: str) -> bool:
        return bool(compiled(rf"(?:{template})(?!(?<=[a-z])[a-z])", self.topic).match(self.after))
