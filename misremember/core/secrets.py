"""Keeps secrets out of whatever comes back from a model, an agent or a library.

Replies go through `without_secrets` as they enter the journal or the log. An error's text goes
through `quoted`, which hides more, since no result depends on it and errors often echo the request.
The secrets are global to the process, like the environment, so that no caller can leave one out.
"""

import base64
import calendar
import html
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from misremember.core.escape import one_line, shortened, well_formed

HIDDEN = "[key]"
# A shorter secret is a dummy, such as "none", and may be a plain word of the text.
_SHORTEST_IN_REPLIES, _SHORTEST_IN_ERRORS = 8, 4
_IN_REPLIES, _ON_VIEW, _IN_ERRORS = "replies", "on view", "errors"  # each hides more than the last
_SHORTEST_IN_PATHS = 16  # of a URL, whose shorter parts are words such as "completions"
# As in OPENAI_API_KEY, apiKey and x-auth, but not in MAX_TOKENS or KEYBOARD.
_SECRET_NAME = re.compile(
    r"(?:key|token|secret|pass(?:word|wd|phrase|code)?|credentials?|auth(?:orization)?|cookie"
    r"|signature|webhook|(?<![a-z])(?:sig|code|pat|dsn|headers)|_pwd)(?![a-z])",
    re.I,
)
# Variables that hold no secret, such as AGENT_MODEL, API_VERSION and LANG.
_PLAIN_NAME = re.compile(
    r"(?:MODEL|PROVIDER|VERSION)S?(?:_NAME|_ID)?$|^(?:LANG|LC_|TERM|USER$|LOGNAME|HOSTNAME)"
)
# A field inside a variable, as in {"api_key": "abc"} and Server=db;Password=abc;
_FIELD = re.compile(r"""([\w-]+)["']?\s*[:=]\s*(?:"([^"]*)"|'([^']*)'|([^\s;,&"'{}]+))""")
# 12 characters or more that mix letters and digits, as in sk-4f9a27c1b8e3, or 24 with no digit.
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{12,}|[A-Za-z_-]{24,}")
_PATH = re.compile(r"[/~.]|[A-Za-z]:\\")  # the start of /usr/bin, ~/bin, ./bin or C:\bin
# scheme://login@host/path?query
_URL = re.compile(
    r"[\w+.-]+://(?:(?P<login>[^/\s]*|[^/\s:]*:(?!\d+/)\S*)@)?"  # a password may hold a slash
    r"[^/?#\s]*(?P<path>[^?#\s]*)\??(?P<query>\S*)"
)
_AUTH_SCHEMES = ("bearer", "basic", "token")

_secrets: set[str] = set()
_suspects: set[str] = set()  # these may be plain words, so they are hidden only in errors
# Words that an answer may need. People give some of them as a key to a server that checks none.
_public = {
    "anything",
    "something",
    "whatever",
    "placeholder",
    " ".join(calendar.month_name).lower(),
}


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def hide(secret: str) -> None:
    _secrets.add(secret)


def hide_header(value: str) -> None:
    _secrets.update(_parts_of_header(value))


def hide_url(url: str) -> None:
    for name, text in _parts_of_url(url):
        hide_field(name, text)


def hide_field(name: str, text: str) -> None:
    """Register a named part of a request, which may or may not be a key.

    What is named like a key or looks like one is hidden everywhere, and the rest only in errors.
    """
    if is_secret_name(name):
        hide_header(text)
    for word in text.split():
        if _LIKE_A_KEY.fullmatch(word):
            _secrets.add(word)
    if len(text) >= _SHORTEST_IN_REPLIES:
        _suspects.add(text)


def never_hide(texts: Iterable[str]) -> None:
    """Exempt what a run records anyway. Hiding a fact's value would turn an answer into a miss."""
    _public.update(text.casefold() for text in texts)


def without_secrets(value: Any) -> Any:
    """Hide the secrets in a text, or in every text of some JSON data."""
    return with_texts(value, _redactor(_IN_REPLIES))


def quoted(text: object, width: int = 400) -> str:
    """What someone else's code said, as one line with no secrets, for use in a message.

    It is shortened last, since a key that was cut in half would not be recognised.
    """
    redact = _redactor(_IN_ERRORS)
    redacted = redact(well_formed(str(text)))
    return shortened(one_line(redacted).strip(), width)


def quoted_lines(text: str, most: int = 200) -> list[str]:
    """Like `quoted`, for the last lines of a longer text, such as a traceback."""
    redact = _redactor(_IN_ERRORS)
    lines = redact(well_formed(text)).splitlines()
    return [shortened(line, 1000) for line in lines[-most:]]


def on_view(text: str) -> str:
    """Hide the secrets in a request or a reply that the user has asked to see.

    What they wrote out in their own file stays, unless it looks like a key or is named like one.
    """
    redact = _redactor(_ON_VIEW)
    return redact(well_formed(text))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """JSON data with each of its texts changed."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _redactor(place: str) -> Callable[[str], str]:
    """A function that hides the secrets that are known at this moment."""
    # An agent's own code may add to the environment at any time, as load_dotenv does.
    environment = tuple(os.environ.items())
    registered = len(_secrets) + len(_suspects) + len(_public)
    return _cached_redactor(place, environment, registered)


@lru_cache(maxsize=4)
def _cached_redactor(
    place: str, environment: tuple[tuple[str, str], ...], registered: int
) -> Callable[[str], str]:
    """`registered` is only a cache key. The three sets never shrink, so their size is enough."""
    shortest = _SHORTEST_IN_REPLIES if place == _IN_REPLIES else _SHORTEST_IN_ERRORS
    spellings: dict[str, str] = {}
    for secret, replacement in _replacements(place, environment).items():
        if len(secret) >= shortest and not _is_public(secret):
            spellings |= dict.fromkeys(_spellings(secret), replacement)
    longest_first = sorted(spellings, key=len, reverse=True)

    def redact(text: str) -> str:
        for spelling in longest_first:
            if spelling in text:
                text = text.replace(spelling, spellings[spelling])
        return text

    return redact


def _replacements(place: str, environment: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Each text to hide in this place, with what is shown instead."""
    replacements: dict[str, str] = {}
    if place == _IN_ERRORS:
        replacements |= dict.fromkeys(_suspects, HIDDEN)
    if place != _IN_REPLIES:
        for name, value in environment:
            is_plain = _PLAIN_NAME.search(name) or _PATH.match(value) or _URL.match(value)
            if len(value.strip()) >= _SHORTEST_IN_REPLIES and not is_plain:
                replacements[value.strip()] = f"[${name}]"
            for _, text in _parts_of_url(value):
                if len(text) >= _SHORTEST_IN_PATHS:
                    replacements[text] = HIDDEN
    return replacements | dict.fromkeys([*_secrets, *_secrets_in(environment)], HIDDEN)


def _is_public(secret: str) -> bool:
    return any(secret.casefold() in text for text in _public)


def _secrets_in(environment: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, padded in environment:
        value = padded.strip()
        for part, text in _parts_of_url(value):
            if is_secret_name(part) or _LIKE_A_KEY.fullmatch(text):
                yield text
        for field in _FIELD.finditer(value):
            field_name, double_quoted, single_quoted, unquoted = field.groups()
            if is_secret_name(field_name):
                text = double_quoted or single_quoted or unquoted or ""
                yield text
                yield from text.split("\\n")  # the lines of a private key in JSON
        if os.path.exists(value) or value.lower() in ("true", "false"):
            continue
        if is_secret_name(name):
            yield from _parts_of_header(value)
        elif _LIKE_A_KEY.fullmatch(value) and not (_PLAIN_NAME.search(name) or _PATH.match(value)):
            yield value


def _parts_of_header(value: str) -> Iterator[str]:
    """The whole of "Bearer abc" or "a=1; b=2", and each part that could come back alone."""
    yield value.strip()
    for word in re.split(r"[\s;,]+", value.strip()):
        if word.lower() not in _AUTH_SCHEMES:
            yield word
            yield word.partition("=")[2].strip("=")
    # "Basic dXNlcjpwYXNz" holds user:password in base64.
    if basic := re.fullmatch(r"basic +(\S+)", value.strip(), re.I):
        with suppress(ValueError):
            yield base64.b64decode(basic[1]).decode().partition(":")[2]


def _parts_of_url(text: str) -> Iterator[tuple[str, str]]:
    """The parts of each URL that could be secret, with their names: all but the host and port."""
    for url in _URL.finditer(text):
        if login := url["login"]:
            user, _, password = map(unquote, login.partition(":"))
            yield "password", password or user
            yield "password", f"{user}:{password}"  # as Basic authentication encodes it
            yield "user", user
        for segment in url["path"].split("/"):
            yield "path", unquote(segment)
        for parameter in url["query"].split("&"):
            name, _, value = parameter.partition("=")
            yield name, unquote(value or name)


def _spellings(secret: str) -> set[str]:
    """The forms in which a server or a library may echo a secret: plain, escaped or in base64."""
    text = well_formed(secret)
    in_json = json.dumps(text)[1:-1]
    found = {text, in_json, in_json.replace("/", "\\/"), repr(text)[1:-1], html.escape(text)}
    found |= {quote(text), quote(text, safe=""), quote_plus(text)}
    content = text.encode()
    encoded = [base64.b64encode(content).decode().rstrip("=")]
    for skipped in range(3):  # inside a longer text, base64 can start at any of three places
        rest = content[skipped:]
        whole_groups = rest[: len(rest) // 3 * 3]
        encoded.append(base64.b64encode(whole_groups).decode())
    return found | {spelling for spelling in encoded if len(spelling) >= _SHORTEST_IN_REPLIES}
