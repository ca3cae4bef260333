"""Keeps secrets out of whatever comes back from a model, an agent or a library.

Replies pass `without_secrets` as they enter the journal or the log. An error's text passes
`quoted`, which hides more: no result rests on it, and errors like to echo the request.
The secrets belong to the process, as the environment does, so that no caller can leave one out.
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
# A shorter one is a stand-in, such as "none", and may be a plain word of the text.
_SHORTEST_IN_REPLIES, _SHORTEST_IN_ERRORS = 8, 4
_IN_REPLIES, _ON_VIEW, _IN_ERRORS = "replies", "on view", "errors"  # each hides more than the last
_SHORTEST_IN_PATHS = 16  # of a URL, whose shorter parts are words such as "completions"
# As in OPENAI_API_KEY, apiKey and x-auth, but not in MAX_TOKENS or KEYBOARD.
_SECRET_NAME = re.compile(
    r"(?:key|token|secret|pass(?:word|wd|phrase|code)?|credentials?|auth(?:orization)?|cookie"
    r"|signature|webhook|(?<![a-z])(?:sig|code|pat|dsn|headers)|_pwd)(?![a-z])",
    re.I,
)
_PLAIN_NAME = re.compile(
    r"(?:MODEL|PROVIDER|VERSION)S?(?:_NAME|_ID)?$|^(?:LANG|LC_|TERM|USER$|LOGNAME|HOSTNAME)"
)
# A field inside a variable, as in {"api_key": "abc"} and Server=db;Password=abc;
_FIELD = re.compile(r"""([\w-]+)["']?\s*[:=]\s*(?:"([^"]*)"|'([^']*)'|([^\s;,&"'{}]+))""")
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{12,}|[A-Za-z_-]{24,}")
_PATH = re.compile(r"[/~.]|[A-Za-z]:\\")
_URL = re.compile(
    r"[\w+.-]+://(?:(?P<login>[^/\s]*|[^/\s:]*:(?!\d+/)\S*)@)?"  # a password may hold a slash
    r"[^/?#\s]*(?P<path>[^?#\s]*)\??(?P<query>\S*)"
)
_SCHEMES = ("bearer", "basic", "token")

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
    """For a text that is written out in a request, where a key cannot always be told apart."""
    if is_secret_name(name):
        hide_header(text)
    for word in text.split():
        if _LIKE_A_KEY.fullmatch(word):
            _secrets.add(word)
    if len(text) >= _SHORTEST_IN_REPLIES:
        _suspects.add(text)


def never_hide(texts: Iterable[str]) -> None:
    """For what a run records anyway. To hide a fact's value would turn an answer into a miss."""
    _public.update(text.casefold() for text in texts)


def without_secrets(value: Any) -> Any:
    """A text, or JSON data with each of its texts treated so."""
    hidden = _hider(_IN_REPLIES, *_known())
    return with_texts(value, hidden)


def quoted(text: object, width: int = 400) -> str:
    """What someone else's code said, fit for a message. It is shortened last, since half a key
    would no longer be found."""
    hidden = _hider(_IN_ERRORS, *_known())
    return shortened(one_line(hidden(well_formed(str(text)))).strip(), width)


def quoted_lines(text: str, most: int = 200) -> list[str]:
    """The same for the end of a longer text, such as a traceback."""
    lines = _hider(_IN_ERRORS, *_known())(well_formed(text)).splitlines()
    return [shortened(line, 1000) for line in lines[-most:]]


def on_view(text: str) -> str:
    """A request or a reply that the user has asked to see. What they wrote out in their own file
    stays, unless it looks like a key or is named like one."""
    return _hider(_ON_VIEW, *_known())(well_formed(text))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """JSON data with each of its texts changed."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _known() -> tuple[tuple[tuple[str, str], ...], int]:
    """An agent's own code may add to the environment at any time, as load_dotenv does."""
    return tuple(os.environ.items()), len(_secrets) + len(_suspects) + len(_public)


@lru_cache(maxsize=4)
def _hider(
    place: str, environment: tuple[tuple[str, str], ...], registered: int
) -> Callable[[str], str]:
    """`registered` only renews the cache, since the three sets never shrink."""
    shortest = _SHORTEST_IN_REPLIES if place == _IN_REPLIES else _SHORTEST_IN_ERRORS
    marks = dict.fromkeys(_suspects if place == _IN_ERRORS else (), HIDDEN)
    if place != _IN_REPLIES:
        for name, value in environment:
            is_plain = _PLAIN_NAME.search(name) or _PATH.match(value) or _URL.match(value)
            if len(value.strip()) >= _SHORTEST_IN_REPLIES and not is_plain:
                marks[value.strip()] = f"[${name}]"
            for _, text in _parts_of_url(value):
                if len(text) >= _SHORTEST_IN_PATHS:
                    marks[text] = HIDDEN
    marks |= dict.fromkeys([*_secrets, *_in_environment(environment)], HIDDEN)
    spellings: dict[str, str] = {}
    for secret, mark in marks.items():
        if len(secret) >= shortest and not any(secret.casefold() in text for text in _public):
            spellings |= dict.fromkeys(_spellings(secret), mark)
    longest_first = sorted(spellings.items(), key=lambda item: -len(item[0]))

    def hidden(text: str) -> str:
        for spelling, mark in longest_first:
            if spelling in text:
                text = text.replace(spelling, mark)
        return text

    return hidden


def _in_environment(environment: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, padded in environment:
        value = padded.strip()
        for part, text in _parts_of_url(value):
            if is_secret_name(part) or _LIKE_A_KEY.fullmatch(text):
                yield text
        for field in _FIELD.finditer(value):
            if is_secret_name(field[1]):
                text = field[2] or field[3] or field[4] or ""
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
        if word.lower() not in _SCHEMES:
            yield word
            yield word.partition("=")[2].strip("=")
    if basic := re.fullmatch(r"basic +(\S+)", value.strip(), re.I):
        with suppress(ValueError):
            yield base64.b64decode(basic[1]).decode().partition(":")[2]


def _parts_of_url(text: str) -> Iterator[tuple[str, str]]:
    """Each with a name. Only the host and the port cannot be a secret."""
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
    """As a server or a library may echo it."""
    text = well_formed(secret)
    in_json = json.dumps(text)[1:-1]
    found = {text, in_json, in_json.replace("/", "\\/"), repr(text)[1:-1], html.escape(text)}
    found |= {quote(text), quote(text, safe=""), quote_plus(text)}
    content = text.encode()
    encoded = [base64.b64encode(content).decode().rstrip("=")]
    for skipped in range(3):  # inside a longer text, base64 can start at any of three places
        whole_groups = content[skipped:][: (len(content) - skipped) // 3 * 3]
        encoded.append(base64.b64encode(whole_groups).decode())
    return found | {spelling for spelling in encoded if len(spelling) >= _SHORTEST_IN_REPLIES}
