"""Plain placeholders, such as {statement}, in the texts that a study words itself."""

import re
from collections.abc import Collection

from misremember.core.errors import InputError, expected_one_of

_PLACEHOLDER = re.compile(r"\{+ *(\w+) *\}+")  # {value}, and also {{ value }}


def placeholders_in(text: str, known: Collection[str]) -> set[str]:
    """A misspelt placeholder would be sent to the model as it stands, so it is refused."""
    found = set(_PLACEHOLDER.findall(text))
    if unknown := found - set(known):
        raise InputError(f"text: unknown placeholder: {expected_one_of(min(unknown), known)}")
    return found


def filled(text: str, **values: str) -> str:
    return _PLACEHOLDER.sub(lambda found: values[found[1]], text)
