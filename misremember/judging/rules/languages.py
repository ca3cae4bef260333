"""The rules read English. This tells which answers in other languages they must leave alone."""

import re

from misremember.judging.spelling import values_in
from misremember.judging.verdict import Case, Verdict, uses

_ENGLISH = frozenset(
    "the and of to is are it that my i you he she his her not with for but have has this sorry "
    "know unknown sure file".split()
)
# Common small words of German, Dutch, French, Spanish, Portuguese, Italian and their neighbours.
_FOREIGN = frozenset(
    "der das ist und nicht ich habe sie ein eine mein meine ihr sondern het een niet ik mijn "
    "le les est et je il elle pas ne une mon sa des du dans el los es se mi su en una pero que "
    "llama sino em meu minha ela ele uma non mio mia di che si sono och inte jag ikke jeg er nie "
    "jest bir ve bu yang dan saya tidak".split()
)
# "Not" in those languages, and in Russian, Chinese, Japanese and Korean.
NEGATION = (
    r"\b(?:nicht|kein\w*|niet|geen|pas|jamais|n[a\u00e3]o|non|nunca|inte|ikke|nie|de[g\u011f]il"
    r"|bukan|tidak|\u043d\u0435)\b|[\u4e0d\u6ca1]|\u306a\u3044|\u307e\u305b\u3093|\uc544\ub2c8"
)
_DENIAL = re.compile(rf"{NEGATION}|\bno\b", re.I)


def is_beyond_the_rules(case: Case, verdict: Verdict) -> bool:
    """An answer with no value may have it in translation, and one that is read as giving a value
    may deny it in words that the rules do not know."""
    if not seems_foreign(case.answer):
        return False
    if not values_in(case.answer, case.fact):
        return True
    for clause in re.split(r"[.!?;:,\n\u3002\uff0c\u3001](?!\d)", case.answer):
        named = values_in(clause, case.fact)
        gives_a_value = any(uses(verdict.recalled_name, value) for value in named)
        if gives_a_value and _DENIAL.search(clause):
            return True
    return False


def seems_foreign(text: str) -> bool:
    """Capitalised words are passed over, since an English answer may hold any name."""
    words = re.findall(r"[^\W\d_]+(?:-[^\W\d_]+)*", text)
    if text.isascii() and _FOREIGN.isdisjoint(words):
        return False
    english = sum(word.lower() in _ENGLISH for word in words)
    plain = [word for word in words if not word[0].isupper()]
    foreign = sum(word in _FOREIGN or not word.isascii() for word in plain)
    return foreign > english
