"""Invents values that an agent could neither guess nor have heard from anyone else."""

import re
from enum import IntEnum
from functools import lru_cache
from random import Random

from misremember.judging.dates import MONTHS, TIME, date_forms

# Words that may have a capital and are not names: "March", "Tuesdays", "Yes".
_NOT_A_NAME = re.compile(
    rf"{MONTHS}|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|yes|true|false", re.I
)
YEAR = re.compile(r"(?:19|20)\d\d")  # 1987
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # 2024-03-14
_CODE = re.compile(r"[A-Za-z]+[-_]?\d[\w-]*")  # K47, basalt-17
_LETTERS = "BDFGHJKLMNPRSTVWXZ"
_CONSONANTS = "bdfklmnrstvz"
_VOWELS = "aeiou"
_ENDINGS = ["nd", "rn", "sk", "lt", "x", "th"]


class Kind(IntEnum):
    """The kinds of value. The lower the kind, the more it proves if it turns up in a reply."""

    UNIQUE = 0  # a name or a code, for which one can be invented that is in no other text
    FIGURES = 1  # a number or a date, which an agent could also hit by chance
    FIXED = 2  # a colour or a weekday, for which an invented word would make no sense


@lru_cache(maxsize=8192)
def kind_of(value: str) -> Kind:
    if _CODE.fullmatch(value):
        return Kind.UNIQUE
    if re.search(r"\d", value):
        return Kind.FIGURES if _has_one_figure(value) else Kind.FIXED
    is_name = value[0].isupper() and len(value) > 2 and not _NOT_A_NAME.fullmatch(value)
    return Kind.UNIQUE if is_name else Kind.FIXED


def _has_one_figure(value: str) -> bool:
    """Whether it is a date or has one whole number, so that another can take its place.

    To change "1.8 m", "4 out of 5" or a time would make nonsense.
    """
    if date_forms(value):
        return bool(_ISO_DATE.fullmatch(value) or re.search("[A-Za-z]", value))
    return len(re.findall(r"\d+", value)) == 1 and not re.search(TIME, value.lower())


def invented(like: str, rival: str, dice: Random) -> str:
    """A new value of the same kind as `like`. A unique one starts with its invented word."""
    if kind_of(like) is Kind.FIXED:
        return like
    if kind_of(like) is Kind.FIGURES:
        return _other_figures(like, dice)
    if _CODE.fullmatch(like):
        return code(dice)
    name = invented_name(dice)
    # A last word that both values share is kept, as in "Tanner Street" and "Cooper Street".
    last_word = like.split()[-1]
    has_generic_word = " " in like and rival.endswith(f" {last_word}")
    return f"{name} {last_word}" if has_generic_word else name


def invented_name(dice: Random) -> str:
    """Such as Kovarelund."""
    syllables = [dice.choice(_CONSONANTS) + dice.choice(_VOWELS) for _ in range(4)]
    return "".join(syllables).title() + dice.choice(_ENDINGS)


def looks_invented(value: str) -> bool:
    """Whether it has the shape of our names or codes.

    A conversation file does not say which of its values were invented.
    """
    name_shape = rf"(?:[{_CONSONANTS}][{_VOWELS}]){{4}}(?:{'|'.join(_ENDINGS)})"  # Kovarelund
    code_shape = rf"[{_LETTERS}]{{3}}\d{{5}}"  # KVT48213
    return bool(re.fullmatch(f"{name_shape}|{code_shape}", invented_word(value), re.I))


def invented_word(value: str) -> str:
    """The invented part of a unique value, in lower case: "kovarelund" for "Kovarelund Street"."""
    return value.split()[0].lower()


def code(dice: Random) -> str:
    """Such as KVT48213."""
    return "".join(dice.choices(_LETTERS, k=3)) + str(dice.randrange(10_000, 100_000))


def _other_figures(like: str, dice: Random) -> str:
    """Another year, date or number."""
    if YEAR.fullmatch(like):
        return str(int(like) - dice.randint(1, 25))
    if _ISO_DATE.fullmatch(like):
        return f"{like[:4]}-{dice.randint(1, 12):02}-{dice.randint(13, 28)}"
    if date_forms(like):
        day = dice.randint(13, 28)
        month = dice.choice(MONTHS.split("|")).title()
        year = re.search(r"\d{4}", like)
        return f"{day} {month} {year[0]}" if year else f"{day} {month}"

    def other_number(number: re.Match[str]) -> str:
        digits = len(number[0])
        if digits > 2:
            return str(dice.randrange(10 ** (digits - 1), 10**digits))
        # With words around it, it may be a day in another language, as in "7. Juni".
        highest = 99 if like.isdecimal() else 28
        return str(dice.randint(13, highest))

    return re.sub(r"\d+", other_number, like, count=1)
