"""The smallest difference in a rate that a design can detect, and what would shrink it."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from misremember.analysis.intervals import p_values, smallest_p
from misremember.core.trial import SCENARIO, TRIAL, Experiment
from misremember.protocols.comparisons import arms_of, family_size, minus, primary_of, terms_of
from misremember.protocols.rates import clustered
from misremember.protocols.reporting.rows import ALPHA

POWER = 0.8
CONCENTRATION = 99  # of the beta distribution of scenarios: the effect's SD is up to 10 points
ASSUMPTIONS = (
    "80% power at 5%, for all-or-nothing trials, independent arms and rates either side of 50%; "
    "where the scenario is the unit, the effect varies between them with a standard deviation of "
    "up to 10 points"
)
_MOST_DRAWS, _FEWEST_DRAWS, _NUMBERS = 4000, 20, 400_000
_CHANGES = {
    "scenarios": "twice the scenarios",
    "replicates": "twice the replicates",
    "comparisons": "a single primary comparison",
}


@dataclass(frozen=True)
class Size:
    scenarios: int
    replicates: int
    comparisons: int = 1  # that Holm's correction spans
    weights: tuple[float, ...] = (1, -1)  # of the arms in the comparison
    unit: str = ""
    is_primary: bool = False


def size_of(experiment: Experiment) -> Size:
    """For the primary comparison, or else for any one between two arms."""
    trials, study = experiment.trials, experiment.study
    size = Size(
        len({t.scenario for t in trials}), max(t.replicate for t in trials), unit=study.unit
    )
    if primary := primary_of(arms_of(trials), study):
        return replace(size, weights=tuple(minus(*primary.sides).values()), is_primary=True)
    return replace(size, comparisons=max(1, family_size(trials, study)))


def smallest_effect(size: Size) -> float | None:
    """A share, to the next 0.01, under ASSUMPTIONS. None if no effect would be detected."""
    alpha = ALPHA / size.comparisons  # the strictest of Holm's steps
    by_scenario = clustered(size.scenarios, size.unit)
    if smallest_p(size.scenarios if by_scenario else size.scenarios * size.replicates) > alpha:
        return None
    points = bisect_left(range(101), POWER, 1, key=lambda at: power(size, at / 100))
    return points / 100 if points <= 100 else None


def power(size: Size, effect: float) -> float:
    """By a seeded simulation of the test itself."""
    dice, weights = np.random.default_rng(0), np.array(size.weights, float)
    terms = terms_of(size.weights)
    by_scenario = clustered(size.scenarios, size.unit)
    units, trials = size.scenarios, size.replicates
    if not by_scenario:
        units, trials = units * trials, 1
    draws = int(np.clip(_NUMBERS // (units * len(weights)), _FEWEST_DRAWS, _MOST_DRAWS))
    higher = np.full((draws, units, 1), (1 + effect / terms) / 2)
    if by_scenario and effect < terms:
        higher = dice.beta(higher * CONCENTRATION, (1 - higher) * CONCENTRATION)
    rates = dice.binomial(trials, np.where(weights > 0, higher, 1 - higher)) / trials
    return float(np.mean(p_values(rates @ weights / np.sqrt(terms)) <= ALPHA / size.comparisons))


def effects_if_changed(size: Size) -> dict[str, float | None]:
    """The smallest effect after each of _CHANGES that applies."""
    # More scenarios must not seem to hurt only because they would change the unit.
    size = replace(size, unit=size.unit or (SCENARIO if clustered(size.scenarios) else TRIAL))
    changed = {
        "scenarios": replace(size, scenarios=2 * size.scenarios),
        "replicates": replace(size, replicates=2 * size.replicates),
    }
    if size.comparisons > 1:
        changed["comparisons"] = replace(size, comparisons=1)
    return {name: smallest_effect(other) for name, other in changed.items()}


def power_notes(size: Size, effect: float | None, changed: dict[str, float | None]) -> list[str]:
    which = "the primary comparison" if size.is_primary else "a rate"
    if size.comparisons > 1:
        which += f", after Holm's correction for {size.comparisons} comparisons"
    first = "This design is too small to detect any difference."
    if effect:
        first = f"Smallest detectable difference in {which}: {_points(effect)} ({ASSUMPTIONS})."
    options = "; ".join(f"with {_CHANGES[name]}, {_points(one)}" for name, one in changed.items())
    # In a tie, fewer comparisons cost nothing, and scenarios widen the claim.
    preferred = [name for name in ("comparisons", "scenarios", "replicates") if changed.get(name)]
    best = min(preferred, key=lambda name: changed[name] or 0, default="")
    advice = "Add many more scenarios."
    if best:
        advice = f"What would help most: {'fewer' if best == 'comparisons' else 'more'} {best}."
    return [first, f"{advice} The smallest detectable difference would be: {options}."]


def _points(effect: float | None) -> str:
    return f"{100 * effect:.0f} points" if effect else "none"
