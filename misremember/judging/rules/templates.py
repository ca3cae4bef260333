"""Patterns with placeholders for a statement's own words, compiled only where they could match.

Compiling every pattern for every statement would take far longer than judging does. So each is
first tried in a loose form, which is the same for all statements.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

Fragments = tuple[tuple[str, str], ...]  # parts of a pattern, by the placeholder that they fill
_PLACEHOLDER = re.compile(r"<(?:glue|key|owner|role)>")
# One piece of a pattern: an escape, a [set], the opening of a negative look-around, a placeholder,
# or any other character.
_TOKEN = re.compile(rf"\\.|\[(?:\\.|[^]\\])*]|\(\?<?!|{_PLACEHOLDER.pattern}|.", re.S)


@dataclass(frozen=True)
class Vocabulary:
    exact: Fragments
    loose: Fragments  # each matches all that the exact one does, whatever the statement


@lru_cache(maxsize=4096)
def compiled(template: str, fragments: Fragments) -> re.Pattern[str]:
    for placeholder, fragment in fragments:
        template = template.replace(placeholder, fragment)
    return re.compile(template)


def is_found(template: str, words: Vocabulary, text: str, start: str, end: str) -> bool:
    """Whether the template, between the patterns `start` and `end`, is anywhere in the text."""
    for exact, loose in _branches(template, start, end):
        if not compiled(loose, words.loose).search(text):
            continue
        if exact is None or compiled(exact, words.exact).search(text):
            return True
    return False


@lru_cache(maxsize=1024)
def _branches(template: str, start: str, end: str) -> list[tuple[str | None, str]]:
    """The template's alternatives, each in its exact and its loose form.

    Those with no placeholder go together, and need no exact form.
    """
    branches: list[tuple[str | None, str]] = []
    plain = []
    for exact, loose in _alternatives(template):
        if _PLACEHOLDER.search(exact):
            branches.append((f"{start}(?:{exact}){end}", f"{start}(?:{loose}){end}"))
        else:
            plain.append(exact)
    if plain:
        branches.insert(0, (None, f"{start}(?:{'|'.join(plain)}){end}"))
    return branches


def _alternatives(template: str) -> Iterator[tuple[str, str]]:
    """The outermost ones. In the loose form, a placeholder that is ruled out matches nothing."""
    exact = loose = ""
    negating: list[bool] = []  # for each open group
    for token in _TOKEN.findall(template):
        if token == "|" and not negating:
            yield exact, loose
            exact = loose = ""
            continue
        if token.startswith("("):
            negating.append(token.endswith("!"))
        elif token == ")":
            negating.pop()
        # Inside "(?!...)", a wider placeholder would make the whole match less, and not more.
        is_ruled_out = sum(negating) % 2 and _PLACEHOLDER.fullmatch(token)
        exact += token
        loose += "(?!)" if is_ruled_out else token
    yield exact, loose
