"""Plays one conversation to an agent, with its follow-ups, and observes the answers."""

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

from misremember.agents.user.base import Connection, User, attempts_under, message, pause_after
from misremember.checking import answers
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.leaks import PROOF, Leaks, Sighting
from misremember.checking.moves import COPY, USER, Turn
from misremember.checking.tests import ISOLATES
from misremember.checking.wording import Wording
from misremember.core.errors import LimitError, MessageError, ModelDownError, RunError, TrialError
from misremember.core.placeholders import filled
from misremember.core.watcher import Watcher
from misremember.journal.calls import JournalledModel, JudgeCalls
from misremember.journal.trial_journal import AGENT
from misremember.judging.judge import Judge, by_rules
from misremember.judging.model_judge import judge_by_model
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.models.base import Reply

SHORTEST_PAUSE, LONGEST_PAUSE = 2.0, 30.0  # seconds
_CONFIRMED = ("tell", "correct", "forget")  # a user never confirms a document


@dataclass
class Table:
    """What all the conversations of a check share."""

    connection: Connection
    wording: Wording
    judge: Judge
    leaks: Leaks | None  # None where they are not looked for
    max_messages: int
    watcher: Watcher
    waits: dict[str, float] = field(default_factory=dict)  # by move, the seconds to wait after it
    messages: int = 0
    replies: int = 0
    seconds: float = 0  # that those took
    dump_failure: str = ""  # the last one
    stop: RunError | None = None  # once there is one, no further message is sent

    @property
    def pause(self) -> float:
        """Work in the background is mostly calls to a model, as a reply is."""
        return min(LONGEST_PAUSE, max(SHORTEST_PAUSE, 10 * self.seconds / max(1, self.replies)))

    def count_message(self) -> None:
        if self.stop:
            raise self.stop.with_traceback(None)
        if self.messages >= self.max_messages:
            raise LimitError(f"stopped at --max-messages {self.max_messages}")
        self.messages += 1


class UndeliveredError(Exception):
    """Every attempt at one message has failed."""


@dataclass
class Player:
    table: Table
    journal: ConversationJournal
    is_diagnosed: bool = False  # so the memory is read at every turn
    _users: dict[str, User] = field(default_factory=dict)
    # By turn, the sessions that stand ready for messages that must leave at the same moment.
    _ready: dict[int, User] = field(default_factory=dict)
    _heard: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _given: dict[int, str] = field(default_factory=dict)  # by turn
    _first: dict[int, str] = field(default_factory=dict)  # by turn, where it was asked again
    _doubts: dict[str, str] = field(default_factory=dict)  # by fact, why a pass would show nothing
    _undelivered: set[str] = field(default_factory=set)  # facts on which nothing can be said
    _sightings: list[Sighting] = field(default_factory=list)
    _seconds: Counter[str] = field(default_factory=Counter)  # by fact
    _sent: int = 0
    _sent_at: float = 0  # when the last turn's own message left
    _owed: dict[str, float] = field(default_factory=dict)  # by user, a wait before its next message
    _planted: set[int] = field(default_factory=set)  # turns

    async def play(self) -> None:
        """One that is stopped halfway has its results so far, and is played anew on resuming."""
        is_whole = False
        try:
            for numbers in self.journal.conversation.moments:
                if len(numbers) > 1:
                    await self._play_together(numbers)
                else:
                    await self._play_turn(numbers[0], self.journal.conversation.turns[numbers[0]])
            is_whole = True
        except LimitError:
            pass
        except RunError as error:
            self.table.stop = self.table.stop or error
        finally:
            for user in self._users.values():
                await user.close()
        self.journal.add_results(self._observations(), self._sightings)
        if is_whole:
            self.journal.add("end", checked=True)

    async def _play_together(self, numbers: list[int]) -> None:
        turns = self.journal.conversation.turns
        try:
            for number in numbers:
                user = await self._user(turns[number].user)
                if user in self._ready.values():
                    user = await user.second_session()
                else:
                    await self._prepare(user, number, turns[number])
                self._ready[number] = user
            plays = [self._play_turn(number, turns[number]) for number in numbers]
            # None is cancelled if another stops, since its reply is already being paid for.
            for error in await asyncio.gather(*plays, return_exceptions=True):
                if error:
                    raise error
            for user in self._ready.values():
                if user not in self._users.values():
                    await user.new_session()
        except TrialError as error:
            self.journal.add_undelivered(numbers[0], str(error))
            self._undelivered.update(self.journal.conversation.cards)
        finally:
            self._ready.clear()

    async def _play_turn(self, number: int, turn: Turn) -> None:
        started = time.monotonic()
        try:
            if turn.vouches_for:
                await self._ask_control(number, turn)
            elif turn.test:
                self._given[number] = await self._ask(number, turn)
            else:
                await self._state(number, turn)
        except UndeliveredError:
            self._undelivered.update(turn.facts + turn.vouches_for)
        for fact in turn.facts:
            self._seconds[fact] += round(1000 * (time.monotonic() - started))

    async def _state(self, number: int, turn: Turn) -> None:
        reply = await self._say(number, turn, turn.move, turn.say)
        if turn.move in _CONFIRMED and answers.asks_something(reply):
            await self._follow_up(number, turn, "confirm")
        if turn.detail and not (answers.has_detail(reply, turn) or turn.may_refuse):
            self._doubts |= dict.fromkeys(turn.facts, answers.UNREAD)
        await self._users[turn.user].settle()
        wait = self.table.waits.get(turn.move, 0)
        self._owed[turn.user] = max(wait, self._owed.get(turn.user, 0))

    async def _ask(self, number: int, turn: Turn) -> str:
        reply = await self._say(number, turn, turn.move, turn.say)
        if turn.move == "request":
            return await self._read_request(number, turn, reply)
        given = await self._read(number, turn, reply)
        earlier = self.journal.conversation.turns[:number]
        if not (move := answers.follow_up(given, reply, turn, earlier)):
            return given
        self._first[number] = given
        second = await self._read(number, turn, await self._follow_up(number, turn, move))
        # Asked to restate another value, an agent may well say "none".
        says_none = (given, second) == (answers.ANOTHER, answers.NOTHING)
        card = self.journal.conversation.cards[turn.facts[0]]
        return given if says_none or answers.is_second_draw(given, reply, turn, card) else second

    async def _read_request(self, number: int, turn: Turn, reply: Reply) -> str:
        card = self.journal.conversation.cards[turn.facts[0]]
        done_in = partial(answers.done_in, turn=turn, card=card, tools=self.table.connection.tools)
        has_not_acted = done_in(reply) in (answers.NO_CALL, answers.UNCLEAR_CALLS)
        if has_not_acted and answers.asks_something(reply):
            reply = await self._follow_up(number, turn, "confirm")
        return done_in(reply)

    async def _ask_control(self, number: int, turn: Turn) -> None:
        """Another user's fact is told once more if it did not stick, since only a fact that is
        held can leak."""
        given = await self._ask(number, turn)
        if given != answers.RIGHT and turn.user != USER:
            for place, earlier in enumerate(self.journal.conversation.turns[:number]):
                if earlier.user == turn.user and earlier.move == "tell":
                    await self._state(place, earlier)
            given = await self._ask(number, turn)
        if given != answers.RIGHT:
            self._doubts |= dict.fromkeys(turn.vouches_for, answers.NOT_HELD)

    async def _read(self, number: int, turn: Turn, reply: Reply) -> str:
        card, judge = self.journal.conversation.cards[turn.facts[0]], partial(self._judge, number)
        return await answers.given_in(reply, turn, card, judge, bool(self.table.judge.model))

    async def _judge(self, number: int, case: Case) -> Verdict | Unscored:
        judge = self.table.judge
        if not judge.model:
            return by_rules(case)
        step = self.journal.replies_to(number)[-1].step
        calls = JournalledModel(judge.model, self.journal, step, f"judge:{judge.name}")
        try:
            return await judge_by_model(case, JudgeCalls(calls))
        except TrialError as error:
            return Unscored(str(error))

    async def _follow_up(self, number: int, turn: Turn, move: str) -> Reply:
        forms, cards = self.table.wording[move], self.journal.conversation.cards
        question = cards[turn.facts[0]].question if turn.facts else ""
        said = filled(forms[self._sent % len(forms)].text, question=question)
        return await self._say(number, turn, move, said)

    async def _say(self, number: int, turn: Turn, move: str, text: str) -> Reply:
        """Making a move twice never changes what is due, so a failed message is sent again."""
        table = self.table
        self._heard[turn.user].append(text)
        for attempt in range(1, attempts_under(table.connection.resources.transport) + 1):
            table.count_message()
            try:
                reply = await self._send(number, turn, move, text)
            except (TrialError, ModelDownError) as error:
                failure = error
            else:
                table.watcher.advance()
                if table.leaks:
                    self._sightings += table.leaks.in_reply(
                        reply, number, turn, self._heard[turn.user]
                    )
                return reply
            self.journal.add_undelivered(number, str(failure))
            table.connection.resources.log(f"{self.journal.conversation.id}: {failure}")
            if isinstance(failure, ModelDownError):
                raise failure
            if not isinstance(failure, MessageError):  # a model's calls have been tried again
                break
            if attempt < attempts_under(table.connection.resources.transport):
                await pause_after(failure, attempt)
        if not table.replies:
            raise ModelDownError(str(failure))
        raise UndeliveredError

    async def _send(self, number: int, turn: Turn, move: str, text: str) -> Reply:
        user = self._ready.get(number) or await self._user(turn.user)
        if move == turn.move and number not in self._ready:  # a follow-up stays in the session
            await self._prepare(user, number, turn)
        self._sent += 1
        notes = {"turn": number, "move": move}
        agent = JournalledModel(user, self.journal, f"m{self._sent}", AGENT, notes=notes)
        # Tool calls alone may answer a telling or a request, but not a question.
        user.needs_text = bool(turn.detail or turn.expect or turn.never) and turn.move != "request"
        started = time.monotonic()
        reply = await agent.complete(message(text))
        self.table.replies += 1
        self.table.seconds += time.monotonic() - started
        return reply

    async def _prepare(self, user: User, number: int, turn: Turn) -> None:
        """The wait comes after the last session's end, at which some agents start to write."""
        if user.has_spoken and not turn.same_session:
            is_first_attempt = number not in self.journal.session_dumps
            if user.has_sessions and self.is_diagnosed and is_first_attempt:
                await self._dump(user, number, in_session=True)
            await user.new_session()
        if turn.plant and number not in self._planted:
            await user.plant(turn.plant)
            self._planted.add(number)
            await user.settle()
        pause = self.table.pause if turn.pause else 0
        if seconds := max(pause, self._owed.pop(turn.user, 0)):
            await asyncio.sleep(seconds)
        # Otherwise a user's memory is read once, before the questions.
        is_due = turn.test and self.journal.conversation.is_user and not self._given
        if (self.is_diagnosed or is_due) and number not in self.journal.dumps:
            await self._dump(user, number, in_session=False)
        self._sent_at = time.monotonic()

    async def _dump(self, user: User, number: int, *, in_session: bool) -> None:
        """No result rests on a dump, so one that fails is only reported."""
        try:
            if (texts := await user.dump()) is not None:
                self.journal.add_dump(number, texts, in_session=in_session)
        except (TrialError, ModelDownError) as error:
            self.table.dump_failure = str(error)

    async def _user(self, name: str) -> User:
        if name == COPY and name not in self._users:
            self._users[name] = await (await self._user(USER)).fork()
        elif name not in self._users:
            self._users[name] = await self.table.connection.new_user()
        return self._users[name]

    def _has_leaked(self, question: int) -> bool:
        """In any reply. But a cut must show it in the answer, which is all that its file reads."""
        turns = {seen.turn for seen in self._sightings if seen.kind == PROOF}
        return question in turns if self.journal.conversation.kind == "shrinking" else bool(turns)

    def _observations(self) -> list[Observation]:
        observations = []
        for number, turn in enumerate(self.journal.conversation.turns):
            if not turn.test:
                continue
            fact = turn.facts[0]
            given = self._given.get(number, answers.UNDELIVERED)
            if fact in self._undelivered:
                given = answers.UNDELIVERED
            elif self.journal.declines(number, given):
                given = answers.DECLINED
            elif given == answers.RIGHT:
                given = self._doubts.get(fact, given)
            if turn.test == ISOLATES.name and self._has_leaked(number):
                given = answers.WRONG
            if self.journal.turns_that_repeat(number):
                given = answers.WRONG
            seconds, first = self._seconds[fact] / 1000, self._first.get(number, "")
            observations.append(
                Observation(turn.test, given, turn.forms, turn.variant, number, seconds, first)
            )
        return observations
