"""Finds the shortest conversation with which new users still miss.

This is delta debugging (Zeller and Hildebrandt, 2002). Hypothesis would do it for us, but it
assumes that a run is cheap and repeatable. Here each run costs money, and one miss or one pass may
be chance.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from misremember.checking.bugs.cases import Case
from misremember.checking.bugs.causes import LEAK, cause_of
from misremember.checking.bugs.file import USUAL_PLAYS, as_in_its_file
from misremember.checking.engine import Engine
from misremember.checking.journal import Played
from misremember.checking.moves import Conversation
from misremember.checking.tests import USER

BUDGET = 500  # messages for one bug
_MISSES_TO_REPEAT = 3
_MOST_PASSES_ALLOWED = 25  # before a cut is given up
Unit = TypeVar("Unit")  # what a cut removes: a turn's number, or a fact's place


@dataclass
class Shrunk:
    case: Case
    shown: str = ""  # a conversation in which this very case missed, if there is one
    # These count only the plays after the last cut. The plays that chose a cut may have been lucky.
    missed: int = 0
    plays: int = 0
    is_cut_short: bool = True  # there were cuts left to try


@dataclass
class Shrinker:
    """Shrinks one bug. `found` holds the best case so far, even if the work is interrupted."""

    engine: Engine
    found: Shrunk
    is_out_of_messages: bool = False
    # Totals over the cases that were kept, which show how reliably the bug appears.
    _missed: int = 0
    _plays: int = 0
    _rejected: set[str] = field(default_factory=set)  # digests of cases

    async def repeats(self) -> bool:
        """Whether three of at most eight new users miss too.

        The case is first tried with only the turns about its own fact, and then whole.
        """
        whole = self.found.case
        alone = whole.alone()
        cases = [whole] if alone.digest == whole.digest else [alone, whole]
        for case in cases:
            first_chances = 2 if len(case.turns) > 20 else 3
            if await self._keep_if_missed(
                case, misses_needed=_MISSES_TO_REPEAT, passes_allowed=5, first_chances=first_chances
            ):
                return True
        return False

    async def repeats_at_all(self) -> bool:
        """Like `repeats`, but for a bug that is already proven, and so is worth more plays."""
        whole = self.found.case
        # A leak can come out in any reply. A long conversation therefore shows it more often, but
        # that is no reason to keep one.
        if cause_of(whole) is not LEAK and await self.repeats():
            return True
        for case in (whole.alone(), whole):
            affordable = BUDGET // 3 // len(case.turns)  # plays, in a third of the budget
            if await self._keep_if_missed(
                case, misses_needed=2, passes_allowed=affordable, first_chances=affordable
            ):
                return True
        return False

    @contextmanager
    def within_budget(self) -> Iterator[None]:
        table = self.engine.table
        usual_limit = table.max_messages
        table.max_messages = min(usual_limit, table.messages + BUDGET)
        try:
            yield
        finally:
            table.max_messages = usual_limit

    async def shrink(self) -> None:
        """Tries every kind of cut, again and again, until a whole round changes nothing."""
        self.is_out_of_messages = False
        self.found.is_cut_short = True  # It stays so if this is interrupted.
        before: Case | None = None
        while before != self.found.case:
            before = self.found.case
            # The boldest cuts come first, since a short case is cheap to play.
            await self._try(before.without_turns(before.unrelated_turns()))
            await self._try(_with_only_a_full_memory(self.found.case))
            await self._try(_without_other_users(self.found.case))
            for move in dict.fromkeys(turn.move for turn in before.turns):
                await self._try(_without_unrelated(self.found.case, move))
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
        """Tries to remove the units all at once, then by halves, and so on down to single ones."""
        size = len(units_of(self.found.case))
        while size:
            start = 0
            # After a cut that is kept, the next units have moved up to `start`.
            while chunk := units_of(self.found.case)[start : start + size]:
                if not await self._try(without(self.found.case, chunk)):
                    start += size
            if size == 1:
                break
            size = math.ceil(size / 2)

    async def _try(self, case: Case | None) -> bool:
        """Keeps this smaller case if new users still miss, and returns whether it was kept."""
        if not case or case.turns == self.found.case.turns or case.digest in self._rejected:
            return False
        # A reliable bug is not traded for a rare one: the more reliably it has appeared, the sooner
        # a cut is given up.
        passes_per_miss = (self._plays - self._missed) / self._missed
        passes_allowed = min(_MOST_PASSES_ALLOWED, round(4 * passes_per_miss))
        misses_needed = _MISSES_TO_REPEAT if passes_per_miss else 2
        reserved = USUAL_PLAYS * _cost(self.found.case)  # messages for `measure`
        if 2 * _cost(case) <= _cost(self.found.case):
            reserved //= 2  # which is enough if so deep a cut is kept
        if self.engine.room < misses_needed * _cost(case) + reserved:
            self.is_out_of_messages = True
            return False
        if await self._keep_if_missed(
            case, misses_needed, passes_allowed, first_chances=passes_allowed + 1, reserved=reserved
        ):
            return True
        self._rejected.add(case.digest)
        return False

    async def _keep_if_missed(
        self,
        case: Case,
        misses_needed: int,
        passes_allowed: int,
        first_chances: int,
        reserved: int = 0,
    ) -> bool:
        """Plays the case on new users, and keeps it once `misses_needed` of them have missed.

        It gives up if more than `passes_allowed` plays do not miss, if none of the first
        `first_chances` plays does, or if fewer than `reserved` messages would be left.
        """
        missed_ids: list[str] = []
        plays = 0
        while len(missed_ids) < misses_needed:
            if plays - len(missed_ids) > passes_allowed:
                return False
            if not missed_ids and plays >= first_chances:
                return False
            at_once = misses_needed - len(missed_ids) if missed_ids else 1
            if self.engine.room < at_once * _cost(case) + reserved:
                self.is_out_of_messages = True
                return False
            for played in await self._play(case.conversation(""), case.digest, at_once):
                if case.is_missed_in(played):
                    missed_ids.append(played.id)
            plays += at_once
        self.found.case = case
        self.found.shown = missed_ids[0]
        self._missed += len(missed_ids)
        self._plays += plays
        return True

    async def measure(self) -> None:
        """Plays the bug's file, as `check --conversation` will. A rare bug gets more plays."""
        found = self.found
        conversation = replace(as_in_its_file(found.case), is_diagnosed=True)
        for wanted in (USUAL_PLAYS, 2 * USUAL_PLAYS):
            times = min(wanted, self.engine.room // _cost(found.case))
            for played in await self._play(conversation, f"{found.case.digest}-file", times):
                if played.passed is not None:
                    found.plays += 1
                if played.passed is False:
                    found.missed += 1
                if found.case.is_missed_in(played):
                    found.shown = played.id
            if found.missed == found.plays:
                return

    async def _play(self, conversation: Conversation, name: str, times: int) -> list[Played]:
        """The ids follow from the case, so a run that is resumed finds its plays again."""
        copies: list[Conversation] = []
        number = 0
        while len(copies) < times:
            number += 1
            play_id = f"shrinking-{name}-{number}"
            if play_id not in self.engine.played:
                copies.append(replace(conversation, id=play_id))
        return await self.engine.play(copies)


def _cost(case: Case) -> int:
    """The messages that one play is expected to take."""
    return len(case.turns) + 1  # a miss often takes a follow-up


def _without_other_users(case: Case) -> Case | None:
    numbers = [number for number, turn in enumerate(case.turns) if turn.user != USER]
    return case.without_turns(numbers)


def _without_unrelated(case: Case, move: str) -> Case | None:
    """Drops each turn with this move that is not about the case's fact, such as all small talk."""
    numbers = [number for number in case.unrelated_turns() if case.turns[number].move == move]
    return case.without_turns(numbers)


def _with_only_a_full_memory(case: Case) -> Case | None:
    """Of the turns about other facts, keeps only those in which the user tells some."""
    numbers = []
    for number in case.unrelated_turns():
        turn = case.turns[number]
        if turn.move != "tell" or turn.user != USER:
            numbers.append(number)
    return case.without_turns(numbers)


def _timed_turns(case: Case) -> list[int]:
    numbers = []
    for number, turn in enumerate(case.turns):
        if turn.same_session or turn.together or turn.pause:
            numbers.append(number)
    return numbers
