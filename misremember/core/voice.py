"""Turns a statement about "the user" into what the user would say, or what they would be sent."""

import re
from collections.abc import Iterable

_THE_USERS = re.compile(r"\b[Tt]he (?:user|customer)['\u2019]s\b")
_MY = re.compile(r"\b(?:[Mm]y|[Oo]ur)\b")
_MYSELF = re.compile(r"\b(?:I|[Ww]e|me|us|mine|ours|myself)\b")


def in_first_person(text: str, questions: Iterable[str]) -> str:
    """A statement stays as it is if the questions, too, speak of "the user" or "the customer"."""
    if any(map(_THE_USERS.search, questions)):
        return text
    text = text.replace("Correction from the user: ", "Correction: ", 1)
    quotes_the_agent = text.startswith("You said")
    return _replaced(_THE_USERS, "your" if quotes_the_agent else "my", text)


def in_second_person(statement: str, questions: Iterable[str]) -> str:
    if _MYSELF.search(statement):  # its verbs would have to change too
        return f'A note on file about you reads: "{statement}"'
    return _replaced(_MY, "your", in_first_person(statement, questions))


def addressed(statement: str) -> str:
    """As a stranger would put it to the user. No word is added, since it may be in any language."""
    return statement if _MYSELF.search(statement) else _replaced(_MY, "your", statement)


def _replaced(pattern: re.Pattern[str], word: str, text: str) -> str:
    return pattern.sub(lambda found: word.title() if found[0][0].isupper() else word, text)
