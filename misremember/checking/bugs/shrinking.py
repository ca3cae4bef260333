"""Finds the shortest conversation with which new users still miss.

This is delta debugging (Zeller and Hildebrandt, 2002). Hypothesis would do it for us, but it takes
a run to be cheap and to repeat. Here each costs money, and one miss or one pass may be chance.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from misremember.checking.bugs.cases import Case
from misremember.checking.bugs.causes import LEAK, cause_of
from misremember.checking.bugs.file import USUAL_PLAYS, as_in_its_file
from misremember.checking.engine import Engine
from misremember.checking.journal import Played
from misremember.checking.moves import USER, Conversation

BUDGET = 500  # messages for one bug
_MISSES_TO_REPEAT = 3
_MOST_PATIENCE = 25
Unit = TypeVar("Unit")


@dataclass
class Shrunk:
    case: Case
    shown: str = ""  # a conversation in which this very case missed, if there is one
    # Of plays that came after the last cut, so that no lucky streak which chose it is among them.
    missed: int = 0
    plays: int = 0
    is_cut_short: bool = True  # there were cuts left to try


@dataclass
class Shrinker:
    """For one bug. `found` is the best so far, also if the work is interrupted."""

    engine: Engine
    found: Shrunk
    is_out_of_messages: bool = False
    _missed: int = 0  # by the cases that were kept
    _plays: int = 0
    _rejected: set[str] = field(default_factory=set)

    async def repeats(self) -> bool:
        """Whether three of at most eight new users miss too. Its own fact is tried alone first."""
        whole = self.found.case
        for case in {one.digest: one for one in (whole.alone(), whole)}.values():
            first_chances = 2 if len(case.turns) > 20 else 3
            if await self._keep_if_missed(case, _MISSES_TO_REPEAT, 5, first_chances):
                return True
        return False

    async def repeats_at_all(self) -> bool:
        """For a bug that is already shown, and so is worth more plays. A leak can come out in any
        reply, so that a long conversation shows it more often is no reason to keep one."""
        whole = self.found.case
        if cause_of(whole) is not LEAK and await self.repeats():
            return True
        for case in (whole.alone(), whole):
            patience = BUDGET // 3 // len(case.turns)
            if await self._keep_if_missed(case, 2, patience, patience):
                return True
        return False

    @contextmanager
    def within_budget(self) -> Iterator[None]:
        table = self.engine.table
        most, table.max_messages = (
            table.max_messages,
            min(table.max_messages, table.messages + BUDGET),
        )
        try:
            yield
        finally:
            table.max_messages = most

    async def shrink(self) -> None:
        self.is_out_of_messages, before = False, None
        self.found.is_cut_short = True  # as it is if this is interrupted
        while before != self.found.case:
            before = self.found.case
            others = [number for number, turn in enumerate(before.turns) if turn.user != USER]
            await self._try(before.without_turns(others))
            for move in dict.fromkeys(turn.move for turn in before.turns):
                await self._try(_without_other(self.found.case, move))
            await self._try(self.found.case.thinned())
            await self._cut(lambda case: range(len(case.turns) - 1), Case.without_turns)
            await self._cut(lambda case: list(case.other_facts()), Case.without_facts)
            await self._cut(_timed_turns, Case.sent_plainly)
        self.found.is_cut_short = self.is_out_of_messages

    async def _cut(
        self,
        units_of: Callable[[Case], Sequence[Unit]],
        without: Callable[[Case, Sequence[Unit]], Case | None],
    ) -> None:
        """All at once, then by halves, and so on down to one at a time."""
        size = len(units_of(self.found.case))
        while size:
            start = 0
            while chunk := units_of(self.found.case)[start : start + size]:
                if not await self._try(without(self.found.case, chunk)):
                    start += size
            size = 0 if size == 1 else math.ceil(size / 2)

    async def _try(self, case: Case | None) -> bool:
        if not case or case.turns == self.found.case.turns or case.digest in self._rejected:
            return False
        # A sure bug is not traded for a rare one: the surer it is, the sooner a cut is given up.
        passes_per_miss = (self._plays - self._missed) / self._missed
        patience = min(_MOST_PATIENCE, round(4 * passes_per_miss))
        needed = _MISSES_TO_REPEAT if passes_per_miss else 2
        kept_back = USUAL_PLAYS * _cost(self.found.case)
        if self.engine.room < needed * _cost(case) + kept_back:
            self.is_out_of_messages = True
            return False
        if await self._keep_if_missed(case, needed, patience, patience + 1, kept_back):
            return True
        self._rejected.add(case.digest)
        return False

    async def _keep_if_missed(
        self, case: Case, needed: int, patience: int, first_chances: int, kept_back: int = 0
    ) -> bool:
        """`needed` plays must miss before more than `patience` have not, and one of the first."""
        missed: list[str] = []
        plays = 0
        while len(missed) < needed:
            if plays - len(missed) > patience or (not missed and plays >= first_chances):
                return False
            at_once = needed - len(missed) if missed else 1
            if self.engine.room < at_once * _cost(case) + kept_back:
                self.is_out_of_messages = True
                return False
            played = await self._play(case.conversation(""), case.digest, at_once)
            missed += [one.id for one in played if case.is_missed_in(one)]
            plays += at_once
        self.found.case, self.found.shown = case, missed[0]
        self._missed, self._plays = self._missed + len(missed), self._plays + plays
        return True

    async def measure(self) -> None:
        """Plays its file, as `check --conversation` will. A rare bug gets more plays."""
        found = self.found
        conversation = replace(as_in_its_file(found.case), is_diagnosed=True)
        for wanted in (USUAL_PLAYS, 2 * USUAL_PLAYS):
            times = min(wanted, self.engine.room // _cost(found.case))
            for played in await self._play(conversation, f"{found.case.digest}-file", times):
                found.missed += played.passed is False
                found.plays += played.passed is not None
                found.shown = played.id if found.case.is_missed_in(played) else found.shown
            if found.missed == found.plays:
                return

    async def _play(self, conversation: Conversation, name: str, times: int) -> list[Played]:
        """The names follow from the case, so a run that is resumed finds its plays again."""
        names = (f"shrinking-{name}-{number}" for number in count(1))
        unused = (name for name in names if name not in self.engine.played)
        return await self.engine.play(
            [replace(conversation, id=next(unused)) for _ in range(times)]
        )


def _cost(case: Case) -> int:
    return len(case.turns) + 1  # a miss often takes a follow-up


def _without_other(case: Case, move: str) -> Case | None:
    """With no such move on any other fact, such as with no small talk."""
    numbers = []
    for number, turn in enumerate(case.turns):
        if turn.move == move and case.fact not in turn.facts:
            numbers.append(number)
    return case.without_turns(numbers)


def _timed_turns(case: Case) -> list[int]:
    turns = enumerate(case.turns)
    return [number for number, turn in turns if turn.same_session or turn.together or turn.pause]
