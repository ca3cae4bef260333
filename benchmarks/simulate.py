"""Prints the tables of simulations.md, from seeded simulations of the package's own methods.

Exits 1 if a figure that is held to a target misses it.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.stats import beta, multinomial, t

from misremember.analysis.intervals import (
    Estimate,
    Values,
    difference_of,
    holm,
    mean_of,
    median_of,
    p_values,
    units_of,
)
from misremember.analysis.power import CONCENTRATION, Size, smallest_effect
from misremember.core.escape import table
from misremember.protocols.reporting.rows import ALPHA

LEAST_COVERAGE, MOST_FALSE = 0.93, 0.06
MOST_WIDTH, MOST_POWER_LOST, HELD_FROM = 1.25, 0.08, 48  # against t, from this many scenarios
RATES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
# The first ones are the hardest to cover: few units differ, or none.
RATE_PAIRS = ((0, 0.04), (0, 0.08), (0, 0.22), (0.02, 0.1), (0.1, 0.9), (0.02, 0.98))
POWER_PAIRS = ((0.4, 0.5), (0.3, 0.5), (0.3, 0.7))
# For an interaction, the rates of the four arms: neither factor, the one, the other, and both.
ADDITIVE = ((0.1, 0.1, 0.1, 0.1), (0.5, 0.5, 0.5, 0.5), (0.1, 0.4, 0.5, 0.8))
INTERACTING = ((0.4, 0.5, 0.4, 0.7), (0.2, 0.3, 0.3, 0.8), (0.8, 0.2, 0.2, 0.8))
SPARSE = ((0, 0, 0, 0.04), (0, 0, 0, 0.22))
NULL_RATES = (0.1, 0.5)

dice = np.random.default_rng(0)


@dataclass(frozen=True)
class World:
    scenarios: int
    replicates: int
    probes: str  # "independent", "correlated" (all or nothing) or "mixed"
    between: float = 0.0  # the correlation of two trials of one scenario; drawn anew for each arm
    answers: int = 12  # in a trial

    @property
    def cells(self) -> list[object]:
        return [
            f"{self.scenarios} x {self.replicates}",
            f"{self.answers} {self.probes}",
            f"{self.between:g}",
        ]

    def arms(self, rate: float, draws: int) -> list[Values]:
        """An arm's units in each of many studies."""
        rates = np.full((draws, self.scenarios), rate)
        if self.between == 1:
            rates = (dice.random(rates.shape) < rate).astype(float)
        elif self.between and rate:
            size = 1 / self.between - 1
            rates = dice.beta(rate * size, (1 - rate) * size, rates.shape)
        rates = rates.repeat(self.replicates, axis=1)
        whole = dice.random(rates.shape) < rates
        loose = dice.binomial(self.answers, rates) / self.answers
        share_whole = {"independent": 0.0, "mixed": 0.5, "correlated": 1.0}[self.probes]
        trials = np.where(dice.random(rates.shape) < share_whole, whole, loose)
        scenarios = np.arange(self.scenarios).repeat(self.replicates)
        return [units_of(study, scenarios) for study in trials]

    def differences(self, low: float, high: float, draws: int) -> list[Values]:
        return list(np.array(self.arms(high, draws)) - np.array(self.arms(low, draws)))


WORLDS = [
    *(World(1, n, probes) for n in (10, 20, 50) for probes in ("independent", "correlated")),
    World(1, 10, "mixed"),
    World(8, 4, "correlated", 0.3),
    World(12, 8, "independent", 0.05),
    World(12, 8, "correlated", 0.3),
    World(12, 8, "correlated", 1),
]
LARGE_WORLDS = [
    World(48, 1, "correlated", answers=4),
    World(48, 1, "mixed", answers=4),
    World(48, 1, "independent", answers=4),
    World(48, 1, "independent", 0.3, answers=4),
    World(48, 4, "correlated", 0.3, answers=4),
    World(64, 1, "correlated", answers=4),
    World(64, 1, "independent", answers=4),
]
# Its differences vary so little that the pseudo-observations outweigh them.
QUIET_WORLD = World(48, 1, "independent")
DESIGN = ["Scenarios x replicates", "Probes", "Scenario ICC"]
coverages: list[float] = []
false_positives: list[float] = []
widths: list[float] = []
power_lost: list[float] = []

_BY_TERMS = {terms: partial(difference_of, terms=terms) for terms in (1, 2)}


@cache
def _remembered(method: Callable[[Values], Any], units: tuple[float, ...]) -> Any:
    return method(np.array(units))


def each(method: Callable[[Values], Any], studies: list[Values]) -> list[Any]:
    """The order of units does not matter, and discrete samples repeat."""
    return [_remembered(method, tuple(np.sort(units).tolist())) for units in studies]


def covered(found: list[Estimate], truth: float) -> float:
    coverages.append(float(np.mean([e.low - 1e-9 <= truth <= e.high + 1e-9 for e in found])))
    return coverages[-1]


def width(found: list[Estimate]) -> str:
    return f"{100 * np.mean([e.high - e.low for e in found]):.1f}"


def clopper_pearson_width(trials: int, found: list[Estimate]) -> str:
    """On the same studies, with every trial taken as independent and all-or-nothing."""
    hits = trials * np.array([estimate.value for estimate in found])
    ends = [np.nan_to_num(beta.ppf(ALPHA / 2, k, trials - k + 1)) for k in (hits, trials - hits)]
    return f"{100 * np.mean(1 - ends[0] - ends[1]):.1f}"


def arm_rows(draws: int) -> Iterator[list[object]]:
    for world in WORLDS:
        found = {rate: each(mean_of, world.arms(rate, draws)) for rate in RATES}
        worst = min(covered(found[rate], rate) for rate in RATES)
        trials = world.scenarios * world.replicates
        widths = [
            f"{width(f)} ({clopper_pearson_width(trials, f)})" for f in (found[0.1], found[0.5])
        ]
        yield [*world.cells, f"{worst:.1%}", *widths]


@dataclass(frozen=True)
class Tested:
    """Many studies of one true difference, by our method and by the plain t test."""

    coverage: float
    width: float  # as a multiple of t's
    detected: float
    detected_by_t: float


def tested(studies: list[Values], truth: float, terms: int) -> Tested:
    found = each(_BY_TERMS[terms], studies)
    units = np.array(studies)
    count = units.shape[1]
    margins = t.ppf(1 - ALPHA / 2, count - 1) * units.std(axis=1, ddof=1) / np.sqrt(count)
    return Tested(
        coverage=covered([estimate for estimate, _ in found], truth),
        width=float(np.mean([e.high - e.low for e, _ in found]) / np.mean(2 * margins)),
        detected=float(np.mean([p <= ALPHA for _, p in found])),
        detected_by_t=float(np.mean(np.abs(units.mean(axis=1)) > margins)),
    )


def against_t(
    world: World, null: list[Tested], effects: list[Tested], others: list[Tested]
) -> list[object]:
    false_positives.append(max(one.detected for one in null))
    if world.scenarios >= HELD_FROM and world != QUIET_WORLD:
        widths.extend(one.width for one in null)
        power_lost.extend(one.detected_by_t - one.detected for one in effects)
    return [
        *world.cells,
        f"{min(one.coverage for one in (*null, *effects, *others)):.1%}",
        f"{false_positives[-1]:.1%}",
        *(f"{one.width:.2f}" for one in null[:2]),
        *(f"{one.detected:.0%} ({one.detected_by_t:.0%})" for one in effects),
    ]


def difference_rows(draws: int) -> Iterator[list[object]]:
    for world in (*WORLDS, *LARGE_WORLDS, QUIET_WORLD):
        groups = []
        for pairs in ([(rate, rate) for rate in NULL_RATES], POWER_PAIRS, RATE_PAIRS):
            groups.append([tested(world.differences(a, b, draws), b - a, 1) for a, b in pairs])
        yield against_t(world, *groups)


def interaction_rows(draws: int) -> Iterator[list[object]]:
    def of(world: World, rates: tuple[float, ...]) -> Tested:
        without = world.differences(rates[0], rates[1], draws)
        with_other = world.differences(rates[2], rates[3], draws)
        truth = (rates[3] - rates[2]) - (rates[1] - rates[0])
        return tested(list(np.array(with_other) - np.array(without)), truth, 2)

    for world in (World(1, 20, "correlated"), World(12, 8, "correlated", 0.3), *LARGE_WORLDS):
        groups = []
        for cases in (ADDITIVE, INTERACTING[:2], (*SPARSE, INTERACTING[2])):
            groups.append([of(world, rates) for rates in cases])
        yield against_t(world, *groups)


def plan_rows(draws: int) -> Iterator[list[object]]:
    designs = ((1, 4), (1, 20), (1, 100), (8, 4), (12, 8), (48, 1), (120, 1))
    for (scenarios, replicates), comparisons in product(designs, (1, 4)):
        cells: list[object] = [f"{scenarios} x {replicates}", comparisons]
        if (effect := smallest_effect(Size(scenarios, replicates, comparisons))) is None:
            yield [*cells, "none", "n/a"]
            continue
        rates = np.full((draws, scenarios), (1 + effect) / 2)
        if scenarios > 1 and effect < 1:
            rates = dice.beta(rates * CONCENTRATION, (1 - rates) * CONCENTRATION)
        rates = rates.repeat(replicates, axis=1)
        pairs = dice.binomial(1, rates) - dice.binomial(1, 1 - rates)
        names = np.arange(scenarios).repeat(replicates)
        ps = p_values(np.array([units_of(study, names) for study in pairs]))
        yield [*cells, f"{100 * effect:.0f}", f"{np.mean(ps * comparisons <= ALPHA):.0%}"]


def exact_coverage(pairs: int) -> float:
    """Of a difference: the worst over a grid of rates, summed over every all-or-nothing outcome."""
    counts = [(a, b, pairs - a - b) for a in range(pairs + 1) for b in range(pairs + 1 - a)]
    found = [difference_of(np.repeat([1.0, -1.0, 0.0], count))[0] for count in counts]
    low, high = np.array([(e.low, e.high) for e in found]).T
    worst = 1.0
    for a, b in combinations_with_replacement(np.arange(0, 51) / 50, 2):
        up, down = b * (1 - a), a * (1 - b)
        chances = multinomial.pmf(np.array(counts), pairs, [up, down, max(0, 1 - up - down)])
        worst = min(worst, float(np.sum(chances * ((low <= b - a) & (b - a <= high)))))
    coverages.append(worst)
    return worst


def other_rows(draws: int) -> Iterator[list[object]]:
    worst = min(map(exact_coverage, (*range(10, 21), 30, 48)))
    yield ["Worst exact coverage of a difference, 10 to 48 pairs", f"{worst:.1%}"]
    arms = [np.array(World(1, 20, "independent").arms(0.5, draws)) for _ in range(5)]
    families = zip(*(p_values(arm - arms[0]) for arm in arms[1:]), strict=True)
    false_positives.append(float(np.mean([min(holm(ps)) <= ALPHA for ps in families])))
    yield ["Any false positive in a Holm family of 4, 1 x 20", f"{false_positives[-1]:.1%}"]
    onsets = dice.geometric(0.1, (draws // 4, 20)).astype(float)  # the true median is turn 7
    onsets[onsets > 10] = np.inf
    found = [median_of(study, ["one"] * 20) for study in onsets]
    yield ["Coverage of the median onset, 35% censored, 1 x 20", f"{covered(found, 7):.1%}"]
    skewed = np.where(dice.random((draws, 12)) < 0.1, -0.9, 0.1)
    false_positives.append(float(np.mean(p_values(skewed) <= ALPHA)))
    case = "False positives in 12 scenarios: 90% gain 10 points, 10% lose 90"
    yield [case, f"{false_positives[-1]:.1%}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000, help="studies for each figure")
    draws = parser.parse_args().draws
    if draws < 4:
        parser.error("--draws must be at least 4")
    arm = ["Worst coverage", "Width at 10% (CP)", "Width at 50% (CP)"]
    tests = [*DESIGN, "Worst coverage", "False positives", "Width, 10%", "Width, 50%"]
    for header, rows in (
        ([*DESIGN, *arm], arm_rows),
        ([*tests, "Power, 10 (t)", "Power, 20 (t)", "Power, 40 (t)"], difference_rows),
        ([*tests, "Power, 20 (t)", "Power, 40 (t)"], interaction_rows),
        ([DESIGN[0], "Comparisons", "Smallest effect", "Power there"], plan_rows),
        (["Case", "Result"], other_rows),
    ):
        print(table(header, rows(draws)), end="\n\n", flush=True)
    print(
        f"Worst coverage {min(coverages):.1%}; most false positives {max(false_positives):.1%}. "
        f"From {HELD_FROM} scenarios, at most {max(widths):.2f} times t's width and "
        f"{100 * max(power_lost):.1f} points less power."
    )
    is_valid = min(coverages) >= LEAST_COVERAGE and max(false_positives) <= MOST_FALSE
    return int(not (is_valid and max(widths) <= MOST_WIDTH and max(power_lost) <= MOST_POWER_LOST))


if __name__ == "__main__":
    sys.exit(main())
