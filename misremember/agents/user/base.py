"""What every kind of agent has in common: users, each with a memory, to whom things are said."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import replace
from uuid import uuid4

from misremember.agents.base import Resources
from misremember.agents.user.pace import OverloadError, Pace
from misremember.agents.user.replies import reply_of
from misremember.core.errors import MessageError, ModelDownError, TrialError
from misremember.core.secrets import quoted_lines
from misremember.core.trial import UserAgentSpec
from misremember.models.base import Reply, Request, Transport

MOST_ATTEMPTS = 5  # each pays for a whole trial again, so there are fewer than for a single call
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 60.0


class BadForkError(TrialError):
    """A class's `fork` gave no independent copy."""


def attempts_under(transport: Transport) -> int:
    return min(MOST_ATTEMPTS, transport.attempts)


async def pause_after(error: MessageError, attempt: int) -> None:
    """As long as the agent asked for, or else three times as long as after the last attempt."""
    seconds = error.wait or FIRST_PAUSE * 3 ** (attempt - 1)
    await asyncio.sleep(min(LONGEST_PAUSE, seconds))


class Target(ABC):
    """How to reach the agent, as its file says. Nothing of the agent has been run yet."""

    name = ""  # module:name, where the agent is Python code
    seems_to_fork = False  # as far as its source shows, for `plan`

    @abstractmethod
    def code(self, version: str) -> str:
        """A digest of what makes it this agent and no other."""

    @abstractmethod
    def connect(self, spec: UserAgentSpec, resources: Resources) -> "Connection": ...


class Connection(ABC):
    """The user's agent, opened for a run."""

    forks = False  # it can copy a user, so that a probe need not replay the conversation
    plants = False  # a document can be put where its own tools will find it
    has_sessions = False  # one user can have several conversations
    has_parallel_sessions = False  # one user can have two sessions open at once
    has_one_memory = False  # so a user must be closed before the next can be told anything
    may_write_late = True  # its memory may be written after the reply has come

    def __init__(self, spec: UserAgentSpec, resources: Resources) -> None:
        self.spec, self.resources = spec, resources
        self.tools = spec.action_tool.split()  # the names of those that do a task, if it gives any
        concurrency = resources.transport.concurrency
        self.pace = Pace(spec.name, resources.transport, resources.log)
        self.copies_in_making = asyncio.Semaphore(concurrency)
        self._failures_in_a_row = 0
        # The agent is taken to be down once several trials have each used up all their attempts.
        self._most_in_a_row = attempts_under(resources.transport) * max(3, concurrency)
        self._logged: set[str] = set()

    @abstractmethod
    async def new_user(self) -> "User": ...

    @abstractmethod
    def whereabouts(self) -> str:
        """A digest of what decides which agent answers, and is known only once it is opened."""

    def failure(
        self, cause: str, *, wait: float | None = None, is_overload: bool = False, details: str = ""
    ) -> MessageError | ModelDownError:
        """The error to raise for a failed message.

        The cause is one line for the screen. The details, such as a traceback, are logged once.
        """
        if details and details not in self._logged:
            self._logged.add(details)
            for line in quoted_lines(details):
                self.resources.log(f"| {line}")
        self._failures_in_a_row += 1
        if self._failures_in_a_row > self._most_in_a_row:
            return ModelDownError(f"{self.spec.name} keeps failing: {cause}")
        kind = OverloadError if is_overload else MessageError
        return kind(f"{self.spec.name} failed: {cause}", wait)

    def timed_out(self, what: str, details: str = "") -> MessageError | ModelDownError:
        seconds = self.resources.transport.timeout
        cause = f"{what} took over {seconds:g} seconds; REQUEST_TIMEOUT sets the limit"
        return self.failure(cause, is_overload=True, details=details)

    def succeeded(self) -> None:
        self._failures_in_a_row = 0


class User(ABC):
    """One user of the agent, with a memory of its own.

    Like a model, it has `complete`, so that the journal can record its replies in the same way.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.id = str(uuid4())
        self.session = str(uuid4())
        self.has_spoken = False
        self.needs_text = False  # in its next reply, for which tool calls alone will not do
        self.has_sessions = connection.has_sessions

    async def complete(self, request: Request) -> Reply:
        reply = await self._reply(request.user)
        self._connection.succeeded()
        self.has_spoken = True
        return replace(reply, sent=reply.sent | {"user": self.id, "session": self.session})

    def reply_of(self, given: object) -> Reply:
        try:
            return reply_of(given, self._connection.spec.error_text, needs_text=self.needs_text)
        except ValueError as problem:
            raise self._connection.failure(str(problem)) from None

    async def settle(self) -> None:
        """Gives a memory that is written in the background its time."""
        if seconds := self._connection.spec.settle_seconds:
            await asyncio.sleep(seconds)

    async def new_session(self) -> None:
        """Ends the conversation, if the agent has sessions. The next message opens another."""
        if self.has_sessions:
            await self._end_session()
            self.session = str(uuid4())

    @abstractmethod
    async def _reply(self, text: str) -> Reply: ...

    async def _end_session(self) -> None:
        return

    async def close(self) -> None:
        """Never fails, since a reply may still be on its way to the journal."""
        return

    async def fork(self) -> "User":
        raise NotImplementedError("only where the connection forks")

    async def second_session(self) -> "User":
        """The same user, in another session. End that with `new_session`, and not with `close`."""
        raise NotImplementedError("only where the connection has parallel sessions")

    async def plant(self, document: str) -> None:
        raise NotImplementedError("only where the connection plants")

    async def dump(self) -> list[str] | None:
        return None


def message(text: str) -> Request:
    return Request((), text, 0)
