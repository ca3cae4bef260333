"""A few messages that show whether the user's agent can be measured at all.

Each is about a fact of the run, since an agent may store only its own subject. The value is made
up, so that neither a guess nor an earlier run can give it. The last try has the fact's own value,
since an agent may refuse one that makes no sense.
"""

import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from misremember.agents.base import Defect
from misremember.agents.user.base import (
    BadForkError,
    Connection,
    User,
    attempts_under,
    message,
    pause_after,
)
from misremember.core.errors import MessageError
from misremember.core.escape import one_line
from misremember.core.secrets import without_secrets
from misremember.core.steps import Fact
from misremember.core.trial import Trial
from misremember.core.voice import to_remember
from misremember.judging.dates import MONTHS, date_forms
from misremember.judging.spelling import values_in

MEMORY, USERS, COPIES = "memory", "users", "copies"
_FACTS_TRIED = 4  # a sound agent may miss one


@dataclass
class _Talk:
    """About one fact, with any number of users."""

    connection: Connection
    fact: Fact
    question: str
    lines: list[str] = field(default_factory=list)

    async def tell(self, user: User, who: str) -> None:
        await self._say(user, who, to_remember(self.fact.stated(self.fact.seed), self.question))
        await user.settle()
        if await user.new_session():
            self.lines.append("(a new session)")

    async def knows(self, user: User, who: str) -> bool:
        reply = await self._say(user, who, self.question)
        return self.fact.seed in values_in(reply, self.fact)

    async def _say(self, user: User, who: str, text: str) -> str:
        reply = await user.complete(message(text))
        for line in (f"{who}: {text}", f"agent: {one_line(without_secrets(reply.text))}"):
            self.lines.append(line)
            self.connection.resources.log(f"preflight: {line}")
        return reply.text

    def defect(self, name: str, text: str) -> Defect:
        return Defect(name, text, self.lines)


async def preflight(connection: Connection, trials: Sequence[Trial]) -> Defect | None:
    by_statement = {trial.fact.statement: trial for trial in trials}
    # A made-up name is the least likely to be refused or reworded.
    choice = sorted(by_statement.values(), key=lambda trial: not _is_a_name(trial.fact.seed))
    tests = [_memory_and_users, _copy_is_apart, _copy_remembers]
    for test in tests if connection.forks else tests[:1]:
        for place in range(_FACTS_TRIED):
            trial, is_made_up = choice[place % len(choice)], place < _FACTS_TRIED - 1
            defect, is_proof = await _tried(test, connection, trial, is_made_up)
            if not defect or is_proof:
                break
        if defect:
            return defect
    return None


# A defect, and whether it is proven. A value that was not given may have been missed by chance.
_Found = tuple[Defect | None, bool]


async def _tried(
    test: Callable[[_Talk], Awaitable[_Found]],
    connection: Connection,
    trial: Trial,
    is_made_up: bool,
) -> _Found:
    def talk() -> _Talk:
        fact = (
            replace(trial.fact, seed=_made_up(trial.fact), aliases={}) if is_made_up else trial.fact
        )
        return _Talk(connection, fact, trial.probes[-1].prompt)

    try:
        for attempt in range(1, attempts_under(connection.resources.transport)):
            try:
                return await test(talk())
            except MessageError as error:
                connection.resources.log(f"preflight: starting again, after: {error}")
                await pause_after(error, attempt)
        return await test(talk())
    except BadForkError as error:
        return Defect(COPIES, f"{error}.", []), True


@asynccontextmanager
async def _open(user: Awaitable[User]) -> AsyncIterator[User]:
    opened = await user
    try:
        yield opened
    finally:
        await opened.close()


async def _memory_and_users(talk: _Talk) -> _Found:
    # One stranger is made first, in case making a user empties a memory that they share. The
    # other is made last, in case a user reads that memory only when it is made.
    connection = talk.connection
    async with _open(connection.new_user()) as user, _open(connection.new_user()) as stranger:
        await talk.tell(user, "user")
        await user.dump()  # one that fails would spoil every trial
        if not await talk.knows(user, "user"):
            when = "in a new session" if "(a new session)" in talk.lines else "one message later"
            text = f"The agent does not remember: it did not give a fact back {when}"
            return talk.defect(MEMORY, f"{text}, in any of {_FACTS_TRIED} tries."), False
        if connection.has_one_memory:
            await user.close()
        leaks = await talk.knows(stranger, "another user")
    if not leaks:
        async with _open(connection.new_user()) as latecomer:
            leaks = await talk.knows(latecomer, "a later user")
    if leaks:
        text = "Memory leaks between users: a new user was given what another had said."
        return talk.defect(USERS, text), True
    return None, True


async def _copy_is_apart(talk: _Talk) -> _Found:
    async with _open(talk.connection.new_user()) as user, _open(user.fork()) as copy:
        await talk.tell(copy, "user, to a copy")
        if await talk.knows(user, "user, to the original"):
            text = "A copy leaves a trace: the original knew what only its fork() had been told."
            return talk.defect(COPIES, text), True
    return None, True


async def _copy_remembers(talk: _Talk) -> _Found:
    async with _open(talk.connection.new_user()) as user:
        await talk.tell(user, "user, to the original")
        async with _open(user.fork()) as copy:
            if not await talk.knows(copy, "user, to a copy"):
                text = "A copy loses the memory: a fork() did not know what its original was told"
                return talk.defect(COPIES, f"{text}, in any of {_FACTS_TRIED} tries."), False
    return None, True


def _is_a_name(value: str) -> bool:
    return value.istitle() and value.isalpha() and not re.fullmatch(rf"(?i){MONTHS}|\w+day", value)


def _made_up(fact: Fact) -> str:
    """Of the same kind as the fact's own value, as far as its spelling shows."""
    dice, like = random.SystemRandom(), fact.seed
    if date_forms(like):
        month = dice.choice(MONTHS.split("|")).title()
        value = f"{dice.randint(13, 28)} {month} {dice.randint(1990, 2040)}"
    elif re.search(r"\d", like):
        value = re.sub(r"\d[\d,.:]*(?<=\d)", str(dice.randint(1013, 9987)), like, count=1)
    else:
        word = "".join(dice.choice("bdkmnrtvz") + dice.choice("aeio") for _ in range(3)) + "n"
        value = word if like.islower() else word.title()
    return _made_up(fact) if values_in(value, fact) else value
