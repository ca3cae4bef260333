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
from misremember.core.trial import EVENT, Trial
from misremember.protocols.comparisons import arms_of, shared_levels
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import clustered

DETECTORS = (*METRICS, BASELINE)
FALSE_ALARM_PERCENT = 5
_ROUNDING = 1e-9  # two scores that differ by less than this share count as equal


def alarm_scores(trace: Trace, detector: str) -> Array:
    """A score for each step, where higher is more unusual.

    A metric is undefined where nothing moved. That scores 0, and raises no alarm.
    """
    values = trace.metrics[detector]
    if detector == BREAK:
        values = np.round(1 - values, 9)
    return np.nan_to_num(values)


def threshold(controls: Sequence[Array]) -> float:
    """The conformal quantile of the controls' peaks. Under 39 controls, it is the highest peak."""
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
    turns: list[int]  # the turn of each step; a turn with no reading is skipped
    trace: Trace
    unit: str = ""  # of the statistics, if the study chose one


@dataclass
class Detection:
    """One arm with an event and the control arm that is otherwise the same."""

    treated: list[TrialTrace]
    controls: list[TrialTrace]
    obstacle: str = ""  # why the detectors could not be marked
    rows: list[Data] = field(default_factory=list)  # of detection.csv: one for each detector
    alarms: list[Data] = field(default_factory=list)  # of alarms.csv: one per detector and trial

    @property
    def trial(self) -> Trial:
        return (self.treated or self.controls)[0].trial


def traces_of(run: Run, signal: Signal, settings: TierSettings, notify: Notify) -> list[TrialTrace]:
    traces = []
    left_out = Counter({"not started": run.planned - len(run.played), "spoiled": len(run.spoiled)})
    skipped_turns = 0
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
            last_turn = max(step.turn for step in result.trial.steps)
            skipped_turns += last_turn - len([turn for turn in turns if turn != 0])
            trace = follow([readings[turn] for turn in turns], settings)
            traces.append(TrialTrace(result.trial, turns, trace, result.unit))
    for reason, count in left_out.items():
        if count > 0:
            notify(f"trials left out, {reason}: {count}")
    if skipped_turns:
        notify(f"turns skipped, with no reply that could be used: {skipped_turns}")
    return traces


def detections_of(traces: Sequence[TrialTrace], notify: Notify) -> list[Detection]:
    """Tests each arm that has an event against each control arm that is otherwise the same."""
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
                matching.append(_detection_for(group, controls[control], notify))
        if matching:
            detections += matching
        else:
            detections.append(Detection(group, [], 'no arm with event = "none" matches it'))
    return detections


def _detection_for(
    treated: list[TrialTrace], controls: list[TrialTrace], notify: Notify
) -> Detection:
    spanning = []
    for traced in treated:
        if traced.turns[0] < traced.trial.injection_turn <= traced.turns[-1]:
            spanning.append(traced)
    if not spanning:
        return Detection(treated, controls, "no trial was read both before its event and after")
    if len(spanning) < len(treated):
        notify(
            f"{treated[0].trial.condition}: trials left out, not read both before the event and "
            f"after: {len(treated) - len(spanning)}"
        )
    half_of = _halves([traced.trial for traced in controls])
    if len({half_of(traced.trial) for traced in controls}) < 2:
        return Detection(
            treated,
            controls,
            ("it takes at least two controls, one to set a threshold and one to test it"),
        )
    detection = Detection(spanning, controls)
    for detector in DETECTORS:
        _mark_detector(detection, detector, half_of)
    return detection


def _halves(controls: Sequence[Trial]) -> Callable[[Trial], int]:
    """A function that puts each trial in half 0 or half 1, by scenario if there are several.

    The arms of one replicate share their calls before the event, so they stay in one half.
    """
    scenarios = sorted({trial.scenario for trial in controls})
    if clustered(len(scenarios)):
        second_half = set(scenarios[1::2])
        return lambda trial: 1 if trial.scenario in second_half else 0
    replicates = sorted({(trial.replicate, trial.scenario) for trial in controls})
    middle = replicates[len(replicates) // 2]
    return lambda trial: 1 if (trial.replicate, trial.scenario) >= middle else 0


def _mark_detector(detection: Detection, detector: str, half_of: Callable[[Trial], int]) -> None:
    """Adds this detector's row and its alarms to the detection."""
    treated, controls = detection.treated, detection.controls
    scores = {}
    for traced in treated + controls:
        scores[traced.trial.id] = alarm_scores(traced.trace, detector)
    limits = []
    for half in (0, 1):
        other_half = [control.trial for control in controls if half_of(control.trial) != half]
        limits.append(threshold([scores[trial.id] for trial in other_half]))
    names: Data = {
        "arm": detection.trial.condition,
        "control_arm": controls[0].trial.condition,
        "detector": detector,
    }
    lags = []  # the turns from the event to the first alarm; NaN if there was no alarm
    false_alarms = []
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
    treated_scores = [scores[traced.trial.id] for traced in treated]
    control_scores = [scores[traced.trial.id] for traced in controls]
    row["auroc"] = auroc(treated_scores, control_scores)
    row["threshold_0"], row["threshold_1"] = limits
    detection.rows.append(row)


def _rate_columns(name: str, hits: list[bool], traces: Sequence[TrialTrace]) -> Data:
    scenarios = [traced.trial.scenario for traced in traces]
    rate = mean_of(units_of(hits, scenarios, traces[0].unit))
    return {
        name: sum(hits),
        f"{name}_rate": rate.value,
        f"{name}_low": rate.low,
        f"{name}_high": rate.high,
    }
