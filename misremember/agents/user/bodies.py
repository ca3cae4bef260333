"""What came back from a service or a command, and the paths that find things in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jsonpath_rfc9535 as jsonpath

from misremember.agents.user.placeholders import as_text
from misremember.agents.user.replies import text_in
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import first_few, shortened
from misremember.core.secrets import quoted, without_secrets

LARGEST_BODY = 20_000_000  # bytes
TOO_LARGE = f"its reply was larger than the limit of {LARGEST_BODY // 10**6} MB"

# The second is LangGraph's, and the last two are ADK's.
_ERROR_KEYS = ("error", "__error__", "errorCode", "errorMessage")
# Events of the Vercel AI SDK, AG-UI and OpenAI's Responses API, and states of an A2A task.
_ERROR_KINDS = ("error", "abort", "RUN_ERROR", "response.failed")
_FAILED_STATES = ("TASK_STATE_FAILED", "TASK_STATE_REJECTED", "TASK_STATE_CANCELED", "failed")
END_WORDS = "end|done|finish|finished|stop|close|complete|completed"
_LAST_EVENT = re.compile(rf"(?i)(?<![a-z])(?:{END_WORDS})$")  # message_end, RUN_FINISHED

_TASK_STATES = jsonpath.compile("$.result..status.state")


def checked_path(key: str, given: object) -> str:
    if not (isinstance(given, str) and (path := given.strip())):
        raise InputError(f"{key}: expected a path in quotes, such as choices.0.message.content")
    if path.startswith("$"):
        try:
            jsonpath.compile(path)
        except jsonpath.JSONPathError as error:
            raise InputError(f"{key}: not a valid JSONPath: {error}") from None
    return path


@dataclass(frozen=True)
class Body:
    data: Any  # what its JSON holds, or else its text. Of a stream, the list of its events.
    is_stream: bool = False

    def __str__(self) -> str:
        return quoted(as_text(self.data)) or "an empty body"

    @property
    def _parts(self) -> list[Any]:
        """The events of a stream, or else the whole body."""
        return self.data if self.is_stream else [self.data]

    def find(self, path: str) -> list[Any]:
        """A dotted path is followed in each event of a stream. A null is nothing."""
        if not path.startswith("$"):
            found = [_at(path, part) for part in self._parts]
        elif path == "$":
            found = [self.data]
        else:
            found = jsonpath.find(path, self.data).values()
        return [value for value in found if value is not None]

    def text(self, paths: Sequence[str]) -> str | None:
        """At the first path that has any. A stream's pieces may end in the middle of a word."""
        joined = None
        for path in paths:
            if pieces := self._pieces(path):
                joined = "".join(pieces)  # empty text is not the same as no text
            if joined:
                break
        return joined

    def _pieces(self, path: str) -> list[str]:
        """Messages get a line each. The `parts` of one message are chunks, as a stream's are."""
        if self.is_stream and path == "$":
            return [event for event in self.data if isinstance(event, str)]
        if self.is_stream or not path.startswith("$"):
            return [text for text in map(text_in, self.find(path)) if text is not None]
        pieces: list[str] = []
        last_message = None
        for node in jsonpath.find(path, self.data):
            text = text_in(node.value)
            if text is None:
                continue
            message = node.location
            if "parts" in message[-3:-2]:  # as in (0, "content", "parts", 1, "text")
                message = message[:-2]
            if pieces and message != last_message:
                text = f"\n{text}"
            pieces.append(text)
            last_message = message
        return pieces

    def tool_calls(self, path: str) -> list[Any]:
        calls: list[Any] = []
        for found in self.find(path):
            calls += found if isinstance(found, list) else [found]
        return _whole_calls(calls) if self.is_stream else calls

    def error(self) -> str:
        """What a reply that came as a success says has gone wrong, if anything."""
        for part in self.data if isinstance(self.data, list) else [self.data]:
            if not isinstance(part, dict):
                continue
            if any(map(part.get, _ERROR_KEYS)) or _is_error_event(part):
                return quoted(as_text(part))
            for state in _TASK_STATES.find(part).values():
                if state in _FAILED_STATES:
                    return f"its task ended as {state}: {quoted(as_text(part))}"
        return ""

    def says_that_it_ends(self) -> bool:
        """Whether a stream has an event such as {"type": "finish"} after its last plain text."""
        for event in reversed(self.data):
            if isinstance(event, str):
                break
            kinds = [str(_at(key, event) or "") for key in ("event", "type")]
            if any(map(_LAST_EVENT.search, kinds)) or _at("choices.0.finish_reason", event):
                return True
        return False

    def lacks_text(self, paths: Sequence[str]) -> str:
        """The complaint, with the paths that the user may have meant."""
        said = f"no text at {' or '.join(paths)}"
        texts: dict[str, str] = {}
        for path, text in self._texts():
            so_far = texts.get(path, "")
            if text != so_far:  # an id that every event repeats is shown once
                texts[path] = so_far + text
        # A reply has spaces, which ids and types have not.
        likeliest = sorted(texts, key=lambda path: -texts[path].count(" "))
        listing = []
        for path in likeliest:
            listing.append(f'{shortened(without_secrets(path), 120)} ("{quoted(texts[path], 40)}")')
        if not texts:
            return f"{said} in {self}"
        if isinstance(self.data, str):
            return f"{said} in {self}. Plain text has the path $"
        return f"{said}. These paths hold text: {first_few(listing, 8)}. The reply was: {self}"

    def _texts(self) -> Iterator[tuple[str, str]]:
        if (self.is_stream or isinstance(self.data, str)) and (text := self.text(["$"])):
            yield "$", text
        for part in self._parts:
            yield from _texts_under((), part)


def _is_error_event(event: Data) -> bool:
    has_failed = _at("choices.0.finish_reason", event) == "error"
    return has_failed or event.get("type") in _ERROR_KINDS or event.get("event") == "error"


def _at(path: str, value: Any) -> Any:
    """Follows a dotted path, such as choices.0.text. None if it leads nowhere."""
    for key in path.split("."):
        try:
            value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            return None
    return value


def _texts_under(keys: tuple[str, ...], value: Any) -> Iterator[tuple[str, str]]:
    """Each text in the value, with its dotted path."""
    if isinstance(value, str) and value and keys:
        yield ".".join(keys), value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts_under((*keys, key), item)
    elif isinstance(value, list):
        for place, item in enumerate(value):  # in a growing list, the reply is always the last
            is_last_of_several = place and place == len(value) - 1
            yield from _texts_under((*keys, "-1" if is_last_of_several else str(place)), item)


def _whole_calls(pieces: list[Any]) -> list[Any]:
    """OpenAI streams a call in pieces with one `index`, of which only the first has the name."""
    calls: list[Any] = []
    latest: dict[str, Data] = {}
    for piece in pieces:
        function = _at("function", piece)
        if not (isinstance(function, dict) and "index" in piece):
            calls.append(piece)
            continue
        index = str(piece["index"])
        if function.get("name") or index not in latest:
            latest[index] = {"name": function.get("name"), "arguments": ""}
            calls.append(latest[index])
        latest[index]["arguments"] += as_text(function.get("arguments") or "")
    return calls
