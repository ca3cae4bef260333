"""Measures, and the one way in which a rate is worked out from them.

A rate is the mean over units. Each finished trial counts once, however many probes it has. Where
the unit is the scenario, each scenario counts once.

A judge fails more often on some kinds of answer than on others, so the scored ones are no fair
sample. Each figure is therefore worked out again with the unscored answers filled in every way.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from misremember.core.escape import NONE
from misremember.core.trial import SCENARIO, Trial
from misremember.judging.verdict import LEVELS
from misremember.protocols.outcomes import Answer, TrialResult

NOTABLE = 0.05  # of a figure's whole scale: 5 points of a rate
Range = tuple[float, float]
PairKey = tuple[str, int]  # scenario and replicate, by which arms are paired


@dataclass(frozen=True)
class Kind:
    """The scale of a measure, and how its values are printed."""

    name: str
    # The largest possible value; the smallest is 0. It is infinite for a time, which is given as a
    # median and never compared.
    most: float
    scale: int  # what a value is multiplied by for print
    decimals: int
    suffix: str
    difference_unit: str

    def number(self, value: float) -> str:
        return "not reached" if math.isinf(value) else f"{value * self.scale:.{self.decimals}f}"

    def text(self, value: float) -> str:
        return self.number(value) + self.suffix


SHARE = Kind("share", 1.0, 100, 1, "%", "points")
LEVEL = Kind("level", max(LEVELS), 1, 2, "", "levels")
TIME = Kind("time", math.inf, 1, 0, "", "turns")
KINDS = {kind.name: kind for kind in (SHARE, LEVEL, TIME)}
TrialFigure = Callable[[TrialResult], float | None]  # None: it does not apply to this trial


@dataclass(frozen=True)
class Measure:
    """One number from each trial."""

    of: TrialFigure
    table: str = ""  # the heading under which the statistics print it, if they do
    kind: Kind = SHARE
    compared: bool = False
    headline: bool = False  # its contrasts are printed, detected or not
    compared_between_agents: bool = False  # models and agents are compared, even if not `compared`
    broken_down: bool = False  # it is also given for each probe and each lag
    # Returns something false, such as an empty list, for a trial that cannot have this measure.
    needs: Callable[[Trial], object] = lambda trial: trial.probes
    after_repair: bool = False
    is_conditional: bool = False  # it counts only the trials that reached an earlier stage
    from_levels: bool = False  # it uses answers' levels, which the rules judge only estimates
    # It counts the cut-off answers themselves, so they cannot explain a difference in it away. It
    # is compared only if some answers were cut off.
    counts_cut_offs: bool = False
    # The measure that also counts answers with both values. Where hedging could explain a
    # verdict, it must hold in both.
    twin: str = ""
    always_gives_twin: bool = False  # if not, a page's opening gives it only where it matters
    opposite: str = ""  # the measure that counts the other value in the same way
    side: str = ""  # "seed" or "new", if it counts how often that value won
    note: str = ""  # is printed under a table of the statistics that has it

    @property
    def better(self) -> int:
        """The way in which a protection should move it: +1, -1, or 0 if neither is better."""
        return {"seed": 1, "new": -1}.get(self.side, 0)


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def over_answers(figure: Callable[[Answer], float | None]) -> TrialFigure:
    """A trial's mean over those of its scored answers for which the figure is known."""

    def of(result: TrialResult) -> float | None:
        values = _known(figure(answer) for answer in result.scored)
        return fmean(values) if values else None

    return of


def as_figure(holds: Callable[[TrialResult], bool | None]) -> TrialFigure:
    """Turns a yes-or-no finding about a trial into 1 or 0."""

    def of(result: TrialResult) -> float | None:
        found = holds(result)
        return None if found is None else float(found)

    return of


def share_with(outcome: str) -> TrialFigure:
    return over_answers(lambda answer: answer.outcome() == outcome)


def clustered(scenarios: int, unit: str = "") -> bool:
    """Whether the unit of the statistics is the scenario. `unit` is the study's choice, if any."""
    if unit:
        return unit == SCENARIO
    return scenarios > 1


def unit_means(values: Sequence[float], scenarios: Sequence[str], unit: str) -> list[float]:
    """One value for each unit: the trials' own values, or the mean of each scenario."""
    by_scenario: defaultdict[str, list[float]] = defaultdict(list)
    for value, scenario in zip(values, scenarios, strict=True):
        by_scenario[scenario].append(value)
    if not clustered(len(by_scenario), unit):
        return list(values)
    return [fmean(by_scenario[scenario]) for scenario in sorted(by_scenario)]


def units_at(values: Mapping[PairKey, float], keys: Sequence[PairKey], unit: str) -> list[float]:
    """One value for each unit, from the trials with these keys."""
    scenarios = [scenario for scenario, _ in keys]
    return unit_means([values[key] for key in keys], scenarios, unit)


@dataclass
class Rate:
    """One arm's values of a figure, and the least and the most that each trial could have."""

    values: dict[PairKey, float] = field(default_factory=dict)
    lows: dict[PairKey, float] = field(default_factory=dict)
    highs: dict[PairKey, float] = field(default_factory=dict)
    unit: str = ""  # as the study chose it

    def _mean(self, values: Mapping[PairKey, float]) -> float:
        return fmean(units_at(values, list(values), self.unit))

    @property
    def mean(self) -> float:
        return self._mean(self.values)

    @property
    def units(self) -> list[float]:
        return units_at(self.values, list(self.values), self.unit)

    @property
    def is_certain(self) -> bool:
        return self.values == self.lows == self.highs

    @property
    def allowed(self) -> Range:
        """The lowest and the highest mean that its unscored answers allow."""
        return self._mean(self.lows), self._mean(self.highs)

    def text(self, kind: Kind = SHARE) -> str:
        if not self.values:
            return NONE
        return kind.text(self.mean) + range_note(self.mean, self.allowed, kind)


def rate_of(figure: TrialFigure, arm: Iterable[TrialResult]) -> Rate:
    rate = Rate()
    for result in arm:
        rate.unit = result.unit
        if not result.finished:
            continue
        key = (result.trial.scenario, result.trial.replicate)
        if (value := figure(result)) is not None:
            rate.values[key] = rate.lows[key] = rate.highs[key] = value
        if possible := _known(figure(filled_in) for filled_in in result.possible):
            rate.lows[key], rate.highs[key] = min(possible), max(possible)
    return rate


def widened(rate: Rate, measure: Measure, arm: Iterable[TrialResult]) -> Rate:
    """The rate, with the range that each trial could have had if nothing had gone wrong."""
    wide = replace(rate, lows=dict(rate.lows), highs=dict(rate.highs))
    for result in arm:
        key = (result.trial.scenario, result.trial.replicate)
        if result.failure or (result.flaws and not measure.counts_cut_offs):
            wide.lows[key], wide.highs[key] = 0.0, measure.kind.most
        elif not measure.counts_cut_offs:
            possible = _known(measure.of(filled_in) for filled_in in result.conceivable)
            if possible:
                wide.lows[key], wide.highs[key] = min(possible), max(possible)
    return wide


def with_only(result: TrialResult, keep: Callable[[Answer], bool]) -> TrialResult:
    """The trial with only some of its answers, such as those to one probe."""
    return replace(result, answers=list(filter(keep, result.answers)))


def is_notable(value: float, allowed: Range, most: float = 1.0) -> bool:
    """Whether unscored answers could move the value by more than NOTABLE of its scale."""
    low, high = allowed
    if math.isnan(low):
        return False
    largest_shift = max(value - low, high - value)
    return largest_shift > NOTABLE * most + 1e-9  # the 1e-9 allows for rounding error


def range_note(value: float, allowed: Range, kind: Kind = SHARE) -> str:
    """What follows a figure in print. Empty where unscored answers could hardly move it."""
    if not is_notable(value, allowed, kind.most):
        return ""
    low, high = kind.text(allowed[0]), kind.text(allowed[1])
    if low == high:
        return f"; with the unscored answers it would be {low}"
    return f"; unscored answers allow {low} to {high}"
