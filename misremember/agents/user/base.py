"""What a class and a service have in common: users, each with a memory, to whom things are said."""

import asyncio
import json
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from misremember.agents.base import Resources
from misremember.core.digest import Data
from misremember.core.errors import MessageError, ModelDownError, TrialError
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.core.trial import UserAgentSpec
from misremember.models.base import Reply, Request, Transport
from misremember.models.parsing import without_reasoning

MOST_ATTEMPTS = 5  # each pays for a whole trial again, so there are fewer than for a single call
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 60.0


@dataclass(frozen=True)
class Answer:
    """What an agent's `say` may return in place of text, to show the tools that it called.

    Each call is `{"name": ..., "arguments": {...}}`.
    """

    text: str
    tool_calls: list[dict[str, Any]] | None = None


class BadForkError(TrialError):
    """A class's `fork` gave no independent copy."""


def attempts_under(transport: Transport) -> int:
    return min(MOST_ATTEMPTS, transport.attempts)


async def pause_after(error: MessageError, attempt: int) -> None:
    await asyncio.sleep(min(LONGEST_PAUSE, error.wait or FIRST_PAUSE * 3 ** (attempt - 1)))


class Connection(ABC):
    """The user's agent, opened for a run."""

    forks = False
    has_sessions = False
    has_one_memory = False  # so a user must be closed before the next can be told anything

    def __init__(self, spec: UserAgentSpec, resources: Resources) -> None:
        self.spec, self.resources = spec, resources
        self.tools = spec.action_tool.split()  # those that do a task, if it says
        width = resources.transport.concurrency
        self.messages_in_flight = asyncio.Semaphore(width)
        self.copies_in_making = asyncio.Semaphore(width)
        self._failures_in_a_row = 0
        self._most_in_a_row = attempts_under(resources.transport) * max(3, width)

    @abstractmethod
    async def new_user(self) -> "User": ...

    @abstractmethod
    def whereabouts(self) -> str:
        """A digest of what decides which agent answers, and is known only once it is opened."""

    def failure(self, cause: str, wait: float | None = None) -> MessageError | ModelDownError:
        self._failures_in_a_row += 1
        if self._failures_in_a_row > self._most_in_a_row:
            return ModelDownError(f"{self.spec.name} keeps failing: {cause}")
        return MessageError(f"{self.spec.name} failed: {cause}", wait)

    def succeeded(self) -> None:
        self._failures_in_a_row = 0


class User(ABC):
    """One user's memory. The journal takes it for a model that is sent a single message."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.id = str(uuid4())
        self.session = str(uuid4())
        self.has_spoken = False

    async def complete(self, request: Request) -> Reply:
        async with self._connection.messages_in_flight:
            reply = await self._reply(request.user)
        self._connection.succeeded()
        self.has_spoken = True
        return replace(reply, sent=reply.sent | {"user": self.id, "session": self.session})

    def reply_of(self, answer: Answer) -> Reply:
        try:
            return _reply_of(answer)
        except ValueError as problem:
            raise self._connection.failure(str(problem)) from None

    async def settle(self) -> None:
        """Gives a memory that is written in the background its time."""
        if seconds := self._connection.spec.settle_seconds:
            await asyncio.sleep(seconds)

    @abstractmethod
    async def _reply(self, text: str) -> Reply: ...

    @abstractmethod
    async def new_session(self) -> bool:
        """Returns whether the agent has sessions."""

    @abstractmethod
    async def close(self) -> None:
        """Never fails, since a reply may still be on its way to the journal."""

    async def fork(self) -> "User":
        raise NotImplementedError("only where the connection forks")

    async def dump(self) -> list[str] | None:
        return None


def message(text: str) -> Request:
    return Request((), text, 0)


def _reply_of(answer: Answer) -> Reply:
    text: object = answer.text
    if text is None and answer.tool_calls:
        text = ""
    if not isinstance(text, str):
        raise ValueError(f"expected text as its reply; got {quoted(repr(text), 200)}")
    calls = None if answer.tool_calls is None else _tool_calls(answer.tool_calls)
    whole = well_formed(text)
    reply = without_reasoning(Reply(whole, tool_calls=calls))
    return reply if reply.text == whole else replace(reply, with_thinking=whole)


def _tool_calls(given: Any) -> list[Data]:
    """They may also come as OpenAI, Anthropic and LangChain give them."""
    calls = []
    try:
        for call in given:
            call = call.get("function", call)
            arguments = call.get("arguments", call.get("args", call.get("input", {})))
            if isinstance(arguments, str):
                with suppress(ValueError):  # a model's broken JSON stays text
                    arguments = json.loads(arguments)
            calls.append({"name": call["name"], "arguments": arguments})
        as_json = json.dumps(calls, default=str, ensure_ascii=False)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ValueError(
            "expected a list of tool calls, each with a name and arguments; "
            f"got {quoted(repr(given), 200)}"
        ) from None
    plain: list[Data] = json.loads(well_formed(as_json))
    return plain
