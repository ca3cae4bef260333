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
REALIGNED = 0.1  # the tiers are realigned once divergence stays within this share of its peak
_NOISE = 1e-9  # less than this share of the largest value is rounding, and makes no landmark
# The input of the demo, with a vector for each step of each phase.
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
    """An input, with a row for each step. `labels` may give each step a `phase` or an `event`."""

    names: list[str]
    vectors: Array
    labels: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    """Each array has a row for each step. A metric is NaN where it is not defined."""

    vectors: dict[str, Array]  # input, m, u, a and delta_u
    metrics: dict[str, Array]  # METRICS and BASELINE


def follow(inputs: ArrayLike, settings: TierSettings) -> Trace:
    """The names are those of the formulas: m follows the input x, u follows m, and a follows u."""
    x = np.asarray(inputs, dtype=np.float64)
    alpha, beta, gamma = settings.rates
    origin = x[0] if settings.start == "first" else np.zeros_like(x[0])
    m = u = a = origin
    states = []
    for x_t in x:
        m = m + alpha * (x_t - m)
        u = u + beta * (m - u)
        a = a + gamma * (u - a)
        states.append((m, u, a))
    fast, middle, slow = np.array(states).swapaxes(0, 1)  # m, u and a, each at every step
    update = np.diff(middle, axis=0, prepend=[origin])
    size = _norms(update)
    # An update that is no larger than its tier's rounding error has no direction.
    has_direction = size > 1e-12 * _norms(middle)
    direction = update / np.where(has_direction, size, np.nan)[:, None]
    cosine = (direction[1:] * direction[:-1]).sum(axis=1).clip(-1, 1)
    return Trace(
        vectors={"input": x, "m": fast, "u": middle, "a": slow, "delta_u": update},
        metrics={
            MAGNITUDE: size,
            DIVERGENCE: _norms(middle - slow),
            BREAK: np.append(np.nan, cosine),
            BASELINE: np.append(np.nan, _norms(np.diff(x, axis=0))),
        },
    )


def _norms(rows: Array) -> Array:
    """Each row's length. This uses hypot, since squaring a settled tier's updates underflows."""
    return np.asarray(np.hypot.reduce(rows, axis=1, initial=0.0))


@dataclass(frozen=True)
class Landmark:
    name: str
    metric: str
    t: int | None


def landmarks(trace: Trace) -> list[Landmark]:
    """The five landmarks of docs/drift.md. One that the trace does not have has no step."""
    magnitude = trace.metrics[MAGNITUDE]
    divergence = trace.metrics[DIVERGENCE]
    cosine = trace.metrics[BREAK]
    peak = _step_of_peak(divergence)
    realigned = None
    if peak is not None:
        last_apart = int(np.flatnonzero(divergence > REALIGNED * divergence[peak])[-1])
        if last_apart + 1 < len(divergence):
            realigned = last_apart + 1
    sharp_drops = np.flatnonzero(np.diff(cosine, prepend=np.nan) < -0.5)
    return [
        Landmark("largest jump", MAGNITUDE, _step_of_peak(np.diff(magnitude, prepend=np.nan))),
        Landmark("first sharp drop", BREAK, int(sharp_drops[0]) if len(sharp_drops) else None),
        Landmark("peak divergence", DIVERGENCE, peak),
        Landmark("strongest reversal", BREAK, _step_of_peak(-cosine)),
        Landmark("realigned", DIVERGENCE, realigned),
    ]


def landmark_lines(trace: Trace, found: Sequence[Landmark]) -> list[str]:
    lines = []
    for landmark in found:
        where = "none"
        if landmark.t is not None:
            value = trace.metrics[landmark.metric][landmark.t]
            where = f"t={landmark.t}  {landmark.metric} {value:.3g}"
        lines.append(f"{landmark.name + ':':<20}{where}")
    return lines


def _step_of_peak(values: Array) -> int | None:
    """The first step with the highest value, if that is above zero."""
    known = np.nan_to_num(values)
    if known.max() <= _NOISE * np.abs(known).max():
        return None
    return int(np.argmax(known >= known.max() * (1 - _NOISE)))


def demo() -> Series:
    """A reconstruction of the paper's demonstration, whose rates and inputs are not published."""
    vectors, phases = [], []
    for phase, steps in _PHASES.items():
        for vector in steps:
            vectors.append(vector)
            phases.append(phase)
    return Series(["0", "1", "2"], np.array(vectors), {"phase": phases})
