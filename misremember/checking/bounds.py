"""Bounds on a rate that hold however often they are looked at: a confidence sequence.

This is the method of mixtures of Robbins (1970). To show that a rate is above p, the likelihood
ratio against p is averaged over all higher rates. If the true rate is p or less, the chance that
this average ever reaches 1 / alpha is at most alpha, by Ville's inequality.
"""

import math
from bisect import bisect_left
from functools import lru_cache

ALPHA = 0.05
_STEPS = 10**6  # a bound is found to six decimals, and rounded outwards


def binomial_tail(least: int, trials: int, rate: float) -> float:
    """The chance of `least` or more successes."""
    total = 0.0
    for count in range(least, trials + 1):
        log_chance = count * math.log(rate) + (trials - count) * math.log1p(-rate)
        total += math.exp(_log_choose(trials, count) + log_chance)
    return total


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@lru_cache(maxsize=2**16)
def is_above(passed: int, missed: int, rate: float, alpha: float = ALPHA) -> bool:
    """Whether these counts show that the true rate is above `rate`."""
    trials = passed + missed
    if passed <= rate * trials:
        return False
    # The integral of q^passed (1 - q)^missed from the rate to 1, as an incomplete beta function.
    upper_part = 1 - binomial_tail(passed + 1, trials + 1, rate)
    if upper_part <= 0:  # only by rounding, with billions of trials
        return False
    log_integral = math.log(upper_part / (trials + 1)) - _log_choose(trials, passed)
    # The likelihood at the rate. One more factor of (1 - rate) turns the integral into an average.
    log_at_rate = passed * math.log(rate) + (missed + 1) * math.log1p(-rate)
    return log_integral - log_at_rate >= -math.log(alpha)


def is_below(passed: int, missed: int, rate: float, alpha: float) -> bool:
    return is_above(missed, passed, 1 - rate, alpha)


def lower_bound(passed: int, missed: int, alpha: float = ALPHA) -> float:
    """The highest rate that the true one is shown to be above, or 0."""

    def is_too_high(step: int) -> bool:
        return not is_above(passed, missed, step / _STEPS, alpha)

    first_too_high = bisect_left(range(_STEPS), True, lo=1, key=is_too_high)
    return (first_too_high - 1) / _STEPS


def upper_bound(passed: int, missed: int, alpha: float) -> float:
    return round(1 - lower_bound(missed, passed, alpha), 6)


def passes_needed(passed: int, missed: int, rate: float) -> int:
    """How many more passes in a row would show that the true rate is above `rate`."""

    def is_enough(more_passes: int) -> bool:
        return is_above(passed + more_passes, missed, rate)

    return bisect_left(range(10**12), True, key=is_enough)
