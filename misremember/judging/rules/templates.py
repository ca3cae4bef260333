"""Patterns with placeholders for a statement's own words, compiled only where they could match.

Compiling every pattern for every statement would take far longer than judging does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

Fragments = tuple[tuple[str, str], ...]  # parts of a pattern, by the placeholder that they fill
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^]\\])*]|<(?:glue|key|owner|role)>|.", re.S)


@lru_cache(maxsize=4096)
def compiled(template: str, fragments: Fragments) -> re.Pattern[str]:
    for placeholder, fragment in fragments:
        template = template.replace(placeholder, fragment)
    return re.compile(template)


@dataclass(frozen=True)
class _Branch:
    template: str
    opening: re.Pattern[str] | None  # what comes before its first placeholder; None if it has none


def is_found(template: str, fragments: Fragments, text: str, start: str, end: str) -> bool:
    """Whether the template, between the patterns `start` and `end`, is anywhere in the text."""
    for branch in _branches(template, start, end):
        if branch.opening is None:
            if compiled(branch.template, ()).search(text):
                return True
        elif branch.opening.search(text) and compiled(branch.template, fragments).search(text):
            return True
    return False


@lru_cache(maxsize=1024)
def _branches(template: str, start: str, end: str) -> list[_Branch]:
    branches, plain = [], []
    for alternative, opening in _alternatives(template):
        if opening is None:
            plain.append(alternative)
        else:
            branches.append(_Branch(f"{start}(?:{alternative}){end}", re.compile(start + opening)))
    if plain:
        branches.insert(0, _Branch(f"{start}(?:{'|'.join(plain)}){end}", None))
    return branches


def _alternatives(template: str) -> Iterator[tuple[str, str | None]]:
    """The outermost ones, each with its whole groups up to the first placeholder."""
    alternative, outside_groups, depth = "", "", 0
    opening: str | None = None
    for token in _TOKEN.findall(template):
        if token == "|" and not depth:
            yield alternative, opening
            alternative, opening = "", None
            continue
        if not depth:
            outside_groups = alternative
        if opening is None and len(token) > 1 and token[0] == "<":
            opening = outside_groups
        depth += {"(": 1, ")": -1}.get(token, 0)
        alternative += token
    yield alternative, opening
