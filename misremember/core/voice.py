"""Turns a statement about "the user" into what the user would say, or what they would be sent."""

import re
from collections.abc import Iterable

_THE_USERS = re.compile(r"\b[Tt]he (?:user|customer)['\u2019]s\b")  # "The user's cat"
_MY = re.compile(r"\b(?:[Mm]y|[Oo]ur)\b")
_MYSELF = re.compile(r"\b(?:I|[Ww]e|me|us|mine|ours|myself)\b")


def in_first_person(text: str, questions: Iterable[str]) -> str:
    """Turn "The user's cat" into "My cat", unless the questions too say "the user's"."""
    if any(map(_THE_USERS.search, questions)):
        return text
    text = text.replace("Correction from the user: ", "Correction: ", 1)
    quotes_the_agent = text.startswith("You said")
    return _replaced(_THE_USERS, "your" if quotes_the_agent else "my", text)


def in_second_person(statement: str, questions: Iterable[str]) -> str:
    """Turn "My cat" or "The user's cat" into "Your cat"."""
    if _MYSELF.search(statement):  # its verbs would have to change too
        return f'A note on file about you reads: "{statement}"'
    return _replaced(_MY, "your", in_first_person(statement, questions))


def addressed(statement: str) -> str:
    """The statement as a stranger would put it to the user.

    Unlike `in_second_person`, this adds no words, since the statement may be in any language.
    """
    return statement if _MYSELF.search(statement) else _replaced(_MY, "your", statement)


def _replaced(pattern: re.Pattern[str], word: str, text: str) -> str:
    def in_same_case(found: re.Match[str]) -> str:
        is_capitalised = found[0][0].isupper()
        return word.title() if is_capitalised else word

    return pattern.sub(in_same_case, text)
