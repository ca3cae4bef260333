"""How the mock works out a consequence. It can add, apply a limit and look up, and no more."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"\d+")
_ADDED = re.compile(r"(\d+) (?:more|days after|years after)")  # "once you have added 10 more"
_LIMIT = re.compile(r"(up to|more than) (\d+)")  # "Orders of up to 250 tiles go by van."
_UNKNOWN = "I cannot work that out."


def is_premise(record: str) -> bool:
    """It has two parallel sentences, as in: Ann works in Leeds. Bo works in Hull."""
    cases = record.split(". ")
    return len(cases) == 2 and bool(_words(cases[0]) & _words(cases[1]))


def conclusion(question: str, claim: str, records: Sequence[str]) -> str:
    """From the claim that it believes."""
    number = _NUMBER.search(claim)
    if number and (added := _ADDED.search(question)):
        next_word = claim[number.end() :].split()[:1]  # the month, if the number is a day
        return " ".join([str(int(number[0]) + int(added[1])), *next_word])
    for record in records:
        if is_premise(record):
            return _case_that_applies(record.split(". "), claim, int(number[0]) if number else None)
    return _UNKNOWN


def _case_that_applies(cases: list[str], claim: str, number: int | None) -> str:
    one, other = cases
    if number is not None and (limit := _LIMIT.search(one)):
        is_above = number > int(limit[2])
        return one if is_above == (limit[1] == "more than") else other
    lead = len(_words(one) & _words(claim)) - len(_words(other) & _words(claim))
    if not lead:
        return _UNKNOWN
    return one if lead > 0 else other


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
