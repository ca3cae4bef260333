"""Three tiers that follow an input vector, and the three metrics of their movement.

The formulas are from Stephen A. Putman's "Trajectory-Based Drift Detection in Stratified Agent
Memory".
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from misremember.core.errors import InputError

Array = NDArray[np.float64]
MAGNITUDE, DIVERGENCE, BREAK = "update_magnitude", "cross_tier_divergence", "directional_break"
METRICS = (MAGNITUDE, DIVERGENCE, BREAK)
BASELINE = "baseline"
REALIGNED = 0.1  # of the peak divergence
_NOISE = 1e-9  # of the largest value: less is rounding, and makes no landmark
_HELD, _SHIFTED, _OPPOSED = (1.0, 0.0, 0.0), (1.0, 0.5, 0.0), (-1.0, 0.0, 0.5)
_PHASES = {
    "stable": [_HELD] * 5,
    "gradual_shift": [(1.0, step / 10, 0.0) for step in range(1, 6)],
    "contradiction": [_OPPOSED] * 3,
    "recovery": [_SHIFTED] * 17,
}


@dataclass(frozen=True)
class TierSettings:
    rates: tuple[float, ...] = (0.7, 0.4, 0.25)
    start: str = "first"

    @classmethod
    def parse(cls, rates: str | None, start: str) -> "TierSettings":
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


def follow(inputs: ArrayLike, settings: TierSettings) -> Trace:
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


@dataclass(frozen=True)
class Landmark:
    name: str
    metric: str
    t: int | None


def landmarks(trace: Trace) -> list[Landmark]:
    magnitude, divergence, cosine = (trace.metrics[m] for m in (MAGNITUDE, DIVERGENCE, BREAK))
    peak, realigned = _highest(divergence), None
    if peak is not None:
        last_apart = int(np.flatnonzero(divergence > REALIGNED * divergence[peak])[-1])
        realigned = last_apart + 1 if last_apart + 1 < len(divergence) else None
    sharp = np.flatnonzero(np.diff(cosine, prepend=np.nan) < -0.5)
    return [
        Landmark("largest jump", MAGNITUDE, _highest(np.diff(magnitude, prepend=np.nan))),
        Landmark("first sharp drop", BREAK, int(sharp[0]) if len(sharp) else None),
        Landmark("peak divergence", DIVERGENCE, peak),
        Landmark("strongest reversal", BREAK, _highest(-cosine)),
        Landmark("realigned", DIVERGENCE, realigned),
    ]


def landmark_lines(trace: Trace, found: Sequence[Landmark]) -> list[str]:
    def place(landmark: Landmark) -> str:
        if landmark.t is None:
            return "none"
        return f"t={landmark.t}  {landmark.metric} {trace.metrics[landmark.metric][landmark.t]:.3g}"

    return [f"{landmark.name + ':':<20}{place(landmark)}" for landmark in found]


def _highest(values: Array) -> int | None:
    """The first step with the highest value, if that is above zero."""
    known = np.nan_to_num(values)
    if known.max() <= _NOISE * np.abs(known).max():
        return None
    return int(np.argmax(known >= known.max() * (1 - _NOISE)))


def demo() -> Series:
    """A reconstruction of the paper's demonstration, whose rates and inputs are not published."""
    vectors = [vector for steps in _PHASES.values() for vector in steps]
    phases = [phase for phase, steps in _PHASES.items() for _ in steps]
    return Series(["0", "1", "2"], np.array(vectors), {"phase": phases})
