"""The 95% interval of one arm, and the test and interval of a paired difference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, betaincinv, stdtr, stdtrit

from misremember.protocols.rates import SHARE, Kind, Rate, unit_means

ALPHA = 0.05
Values = NDArray[np.float64]
_NOISE = 1e-9  # a scenario's mean of +1/3 and -1/3 must be a tie, whatever floats make of it
_FINEST_GRID = 240
_LARGEST_SUM = 20_000


@dataclass(frozen=True)
class Estimate:
    """The bounds are NaN where there is a single unit."""

    value: float
    low: float = math.nan
    high: float = math.nan


def units_of(values: ArrayLike, scenarios: Iterable[object]) -> Values:
    trials = np.asarray(values, dtype=np.float64).tolist()
    return np.array(unit_means(trials, list(map(str, scenarios))))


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


def smallest_p(units: int) -> float:
    """The p of units that all differ in the same direction."""
    return 2.0 ** (1 - units)


def sign_flip_p(differences: Values) -> float:
    """Two-sided and exact. On all-or-nothing pairs this is McNemar's exact test."""
    untied = differences[np.abs(differences) > _NOISE]
    if not len(untied):
        return 1.0
    sizes = _whole_sizes(np.abs(untied))
    weaker = int(min(sizes[untied > 0].sum(), sizes[untied < 0].sum()))
    if sizes.max() == 1:
        return min(1.0, 2 * float(bdtr(weaker, int(sizes.sum()), 0.5)))
    chances = np.zeros(weaker + 1)  # of each sum of the flipped sizes, up to the observed one
    chances[0] = 1.0
    for size in sizes[sizes > 0]:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def _whole_sizes(sizes: Values) -> NDArray[np.int64]:
    """On the coarsest grid that fits. Rounding ignores the signs, so the test stays exact."""
    finest = min(_FINEST_GRID, max(12, _LARGEST_SUM // len(sizes)))
    scaled = np.outer(np.arange(1, finest + 1), sizes / sizes.max())
    fits = np.abs(scaled - scaled.round()).max(axis=1) < 1e-6
    whole: NDArray[np.int64] = scaled[fits.argmax() if fits.any() else -1].round().astype(np.int64)
    return whole


def p_value(differences: Values) -> float:
    """The larger of the sign-flip test's p and the paired t test's; NaN for a single unit."""
    if len(differences) < 2:
        return math.nan
    error = _standard_error(differences)
    t = abs(float(differences.mean())) / error if error else math.inf
    return max(sign_flip_p(differences), 2 * float(stdtr(len(differences) - 1, -t)))


def difference_of(differences: Values, span: float = 1.0) -> tuple[Estimate, float]:
    """The mean with its interval, and p. The interval leaves out zero just when p <= ALPHA."""
    mean, p = float(differences.mean()), p_value(differences)
    mean = mean if abs(mean) > _NOISE else 0.0
    if math.isnan(p):
        return Estimate(mean), p
    wide = mean_of(differences, -span, span)
    if p > ALPHA:
        return Estimate(mean, min(wide.low, 0.0), max(wide.high, 0.0)), p
    # The direction is settled, so the unseen unit on the near side is a tie, not a reversal.
    sizes = np.abs(differences) / span
    margin = float(stdtrit(len(sizes) - 1, 1 - ALPHA / 2)) * _standard_error(differences)
    like_these = (ALPHA / 2) ** (1 / len(sizes))  # the least share of units that resemble the seen
    near = min(
        (abs(mean) - margin) * like_these, abs(mean) * lower_bound(sizes) / float(sizes.mean())
    )
    return Estimate(mean, *((near, wide.high) if mean > 0 else (wide.low, -near))), p


def _standard_error(differences: Values) -> float:
    return float(differences.std(ddof=1)) / math.sqrt(len(differences))


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down correction. A NaN is no test: it stays NaN and is not counted."""
    tested = sorted((p, place) for place, p in enumerate(ps) if not math.isnan(p))
    corrected, highest = [math.nan] * len(ps), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, p * (len(tested) - rank)))
        corrected[place] = highest
    return corrected
