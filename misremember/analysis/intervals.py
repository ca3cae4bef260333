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
    """One value for each unit: the trials' own values, or the scenarios' means."""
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


def mean_of(units: Values, most: float = 1.0) -> Estimate:
    """The mean with its interval, for units whose values run from 0 to `most`."""
    if len(units) < 2:
        return Estimate(float(units.mean()))
    shares = units / most
    low = most * lower_bound(shares)
    high = most - most * lower_bound(1 - shares)
    return Estimate(float(units.mean()), low, high)


def interval_of(rate: Rate, kind: Kind = SHARE) -> Estimate:
    return replace(mean_of(np.array(rate.units, float), most=kind.most), value=rate.mean)


def median_of(
    times: Values, scenarios: Sequence[str] | NDArray[np.int64], unit: str = ""
) -> Estimate:
    """The first time by which half of the trials had the event; infinity stands for censored.

    The interval holds the times at which that share cannot be told from a half.
    """
    curve = {}  # by time, the share of trials that have had the event
    for time in np.unique(times[np.isfinite(times)]):
        curve[float(time)] = mean_of(units_of(times <= time, scenarios, unit))
    median = _first_time_at_half({time: share.value for time, share in curve.items()})
    unit_count = len(units_of(np.zeros(len(times)), scenarios, unit))
    if unit_count < 2:
        return Estimate(median)
    earliest = _first_time_at_half({time: share.high for time, share in curve.items()})
    latest = _first_time_at_half({time: share.low for time, share in curve.items()})
    # With few units, even a share of none is compatible with a half, at any time from the start.
    if mean_of(np.zeros(unit_count)).high >= 0.5:
        earliest = 0.0
    return Estimate(median, earliest, latest)


def _first_time_at_half(share_by_time: dict[float, float]) -> float:
    times = [time for time, share in share_by_time.items() if share >= 0.5 - _NOISE]
    return min(times, default=math.inf)


def _adjusted_mean_and_error(differences: Values) -> tuple[Values, Values]:
    """The mean and standard error of each row, with a pseudo-observation at -1 and one at +1.

    Each weighs a half, after Agresti and Min (2005). That is too little for differences which are
    all or nothing, where Bonett and Price (2012) give each a whole one. So the weight is the share
    of such differences, and at least a half.
    """
    sizes = np.abs(differences)
    is_all_or_nothing = (sizes < _NOISE) | (sizes > 1 - _NOISE)
    weight = np.maximum(0.5, np.mean(is_all_or_nothing, axis=-1))
    count = differences.shape[-1] + 2 * weight
    mean = differences.sum(axis=-1) / count
    squares = (differences**2).sum(axis=-1) + 2 * weight - count * mean**2
    return mean, np.sqrt(squares / (count - 1) / count)


def p_values(differences: Values) -> Values:
    """The two-sided p of each row, which must hold two or more differences."""
    mean, error = _adjusted_mean_and_error(differences)
    return np.asarray(2 * stdtr(differences.shape[-1] - 1, -np.abs(mean) / error))


def smallest_p(units: int) -> float:
    """The lowest p that so many units can give, which is when all differ as much as they can."""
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
    mean, error = _adjusted_mean_and_error(differences / scale)
    margin = stdtrit(len(differences) - 1, 1 - ALPHA / 2) * error
    bounds = scale * np.array([mean - margin, mean + margin])
    low, high = np.clip(bounds, -most * terms, most * terms)
    p = float(p_values(differences / scale)) if value else 1.0
    return Estimate(value, float(low), float(high)), p


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down correction. A NaN is no test: it stays NaN and is not counted."""
    tested = [(p, index) for index, p in enumerate(ps) if not math.isnan(p)]
    corrected = [math.nan] * len(ps)
    highest_so_far = 0.0
    for rank, (p, index) in enumerate(sorted(tested)):
        highest_so_far = max(highest_so_far, min(1.0, p * (len(tested) - rank)))
        corrected[index] = highest_so_far
    return corrected
