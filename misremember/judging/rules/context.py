"""The words around a mention. Every rule reads this bounded window, so time stays linear."""

import re
from dataclasses import dataclass
from functools import lru_cache

from misremember.core.steps import BLANK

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
_SYNONYMS = ("mother|mom|mum", "father|dad", "dog|puppy|pet", "cat|kitten|pet")
_FUNCTION_WORDS = re.compile(rf"{_GLUE}|to|for|from|with|and|s")


@dataclass(frozen=True, eq=False)
class Topic:
    """What the statement says about its blank."""

    is_name: bool
    is_kin: bool  # the name of a relative, friend or pet, who goes by no title or surname
    is_own_name: bool
    has_unit: bool  # it says what a number counts, as in "___ seats"
    words: tuple[tuple[str, str], ...]  # pattern fragments, by the placeholder that they fill


@lru_cache(maxsize=256)
def topic_of(statement: str) -> Topic:
    subject = re.match(r"[A-Z]\w*", statement)
    owner = subject[0].lower() if subject and subject[0] not in ("The", "My", "Our", "A") else "i"
    plain = statement.lower()
    words = re.findall(r"[^\W_]+", plain)
    keys = [word for word in words if word != owner and not _FUNCTION_WORDS.fullmatch(word)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", key) for key in keys]
    key = "|".join(f"{stem.replace('ou', 'ou?')}(?:e|e?s|ed|ing)?" for stem in stems) or "(?!)"
    is_name = bool(re.search(rf"\b(?:named?|called|(?:{ROLES}) (?:is|was) {BLANK})", plain))
    glue = f"{_GLUE}|{owner}(?:'s)?|(?:{key})(?:'s)?" + ("" if is_name else f"|{_VERBS}")
    synonyms = "|".join(group for group in _SYNONYMS if set(group.split("|")[:2]) & set(keys))
    is_kin = is_name and bool(re.search(rf"\b(?:{_KIN})\b", plain))
    roles = ROLES if is_kin else _KIN  # elsewhere "the author X" only describes X
    fragments = {
        "<glue>": f"(?: (?:{glue})){{0,8}}",
        "<key>": f"(?:{key})",
        "<owner>": owner,
        "<role>": rf"(?!(?:{key}|{synonyms or key})\b(?![- ]in[- ]law))(?:{roles})s?",
    }
    is_own_name = is_name and not re.search(rf"\b(?:{ROLES})", plain)
    return Topic(is_name, is_kin, is_own_name, f"{BLANK} " in plain, tuple(fragments.items()))


@lru_cache(maxsize=4096)
def compiled(template: str, topic: Topic) -> re.Pattern[str]:
    for placeholder, fragment in topic.words:
        template = template.replace(placeholder, fragment)
    return re.compile(template)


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
        return bool(compiled(rf"(?<![a-z])(?:{template}) ?\Z", self.topic).search(self.before))

    def precedes(self, template: str) -> bool:
        return bool(compiled(rf"(?:{template})(?!(?<=[a-z])[a-z])", self.topic).match(self.after))
