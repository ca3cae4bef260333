"""Reads the statement of a fact, to learn what kind of value fills its blank and what it is about.

The rules' patterns are written once for all facts, with four placeholders. For the statement
"Mara's brother is named ___." they stand for:

    <owner>  the one whose fact it is: "mara"
    <key>    a word of the statement that carries its meaning: "brother"
    <role>   a relative or an acquaintance who is not the one in the statement: "cousin"
    <glue>   a few small words that change nothing: "is really called"
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from misremember.core.steps import BLANK
from misremember.judging.rules.templates import Vocabulary
from misremember.judging.spelling import folded, normalised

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
# So can these, unless the value is a name: "I do not live in X", but "I do not like Tom".
_VERBS = (
    r"from|to|for|liv(?:e[sd]?|ing)|born|grew up|grow up|work\w*|lik(?:es?|ed)|lov(?:es?|ed)|"
    r"prefer\w*|favou?rite|dr[iau]nks?|eats?|own\w*|play\w*|dr[io]ves?|stud\w+|happen\w*|"
    r"turn\w*|moved?|got|get|until|number|one"
)
# An answer may use any word of a group for the one that the statement has.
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
    # "Who is my fiance?", "What is the name of my dog?"
    rf"\b(?:who(?:'s| is| was)|name of)(?: [\w']+){{1,3}}? ({ROLES})\b(?!'s)"
    # "What is my dog's name?", "What is my dog called?"
    rf"|\b({ROLES})(?:'s (?:\w+ )?name| called| named)"
)
# What each placeholder could match at most, whatever the statement. templates.py says why.
_LOOSE = {
    "<glue>": r"(?: [\w'-]+){0,24}",
    "<key>": r"\w+(?:[- ]\w+){0,2}",
    "<owner>": r"\w+",
    "<role>": f"(?:{ROLES})s?",
}
_FUNCTION_WORDS = re.compile(rf"{_GLUE}|to|for|from|with|and|s")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")  # of "lives" or "living", leaving "liv"


@dataclass(frozen=True, eq=False)
class Topic:
    """What the statement says about its blank."""

    is_name: bool
    is_kin: bool  # the name of a relative, friend or pet, who goes by no title or surname
    is_own_name: bool  # as in "My name is ___."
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
    plain = statement.lower()
    # "The cat is called ___." or "My dentist is ___."
    is_name = bool(re.search(rf"\b(?:named?|called|(?:{ROLES}) (?:is|was) {BLANK})", plain))
    is_kin = is_name and bool(re.search(rf"\b(?:{_KIN})\b", plain))

    owner = _owner(statement)
    key_words = _key_words(plain, owner, asked_roles)
    key = "|".join(map(_in_any_form, key_words)) or "(?!)"  # with none, it matches nothing
    glue = f"{_GLUE}|{owner}(?:'s)?|(?:{key})(?:'s)?"
    if not is_name:
        glue += f"|{_VERBS}"
    synonyms = "|".join([*_synonyms(key_words), *_named_relations(plain)])
    roles = ROLES if is_kin else _KIN  # elsewhere "the author X" only describes X
    placeholders = {
        "<glue>": f"(?: (?:{glue})){{0,8}}",
        "<key>": f"(?:{key})",
        "<owner>": owner,
        # Where the fact is about a brother, a brother-in-law is still somebody else.
        "<role>": rf"(?!(?:{key}|{synonyms or key})\b(?![- ]in[- ]law))(?:{roles})s?",
    }
    return Topic(
        is_name=is_name,
        is_kin=is_kin,
        is_own_name=is_name and not re.search(rf"\b(?:{ROLES})", plain),
        is_pet=is_name and bool(re.search(rf"\b(?:{_ANIMALS})\b", plain)),
        asks_who=asks_who,
        has_unit=f"{BLANK} " in plain,
        words=Vocabulary(tuple(placeholders.items()), tuple(_LOOSE.items())),
    )


def _owner(statement: str) -> str:
    """The name with which it opens, or else "i"."""
    first_word = re.match(r"[A-Z]\w*", statement)
    if first_word and first_word[0] not in ("The", "My", "Our", "A"):
        return first_word[0].lower()
    return "i"


def _key_words(statement: str, owner: str, asked_roles: tuple[str, ...]) -> list[str]:
    words = []
    for word in re.findall(r"[^\W_]+", statement):
        if word != owner and not _FUNCTION_WORDS.fullmatch(word):
            words.append(word)
    for role in asked_roles:
        words += [role, role.split("-")[-1]]  # a "step-dad" must not read as a dad
    return words


def _in_any_form(word: str) -> str:
    """A pattern for the word with any ending, and for "color" as well as "colour"."""
    stem = _ENDING.sub("", word).replace("ou", "ou?")
    return f"{stem}(?:e|e?s|ed|ing)?"


def _synonyms(key_words: list[str]) -> list[str]:
    narrow = set(key_words) - _WIDER_WORDS
    return [group for group in _SYNONYMS if narrow & set(group.split("|"))]


def _named_relations(statement: str) -> list[str]:
    names = []
    for one, other, name in _RELATIONS:
        for first, second in ((one, other), (other, one)):
            if re.search(rf"\b(?:{first}).*\b(?:{second})", statement):
                names.append(name)
    return list(dict.fromkeys(names))
