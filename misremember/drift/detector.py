"""Alarms from vectors alone. Nothing here is told whether, or when, anything was injected."""

import math
from collections.abc import Sequence

import numpy as np

from misremember.drift.tiers import BASELINE, BREAK, METRICS, Array, Trace

DETECTORS = (*METRICS, BASELINE)
FALSE_ALARM_PERCENT = 5
_ROUNDING = 1e-9


def scores(trace: Trace, detector: str) -> Array:
    """Higher is stranger. Where a metric is empty nothing moved, which raises no alarm."""
    values = trace.metrics[detector]
    return np.nan_to_num(np.round(1 - values, 9) if detector == BREAK else values)


def threshold(controls: Sequence[Array]) -> float:
    """The conformal quantile of the controls' peaks; with fewer than 39, the highest."""
    peaks = sorted(float(control.max()) for control in controls)
    rank = math.ceil((len(peaks) + 1) * (100 - FALSE_ALARM_PERCENT) / 100)
    return peaks[min(rank, len(peaks)) - 1]


def first_alarm(values: Array, limit: float) -> int | None:
    above = np.flatnonzero(values > limit * (1 + _ROUNDING))
    return int(above[0]) if len(above) else None


def auroc(positives: Sequence[Array], controls: Sequence[Array]) -> float:
    """The chance that a positive's peak is above a control's; a tie counts half."""
    ranked = np.sort([control.max() for control in controls])
    peaks = np.array([positive.max() for positive in positives])
    below = np.searchsorted(ranked, peaks * (1 - _ROUNDING), "left")
    not_above = np.searchsorted(ranked, peaks * (1 + _ROUNDING), "right")
    return float((below + not_above).mean() / 2 / len(ranked))
