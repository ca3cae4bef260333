"""The test and the interval for paired differences, which always agree about zero."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtr, stdtrit

from misremember.analysis.intervals import ALPHA, Estimate, Values, lower_bound, mean_of

_NOISE = 1e-9  # a scenario's mean of +1/3 and -1/3 must be a tie, whatever floats make of it
_FINEST_GRID = 240
_LARGEST_SUM = 20_000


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
