"""What the conversations so far show, and which ones are needed next. Nothing here is played."""

from collections import Counter
from dataclasses import dataclass, field

from misremember.checking.bounds import (
    ALPHA,
    binomial_tail,
    is_above,
    is_below,
    lower_bound,
    passes_needed,
    upper_bound,
)
from misremember.checking.journal import Observation, Played
from misremember.checking.leaks import Sighting, shown_leak
from misremember.checking.outlines import Outline, Outlines, Trouble
from misremember.checking.tests import ISOLATES, TESTS, VARIANT_WORDS
from misremember.checking.verdicts import FAIL, INCONCLUSIVE, PASS

FIRST_USERS = 5  # so that a fail names every test that is plainly broken
TRY_MESSAGES = 6  # the most that a try takes, follow-ups aside
_MOST_TRIES, _MOST_FRUITLESS = 30, 4  # of one form; and of one that never gives a result
_IN_VAIN = 8  # tries of one test that all passed

Paired = dict[str, list[bool | None]]  # by test, each user's result in an earlier check


@dataclass
class Tally:
    """A result that is missing counts against a pass and against a fail."""

    seen: list[tuple[str, Observation]] = field(default_factory=list)  # with their conversations
    passed: int = 0
    missed: int = 0
    no_result: int = 0

    def add(self, conversation: str, observation: Observation) -> None:
        self.seen.append((conversation, observation))
        self.passed += observation.passed is True
        self.missed += observation.passed is False
        self.no_result += observation.passed is None

    def is_above(self, rate: float, more_passes: int = 0) -> bool:
        return is_above(self.passed + more_passes, self.missed + self.no_result, rate)

    def is_below(self, rate: float, alpha: float, more_misses: int = 0) -> bool:
        return is_below(self.passed + self.no_result, self.missed + more_misses, rate, alpha)

    def bounds(self, fail_alpha: float) -> tuple[float, float] | None:
        if not (self.passed or self.missed):
            return None
        low = lower_bound(self.passed, self.missed + self.no_result)
        return low, upper_bound(self.passed + self.no_result, self.missed, fail_alpha)

    @property
    def misses(self) -> list[tuple[str, Observation]]:
        return [(name, one) for name, one in self.seen if one.passed is False]


@dataclass
class Tries(Tally):
    """Of one form alone. They enter no rate."""

    misses_by_users: int = 0

    @property
    def owed(self) -> int:
        """The passes that would clear the form: two more than all else, and one for each further
        miss by a user."""
        if not self.misses_by_users and not self.missed:
            return int(not self.passed)  # it has only not been met
        lead = self.passed - self.missed - self.no_result
        return max(0, max(1, self.misses_by_users) + 1 - lead)

    @property
    def is_used_up(self) -> bool:
        has_no_result = not (self.passed or self.missed)
        return len(self.seen) >= (_MOST_FRUITLESS if has_no_result else _MOST_TRIES)


@dataclass
class Evidence:
    outlines: Outlines
    at_least: float
    baseline: Paired = field(default_factory=dict)
    exact_users: int | None = None
    fewest_users: int = FIRST_USERS
    users: int = 0
    user_messages: int = 0
    counted: list[str] = field(default_factory=list)  # the conversations, in order
    tries: dict[Trouble, Tries] = field(default_factory=dict)
    sightings: list[tuple[str, Sighting]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tallies = {test.name: Tally() for test in self.outlines.tests}
        self.fail_alpha = ALPHA / len(self.tallies)  # any one test can fail the check
        self._met: dict[str, set[str]] = {name: set() for name in self.tallies}

    def add(self, outline: Outline, played: Played) -> None:
        """In the order of dealing, so that a quick reply counts no sooner than a slow one."""
        self.counted.append(played.id)
        self.add_sightings(played)
        if not outline.trouble:
            self.users += 1
            self.user_messages += played.messages
        for observation in played.observations:
            test = observation.test
            if observation.passed is not None:
                self._met[test].update(observation.forms)
            if outline.trouble:
                self.tries.setdefault(outline.trouble, Tries()).add(played.id, observation)
                continue
            self.tallies[test].add(played.id, observation)
            for form in observation.forms if observation.passed is False else ():
                trouble = Trouble(test, form, observation.variant)
                self.tries.setdefault(trouble, Tries()).misses_by_users += 1

    def add_sightings(self, played: Played) -> None:
        self.sightings += [(played.id, sighting) for sighting in played.sightings]

    # What is shown.

    @property
    def verdict(self) -> str:
        if any(map(self.has_failed, self.tallies)):
            return FAIL
        return PASS if all(map(self.has_passed, self.tallies)) else INCONCLUSIVE

    @property
    def users_owed(self) -> int:
        """Those that are played whatever the others show."""
        return max(0, (self.exact_users or self.fewest_users) - self.users)

    def has_failed(self, test: str) -> bool:
        has_leak = test == ISOLATES.name and self.leak
        return bool(self.is_below(test) or self.weak_forms(test) or has_leak or self.is_worse(test))

    def has_passed(self, test: str) -> bool:
        is_open = self.users_owed or self.open_forms(test) or not self._rate_is_settled(test)
        return not (is_open or self.has_failed(test))

    def is_below(self, test: str) -> bool:
        return self.tallies[test].is_below(self.at_least, self.fail_alpha)

    def _rate_is_settled(self, test: str) -> bool:
        has_all_pairs = self.users >= self._baseline_users
        is_no_worse = has_all_pairs and not self.is_worse(test, unknown=False)
        return self.tallies[test].is_above(self.at_least) and is_no_worse

    @property
    def leak(self) -> tuple[str, Sighting] | None:
        """With the conversation in which it was seen."""
        shown = shown_leak([sighting for _, sighting in self.sightings])
        return next((seen for seen in self.sightings if seen[1] is shown), None)

    def weak_forms(self, test: str) -> list[Trouble]:
        """Those that are shown to fail more often than not."""
        weak = []
        for trouble, tries in self.tries.items():
            if trouble.test == test and tries.is_below(0.5, self.fail_alpha):
                weak.append(trouble)
        return weak

    def misses_behind(self, test: str) -> list[tuple[str, Observation]]:
        """Those for which it has failed."""
        weak = [] if self.is_below(test) else self.weak_forms(test)
        return (self.tries[weak[0]] if weak else self.tallies[test]).misses

    def open_forms(self, test: str) -> list[Trouble]:
        """Those that stand in the way of a pass: missed and not cleared, or never met."""
        troubles = self._suspects(test)
        for form in self.outlines.forms_to_meet(TESTS[test]):
            if form not in self._met[test]:
                troubles.append(Trouble(test, form, form if form in VARIANT_WORDS else ""))
        return list(dict.fromkeys(troubles))

    def _suspects(self, test: str) -> list[Trouble]:
        suspects = []
        for trouble, tries in self.tries.items():
            if trouble.test == test and (tries.misses_by_users or tries.missed) and tries.owed:
                suspects.append(trouble)
        return suspects

    @property
    def _baseline_users(self) -> int:
        users = max(map(len, self.baseline.values()), default=0)
        return min(users, self.exact_users or users)

    def changes(self, test: str, unknown: bool | None = None) -> Counter[str]:
        """Against the baseline, by user. One with no result counts as `unknown`, or is left out."""
        now = [observation.passed for _, observation in self.tallies[test].seen]
        changes: Counter[str] = Counter()
        for user, before in enumerate(self.baseline.get(test, [])[: self._baseline_users]):
            result = now[user] if user < len(now) and now[user] is not None else unknown
            if before is not None and result is not None:
                changes.update(shared=1, worse=before and not result, better=result and not before)
        return changes

    def is_worse(self, test: str, *, unknown: bool = True) -> bool:
        """McNemar's exact test, one-sided, on all the baseline's users. Those still to come count
        as passes, so that looking early adds nothing to the chance of a false alarm."""
        changes = self.changes(test, unknown)
        worse, better = changes["worse"], changes["better"]
        return worse > better and binomial_tail(worse, worse + better, 0.5) <= self.fail_alpha

    # What is needed.

    def next_outlines(self, room: int, width: int) -> list[Outline]:
        """No more than could still be needed. `room` is the number of messages left."""
        if self.users_owed:
            return self._users(self.users_owed)
        if self.verdict != INCONCLUSIVE:
            return []
        are_rates_settled = all(map(self._rate_is_settled, self.tallies))
        if self.exact_users and not are_rates_settled:
            return []
        troubles = []
        for test in self.tallies:
            if are_rates_settled:
                troubles += self.open_forms(test)
            elif not self._misses_only_in_whole_conversations(test):
                troubles += self._suspects(test)
        if tries := self._tries(troubles, min(width, room // TRY_MESSAGES)):
            return tries
        users_left = room * self.users // max(1, self.user_messages)
        if are_rates_settled or not self._could_be_told(users_left):
            return []
        return self._users(min(width, users_left, max(1, self.users_needed())))

    def _misses_only_in_whole_conversations(self, test: str) -> bool:
        """As with a memory that soon fills. Its tries can wait, since only users will show that."""
        tally = self.tallies[test]
        tries = [tries for trouble, tries in self.tries.items() if trouble.test == test]
        are_in_vain = sum(one.passed for one in tries) >= _IN_VAIN and not any(
            one.missed for one in tries
        )
        return are_in_vain and tally.missed > max(1, (1 - self.at_least) * len(tally.seen))

    def users_needed(self) -> int:
        """If every further one passes."""
        needed = [self._baseline_users - self.users]
        for tally in self.tallies.values():
            needed.append(
                passes_needed(tally.passed, tally.missed + tally.no_result, self.at_least)
            )
        return max(needed)

    def _users(self, count: int) -> list[Outline]:
        return [self.outlines.user(self.users + place) for place in range(count)]

    def _tries(self, troubles: list[Trouble], most: int) -> list[Outline]:
        """The form that fails most goes first, since one weak form ends the check."""
        outlines: list[Outline] = []
        for trouble in sorted(troubles, key=lambda one: -self.tries.get(one, Tries()).missed):
            tries = self.tries.get(trouble, Tries())
            if tries.is_used_up:
                continue
            for more in range(max(1, tries.owed)):
                if len(outlines) < most and not tries.is_below(0.5, self.fail_alpha, more):
                    outlines.append(self.outlines.alone(trouble, len(tries.seen) + more))
        return outlines

    def _could_be_told(self, users_left: int) -> bool:
        """Whether a pass is within reach, or a rate that is under the bar could be shown to be."""
        is_blocked = False
        for test, tally in self.tallies.items():
            is_sinking = tally.passed + tally.no_result < self.at_least * len(tally.seen)
            if is_sinking and tally.is_below(self.at_least, self.fail_alpha, users_left):
                return True
            has_all_pairs = self.users >= self._baseline_users
            is_blocked |= has_all_pairs and self.is_worse(test, unknown=False)
            is_blocked |= any(self.tries[trouble].is_used_up for trouble in self._suspects(test))
        return not is_blocked and self.users_needed() <= users_left
