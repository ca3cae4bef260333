"""Three tiers that follow an input vector, and the three metrics of their movement.

The formulas are from Stephen A. Putman's "Trajectory-Based Drift Detection in Stratified Agent
Memory".
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from misremember.errors import InputError

Array = NDArray[np.float64]
MAGNITUDE, DIVERGENCE, BREAK = "update_magnitude", "cross_tier_divergence", "directional_break"
METRICS = (MAGNITUDE, DIVERGENCE, BREAK)
BASELINE = "baseline"


@dataclass(frozen=True)
class Settings:
    rates: tuple[float, ...] = (0.7, 0.4, 0.25)
    start: str = "first"

    @classmethod
    def parse(cls, rates: str | None, start: str) -> "Settings":
        if rates is None:
            return cls(start=start)
        try:
            alpha, beta, gamma = map(float, rates.split(","))
        except ValueError:
            raise InputError(
                f"--rates: expected three numbers, as in 0.7,0.4,0.25; got {rates!r}"
            ) from None
        if not 1 >= alpha > beta > gamma > 0:
            raise InputError(f"--rates: expected 1 >= A > B > C > 0; got {rates!r}")
        return cls((alpha, beta, gamma), start)

    def __str__(self) -> str:
        return f"rates {', '.join(f'{rate:g}' for rate in self.rates)}; start {self.start}"


@dataclass(frozen=True)
class Series:
    """An input: a row a step. `labels` has, for `phase` or `event`, a text for each step."""

    names: list[str]
    vectors: Array
    labels: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    """A row a step. A metric is NaN where it is not defined."""

    vectors: dict[str, Array]  # input, m, u, a and delta_u
    metrics: dict[str, Array]  # METRICS and BASELINE


def follow(inputs: ArrayLike, settings: Settings) -> Trace:
    x = np.asarray(inputs, dtype=np.float64)
    alpha, beta, gamma = settings.rates
    m = u = a = origin = x[0] if settings.start == "first" else np.zeros_like(x[0])
    states = []
    for now in x:
        m = m + alpha * (now - m)
        u = u + beta * (m - u)
        a = a + gamma * (u - a)
        states.append((m, u, a))
    fast, middle, slow = np.array(states).swapaxes(0, 1)
    update = np.diff(middle, axis=0, prepend=[origin])
    size = _norms(update)
    # An update that is lost in the rounding of its tier has no direction worth the name.
    direction = update / np.where(size > 1e-12 * _norms(middle), size, np.nan)[:, None]
    cosine = (direction[1:] * direction[:-1]).sum(axis=1).clip(-1, 1)
    return Trace(
        {"input": x, "m": fast, "u": middle, "a": slow, "delta_u": update},
        {
            MAGNITUDE: size,
            DIVERGENCE: _norms(middle - slow),
            BREAK: np.append(np.nan, cosine),
            BASELINE: np.append(np.nan, _norms(np.diff(x, axis=0))),
        },
    )


def _norms(rows: Array) -> Array:
    """By hypot: squares of the tiny updates of a settled tier would underflow to zero."""
    return np.asarray(np.hypot.reduce(rows, axis=1, initial=0.0))
