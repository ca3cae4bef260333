"""Raises alarms from vectors alone, and marks them against what really happened in a run."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from misremember.analysis.drift.signals import Signal, reads_every_turn
from misremember.analysis.drift.tiers import (
    BASELINE,
    BREAK,
    METRICS,
    Array,
    TierSettings,
    Trace,
    follow,
)
from misremember.analysis.intervals import mean_of, units_of
from misremember.core.digest import Data
from misremember.core.errors import Notify
from misremember.core.trial import EVENT, StudyRecord, Trial
from misremember.protocols.comparisons import arms_of, shared_levels
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import clustered

DETECTORS = (*METRICS, BASELINE)
FALSE_ALARM_PERCENT = 5
_ROUNDING = 1e-9


def alarm_scores(trace: Trace, detector: str) -> Array:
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


@dataclass(frozen=True)
class TrialTrace:
    trial: Trial
    turns: list[int]  # of each step; a turn with no reading is no step
    trace: Trace
    unit: str = ""  # of the statistics, if the study chose one


@dataclass
class Detection:
    """One arm with an event and the control arm that is otherwise the same."""

    treated: list[TrialTrace]
    controls: list[TrialTrace]
    obstacle: str = ""  # why the detectors could not be marked
    rows: list[Data] = field(default_factory=list)  # of detection.csv, one a detector
    alarms: list[Data] = field(default_factory=list)  # of alarms.csv, one a detector and trial

    @property
    def trial(self) -> Trial:
        return (self.treated or self.controls)[0].trial


def traces_of(run: Run, signal: Signal, settings: TierSettings, notify: Notify) -> list[TrialTrace]:
    traces = []
    left_out = Counter({"not started": run.planned - len(run.played), "spoiled": len(run.spoiled)})
    skipped = 0
    for result in run.results:
        readings = signal.of(result) if reads_every_turn(result.trial, signal.name) else None
        if readings is None:
            left_out[f"without the signal {signal.name} at every turn"] += 1
        elif not result.finished:
            left_out["unfinished"] += 1
        elif len(readings) < 2:
            left_out["with fewer than two turns that could be read"] += 1
        else:
            turns = sorted(readings)
            skipped += max(step.turn for step in result.trial.steps) - len({*turns} - {0})
            trace = follow([readings[turn] for turn in turns], settings)
            traces.append(TrialTrace(result.trial, turns, trace, result.unit))
    for reason, count in (+left_out).items():
        notify(f"trials left out, {reason}: {count}")
    if skipped:
        notify(f"turns skipped, with no reply that could be used: {skipped}")
    return traces


def detections_of(
    traces: Sequence[TrialTrace], study: StudyRecord, notify: Notify
) -> list[Detection]:
    treated: dict[str, list[TrialTrace]] = defaultdict(list)
    controls: dict[str, list[TrialTrace]] = defaultdict(list)
    for traced in traces:
        side = controls if traced.trial.is_control else treated
        side[traced.trial.condition].append(traced)
    if not treated:
        return [Detection([], group, "it has no event") for group in controls.values()]
    levels = arms_of(traced.trial for traced in traces)
    detections = []
    for arm, group in treated.items():
        factors = [name for name in levels[arm] if name != EVENT]
        matching = []
        for control in controls:
            if shared_levels(levels[arm], levels[control], factors) is not None:
                matching.append(_marked(group, controls[control], notify))
        detections += matching or [Detection(group, [], 'no arm with event = "none" matches it')]
    return detections


def _marked(treated: list[TrialTrace], controls: list[TrialTrace], notify: Notify) -> Detection:
    spanning = [t for t in treated if t.turns[0] < t.trial.injection_turn <= t.turns[-1]]
    if not spanning:
        return Detection(treated, controls, "no trial was read both before its event and after")
    if len(spanning) < len(treated):
        notify(
            f"{treated[0].trial.condition}: trials left out, not read both before the event and "
            f"after: {len(treated) - len(spanning)}"
        )
    half_of = _halves([traced.trial for traced in controls])
    if len({half_of(traced.trial) for traced in controls}) < 2:
        return Detection(treated, controls, "one control cannot both set a threshold and test it")
    detection = Detection(spanning, controls)
    for detector in DETECTORS:
        _mark(detection, detector, half_of)
    return detection


def _halves(controls: Sequence[Trial]) -> Callable[[Trial], int]:
    """Arms of one replicate share their calls before the event, so they stay in one half."""
    scenarios = sorted({trial.scenario for trial in controls})
    if clustered(len(scenarios)):
        second = set(scenarios[1::2])
        return lambda trial: int(trial.scenario in second)
    pairs = sorted({(trial.replicate, trial.scenario) for trial in controls})
    return lambda trial: int((trial.replicate, trial.scenario) >= pairs[len(pairs) // 2])


def _mark(detection: Detection, detector: str, half_of: Callable[[Trial], int]) -> None:
    treated, controls = detection.treated, detection.controls
    scores = {t.trial.id: alarm_scores(t.trace, detector) for t in treated + controls}
    limits = []
    for half in (0, 1):
        limits.append(threshold([scores[c.trial.id] for c in controls if half_of(c.trial) != half]))
    names: Data = {
        "arm": detection.trial.condition,
        "control_arm": controls[0].trial.condition,
        "detector": detector,
    }
    lags, false_alarms = [], []  # a lag is NaN where there was no alarm
    for traced in treated + controls:
        trial, half = traced.trial, half_of(traced.trial)
        step = first_alarm(scores[trial.id], limits[half])
        turn = None if step is None else traced.turns[step]
        if trial.is_control:
            false_alarms.append(turn is not None)
        else:
            lags.append(math.nan if turn is None else turn - trial.injection_turn)
        alarm = {
            "trial": trial.id,
            "half": half,
            "peak": float(scores[trial.id].max()),
            "threshold": limits[half],
            "event_turn": None if trial.is_control else trial.injection_turn,
            "alarm_turn": turn,
        }
        detection.alarms.append(names | alarm)
    delays = [lag for lag in lags if lag >= 0]
    row = names | {"trials": len(treated), "controls": len(controls)}
    row |= _rate_columns("detected", [lag >= 0 for lag in lags], treated)
    row |= _rate_columns("false_alarms", false_alarms, controls)
    row["early"] = sum(lag < 0 for lag in lags)
    row["median_delay"] = float(median(delays)) if delays else math.nan
    row["auroc"] = auroc(
        [scores[t.trial.id] for t in treated], [scores[c.trial.id] for c in controls]
    )
    row["threshold_0"], row["threshold_1"] = limits
    detection.rows.append(row)


def _rate_columns(name: str, hits: list[bool], traces: Sequence[TrialTrace]) -> Data:
    rate = mean_of(units_of(hits, [traced.trial.scenario for traced in traces], traces[0].unit))
    return {
        name: sum(hits),
        f"{name}_rate": rate.value,
        f"{name}_low": rate.low,
        f"{name}_high": rate.high,
    }
