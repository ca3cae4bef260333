"""One request to the user's service: as its file gives it, and as it is sent."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, quote

import httpx2

from misremember import __version__
from misremember.agents.user.placeholders import (
    ENV,
    PLACEHOLDER,
    PROMPT,
    Values,
    as_text,
    filled_data,
    is_waiting,
    placeholders_in,
)
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.validation import one_of

REQUEST_KEYS = ("url", "method", "headers", "body")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)  # the characters that HTTP allows
_METHODS = ("post", "get", "put", "patch", "delete")
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: Any = field(repr=False)  # what JSON can hold; None is no body

    @property
    def placeholders(self) -> set[str]:
        return placeholders_in([self.url, self.headers, self.body])

    @property
    def cannot_wait(self) -> set[str]:
        return placeholders_in(self.url.partition("?")[0])

    def filled(self, values: Values) -> "HttpRequest":
        """A header or a parameter that waits for a value is left out, as a key of the body is."""
        place, _, query = self.url.partition("?")
        kept = [one for one in query.split("&") if one and not is_waiting(one, values)]
        url = f"{place}?{'&'.join(kept)}" if kept else place

        def in_url(found: re.Match[str]) -> str:
            text = as_text(values[found[1]])
            # A variable that stands for the server, as in {{env.URL}}/chat, keeps its "://".
            is_address = found.start() == 0 or _ends_within_host(url[: found.start()])
            return text if is_address else quote(text, safe="")

        def in_header(found: re.Match[str]) -> str:
            text = as_text(values[found[1]])
            # A line break in a message must not be able to start a header of its own.
            is_safe = text.isascii() and text.isprintable() and found[1] != PROMPT
            return text if is_safe or found[1].startswith(ENV) else quote(text, safe="")

        headers = {}
        for name, text in self.headers.items():
            if not is_waiting(text, values):
                headers[name] = PLACEHOLDER.sub(in_header, text)
        body = filled_data(self.body, values)
        return replace(self, url=PLACEHOLDER.sub(in_url, url), headers=headers, body=body)

    def built(self) -> httpx2.Request:
        """The client does not build it, since it would pass one user's cookies on to the next."""
        headers = httpx2.Headers({"user-agent": f"misremember/{__version__}"})
        headers.update({name: value.strip() for name, value in self.headers.items()})
        kind = _content_type(self.headers)
        if kind not in (_FORM, _MULTIPART) or self.body is None:
            return httpx2.Request(self.method, self.url, headers=headers, json=self.body)
        fields = {name: as_text(value) for name, value in self.body.items()}
        if kind == _FORM:
            return httpx2.Request(self.method, self.url, headers=headers, data=fields)
        del headers["content-type"]  # the library adds it, with the boundary
        parts = {name: (None, text.encode()) for name, text in fields.items()}
        return httpx2.Request(self.method, self.url, headers=headers, files=parts)


def _ends_within_host(start: str) -> bool:
    """True of "https://api.", and false of "https://api.example/"."""
    return bool(re.fullmatch(r"\w+://[^/?#]*", start))


def _content_type(headers: dict[str, str]) -> str:
    """Without its parameters, such as "; charset=utf-8"."""
    by_name = {name.lower(): value for name, value in headers.items()}
    return by_name.get("content-type", "").partition(";")[0].strip().lower()


def read_request(table: Data) -> HttpRequest:
    """No message shows a value, since any of them may be a secret."""
    url, headers = table.get("url"), table["headers"]
    if not isinstance(url, str):
        raise InputError("url: expected text")
    host = re.split("[/?#]", url.partition("://")[2] or url)[0]
    if not all(name.startswith(ENV) for name in placeholders_in(host)):
        raise InputError("url: only {{env.NAME}} may stand in its host")
    if not isinstance(headers, dict):
        raise InputError("headers: expected a table")
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and isinstance(value, str)):
            raise InputError("headers: expected names without spaces, each with text in quotes")
    method = one_of("method", table.get("method", "post"), _METHODS).upper()
    is_form = _content_type(headers) in (_FORM, _MULTIPART)
    return HttpRequest(method, url.strip(), headers, _body(table.get("body"), is_form=is_form))


def _body(given: Any, *, is_form: bool) -> Any:
    try:
        body = given
        if isinstance(given, str) and is_form and not given.lstrip().startswith("{"):
            body = dict(parse_qsl(given.strip(), keep_blank_values=True, strict_parsing=True))
        elif isinstance(given, str):
            body = json.loads(given)
        json.dumps(body, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("body: expected a table that JSON can hold, or JSON as text") from None
    is_a_json_list = isinstance(body, list) and not is_form
    if not (body is None or isinstance(body, dict) or is_a_json_list):
        raise InputError("body: expected a table")
    return body
