"""The smallest difference in adoption that a design can detect."""

from bisect import bisect_left
from functools import partial

import numpy as np
from scipy.stats import binom

from misremember.analysis.arms import family_size
from misremember.analysis.intervals import ALPHA, p_value, smallest_p
from misremember.core.trial import Experiment
from misremember.protocols.rates import clustered

POWER = 0.8
CONCENTRATION = 99  # of the beta distribution of scenarios: the effect's SD is up to 10 points
ASSUMPTIONS = (
    "80% power at 5% after Holm's correction, for all-or-nothing trials, independent arms and "
    "rates either side of 50%; from eight scenarios up, the effect varies between them with a "
    "standard deviation of up to 10 points"
)
_DRAWS = 500


def smallest_effect_of(experiment: Experiment) -> float | None:
    trials = experiment.trials
    replicates, scenarios = max(t.replicate for t in trials), len({t.scenario for t in trials})
    return smallest_effect(replicates, scenarios, family_size(trials, experiment.study))


def smallest_effect(replicates: int, scenarios: int, comparisons: int) -> float | None:
    """A share, to the next 0.01, under ASSUMPTIONS. None if no effect could be significant."""
    alpha = ALPHA / max(1, comparisons)  # the strictest of Holm's steps
    if smallest_p(scenarios if clustered(scenarios) else replicates * scenarios) > alpha:
        return None
    power = partial(_simulated_power if clustered(scenarios) else _exact_power, replicates)
    points = bisect_left(range(100), POWER, 1, key=lambda at: power(scenarios, alpha, at / 100))
    return points / 100


def _exact_power(replicates: int, scenarios: int, alpha: float, effect: float) -> float:
    """Of McNemar's exact test, summed over the number of pairs that differ."""
    pairs = replicates * scenarios
    up, down = ((1 + effect) / 2) ** 2, ((1 - effect) / 2) ** 2
    untied = np.arange(1, pairs + 1)
    quantile = binom.ppf(alpha / 2, untied, 0.5)
    most_against = quantile - (binom.cdf(quantile, untied, 0.5) > alpha / 2)
    detected = binom.cdf(most_against, untied, down / (up + down))
    return float(binom.pmf(untied, pairs, up + down) @ detected)


def _simulated_power(replicates: int, scenarios: int, alpha: float, effect: float) -> float:
    dice, rate = np.random.default_rng(0), (1 + effect) / 2
    rates = dice.beta(rate * CONCENTRATION, (1 - rate) * CONCENTRATION, (_DRAWS, scenarios))
    means = (dice.binomial(replicates, rates) - dice.binomial(replicates, 1 - rates)) / replicates
    return sum(p_value(study) <= alpha for study in means) / _DRAWS
