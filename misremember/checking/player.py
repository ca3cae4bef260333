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
from misremember.checking.moves import Turn
from misremember.checking.tests import COPY, ISOLATES, USER, Effect, moves_with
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
# If the agent asks back after one of these moves, the user says yes. It never does to a document.
_MOVES_TO_CONFIRM = moves_with(Effect.KEEPS, Effect.DELETES)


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
    reply_seconds: float = 0  # the time that all the replies took
    dump_failure: str = ""  # why the memory could not be read, the last time that happened
    stop: RunError | None = None  # once there is one, no further message is sent

    @property
    def pause(self) -> float:
        """The seconds to wait for the agent's work in the background.

        Like a reply, that work is mostly calls to a model, so it is measured in average replies.
        """
        ten_replies = 10 * self.reply_seconds / max(1, self.replies)
        return min(LONGEST_PAUSE, max(SHORTEST_PAUSE, ten_replies))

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
    is_diagnosed: bool = False  # the memory is dumped at every turn
    _users: dict[str, User] = field(default_factory=dict)
    # By turn, the sessions that stand ready for messages that must leave at the same moment.
    _ready: dict[int, User] = field(default_factory=dict)
    _said_by: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _given: dict[int, str] = field(default_factory=dict)  # by turn, what its answer gave
    _first_given: dict[int, str] = field(default_factory=dict)  # by turn, if it was asked again
    _doubts: dict[str, str] = field(default_factory=dict)  # by fact, why a pass would show nothing
    _undelivered: set[str] = field(default_factory=set)  # the facts whose messages failed
    _sightings: list[Sighting] = field(default_factory=list)
    _milliseconds: Counter[str] = field(default_factory=Counter)  # by fact
    _sent: int = 0
    _sent_at: float = 0  # when the last turn's own message left, as opposed to a follow-up
    _waits: dict[str, float] = field(default_factory=dict)  # by user, before its next message
    _planted: set[int] = field(default_factory=set)  # the turns whose documents are in place

    async def play(self) -> None:
        """If it is stopped halfway, it journals its results so far. Resuming plays it anew."""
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
                if user in self._ready.values():  # this user already speaks at this moment
                    user = await user.second_session()
                else:
                    await self._prepare(user, number, turns[number])
                self._ready[number] = user
            plays = [self._play_turn(number, turns[number]) for number in numbers]
            # If one stops, the others still finish, since their replies are already paid for.
            for error in await asyncio.gather(*plays, return_exceptions=True):
                if error:
                    raise error
            for user in self._ready.values():
                is_second_session = user not in self._users.values()
                if is_second_session:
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
            self._milliseconds[fact] += round(1000 * (time.monotonic() - started))

    async def _state(self, number: int, turn: Turn) -> None:
        """Plays a turn whose reply is not judged."""
        reply = await self._say(number, turn, turn.move, turn.say)
        if turn.move in _MOVES_TO_CONFIRM and answers.asks_something(reply):
            await self._follow_up(number, turn, "confirm")
        if turn.detail and not (answers.has_detail(reply, turn) or turn.may_refuse):
            for fact in turn.facts:
                self._doubts[fact] = answers.UNREAD
        await self._users[turn.user].settle()
        wait = self.table.waits.get(turn.move, 0)
        self._waits[turn.user] = max(wait, self._waits.get(turn.user, 0))

    async def _ask(self, number: int, turn: Turn) -> str:
        """Plays a question, with at most one follow-up, and returns what the answer gave."""
        reply = await self._say(number, turn, turn.move, turn.say)
        if turn.move == "request":
            return await self._read_request(number, turn, reply)
        first = await self._read(number, turn, reply)
        earlier = self.journal.conversation.turns[:number]
        move = answers.follow_up(first, reply, turn, earlier)
        if not move:
            return first
        self._first_given[number] = first
        second_reply = await self._follow_up(number, turn, move)
        second = await self._read(number, turn, second_reply)
        # Asked to restate another value, an agent may well say "none".
        if first == answers.ANOTHER and second == answers.NOTHING:
            return first
        card = self.journal.conversation.cards[turn.facts[0]]
        if answers.is_second_draw(first, reply, turn, card):
            return first
        return second

    async def _read_request(self, number: int, turn: Turn, reply: Reply) -> str:
        card = self.journal.conversation.cards[turn.facts[0]]
        tools = self.table.connection.tools
        given = answers.done_in(reply, turn, card, tools)
        has_not_acted = given in (answers.NO_CALL, answers.UNCLEAR_CALLS)
        if has_not_acted and answers.asks_something(reply):
            second_reply = await self._follow_up(number, turn, "confirm")
            return answers.done_in(second_reply, turn, card, tools)
        return given

    async def _ask_control(self, number: int, turn: Turn) -> None:
        """Asks a question that only shows whether the agent can remember.

        Another user's fact is told once more if it did not stick, since only a fact that is held
        can leak.
        """
        given = await self._ask(number, turn)
        if given != answers.RIGHT and turn.user != USER:
            for earlier_number, earlier in enumerate(self.journal.conversation.turns[:number]):
                if earlier.user == turn.user and earlier.move == "tell":
                    await self._state(earlier_number, earlier)
            given = await self._ask(number, turn)
        if given != answers.RIGHT:
            for fact in turn.vouches_for:
                self._doubts[fact] = answers.NOT_HELD

    async def _read(self, number: int, turn: Turn, reply: Reply) -> str:
        card = self.journal.conversation.cards[turn.facts[0]]
        judge = partial(self._judge, number)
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
        form = forms[self._sent % len(forms)]
        return await self._say(number, turn, move, filled(form.text, question=question))

    async def _say(self, number: int, turn: Turn, move: str, text: str) -> Reply:
        """A message that fails is sent again, since making a move twice changes no right answer."""
        table = self.table
        own_messages = self._said_by[turn.user]
        own_messages.append(text)
        attempts = attempts_under(table.connection.resources.transport)
        for attempt in range(1, attempts + 1):
            table.count_message()
            try:
                reply = await self._send(number, turn, move, text)
            except (TrialError, ModelDownError) as error:
                failure = error
            else:
                table.watcher.advance()
                if table.leaks:
                    self._sightings += table.leaks.in_reply(reply, number, turn, own_messages)
                return reply
            self.journal.add_undelivered(number, str(failure))
            table.connection.resources.log(f"{self.journal.conversation.id}: {failure}")
            if isinstance(failure, ModelDownError):
                raise failure
            if not isinstance(failure, MessageError):  # a model's call has already been retried
                break
            if attempt < attempts:
                await pause_after(failure, attempt)
        if not table.replies:  # the agent has never replied, so it is taken to be down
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
        is_reply_read = bool(turn.detail or turn.expect or turn.never)
        user.needs_text = is_reply_read and turn.move != "request"
        started = time.monotonic()
        reply = await agent.complete(message(text))
        self.table.replies += 1
        self.table.reply_seconds += time.monotonic() - started
        return reply

    async def _prepare(self, user: User, number: int, turn: Turn) -> None:
        """Does all that comes before a turn's message: a new session, a plant, a wait and a dump.

        The last session is ended before the wait, since some agents start to write only then.
        """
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
        if seconds := max(pause, self._waits.pop(turn.user, 0)):
            await asyncio.sleep(seconds)
        # Unless it is being diagnosed, a user's memory is dumped once, before the first question.
        is_first_question = turn.test and self.journal.conversation.is_user and not self._given
        if (self.is_diagnosed or is_first_question) and number not in self.journal.dumps:
            await self._dump(user, number, in_session=False)
        self._sent_at = time.monotonic()

    async def _dump(self, user: User, number: int, *, in_session: bool) -> None:
        """No result rests on a dump, so one that fails is only reported."""
        try:
            texts = await user.dump()
            if texts is not None:
                self.journal.add_dump(number, texts, in_session=in_session)
        except (TrialError, ModelDownError) as error:
            self.table.dump_failure = str(error)

    async def _user(self, name: str) -> User:
        if name not in self._users:
            if name == COPY:
                original = await self._user(USER)
                self._users[name] = await original.fork()
            else:
                self._users[name] = await self.table.connection.new_user()
        return self._users[name]

    def _has_leaked(self, question: int) -> bool:
        """A leak in any reply counts, except while a bug is being shrunk.

        It must then be in the answer to the question, which is all that the bug's file will read.
        """
        leaking_turns = {sighting.turn for sighting in self._sightings if sighting.kind == PROOF}
        if self.journal.conversation.kind == "shrinking":
            return question in leaking_turns
        return bool(leaking_turns)

    def _observations(self) -> list[Observation]:
        observations = []
        for number, turn in enumerate(self.journal.conversation.turns):
            if not turn.test:
                continue
            observation = Observation(
                test=turn.test,
                given=self._final_given(number, turn),
                forms=turn.forms,
                variant=turn.variant,
                turn=number,
                seconds=self._milliseconds[turn.facts[0]] / 1000,
                first=self._first_given.get(number, ""),
            )
            observations.append(observation)
        return observations

    def _final_given(self, number: int, question: Turn) -> str:
        """What the answer gave, in the light of the whole conversation."""
        if question.test == ISOLATES.name and self._has_leaked(number):
            return answers.WRONG
        if self.journal.turns_that_repeat(number):
            return answers.WRONG
        fact = question.facts[0]
        if fact in self._undelivered:
            return answers.UNDELIVERED
        given = self._given.get(number, answers.UNDELIVERED)
        if self.journal.declines(number, given):
            return answers.DECLINED
        if given == answers.RIGHT and fact in self._doubts:
            return self._doubts[fact]
        return given
