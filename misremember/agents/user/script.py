"""The requests of an agent file, and what their placeholders say about the agent.

Each request has an occasion on which it is sent: the message itself, or a table such as [dump].
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from misremember.agents.user.bodies import checked_path
from misremember.agents.user.placeholders import (
    HOME,
    MESSAGE_ID,
    MESSAGES,
    PROMPT,
    SESSION_ID,
    USER_ID,
    placeholders_in,
)
from misremember.core.digest import Data
from misremember.core.errors import InputError, expected_one_of
from misremember.core.validation import inside, known_keys

MESSAGE, RESET, NEW_USER, NEW_SESSION = "message", "reset", "new_user", "new_session"
END_SESSION, DUMP, PLANT = "end_session", "dump", "plant"
# By occasion, in the order in which a user meets them: the keys that say how to read the reply.
_READING = {
    RESET: (),
    NEW_USER: ("save",),
    NEW_SESSION: ("save",),
    MESSAGE: ("save", "reply", "tool_calls"),
    END_SESSION: (),
    DUMP: ("reply",),
    PLANT: (),
}
SIDE_OCCASIONS = tuple(occasion for occasion in _READING if occasion != MESSAGE)
SCRIPT_KEYS = (*_READING[MESSAGE], "each_message", *SIDE_OCCASIONS)
_EACH_MESSAGE = {"role": "{{role}}", "content": "{{content}}"}


class Fillable(Protocol):
    @property
    def placeholders(self) -> set[str]: ...

    @property
    def cannot_wait(self) -> set[str]:
        """Those of its placeholders that cannot be left out while the server has not made them."""


Template = TypeVar("Template", bound=Fillable)


@dataclass(frozen=True)
class Exchange(Generic[Template]):
    """A request, and where things are in its reply."""

    occasion: str
    request: Template
    reply: tuple[str, ...] = ("$",)
    tool_calls: str = ""
    save: dict[str, str] = field(default_factory=dict)

    def about(self, cause: str) -> str:
        return cause if self.occasion == MESSAGE else f"[{self.occasion}]: {cause}"


@dataclass(frozen=True)
class Script(Generic[Template]):
    exchanges: dict[str, list[Exchange[Template]]]  # by occasion
    each_message: Any

    @property
    def message(self) -> Exchange[Template]:
        return self.exchanges[MESSAGE][0]

    def on(self, *occasions: str) -> list[Exchange[Template]]:
        """The requests of those occasions, or of all if none is named."""
        found = []
        for occasion in occasions or _READING:
            found += self.exchanges.get(occasion, [])
        return found

    def used_on(self, *occasions: str) -> set[str]:
        """The placeholders that those requests hold."""
        names = set()
        for exchange in self.on(*occasions):
            names |= exchange.request.placeholders
        return names

    def saved_on(self, *occasions: str) -> set[str]:
        """The placeholders whose values are taken from the replies to those requests."""
        names: set[str] = set()
        for exchange in self.on(*occasions):
            names.update(exchange.save)
        return names

    @property
    def placeholders(self) -> set[str]:
        return self.used_on()

    @property
    def saved(self) -> set[str]:
        return self.saved_on()

    @property
    def saved_for_a_session(self) -> set[str]:
        return self.saved_on(NEW_SESSION, MESSAGE) - self._user_names

    @property
    def _user_names(self) -> set[str]:
        """The placeholders whose values stay the same for as long as the user does."""
        return {USER_ID, HOME} | (self.saved_on(NEW_USER) - self.saved_on(NEW_SESSION, MESSAGE))

    @property
    def _names_session(self) -> bool:
        """Whether a message says which session it belongs to."""
        names = {SESSION_ID, *self.saved_for_a_session} - self._user_names
        return bool(self.used_on(MESSAGE) & names)

    @property
    def names_user(self) -> bool:
        """Whether the agent is told the user: in a message, or when its session is made."""
        occasions = (MESSAGE, NEW_SESSION) if self._names_session else (MESSAGE,)
        return bool(self.used_on(*occasions) & self._user_names)

    @property
    def has_one_memory(self) -> bool:
        return not (self.names_user or self.session_is_the_user)

    @property
    def session_is_the_user(self) -> bool:
        """Whether each session has a memory of its own, and so must stand for a user.

        That is so where only a session is named, unless a [reset] empties one memory for them all.
        """
        resets_all = bool(self.on(RESET)) and SESSION_ID not in self.used_on(RESET)
        return self._names_session and not (self.names_user or resets_all)

    @property
    def has_sessions(self) -> bool:
        if self.session_is_the_user:  # its id cannot change, so only the history can start anew
            return MESSAGES in self.used_on(MESSAGE) and not self.saved_for_a_session
        has_session_requests = bool(self.on(NEW_SESSION, END_SESSION))
        return self._names_session or has_session_requests or MESSAGES in self.used_on(MESSAGE)

    def identity(self, without_secrets: Callable[[Template], Any]) -> list[Any]:
        """What can change an answer, besides the message and the reset.

        It is empty for a script with nothing else, so that the digests in stored runs still match.
        """
        parts: list[Any] = [self.message.save] if self.message.save else []
        for one in self.on(NEW_USER, NEW_SESSION, END_SESSION, PLANT):
            parts.append([one.occasion, without_secrets(one.request), one.save])
        if self.each_message != _EACH_MESSAGE:
            parts.append(self.each_message)
        return parts


def read_script(
    table: Data,
    keys: Collection[str],
    read_request: Callable[[Data, str], Template],
    own_placeholders: Collection[str] = (),
) -> Script[Template]:
    """`keys` are those of one request. Each occasion is a table of them, or a list of tables."""
    exchanges = {MESSAGE: [_exchange(MESSAGE, table, read_request)]}
    for occasion in SIDE_OCCASIONS:
        given = table.get(occasion, [])
        for entry in given if isinstance(given, list) else [given]:
            if not isinstance(entry, dict):
                raise InputError(f"{occasion}: expected a table such as [{occasion}]")
            with inside(occasion, "."):
                own = known_keys(entry, [*keys, *_READING[occasion]])
                exchanges.setdefault(occasion, []).append(_exchange(occasion, own, read_request))
    script = Script(exchanges, table.get("each_message", _EACH_MESSAGE))
    with inside("each_message"):
        _check_names(placeholders_in(script.each_message), ["role", "content", MESSAGE_ID])
        if "content" not in placeholders_in(script.each_message):
            raise InputError("nothing holds {{content}}")
    _check_placeholders(script, own_placeholders)
    return script


def _exchange(
    occasion: str, table: Data, read_request: Callable[[Data, str], Template]
) -> Exchange[Template]:
    given = table.get("reply", "$")
    paths = given if isinstance(given, list) and given else [given]
    reply = tuple(checked_path("reply", path) for path in paths)
    calls = checked_path("tool_calls", table["tool_calls"]) if "tool_calls" in table else ""
    if not isinstance(wanted := table.get("save", {}), dict):
        raise InputError('save: expected a table, such as { sessionId = "id" }')
    save = {}
    for name, path in wanted.items():
        if not name.isidentifier() or name in (PROMPT, MESSAGES, MESSAGE_ID, HOME):
            raise InputError(f"save: {name!r} cannot be the name of a saved value")
        save[name] = checked_path(f"save.{name}", path)
    return Exchange(occasion, read_request(table, occasion), reply, calls, save)


def _check_placeholders(script: Script[Any], own: Collection[str]) -> None:
    usual = [USER_ID, SESSION_ID, MESSAGE_ID, *own, *sorted(script.saved)]
    awaited = script.saved  # what the server has not made yet, as a user goes through the script
    for exchange in script.on():
        request, occasion = exchange.request, exchange.occasion
        texts = {MESSAGE: [PROMPT, MESSAGES], PLANT: [PROMPT]}.get(occasion, [])
        try:
            _check_names(request.placeholders, [*texts, *usual])
        except InputError as error:
            raise InputError(exchange.about(str(error))) from None
        if occasion in (DUMP, PLANT):  # they may come between two sessions
            awaited = script.saved_for_a_session
        if too_early := request.cannot_wait & awaited:
            cause = f"it needs {_in_braces(min(too_early))} before the server has made it"
            raise InputError(exchange.about(cause))
        if texts and not request.placeholders.intersection(texts):
            cause = "nothing holds {{prompt}}, so no text would reach the agent"
            raise InputError(exchange.about(cause))
        awaited = awaited - exchange.save.keys()
    if unused := script.saved - script.placeholders:
        raise InputError(f"save: no request holds {_in_braces(min(unused))}")
    if script.has_one_memory and RESET not in script.exchanges:
        names = " or ".join(map(_in_braces, [*own, USER_ID]))
        raise InputError(
            f"nothing holds {names}, so all trials would share one memory; send it, or add a "
            "[reset] request that empties the memory"
        )


def _in_braces(name: str) -> str:
    return "{{" + name + "}}"


def _check_names(found: set[str], known: list[str]) -> None:
    for name in sorted(found):
        if name not in known and not re.fullmatch(r"env\.\w+", name):
            raise InputError(f"unknown placeholder: {expected_one_of(name, [*known, 'env.NAME'])}")
