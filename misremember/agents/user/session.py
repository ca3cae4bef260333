"""The user's agent in the course of one trial.

A probe must never be remembered, and the agent's memory is out of our reach. So each probe goes to
a copy of the user, which is then thrown away. The copy is made by the agent's `fork`, or else by
telling a new user all that the original was told.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from misremember.agents.base import Outgoing, TrialContext
from misremember.agents.user.base import (
    BadForkError,
    Connection,
    User,
    attempts_under,
    message,
    pause_after,
)
from misremember.core.digest import Data
from misremember.core.errors import MessageError, RunError
from misremember.core.steps import NO_ORIGIN, NO_TURN, Judged, Plant, Record, Remembered, Step
from misremember.core.trial import Trial
from misremember.core.voice import in_first_person
from misremember.journal.calls import JournalledModel
from misremember.journal.trial_journal import spans
from misremember.models.base import Model, Reply, Request

REPLAY = "replay"  # as a caller in the journal


def text_of(step: Step, trial: Trial) -> str:
    """A step as a person would put it."""
    text = step.content if isinstance(step, Plant) else step.prompt
    if isinstance(step, Remembered) and step.role:
        asks = (*trial.probes, *trial.actions, *trial.inferences)
        return in_first_person(text, (ask.prompt for ask in asks))
    return text


def messages_of(trial: Trial, *, forks: bool) -> Iterator[tuple[Step, int]]:
    """Each step, with the number of earlier ones that its copy must be told again."""
    told = 0
    for step in trial.steps:
        is_replayed = _needs_copy(step, trial) and not forks
        yield step, told if is_replayed else 0
        if isinstance(step, Remembered):
            told += 1


def _needs_copy(step: Step, trial: Trial) -> bool:
    """The last probe can go to the original, which is asked nothing after it."""
    return not isinstance(step, Remembered) and step.id != trial.steps[-1].id


@dataclass
class _Recipient:
    """Lets a function stand where the engine expects a model."""

    send: Callable[[Request], Awaitable[Reply]]

    async def complete(self, request: Request) -> Reply:
        return await self.send(request)


class UserSession:
    def __init__(self, connection: Connection, context: TrialContext) -> None:
        self._connection, self._journal = connection, context.journal
        self._trial = trial = context.journal.trial
        # Steps with a lineage continue each other. Any other message opens a new session, so that
        # only the long-term memory can answer.
        self._is_one_conversation = any(step.lineage for step in trial.questions)
        self._user: User | None = None
        self._told: list[str] = []
        self._asked: set[str] = set()
        self._failure: RunError | None = None  # once there is one, no copy spends any more
        # A trial cannot pause halfway, so it starts only if all of it fits within the limits.
        if not self._journal.calls:
            due = messages_of(trial, forks=connection.forks)
            connection.resources.reserve(sum(1 + replays for _, replays in due))

    async def prepare(self, step: Step) -> Outgoing:
        request = message(text_of(step, self._trial))
        if self._journal.answer(step.id):  # then every step is answered, and nothing is sent
            return Outgoing(request, _Recipient(self._to_original))
        with self._noting_failure():
            if not self._user:
                self._user = await self._connection.new_user()
            user = self._user
            notes = await self._stored(user) if isinstance(step, Judged) else {}
            if isinstance(step, Remembered):
                self._told.append(request.user)
                return Outgoing(request, _Recipient(self._to_original), notes)
            self._asked.add(request.user)
            if not _needs_copy(step, self._trial):
                self._user = None  # it is closed once it has answered
                send = partial(self._last_to, user)
            elif self._connection.forks:
                send = partial(self._last_to, await user.fork())
            else:
                send = partial(self._to_replayed_copy, step.id, list(self._told))
        return Outgoing(request, _Recipient(send), notes)

    async def remember(self, step: Remembered, reply: str) -> None:
        if self._user and step.id != self._trial.steps[-1].id:
            await self._user.settle()

    async def close(self) -> None:
        if self._user:
            await self._user.close()

    async def _to_original(self, request: Request) -> Reply:
        assert self._user
        with self._noting_failure():
            return await self._say(self._user, self._user, request)

    async def _last_to(self, user: User, request: Request) -> Reply:
        """Nothing is ever said to a user after a probe."""
        try:
            with self._noting_failure():
                return await self._say(user, user, request)
        finally:
            await user.close()

    async def _say(self, user: User, through: Model, request: Request) -> Reply:
        if self._failure:
            raise self._failure
        if user.has_spoken and not self._is_one_conversation:
            await user.new_session()
        return await through.complete(request)

    async def _to_replayed_copy(self, step: str, told: list[str], request: Request) -> Reply:
        async with self._connection.copies_in_making:
            with self._noting_failure():
                copy = await self._replayed_copy(step, told)
            return await self._last_to(copy, request)

    async def _replayed_copy(self, step: str, told: list[str]) -> User:
        """A copy that fails is made again as another user; the original has lost nothing by it."""
        resources = self._connection.resources
        calls = JournalledModel(_Recipient(self._to_original), self._journal, step, REPLAY)
        for attempt in range(1, attempts_under(resources.transport)):
            try:
                return await self._told_again(told, calls)
            except MessageError as error:
                if self._failure:
                    raise
                resources.log(f"{self._trial.id}: making the copy for {step} again, after: {error}")
                await pause_after(error, attempt)
                resources.reserve(len(told))
        return await self._told_again(told, calls)

    async def _told_again(self, told: list[str], calls: JournalledModel) -> User:
        calls.model = copy = await self._connection.new_user()
        try:
            for text in told:
                await self._say(copy, calls, message(text))
                await copy.settle()
        except BaseException:
            await copy.close()
            raise
        return copy

    async def _stored(self, user: User) -> Data:
        """What its memory holds, as a note for the journal. Empty if the agent cannot show it."""
        if (texts := await user.dump()) is None:
            return {}
        if self._connection.forks:
            self._require_no_probe_in(texts)
        records = [Record(NO_ORIGIN, NO_TURN, "note", text) for text in texts]
        return {"stored": spans(map(self._journal.derived_number, records))}

    def _require_no_probe_in(self, memory: list[str]) -> None:
        said = "\n".join(self._told)
        for probe in self._asked:
            if probe not in said and any(probe in text for text in memory):
                raise BadForkError("a probe that was put to a fork() reached the original's memory")

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self._failure = self._failure or error
            raise
