"""What the conversations so far show, and which ones are needed next. Nothing here is played.

There are two kinds of conversation. A *user* goes through every test, and its results enter the
rates. A *try* is a short conversation with one form of one test, and enters no rate.
"""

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
_MOST_TRIES = 30  # of one form
_MOST_TRIES_WITHOUT_RESULT = 4  # of a form that has never given a result
_MANY_PASSED_TRIES = 8  # of one test. If so many pass and none misses, its other tries can wait.

BaselineResults = dict[str, list[bool | None]]  # by test, each user's result in an earlier check
Observed = tuple[str, Observation]  # with the name of its conversation


@dataclass
class Tally:
    """Counts results. One that is missing counts against both a pass and a fail."""

    seen: list[Observed] = field(default_factory=list)
    passed: int = 0
    missed: int = 0
    no_result: int = 0

    def add(self, conversation: str, observation: Observation) -> None:
        self.seen.append((conversation, observation))
        if observation.passed is None:
            self.no_result += 1
        elif observation.passed:
            self.passed += 1
        else:
            self.missed += 1

    def is_above(self, rate: float) -> bool:
        return is_above(self.passed, self.missed + self.no_result, rate)

    def is_below(self, rate: float, alpha: float, more_misses: int = 0) -> bool:
        return is_below(self.passed + self.no_result, self.missed + more_misses, rate, alpha)

    def bounds(self, fail_alpha: float) -> tuple[float, float] | None:
        if not (self.passed or self.missed):
            return None
        low = lower_bound(self.passed, self.missed + self.no_result)
        high = upper_bound(self.passed + self.no_result, self.missed, fail_alpha)
        return low, high

    @property
    def misses(self) -> list[Observed]:
        return [(name, result) for name, result in self.seen if result.passed is False]


@dataclass
class Tries(Tally):
    """The results of trying one form alone."""

    misses_by_users: int = 0  # with this form

    @property
    def passes_owed(self) -> int:
        """How many more tries must pass to clear the form.

        A form that was missed is cleared once its tries that passed outnumber its other tries by
        two, and by one more for each miss by a user after the first.
        """
        if not self.misses_by_users and not self.missed:  # it is tried only because no user met it
            return 0 if self.passed else 1
        lead = self.passed - self.missed - self.no_result
        lead_needed = max(1, self.misses_by_users) + 1
        return max(0, lead_needed - lead)

    @property
    def is_used_up(self) -> bool:
        has_result = self.passed or self.missed
        most_tries = _MOST_TRIES if has_result else _MOST_TRIES_WITHOUT_RESULT
        return len(self.seen) >= most_tries


@dataclass
class Evidence:
    outlines: Outlines
    at_least: float
    baseline: BaselineResults = field(default_factory=dict)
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
        # By test, the forms that have given a result.
        self._forms_met: dict[str, set[str]] = {name: set() for name in self.tallies}

    def add(self, outline: Outline, played: Played) -> None:
        """Add in the order of dealing, so that a quick user counts no sooner than a slow one."""
        self.counted.append(played.id)
        self.add_sightings(played)
        if not outline.trouble:
            self.users += 1
            self.user_messages += played.messages
        for observation in played.observations:
            test = observation.test
            if observation.passed is not None:
                self._forms_met[test].update(observation.forms)
            if outline.trouble:
                self.tries.setdefault(outline.trouble, Tries()).add(played.id, observation)
                continue
            self.tallies[test].add(played.id, observation)
            if observation.passed is False:
                for form in observation.forms:
                    trouble = Trouble(test, form, observation.variant)
                    self.tries.setdefault(trouble, Tries()).misses_by_users += 1

    def add_sightings(self, played: Played) -> None:
        self.sightings += [(played.id, sighting) for sighting in played.sightings]

    # What is shown.

    @property
    def verdict(self) -> str:
        if any(self.has_failed(test) for test in self.tallies):
            return FAIL
        if all(self.has_passed(test) for test in self.tallies):
            return PASS
        return INCONCLUSIVE

    @property
    def users_owed(self) -> int:
        """How many more users must be played, whatever the results so far show."""
        return max(0, (self.exact_users or self.fewest_users) - self.users)

    def has_failed(self, test: str) -> bool:
        has_leak = test == ISOLATES.name and self.leak
        return bool(self.is_below(test) or self.weak_forms(test) or has_leak or self.is_worse(test))

    def has_passed(self, test: str) -> bool:
        if self.users_owed or self.open_forms(test):
            return False
        return self._rate_is_settled(test) and not self.has_failed(test)

    def is_below(self, test: str) -> bool:
        return self.tallies[test].is_below(self.at_least, self.fail_alpha)

    def _rate_is_settled(self, test: str) -> bool:
        """Whether the rate is shown to be high enough, and is no worse than in the baseline."""
        is_no_worse = self._has_all_pairs and not self.is_worse(test, unknown_as=False)
        return self.tallies[test].is_above(self.at_least) and is_no_worse

    @property
    def leak(self) -> tuple[str, Sighting] | None:
        """A sighting that shows a leak, with the name of the conversation in which it was seen."""
        shown = shown_leak([sighting for _, sighting in self.sightings])
        for name, sighting in self.sightings:
            if sighting is shown:
                return name, sighting
        return None

    def weak_forms(self, test: str) -> list[Trouble]:
        """The forms that are shown to fail more often than not."""
        weak = []
        for trouble, tries in self.tries.items():
            if trouble.test == test and tries.is_below(0.5, self.fail_alpha):
                weak.append(trouble)
        return weak

    def misses_behind(self, test: str) -> list[Observed]:
        """The misses for which the test has failed: its users', or else those of a weak form."""
        if not self.is_below(test) and (weak := self.weak_forms(test)):
            return self.tries[weak[0]].misses
        return self.tallies[test].misses

    def open_forms(self, test: str) -> list[Trouble]:
        """The forms that stand in the way of a pass: missed and not cleared, or never met."""
        troubles = self._suspect_forms(test)
        for form in self.outlines.forms_to_meet(TESTS[test]):
            if form not in self._forms_met[test]:
                variant = form if form in VARIANT_WORDS else ""
                troubles.append(Trouble(test, form, variant))
        return list(dict.fromkeys(troubles))

    def _suspect_forms(self, test: str) -> list[Trouble]:
        """The forms that were missed and have not been cleared."""
        suspects = []
        for trouble, tries in self.tries.items():
            was_missed = tries.misses_by_users or tries.missed
            if trouble.test == test and was_missed and tries.passes_owed:
                suspects.append(trouble)
        return suspects

    @property
    def _baseline_users(self) -> int:
        """How many of the baseline's users this check plays again."""
        users = max(map(len, self.baseline.values()), default=0)
        return min(users, self.exact_users) if self.exact_users else users

    @property
    def _has_all_pairs(self) -> bool:
        return self.users >= self._baseline_users

    def changes(self, test: str, unknown_as: bool | None = None) -> Counter[str]:
        """Counts the users that are `shared` with the baseline, and those `worse` and `better`.

        A user with no result in this check is taken to have `unknown_as`. None leaves it out.
        """
        results = [observation.passed for _, observation in self.tallies[test].seen]
        baseline_results = self.baseline.get(test, [])[: self._baseline_users]
        changes: Counter[str] = Counter()
        for user, before in enumerate(baseline_results):
            now = results[user] if user < len(results) else None
            if now is None:
                now = unknown_as
            if before is None or now is None:
                continue
            changes["shared"] += 1
            if before and not now:
                changes["worse"] += 1
            elif now and not before:
                changes["better"] += 1
        return changes

    def is_worse(self, test: str, *, unknown_as: bool = True) -> bool:
        """McNemar's exact test, one-sided, on all the baseline's users.

        By default the users still to come count as passes, so that looking early adds nothing to
        the chance of a false alarm.
        """
        changes = self.changes(test, unknown_as)
        worse, better = changes["worse"], changes["better"]
        return binomial_tail(worse, worse + better, 0.5) <= self.fail_alpha

    # What is needed.

    def next_outlines(self, room: int, concurrency: int) -> list[Outline]:
        """The conversations to play next, and no more than could still be needed.

        `room` is the number of messages left. The list is empty once the check should stop.
        """
        if self.users_owed:
            return self._next_users(self.users_owed)
        if self.verdict != INCONCLUSIVE:
            return []
        are_rates_settled = all(self._rate_is_settled(test) for test in self.tallies)
        if self.exact_users and not are_rates_settled:
            return []
        troubles = []
        for test in self.tallies:
            if are_rates_settled:
                troubles += self.open_forms(test)
            elif not self._misses_only_in_whole_conversations(test):
                troubles += self._suspect_forms(test)
        if tries := self._next_tries(troubles, min(concurrency, room // TRY_MESSAGES)):
            return tries
        users_left = room * self.users // max(1, self.user_messages)  # at the average cost so far
        if are_rates_settled or not self._verdict_is_within_reach(users_left):
            return []
        return self._next_users(min(concurrency, users_left, max(1, self.users_needed())))

    def _misses_only_in_whole_conversations(self, test: str) -> bool:
        """Whether users often miss though every try passes, as with a memory that soon fills.

        The test's tries can then wait, since only more users will show such a fault.
        """
        tries_passed = tries_missed = 0
        for trouble, tries in self.tries.items():
            if trouble.test == test:
                tries_passed += tries.passed
                tries_missed += tries.missed
        if tries_missed or tries_passed < _MANY_PASSED_TRIES:
            return False
        tally = self.tallies[test]
        misses_allowed = max(1, (1 - self.at_least) * len(tally.seen))
        return tally.missed > misses_allowed

    def users_needed(self) -> int:
        """How many more users a pass would take, if every one of them passes."""
        needed = self._baseline_users - self.users
        for tally in self.tallies.values():
            not_passed = tally.missed + tally.no_result
            needed = max(needed, passes_needed(tally.passed, not_passed, self.at_least))
        return needed

    def _next_users(self, count: int) -> list[Outline]:
        return [self.outlines.user(self.users + index) for index in range(count)]

    def _next_tries(self, troubles: list[Trouble], most: int) -> list[Outline]:
        """The form that fails most goes first, since one weak form ends the check."""

        def tries_of(trouble: Trouble) -> Tries:
            return self.tries.get(trouble, Tries())

        outlines: list[Outline] = []
        for trouble in sorted(troubles, key=lambda trouble: -tries_of(trouble).missed):
            tries = tries_of(trouble)
            if tries.is_used_up:
                continue
            for queued in range(max(1, tries.passes_owed)):
                # If the queued tries could already show that the form is weak, another can wait.
                could_be_enough = tries.is_below(0.5, self.fail_alpha, more_misses=queued)
                if len(outlines) < most and not could_be_enough:
                    outlines.append(self.outlines.alone(trouble, len(tries.seen) + queued))
        return outlines

    def _verdict_is_within_reach(self, users_left: int) -> bool:
        """Whether so many users could bring a pass, or show that a low rate is under the bar."""
        is_pass_blocked = False
        for test, tally in self.tallies.items():
            is_low = tally.passed + tally.no_result < self.at_least * len(tally.seen)
            if is_low and tally.is_below(self.at_least, self.fail_alpha, more_misses=users_left):
                return True
            if self._has_all_pairs and self.is_worse(test, unknown_as=False):
                is_pass_blocked = True
            if any(self.tries[trouble].is_used_up for trouble in self._suspect_forms(test)):
                is_pass_blocked = True
        return not is_pass_blocked and self.users_needed() <= users_left
