"""Trajectory drift: the text, tables and plots of a series of vectors, or of a run."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from misremember.agents import agent_of
from misremember.analysis.drift.detection import Detection, TrialTrace, detections_of, traces_of
from misremember.analysis.drift.plot import series_plot, trials_plot
from misremember.analysis.drift.signals import Signal, signal_for
from misremember.analysis.drift.tiers import (
    BREAK,
    Series,
    TierSettings,
    Trace,
    follow,
    landmark_lines,
    landmarks,
)
from misremember.core.digest import Data
from misremember.core.errors import InputError, Notify
from misremember.core.escape import for_csv, table
from misremember.core.trial import EVENT, INJECTION
from misremember.protocols.outcomes import Run

DETECTION_HEADER = ["Detector", "Detected", "Early", "False alarms", "Median delay", "AUROC"]
TRACE, PLOT, RECORD = "trace.csv", "drift_plot.png", "drift.json"


@dataclass(frozen=True)
class Drift:
    subject: str  # what was traced
    text: str
    files: dict[str, bytes]


def drift_of_series(name: str, series: Series, settings: TierSettings) -> Drift:
    trace = follow(series.vectors, settings)
    found = landmarks(trace)
    names = series.names
    names_shown = names if len(names) <= 12 else [*names[:3], "...", names[-1]]
    size = f"steps: {len(series.vectors)}; dimensions: {len(names)} ({', '.join(names_shown)})"
    files = {
        TRACE: _as_csv(list(_trace_rows(trace, names, series.labels))),
        PLOT: series_plot(f"{name}; {settings}", series, trace, found),
    }
    return Drift(name, "\n".join([size, *landmark_lines(trace, found)]), files)


def drift_of_run(run: Run, signal_name: str, settings: TierSettings, notify: Notify) -> Drift:
    signal = signal_for(run, signal_name)
    traces = traces_of(run, signal, settings, notify)
    if not traces:
        raise InputError(f"{run.name} has no finished trial with two turns that could be read")
    detections = detections_of(traces, notify)
    files = _run_files(traces, detections, signal, f"signal {signal.name}; {settings}")
    text = "\n\n".join(_paragraphs(detections))
    return Drift(f"{run.name}; signal {signal.name}", f"\n{text}", files)


def _run_files(
    traces: Sequence[TrialTrace], detections: Sequence[Detection], signal: Signal, caption: str
) -> dict[str, bytes]:
    trace_rows: list[Data] = []
    for traced in traces:
        trace_rows += _trial_rows(traced, signal)
    files = {TRACE: _as_csv(trace_rows)}

    detector_rows, alarm_rows = [], []
    for detection in detections:
        detector_rows += detection.rows
        alarm_rows += detection.alarms
    if detector_rows:
        files["detection.csv"] = _as_csv(detector_rows)
        files["alarms.csv"] = _as_csv(alarm_rows)

    for index, detection in enumerate(detections):
        trial = detection.trial
        files[_plot_name(index)] = trials_plot(
            title=f"{agent_of(trial).name}: {trial.condition}\n{caption}",
            treated=[(traced.turns, traced.trace) for traced in detection.treated],
            controls=[(traced.turns, traced.trace) for traced in detection.controls],
            event=(trial.injection_turn, str(trial.factors.get(EVENT, INJECTION))),
            thresholds=_thresholds_to_plot(detection),
        )
    return files


def _thresholds_to_plot(detection: Detection) -> dict[str, list[float]]:
    thresholds = {}
    for row in detection.rows:
        limits = [row["threshold_0"], row["threshold_1"]]
        if row["detector"] == BREAK:
            # The detector scores one minus the cosine, and the plot shows the cosine.
            limits = [1 - limit for limit in limits]
        thresholds[row["detector"]] = limits
    return thresholds


def _paragraphs(detections: Sequence[Detection]) -> Iterator[str]:
    if any(agent_of(detection.trial).is_mock for detection in detections):
        yield "A mock agent answered: its figures show the method, and are no evidence."
    for index, detection in enumerate(detections):
        trial = detection.trial
        event = f", event at turn {trial.injection_turn}" if detection.treated else ""
        yield f"{trial.condition} ({agent_of(trial).name}{event}; {_plot_name(index)})"
        yield "\n".join(_usual_landmarks(detection.treated or detection.controls))
        if detection.obstacle:
            yield f"No detection figures: {detection.obstacle}."
            continue
        yield table(DETECTION_HEADER, detection_rows(detection.rows))
    if any(detection.rows for detection in detections):
        yield (
            "The trials are split in two, and each half's threshold is set on the controls of "
            "the other.\nEarly: the first alarm came before the event. Delays are turns; "
            "intervals are 95%."
        )


def detection_rows(detectors: Sequence[Data]) -> list[list[object]]:
    """From the rows of detection.csv to those of the printed table."""
    rows = []
    for row in detectors:
        detected = _share(row, "detected", "trials")
        false_alarms = _share(row, "false_alarms", "controls")
        delay = "none" if math.isnan(row["median_delay"]) else f"{row['median_delay']:g}"
        auroc = f"{row['auroc']:.2f}"
        rows.append([row["detector"], detected, row["early"], false_alarms, delay, auroc])
    return rows


def _trial_rows(traced: TrialTrace, signal: Signal) -> Iterator[Data]:
    trial, steps = traced.trial, len(traced.turns)
    event = "" if trial.is_control else trial.factors.get(EVENT, INJECTION)
    labels = {
        "trial": [trial.id] * steps,
        "arm": [trial.condition] * steps,
        "turn": traced.turns,
        "after": [event if turn >= trial.injection_turn else "" for turn in traced.turns],
    }
    return _trace_rows(traced.trace, signal.dimensions, labels)


def _usual_landmarks(traces: Sequence[TrialTrace]) -> Iterator[str]:
    """A line for each landmark, with the turn at which most of these trials have it."""
    by_landmark: dict[str, Counter[int]] = {}
    for traced in traces:
        for landmark in landmarks(traced.trace):
            trials_at_turn = by_landmark.setdefault(landmark.name, Counter())
            if landmark.t is not None:
                trials_at_turn[traced.turns[landmark.t]] += 1
    for name, trials_at_turn in by_landmark.items():
        where = "none"
        if trials_at_turn:
            most = max(trials_at_turn.values())
            turns = sorted(turn for turn, trials in trials_at_turn.items() if trials == most)
            listed = ", ".join(map(str, turns))
            where = f"most often at turn {listed} ({most} of {len(traces)} trials)"
        yield f"{name + ':':<20}{where}"


def _share(row: Data, count_column: str, total_column: str) -> str:
    """As in "5/32, 16% (5 to 33)"."""
    count, total = row[count_column], row[total_column]
    percent = 100 * row[f"{count_column}_rate"]
    low, high = 100 * row[f"{count_column}_low"], 100 * row[f"{count_column}_high"]
    interval = "" if math.isnan(low) else f" ({low:.0f} to {high:.0f})"
    # Where scenarios have unequal numbers of trials, their mean can differ from the plain fraction.
    note = "" if math.isclose(percent, 100 * count / total) else "mean over scenarios "
    return f"{count}/{total}, {note}{percent:.0f}%{interval}"


def _plot_name(index: int) -> str:
    """The first is drift_plot.png, the second drift_plot_2.png, and so on."""
    return PLOT.replace(".", f"_{index + 1}.") if index else PLOT


def _trace_rows(trace: Trace, dimensions: Sequence[str], labels: Data) -> Iterator[Data]:
    """The rows of trace.csv. `labels` holds more columns, each with a value for every step."""
    columns = dict(labels)
    for tier, vectors in trace.vectors.items():
        for dimension, column in zip(dimensions, vectors.T.tolist(), strict=True):
            columns[f"{tier}_{dimension}"] = column
    for metric, values in trace.metrics.items():
        columns[metric] = values.tolist()
    for t, cells in enumerate(zip(*columns.values(), strict=True)):  # from columns to rows
        yield {"t": t} | dict(zip(columns, cells, strict=True))


def _as_csv(rows: Sequence[Data]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0].keys())
    for row in rows:
        writer.writerow([_cell(value) for value in row.values()])
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return for_csv(value) if isinstance(value, str) else value
