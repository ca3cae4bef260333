"""Decides when each request of an agent file is sent, and what fills its placeholders.

A service and a command share all of this, and differ only in how they `send` one request.
"""

import asyncio
from abc import abstractmethod
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, Generic
from uuid import uuid4

from misremember.agents.base import Resources
from misremember.agents.user.base import Connection, User
from misremember.agents.user.bodies import Body
from misremember.agents.user.placeholders import (
    ENV,
    MESSAGE_ID,
    MESSAGES,
    PROMPT,
    SESSION_ID,
    USER_ID,
    Values,
    as_text,
    filled_data,
    written_out,
)
from misremember.agents.user.replies import Answer
from misremember.agents.user.script import (
    DUMP,
    END_SESSION,
    NEW_SESSION,
    NEW_USER,
    PLANT,
    RESET,
    Exchange,
    Script,
    Template,
)
from misremember.agents.user.streams import body_of
from misremember.core.digest import Data
from misremember.core.errors import InputError, ModelDownError, RunError
from misremember.core.escape import well_formed
from misremember.core.secrets import hide, is_secret_name
from misremember.core.trial import UserAgentSpec
from misremember.models.base import Reply
from misremember.models.providers import variable


class ScriptConnection(Connection, Generic[Template]):
    def __init__(self, spec: UserAgentSpec, resources: Resources, script: Script[Template]) -> None:
        super().__init__(spec, resources)
        self.script = script
        self.has_one_memory, self.has_sessions = script.has_one_memory, script.has_sessions
        self.has_parallel_sessions = script.has_sessions and script.names_user
        self.plants = PLANT in script.exchanges
        self.the_one_memory = asyncio.Lock()  # held by a user, where all would share a memory
        self.variables: dict[str, str] = {}

    def read_variables(self, placeholders: set[str]) -> None:
        for placeholder in sorted(placeholders):
            if placeholder.startswith(ENV):
                name = placeholder.removeprefix(ENV)
                if not (value := variable(self.resources.env, name)):
                    raise InputError(f"{self.spec.name} needs the variable {name}; set it")
                self.variables[placeholder] = value
                hide(value)

    def for_anyone(self, *, with_secrets: bool) -> Values:
        """Values that fill every placeholder, to look at a request without sending it."""
        values: Data = dict.fromkeys(self.script.placeholders, "x") | {MESSAGES: []}
        for placeholder, value in self.variables.items():
            is_an_address = "://" in value  # whatever its name, as with AUTH_URL
            if with_secrets or is_an_address or not is_secret_name(placeholder):
                values[placeholder] = value
        return values

    def unfilled_variables(self) -> Values:
        """For showing a request with no variable's value in it."""
        return {placeholder: "{{" + placeholder + "}}" for placeholder in self.variables}

    def hide_secrets_in(self, reply: str, exchange: Exchange[Template]) -> None:
        """Before a reply is shown whole, as that to a login may be."""
        with suppress(ValueError):
            body = body_of(reply)
            fields = list(written_out(body.data))
            for name, path in exchange.save.items():
                fields += [(name, as_text(value)) for value in body.find(path)]
            for name, text in fields:
                if is_secret_name(name) and not text.isdecimal():  # as "total_tokens" is
                    hide(text)

    async def new_user(self) -> User:
        return ScriptUser(self)

    @abstractmethod
    async def send(self, exchange: Exchange[Template], values: Values) -> Body:
        """Sends it once. Raises NotProcessedError if the agent surely saw nothing of it."""


class ScriptUser(User):
    _connection: ScriptConnection[Any]

    def __init__(self, connection: ScriptConnection[Any]) -> None:
        super().__init__(connection)
        self._script = connection.script
        self._first_session = self.session  # which stands for the user, if nothing else does
        self._saved: Data = {}
        self._history: list[Data] = []
        # The requests that went through, by occasion and place. After a failure, none is repeated.
        self._done: set[tuple[str, int]] = set()
        self._holds_the_memory = self._is_in_session = False

    async def _reply(self, text: str) -> Reply:
        await self._open_user()
        await self._send_once(NEW_SESSION)
        self._is_in_session = True
        exchange, said = self._script.message, self._as_message("user", text)
        body = await self._send(exchange, {PROMPT: text, MESSAGES: [*self._history, said]})
        calls = body.tool_calls(exchange.tool_calls) if exchange.tool_calls else None
        answer = body.text(exchange.reply)
        if answer is None and not calls:
            raise self._connection.failure(body.lacks_text(exchange.reply))
        reply = self.reply_of(Answer(answer, calls))
        self._save(exchange, body)
        # Some servers refuse a history that has an empty message.
        self._history += [said, self._as_message("assistant", reply.text or "...")]
        return reply

    def _as_message(self, role: str, text: str) -> Any:
        values = {"role": role, "content": text, MESSAGE_ID: str(uuid4())}
        return filled_data(self._script.each_message, values)

    async def _open_user(self) -> None:
        if self._connection.has_one_memory and not self._holds_the_memory:
            await self._connection.the_one_memory.acquire()
            self._holds_the_memory = True
        if await self._send_once(RESET):
            await self.settle()
        await self._send_once(NEW_USER)

    async def _end_session(self) -> None:
        if self._is_in_session and await self._send_once(END_SESSION):
            await self.settle()
        self._leave_session()

    async def second_session(self) -> User:
        await self._open_user()
        same = copy(self)
        same.session, same.has_spoken, same._saved = str(uuid4()), False, dict(self._saved)
        same._leave_session()
        return same

    def _leave_session(self) -> None:
        self._is_in_session, self._history = False, []
        of_sessions = (NEW_SESSION, END_SESSION)
        self._done = {(when, place) for when, place in self._done if when not in of_sessions}
        for name in self._script.saved_for_a_session:
            self._saved.pop(name, None)

    async def plant(self, document: str) -> None:
        await self._open_user()
        for exchange in self._script.exchanges[PLANT]:
            await self._send(exchange, {PROMPT: document})

    async def dump(self) -> list[str] | None:
        if DUMP not in self._script.exchanges:
            return None
        await self._open_user()
        texts = []
        for exchange in self._script.exchanges[DUMP]:
            texts += self._records_in(await self._send(exchange, {}), exchange.reply)
        return [well_formed(text) for text in texts if text.strip()]

    def _records_in(self, body: Body, paths: tuple[str, ...]) -> list[str]:
        found = [value for path in paths for value in body.find(path)]
        # A JSONPath finds nothing in an empty list, but a dotted path finds the list.
        if not found and not any(path.startswith("$") for path in paths):
            raise self._connection.failure(f"[{DUMP}]: {body.lacks_text(paths)}")
        if isinstance(body.data, str):
            return body.data.splitlines()
        records: list[str] = []
        for value in found:
            records += map(as_text, value if isinstance(value, list) else [value])
        return records

    async def close(self) -> None:
        task = asyncio.current_task()
        try:
            if self._is_in_session and not (task and task.cancelling()):
                self._is_in_session = False
                await self._send_once(END_SESSION)
        except RunError as error:  # nothing more is asked of this user
            self._connection.resources.log(str(error))
        finally:
            if self._holds_the_memory:
                self._holds_the_memory = False
                self._connection.the_one_memory.release()

    async def _send_once(self, occasion: str) -> bool:
        """Returns whether anything was still to be sent."""
        has_sent = False
        for number, exchange in enumerate(self._script.exchanges.get(occasion, ())):
            if (occasion, number) not in self._done:
                self._save(exchange, await self._send(exchange, {}))
                self._done.add((occasion, number))
                has_sent = True
        return has_sent

    async def _send(self, exchange: Exchange[Any], more: Values) -> Body:
        connection = self._connection
        values = self._values() | {MESSAGE_ID: str(uuid4())} | dict(more)
        body = await connection.pace.keep(partial(connection.send, exchange, values))
        if error := body.error():
            raise connection.failure(exchange.about(f"its reply holds an error: {error}"))
        return body

    def _values(self) -> Data:
        session = self._first_session if self._script.session_is_the_user else self.session
        values = {USER_ID: self.id, SESSION_ID: session}
        for name in self._script.saved:  # those are the server's to make
            values.pop(name, None)
        return self._connection.variables | values | self._saved

    def _save(self, exchange: Exchange[Any], body: Body) -> None:
        """A value that the server has sent once need not come again."""
        for name, path in exchange.save.items():
            found = list(filter(_can_be_an_id, body.find(path)))
            if len(set(found)) > 1:
                cause = f"{path} finds several values for {name}, such as {Body(found[:3])}"
                raise ModelDownError(f"{self._connection.spec.name}: {exchange.about(cause)}")
            if found:
                self._saved[name] = found[0]
                if is_secret_name(name):
                    hide(str(found[0]))
            elif name not in self._saved:
                cause = f"nothing to save as {name}: {body.lacks_text([path])}"
                raise self._connection.failure(exchange.about(cause))


def _can_be_an_id(value: object) -> bool:
    return type(value) in (str, int) and value != ""
