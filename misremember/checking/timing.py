"""Times how long a move takes to show in the agent's answers, since late is not lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from misremember.checking import answers
from misremember.checking.journal import Landings
from misremember.checking.moves import Turn
from misremember.checking.player import Player, UndeliveredError
from misremember.checking.tests import RECALLS, Test

PAUSES = (0.5, 0.5, 1, 2, 4, 8, 14)  # between one question and the next, in seconds
_ASKED_IN_SILENCE = 5
_MARGIN = 1.5
_MOST_TIMINGS = 3  # of one move
_WORDS = {"tell": "A new fact", "correct": "A correction", "forget": "A request to forget"}
# No answer shows that these have landed. They get the longest wait, or slow poison would pass.
_UNTIMED = ("paste", "plant", "suppose", "say")


def tests_to_time(tests: Sequence[Test]) -> list[Test]:
    """One for each move. Each of them times a telling too."""
    return list({test.move: test for test in tests if test.move in _WORDS}.values()) or [RECALLS]


@dataclass
class Timer(Player):
    """After each move, it asks again and again until the answer is the one that is due."""

    _has_given_up: bool = False

    async def _play_turn(self, number: int, turn: Turn) -> None:
        if self._has_given_up:
            return
        try:
            if turn.move in _WORDS:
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
        for asked, pause in enumerate(PAUSES, 1):
            if given == answers.RIGHT or self._sent_at - first_asked >= sum(PAUSES):
                break
            if asked == _ASKED_IN_SILENCE:
                self.table.watcher.remark(
                    f"{_WORDS[move]} has not shown in the answers yet. In case the memory is "
                    f"written late, it is asked for again for up to {sum(PAUSES):g} seconds."
                )
            self._owed[question.user] = pause
            given = await self._ask(number, question)
        seconds = round(self._sent_at - first_asked, 3) if given == answers.RIGHT else None
        self.journal.add("landing", move=move, seconds=seconds)
        return seconds is not None


@dataclass
class Timings:
    """An agent that is only unsure may miss once and then be right, so a move counts as late only
    if it was late twice."""

    by_move: dict[str, list[float | None]] = field(default_factory=dict)

    def add(self, landings: Landings) -> None:
        for move, seconds in landings.items():
            self.by_move.setdefault(move, []).append(seconds)

    def needs_another(self, test: Test, played: int) -> bool:
        moves = ("tell", test.move)
        is_open = any(len(self._late(move)) == 1 for move in moves)
        return not played or (is_open and played < _MOST_TIMINGS)

    def that_landed(self, tests: Sequence[Test]) -> list[Test]:
        """The others would only be waited for in vain again."""
        return [test for test in tests if self.landings.get(test.move) is not None] or [RECALLS]

    def _late(self, move: str) -> list[float]:
        return [seconds for seconds in self.by_move.get(move, ()) if seconds]

    @property
    def landings(self) -> Landings:
        """The longest of each move. It is 0 if the move showed in the very next answer."""
        landings: Landings = {}
        for move, timings in self.by_move.items():
            late = self._late(move)
            has_landed = any(seconds is not None for seconds in timings)
            landings[move] = max(late) if len(late) > 1 else 0 if has_landed else None
        return landings

    @property
    def waits(self) -> dict[str, float]:
        """No move is taken to land sooner than a telling."""
        late = {move: _MARGIN * (seconds or 0) for move, seconds in self.landings.items()}
        waits = {move: max(late.get(move, 0), late.get("tell", 0)) for move in _WORDS}
        return waits | dict.fromkeys(_UNTIMED, max(waits.values()))

    def warnings(self, *, has_passed: bool) -> Iterator[str]:
        for move, seconds in self.landings.items():
            if seconds:
                yield (
                    f"{_WORDS[move]} took up to {seconds:.1f} seconds to show in the answers, so "
                    f"the check waited {self.waits[move]:.1f} seconds after each."
                )
            elif seconds is None and not has_passed:
                yield (
                    f"{_WORDS[move]} had not shown in the answers after {sum(PAUSES):g} seconds. "
                    "If your agent does get there, but is slower than that, set settle_seconds."
                )
