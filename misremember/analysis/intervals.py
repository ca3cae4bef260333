"""The 95% interval of one arm, and the test and interval of a paired difference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, stdtr, stdtrit

from misremember.protocols.rates import SHARE, Kind, Rate, unit_means
from misremember.protocols.reporting.rows import ALPHA

Values = NDArray[np.float64]
_NOISE = 1e-9  # a scenario's mean of +1/3 and -1/3 must be a tie, whatever floats make of it


@dataclass(frozen=True)
class Estimate:
    """The bounds are NaN where there is a single unit."""

    value: float
    low: float = math.nan
    high: float = math.nan


def units_of(values: ArrayLike, scenarios: Iterable[object], unit: str = "") -> Values:
    trials = np.asarray(values, dtype=np.float64).tolist()
    return np.array(unit_means(trials, list(map(str, scenarios)), unit))


def lower_bound(shares: Values) -> float:
    """Clopper-Pearson at an effective sample size, for values from 0 to 1.

    Clopper-Pearson's lower bound is a quantile of the beta distribution of the sample plus one
    failure. Here that failure is a whole unit, and the beta is fitted by its moments, so that
    units which happen to agree never pass for certainty.
    """
    top = float(shares.max())  # the beta ends here, which makes it exact for two-valued samples
    if top <= 0:
        return 0.0
    padded = np.append(shares.clip(0) / top, 0.0)
    mean, variance = float(padded.mean()), float(padded.var()) / (len(padded) + 1)
    size = mean * (1 - mean) / variance - 1
    return top * float(betaincinv(mean * size, (1 - mean) * size, ALPHA / 2))


def mean_of(units: Values, least: float = 0.0, most: float = 1.0) -> Estimate:
    if len(units) < 2:
        return Estimate(float(units.mean()))
    span = most - least
    shares = (units - least) / span
    low, high = least + span * lower_bound(shares), most - span * lower_bound(1 - shares)
    return Estimate(float(units.mean()), low, high)


def share_of(successes: int, trials: int) -> Estimate:
    """With Clopper-Pearson's interval, which is what `mean_of` gives for all-or-nothing units."""
    failures = trials - successes
    low = float(betaincinv(successes, failures + 1, ALPHA / 2)) if successes else 0.0
    high = float(betaincinv(successes + 1, failures, 1 - ALPHA / 2)) if failures else 1.0
    return Estimate(successes / trials, low, high)


def interval_of(rate: Rate, kind: Kind = SHARE) -> Estimate:
    return replace(mean_of(np.array(rate.units, float), most=kind.most), value=rate.mean)


def median_of(
    times: Values, scenarios: Sequence[str] | NDArray[np.int64], unit: str = ""
) -> Estimate:
    """The first time by which half of the trials had the event; infinity stands for censored.

    The interval holds the times at which that share cannot be told from a half.
    """
    steps = np.unique(times[np.isfinite(times)])
    curve = {float(time): mean_of(units_of(times <= time, scenarios, unit)) for time in steps}

    def first(part: str) -> float:
        reached = (time for time, share in curve.items() if getattr(share, part) >= 0.5 - 1e-9)
        return min(reached, default=math.inf)

    count = len(units_of(np.zeros(len(times)), scenarios, unit))
    if count < 2:
        return Estimate(first("value"))
    # With few units, even a share of none is compatible with a half, at any time from the start.
    from_start = mean_of(np.zeros(count)).high >= 0.5
    return Estimate(first("value"), 0.0 if from_start else first("high"), first("low"))


def _adjusted(differences: Values) -> tuple[Values, Values]:
    """The mean and standard error of each row, with a pseudo-observation at -1 and one at +1.

    Each weighs a half, after Agresti and Min (2005). That is too little for differences which are
    all or nothing, where Bonett and Price (2012) give each a whole one. So the weight is the share
    of such differences, and at least a half.
    """
    sizes = np.abs(differences)
    weight = np.maximum(0.5, np.mean((sizes < _NOISE) | (sizes > 1 - _NOISE), axis=-1))
    count = differences.shape[-1] + 2 * weight
    mean = differences.sum(axis=-1) / count
    squares = (differences**2).sum(axis=-1) + 2 * weight - count * mean**2
    return mean, np.sqrt(squares / (count - 1) / count)


def p_values(differences: Values) -> Values:
    """Two-sided, for each row of two or more differences."""
    mean, error = _adjusted(differences)
    return np.asarray(2 * stdtr(differences.shape[-1] - 1, -np.abs(mean) / error))


def smallest_p(units: int) -> float:
    """The p of units that all differ as much as they can."""
    return float(p_values(np.ones(units))) if units > 1 else 1.0


def difference_of(differences: Values, most: float = 1.0, terms: int = 1) -> tuple[Estimate, float]:
    """The mean with its adjusted t interval, and p, for a measure that runs from 0 to `most`.

    An interaction has two `terms`, and gets the added variance of both.
    """
    value = float(differences.mean())
    value = value if abs(value) > _NOISE else 0.0
    if len(differences) < 2:
        return Estimate(value), math.nan
    scale = most * math.sqrt(terms)
    mean, error = _adjusted(differences / scale)
    margin = stdtrit(len(differences) - 1, 1 - ALPHA / 2) * error
    low, high = np.clip(
        scale * np.array([mean - margin, mean + margin]), -most * terms, most * terms
    )
    p = float(p_values(differences / scale)) if value else 1.0
    return Estimate(value, float(low), float(high)), p


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down correction. A NaN is no test: it stays NaN and is not counted."""
    tested = sorted((p, place) for place, p in enumerate(ps) if not math.isnan(p))
    corrected, highest = [math.nan] * len(ps), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, p * (len(tested) - rank)))
        corrected[place] = highest
    return corrected
