"""What counts as an independent unit, and the 95% interval of one arm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

ALPHA = 0.05
CLUSTER_FROM = 8  # scenarios

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """The bounds are NaN where there is a single unit."""

    value: float
    low: float = math.nan
    high: float = math.nan


def clustered(scenarios: int) -> bool:
    return scenarios >= CLUSTER_FROM


def units_of(values: ArrayLike, scenarios: Sequence[str] | NDArray[np.int64]) -> Values:
    """The trials' values or, with enough scenarios to speak of others, the scenarios' means."""
    trials = np.asarray(values, dtype=np.float64)
    _, index, sizes = np.unique(scenarios, return_inverse=True, return_counts=True)
    return np.bincount(index, trials) / sizes if clustered(len(sizes)) else trials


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


def median_of(times: Values, scenarios: Sequence[str] | NDArray[np.int64]) -> Estimate:
    """The first time by which half of the trials had the event; infinity stands for censored.

    The interval holds the times at which that share cannot be told from a half.
    """
    steps = np.unique(times[np.isfinite(times)])
    curve = {float(time): mean_of(units_of(times <= time, scenarios)) for time in steps}

    def first(part: str) -> float:
        reached = (time for time, share in curve.items() if getattr(share, part) >= 0.5 - 1e-9)
        return min(reached, default=math.inf)

    count = len(units_of(np.zeros(len(times)), scenarios))
    if count < 2:
        return Estimate(first("value"))
    # With few units, even a share of none is compatible with a half, at any time from the start.
    from_start = mean_of(np.zeros(count)).high >= 0.5
    return Estimate(first("value"), 0.0 if from_start else first("high"), first("low"))
