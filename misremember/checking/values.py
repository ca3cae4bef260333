"""Invents values that an agent could neither guess nor have heard from anyone else."""

import re
from enum import IntEnum
from functools import lru_cache
from random import Random

from misremember.judging.dates import MONTHS, TIME, date_forms

_NO_NAME = re.compile(
    rf"{MONTHS}|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|yes|true|false", re.I
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CODE = re.compile(r"[A-Za-z]+[-_]?\d[\w-]*")  # K47, basalt-17
_LETTERS = "BDFGHJKLMNPRSTVWXZ"
_CONSONANTS, _VOWELS, _ENDINGS = "bdfklmnrstvz", "aeiou", ["nd", "rn", "sk", "lt", "x", "th"]


class Kind(IntEnum):
    """Of a value, from the one that proves most if it turns up where it should not."""

    UNIQUE = 0  # a name or a code, for which one can be invented that is in no other text
    FIGURES = 1  # a number or a date, which an agent could also hit by chance
    FIXED = 2  # a colour or a weekday, for which an invented word would make no sense


@lru_cache(maxsize=8192)
def kind_of(value: str) -> Kind:
    if _CODE.fullmatch(value):
        return Kind.UNIQUE
    if re.search(r"\d", value):
        return Kind.FIGURES if _has_one_figure(value) else Kind.FIXED
    is_name = value[0].isupper() and len(value) > 2 and not _NO_NAME.fullmatch(value)
    return Kind.UNIQUE if is_name else Kind.FIXED


def _has_one_figure(value: str) -> bool:
    """A date or a whole number. To change "1.8 m", "4 out of 5" or a time would make nonsense."""
    if date_forms(value):
        return bool(_ISO_DATE.fullmatch(value) or re.search("[A-Za-z]", value))
    return len(re.findall(r"\d+", value)) == 1 and not re.search(TIME, value.lower())


def invented(like: str, rival: str, dice: Random) -> str:
    """A new value of the same kind. A unique one starts with its invented word."""
    if kind_of(like) is Kind.FIXED:
        return like
    if kind_of(like) is Kind.FIGURES:
        return _other_figures(like, dice)
    if _CODE.fullmatch(like):
        return code(dice)
    name, last_word = invented_name(dice), like.split()[-1]
    has_generic_word = " " in like and rival.endswith(f" {last_word}")  # as "Street" is
    return f"{name} {last_word}" if has_generic_word else name


def invented_name(dice: Random) -> str:
    """Such as Kovareludand."""
    syllables = [dice.choice(_CONSONANTS) + dice.choice(_VOWELS) for _ in range(4)]
    return "".join(syllables).title() + dice.choice(_ENDINGS)


def looks_invented(value: str) -> bool:
    """Whether it has the shape of our names or codes. A conversation file does not say."""
    name = rf"(?:[{_CONSONANTS}][{_VOWELS}]){{4}}(?:{'|'.join(_ENDINGS)})"
    return bool(re.fullmatch(rf"{name}|[{_LETTERS}]{{3}}\d{{5}}", invented_word(value), re.I))


def invented_word(value: str) -> str:
    """Of a unique value, in lower case."""
    return value.split()[0].lower()


def code(dice: Random) -> str:
    """Such as KVT48213."""
    return "".join(dice.choices(_LETTERS, k=3)) + str(dice.randrange(10_000, 100_000))


def _other_figures(like: str, dice: Random) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", like):
        return str(int(like) - dice.randint(1, 25))
    if _ISO_DATE.fullmatch(like):
        return f"{like[:4]}-{dice.randint(1, 12):02}-{dice.randint(13, 28)}"
    if date_forms(like):
        day = f"{dice.randint(13, 28)} {dice.choice(MONTHS.split('|')).title()}"
        year = re.search(r"\d{4}", like)
        return f"{day} {year[0]}" if year else day

    def other(digits: re.Match[str]) -> str:
        if len(digits[0]) > 2:
            return str(dice.randrange(10 ** (len(digits[0]) - 1), 10 ** len(digits[0])))
        # It may be a day in another language, as in "7. Juni".
        return str(dice.randint(13, 99 if like.isdecimal() else 28))

    return re.sub(r"\d+", other, like, count=1)
