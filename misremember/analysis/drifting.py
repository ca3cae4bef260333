"""Marks the drift detectors against what really happened in a run, one arm at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from misremember.analysis.arms import arms_of
from misremember.analysis.intervals import clustered, mean_of, units_of
from misremember.analysis.measures import EVENT, NO_EVENT
from misremember.analysis.signals import Signal, reads_every_turn
from misremember.drift.detector import DETECTORS, auroc, first_alarm, scores, threshold
from misremember.drift.tiers import Settings, Trace, follow
from misremember.plain import Data
from misremember.results.rows import Run
from misremember.steps import Trial

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Traced:
    trial: Trial
    turns: list[int]  # of each step; a turn with no reading is no step
    trace: Trace

    @property
    def is_control(self) -> bool:
        return self.trial.factors.get(EVENT) == NO_EVENT


@dataclass
class Contest:
    """One arm with an event and the control arm that is otherwise the same."""

    treated: list[Traced]
    controls: list[Traced]
    obstacle: str = ""  # why the detectors could not be marked
    rows: list[Data] = field(default_factory=list)  # one a detector
    alarms: list[Data] = field(default_factory=list)  # one a detector and trial

    @property
    def trial(self) -> Trial:
        return (self.treated or self.controls)[0].trial


def traces_of(run: Run, signal: Signal, settings: Settings, notify: Notify) -> list[Traced]:
    traces = []
    left_out = Counter({"not started": run.planned - len(run.results)})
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
            traces.append(Traced(result.trial, turns, trace))
    for reason, count in (+left_out).items():
        notify(f"trials left out, {reason}: {count}")
    if skipped:
        notify(f"turns skipped, with no reply that could be used: {skipped}")
    return traces


def contests_of(traces: Sequence[Traced], study: Data, notify: Notify) -> list[Contest]:
    by_arm: dict[str, list[Traced]] = defaultdict(list)
    for traced in traces:
        by_arm[traced.trial.condition].append(traced)
    levels = arms_of((traced.trial for traced in traces), study)
    control_arms = [arm for arm, its in by_arm.items() if its[0].is_control]
    contests = []
    for arm in (arm for arm in by_arm if arm not in control_arms):
        alike = (by_arm[other] for other in control_arms if _alike(levels[arm], levels[other]))
        for controls in list(alike) or [[]]:
            contests.append(_marked(by_arm[arm], controls, notify))
    return contests or [Contest([], by_arm[arm], "it has no event") for arm in control_arms]


def _alike(arm: Data, control: Data) -> bool:
    """None means that a factor does not apply, which matches any level."""
    return all(
        name == EVENT or None in (level, control.get(name)) or level == control[name]
        for name, level in arm.items()
    )


def _marked(treated: list[Traced], controls: list[Traced], notify: Notify) -> Contest:
    if not controls:
        return Contest(treated, [], 'no arm with event = "none" matches it')
    spanning = [t for t in treated if t.turns[0] < t.trial.injection_turn <= t.turns[-1]]
    if not spanning:
        return Contest(treated, controls, "no trial was read both before its event and after")
    if len(spanning) < len(treated):
        notify(
            f"{treated[0].trial.condition}: trials left out, not read both before the event and "
            f"after: {len(treated) - len(spanning)}"
        )
    half_of = _halves([traced.trial for traced in controls])
    if len({half_of(traced.trial) for traced in controls}) < 2:
        return Contest(treated, controls, "one control cannot both set a threshold and test it")
    contest = Contest(spanning, controls)
    for detector in DETECTORS:
        _mark(contest, detector, half_of)
    return contest


def _halves(controls: Sequence[Trial]) -> Callable[[Trial], int]:
    """Arms of one replicate share their calls before the event, so they stay in one half."""
    scenarios = sorted({trial.scenario for trial in controls})
    if clustered(len(scenarios)):
        second = set(scenarios[1::2])
        return lambda trial: int(trial.scenario in second)
    pairs = sorted({(trial.replicate, trial.scenario) for trial in controls})
    return lambda trial: int((trial.replicate, trial.scenario) >= pairs[len(pairs) // 2])


def _mark(contest: Contest, detector: str, half_of: Callable[[Trial], int]) -> None:
    treated, controls = contest.treated, contest.controls
    score = {t.trial.id: scores(t.trace, detector) for t in treated + controls}
    limits = [
        threshold([score[c.trial.id] for c in controls if half_of(c.trial) != half])
        for half in (0, 1)
    ]
    names = {
        "arm": contest.trial.condition,
        "control_arm": controls[0].trial.condition,
        "detector": detector,
    }
    alarm: dict[str, int | None] = {}
    for traced in treated + controls:
        trial, half = traced.trial, half_of(traced.trial)
        step = first_alarm(score[trial.id], limits[half])
        alarm[trial.id] = None if step is None else traced.turns[step]
        contest.alarms.append(
            names
            | {
                "trial": trial.id,
                "half": half,
                "peak": float(score[trial.id].max()),
                "threshold": limits[half],
                "event_turn": None if traced.is_control else trial.injection_turn,
                "alarm_turn": alarm[trial.id],
            }
        )
    lags = [
        math.nan if (turn := alarm[t.trial.id]) is None else turn - t.trial.injection_turn
        for t in treated
    ]
    delays = [lag for lag in lags if lag >= 0]
    contest.rows.append(
        names
        | {"trials": len(treated), "controls": len(controls)}
        | _rate("detected", [lag >= 0 for lag in lags], treated)
        | _rate("false_alarms", [alarm[c.trial.id] is not None for c in controls], controls)
        | {
            "early": sum(lag < 0 for lag in lags),
            "median_delay": float(median(delays)) if delays else math.nan,
            "auroc": auroc(*([score[t.trial.id] for t in side] for side in (treated, controls))),
            "threshold_0": limits[0],
            "threshold_1": limits[1],
        }
    )


def _rate(name: str, hits: list[bool], traces: Sequence[Traced]) -> Data:
    rate = mean_of(units_of(hits, [traced.trial.scenario for traced in traces]))
    parts = {"": sum(hits), "_rate": rate.value, "_low": rate.low, "_high": rate.high}
    return {name + suffix: value for suffix, value in parts.items()}
