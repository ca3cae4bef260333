"""The steps of a trace at which something happens, found in its metrics alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from misremember.drift.tiers import BREAK, DIVERGENCE, MAGNITUDE, Array, Trace

REALIGNED = 0.1  # of the peak divergence
_NOISE = 1e-9  # of the largest value: less is rounding, and makes no landmark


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


def lines(trace: Trace, found: Sequence[Landmark]) -> list[str]:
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
