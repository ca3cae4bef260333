"""A request to the user's service, and its placeholders, which are filled in as values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote

from misremember.core.secrets import with_texts

PROMPT, USER_ID, SESSION_ID, ENV = "prompt", "userId", "sessionId", "env."
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: Any = field(repr=False)  # what JSON can hold; None is no body

    @property
    def placeholders(self) -> set[str]:
        return placeholders_in([self.url, self.headers, self.body])

    def filled(self, values: Mapping[str, str]) -> "HttpRequest":
        """In one pass, so that a text which looks like a placeholder stays as it is."""

        def in_url(found: re.Match[str]) -> str:
            is_address = found.start() == 0 or _ends_within_host(self.url[: found.start()])
            return values[found[1]] if is_address else quote(values[found[1]], safe="")

        def in_header(found: re.Match[str]) -> str:
            return quote(values[PROMPT], safe="") if found[1] == PROMPT else values[found[1]]

        def in_body(text: str) -> str:
            return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

        return replace(
            self,
            url=_PLACEHOLDER.sub(in_url, self.url),
            headers={
                name: _PLACEHOLDER.sub(in_header, text) for name, text in self.headers.items()
            },
            body=with_texts(self.body, in_body),
        )


@dataclass(frozen=True)
class Service:
    request: HttpRequest
    reply: str  # a dotted path
    tool_calls: str = ""
    reset: HttpRequest | None = None

    @property
    def has_users(self) -> bool:
        return bool({USER_ID, SESSION_ID} & self.request.placeholders)

    @property
    def has_sessions(self) -> bool:
        """With no `userId`, the session is all that names a memory, so it must never change."""
        return {USER_ID, SESSION_ID} <= self.request.placeholders


def _ends_within_host(start: str) -> bool:
    return bool(re.fullmatch(r"\w+://[^/?#]*", start))


def placeholders_in_address(url: str) -> set[str]:
    return placeholders_in(re.split("[/?#]", url.partition("://")[2] or url)[0])


def placeholders_in(value: Any) -> set[str]:
    return {name for text in _texts(value) for name in _PLACEHOLDER.findall(text)}


def literal_parts(text: str) -> list[str]:
    return _PLACEHOLDER.split(text)[::2]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def written_out(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text of a body that is no placeholder, with the name of its field."""
    if isinstance(value, str):
        yield from ((name, part.strip()) for part in literal_parts(value))
    elif type(value) is int:
        yield name, str(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from written_out(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from written_out(item, name)
