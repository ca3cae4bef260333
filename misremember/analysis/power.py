"""The smallest difference in a rate that a design can detect, and what would shrink it."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from misremember.analysis.intervals import p_values, smallest_p
from misremember.core.trial import SCENARIO, TRIAL, Experiment
from misremember.protocols import protocol_of
from misremember.protocols.comparisons import arms_of, family_size, minus, primary_of, terms_of
from misremember.protocols.rates import clustered
from misremember.protocols.reporting.rows import ALPHA

POWER = 0.8
CONCENTRATION = 99  # of the beta distribution of scenarios: the effect's SD is up to 10 points

# A simulation draws as many studies as this many rates allow, within the two limits.
_RATES_TO_DRAW = 400_000
_FEWEST_DRAWS, _MOST_DRAWS = 20, 4000
_CHANGES = {
    "scenarios": "twice the scenarios",
    "replicates": "twice the replicates",
    "comparisons": "a single primary comparison",
}


@dataclass(frozen=True)
class Size:
    scenarios: int
    replicates: int
    comparisons: int = 1  # how many Holm's correction spans
    weights: tuple[float, ...] = (1, -1)  # of the arms in the comparison
    unit: str = ""
    is_primary: bool = False
    is_conditional: bool = False  # its measure counts only the trials that reached an earlier stage


def size_of(experiment: Experiment) -> Size:
    """The size of the primary comparison, or if there is none, of any one between two arms."""
    trials, study = experiment.trials, experiment.study
    scenarios = len({trial.scenario for trial in trials})
    replicates = max(trial.replicate for trial in trials)
    size = Size(scenarios, replicates, unit=study.unit)
    if primary := primary_of(arms_of(trials), study):
        weights = minus(*primary.sides)
        assert study.primary
        measure = protocol_of(study).measures[study.primary["measure"]]
        return replace(
            size,
            weights=tuple(weights.values()),
            is_primary=True,
            is_conditional=measure.is_conditional,
        )
    return replace(size, comparisons=max(1, family_size(trials, study)))


@cache
def smallest_effect(size: Size) -> float | None:
    """The smallest detectable difference (see docs/statistics.md), rounded up to 0.01.

    None if no effect would be detected.
    """
    alpha = ALPHA / size.comparisons  # the strictest of Holm's steps
    by_scenario = clustered(size.scenarios, size.unit)
    units = size.scenarios if by_scenario else size.scenarios * size.replicates
    if smallest_p(units) > alpha:
        return None
    # A binary search from 1 to 100 points. It gives 101 if none of them has enough power.
    points = bisect_left(range(101), POWER, lo=1, key=lambda tried: power(size, tried / 100))
    return points / 100 if points <= 100 else None


def power(size: Size, effect: float) -> float:
    """The chance of detecting this effect, from a seeded simulation of the test itself."""
    rng = np.random.default_rng(0)
    weights = np.array(size.weights, float)
    terms = terms_of(size.weights)
    by_scenario = clustered(size.scenarios, size.unit)
    if by_scenario:
        units, trials_per_unit = size.scenarios, size.replicates
    else:
        units, trials_per_unit = size.scenarios * size.replicates, 1
    draws = int(np.clip(_RATES_TO_DRAW // (units * len(weights)), _FEWEST_DRAWS, _MOST_DRAWS))

    # The true rates lie either side of 50%. Arms with a positive weight have the higher one.
    higher = np.full((draws, units, 1), (1 + effect / terms) / 2)
    if by_scenario and effect < terms:  # a beta distribution cannot have a mean of 1
        higher = rng.beta(higher * CONCENTRATION, (1 - higher) * CONCENTRATION)
    true_rates = np.where(weights > 0, higher, 1 - higher)
    observed_rates = rng.binomial(trials_per_unit, true_rates) / trials_per_unit
    differences = observed_rates @ weights / np.sqrt(terms)
    return float(np.mean(p_values(differences) <= ALPHA / size.comparisons))


def effects_if_changed(size: Size) -> dict[str, float | None]:
    """The smallest effect after each of _CHANGES that applies."""
    # More scenarios must not seem to hurt only because they would change the unit.
    if not size.unit:
        size = replace(size, unit=SCENARIO if clustered(size.scenarios) else TRIAL)
    changed = {
        "scenarios": replace(size, scenarios=2 * size.scenarios),
        "replicates": replace(size, replicates=2 * size.replicates),
    }
    if size.comparisons > 1:
        changed["comparisons"] = replace(size, comparisons=1)
    return {name: smallest_effect(other) for name, other in changed.items()}


def power_notes(size: Size, effect: float | None, changed: dict[str, float | None]) -> list[str]:
    """`effect` comes from `smallest_effect`, and `changed` from `effects_if_changed`."""
    which = "the primary comparison" if size.is_primary else "a rate"
    if size.comparisons > 1:
        which += f", after Holm's correction for {size.comparisons} comparisons"
    finding = "This design is too small to detect any difference."
    if effect:
        finding = (
            f"Smallest detectable difference in {which}: {_points(effect)}. A difference of that "
            f"size would be detected {POWER:.0%} of the time, under the assumptions in "
            "docs/statistics.md."
        )
    if effect and size.is_conditional:
        finding += (
            " That figure assumes that every trial counts. This measure counts only some trials, "
            "so the difference may have to be larger."
        )
    options = "; ".join(f"with {_CHANGES[name]}, {_points(changed[name])}" for name in changed)
    return [finding, f"{_advice(changed)} The smallest detectable difference would be: {options}."]


def _advice(changed: dict[str, float | None]) -> str:
    effects: dict[str, float] = {}
    # The first wins a tie: fewer comparisons cost nothing, and more scenarios widen the claim.
    for change in ("comparisons", "scenarios", "replicates"):
        if effect := changed.get(change):
            effects[change] = effect
    if not effects:
        return "Add many more scenarios."
    best = min(effects, key=lambda change: effects[change])
    return f"What would help most: {'fewer' if best == 'comparisons' else 'more'} {best}."


def _points(effect: float | None) -> str:
    return f"{100 * effect:.0f} points" if effect else "none"
