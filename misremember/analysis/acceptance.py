"""The verdict of a check, and the moment from which no further trial could change it.

The verdict is always the one that all the facts would give, with every trial that has no result
counted against it. So stopping early adds nothing to the chance of a wrong one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from scipy.special import bdtr

from misremember.analysis.intervals import ALPHA, Estimate, share_of

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
MOST_FACTS = 10_000


@dataclass
class Tally:
    """One test's results by fact. None is a trial that was played and gave no result."""

    facts: list[str]
    results: dict[str, bool | None] = field(default_factory=dict)
    baseline: dict[str, bool] = field(default_factory=dict)  # an earlier check's, on these facts

    def count(self, result: bool | None) -> int:
        return list(self.results.values()).count(result)

    @property
    def measured(self) -> int:
        return self.count(True) + self.count(False)

    @property
    def estimate(self) -> Estimate | None:
        return share_of(self.count(True), self.measured) if self.measured else None

    def is_above(self, threshold: float) -> bool:
        return share_of(self.count(True), len(self.facts)).low >= threshold

    def is_below(self, threshold: float) -> bool:
        at_best = len(self.facts) - self.count(False)
        return share_of(at_best, len(self.facts)).high < threshold

    def changes(self, unknown: bool | None = None) -> list[int]:
        """For each fact of the baseline, 1 if it is better now, and -1 if it is worse.

        A trial with no result counts as `unknown`, or else is left out.
        """
        changes = []
        for fact, before in self.baseline.items():
            now = self.results.get(fact)
            now = unknown if now is None else now
            if now is not None:
                changes.append(now - before)
        return changes


@dataclass
class Scores:
    tests: Mapping[str, Tally]
    at_least: float

    @property
    def verdict(self) -> str:
        if self.below or self.worse:
            return FAIL
        return INCONCLUSIVE if self.undecided else PASS

    @property
    def below(self) -> list[str]:
        return [name for name, tally in self.tests.items() if tally.is_below(self.at_least)]

    @property
    def worse(self) -> list[str]:
        """Than the baseline, even if every trial without a result had passed."""
        return [name for name, tally in self.tests.items() if self._is_worse(tally.changes(True))]

    @property
    def undecided(self) -> list[str]:
        names = []
        for name, tally in self.tests.items():
            if not tally.is_above(self.at_least) or self._is_worse(tally.changes(False)):
                names.append(name)
        return names

    def _is_worse(self, changes: list[int]) -> bool:
        return sum(changes) < 0 and self.p_of(changes) <= ALPHA

    def p_of(self, changes: list[int]) -> float:
        """McNemar's exact test, with Bonferroni's correction for the tests of a check."""
        worse, better = changes.count(-1), changes.count(1)
        p = 2 * float(bdtr(min(worse, better), worse + better, 0.5)) if worse or better else 1.0
        return min(1.0, p * len(self.tests))

    def facts_needed(self) -> int | None:
        """The fewest that would settle it at today's rates. None if MOST_FACTS would not."""
        estimates = [tally.estimate for tally in self.tests.values()]
        rates = [estimate.value for estimate in estimates if estimate]
        for facts in range(min(tally.measured for tally in self.tests.values()) + 1, MOST_FACTS):
            lowest = share_of(round(min(rates, default=1) * facts), facts)
            if lowest.low >= self.at_least or lowest.high < self.at_least:
                return facts
        return None


def fewest_facts(at_least: float) -> int:
    """That a faultless agent needs to pass."""
    return math.ceil(math.log(ALPHA / 2) / math.log(at_least))
