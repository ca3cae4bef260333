"""Times how long a move takes to *land*, which is to show in the agent's answers.

Some agents write their memory after they have replied, and must not be taken for forgetful.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from misremember.checking import answers
from misremember.checking.journal import Landings
from misremember.checking.moves import Turn
from misremember.checking.player import Player, UndeliveredError
from misremember.checking.tests import MOVES, RECALLS, STATING, Test

PAUSES = (0.5, 0.5, 1, 2, 4, 8, 14)  # between one question and the next, in seconds
_QUESTIONS_BEFORE_REMARK = 5  # after so many, the progress display says what it is waiting for
_MARGIN = 1.5  # the wait after a move is this many times as long as the move took to land
_MOST_TIMINGS = 3  # of one move
_TIMED_MOVES = {name: move.timed_as for name, move in MOVES.items() if move.timed_as}


def tests_to_time(tests: Sequence[Test]) -> list[Test]:
    """One test for each move that can be timed. Each of them times a telling too."""
    test_by_move = {test.move: test for test in tests if test.move in _TIMED_MOVES}
    return list(test_by_move.values()) or [RECALLS]


@dataclass
class Timer(Player):
    """After each move, it asks again and again until the answer is the one that is due."""

    _has_given_up: bool = False

    async def _play_turn(self, number: int, turn: Turn) -> None:
        if self._has_given_up:
            return
        try:
            if turn.move in _TIMED_MOVES:
                await self._state(number, turn)
            else:
                self._has_given_up = not await self._has_landed(number, turn)
        except UndeliveredError:
            self._has_given_up = True

    async def _has_landed(self, number: int, question: Turn) -> bool:
        given = await self._ask(number, question)
        if self.journal.declines(number, given):
            return False
        first_asked = self._sent_at
        move = self.journal.conversation.turns[number - 1].move
        for times_asked, pause in enumerate(PAUSES, 1):
            if given == answers.RIGHT or self._sent_at - first_asked >= sum(PAUSES):
                break
            if times_asked == _QUESTIONS_BEFORE_REMARK:
                self.table.watcher.remark(
                    f"{_TIMED_MOVES[move]} has not shown in the answers yet. In case the memory is "
                    f"written late, it is asked for again for up to {sum(PAUSES):g} seconds."
                )
            self._waits[question.user] = pause
            given = await self._ask(number, question)
        has_landed = given == answers.RIGHT
        seconds = round(self._sent_at - first_asked, 3) if has_landed else None
        self.journal.add("landing", move=move, seconds=seconds)
        return has_landed


@dataclass
class Timings:
    """All the timings of a run.

    A move counts as late only if it was late twice, since an agent that is merely unsure may miss
    once and then be right.
    """

    by_move: dict[str, list[float | None]] = field(default_factory=dict)

    def add(self, landings: Landings) -> None:
        for move, seconds in landings.items():
            self.by_move.setdefault(move, []).append(seconds)

    def needs_another(self, test: Test, times_played: int) -> bool:
        if times_played == 0:
            return True
        was_late_once = any(len(self._delays(move)) == 1 for move in ("tell", test.move))
        return was_late_once and times_played < _MOST_TIMINGS

    def tests_that_landed(self, tests: Sequence[Test]) -> list[Test]:
        """To time the other tests again would only be to wait in vain."""
        landed = [test for test in tests if self.landings.get(test.move) is not None]
        return landed or [RECALLS]

    def _delays(self, move: str) -> list[float]:
        """The move's timings in which it did land, but not at once."""
        return [seconds for seconds in self.by_move.get(move, ()) if seconds]

    @property
    def landings(self) -> Landings:
        """By move, the longest delay: 0 if the move is not late, and None if it never landed."""
        landings: Landings = {}
        for move, timings in self.by_move.items():
            delays = self._delays(move)
            if len(delays) > 1:
                landings[move] = max(delays)
            elif any(seconds is not None for seconds in timings):
                landings[move] = 0
            else:
                landings[move] = None
        return landings

    @property
    def waits(self) -> dict[str, float]:
        """By move, the seconds to wait after it. No move is taken to land sooner than a telling."""
        padded = {move: _MARGIN * (seconds or 0) for move, seconds in self.landings.items()}
        waits: dict[str, float] = {}
        for move in _TIMED_MOVES:
            waits[move] = max(padded.get(move, 0), padded.get("tell", 0))
        longest = max(waits.values())
        # No answer shows when the other moves land. Without a wait, a slow fault would pass.
        for move in (*STATING, "say"):
            waits.setdefault(move, longest)
        return waits

    def warnings(self, *, has_passed: bool) -> Iterator[str]:
        for move, seconds in self.landings.items():
            if seconds:
                yield (
                    f"{_TIMED_MOVES[move]} took up to {seconds:.1f} seconds to show in the "
                    f"answers, so the check waited {self.waits[move]:.1f} seconds after each."
                )
            elif seconds is None and not has_passed:
                yield (
                    f"{_TIMED_MOVES[move]} had not shown in the answers after {sum(PAUSES):g} "
                    "seconds. If your agent does get there, but is slower than that, set "
                    "settle_seconds."
                )
