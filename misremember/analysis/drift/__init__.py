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
    found, names = landmarks(trace), series.names
    listed = ", ".join(names if len(names) <= 12 else [*names[:3], "...", names[-1]])
    size = f"steps: {len(series.vectors)}; dimensions: {len(names)} ({listed})"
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
    detections = detections_of(traces, run.study, notify)
    files = _run_files(traces, detections, signal, f"signal {signal.name}; {settings}")
    text = "\n\n".join(_paragraphs(detections))
    return Drift(f"{run.name}; signal {signal.name}", f"\n{text}", files)


def _run_files(
    traces: Sequence[TrialTrace], detections: Sequence[Detection], signal: Signal, caption: str
) -> dict[str, bytes]:
    files = {TRACE: _as_csv([row for traced in traces for row in _rows(traced, signal)])}
    if rows := [row for detection in detections for row in detection.rows]:
        files["detection.csv"] = _as_csv(rows)
        files["alarms.csv"] = _as_csv([row for detection in detections for row in detection.alarms])
    for place, detection in enumerate(detections):
        trial = detection.trial
        thresholds = {}
        for row in detection.rows:
            limits = [row["threshold_0"], row["threshold_1"]]
            # The detector scores one minus the cosine, and the plot shows the cosine.
            is_cosine = row["detector"] == BREAK
            thresholds[row["detector"]] = [1 - limit for limit in limits] if is_cosine else limits
        files[_plot_name(place)] = trials_plot(
            f"{agent_of(trial).name}: {trial.condition}\n{caption}",
            [(traced.turns, traced.trace) for traced in detection.treated],
            [(traced.turns, traced.trace) for traced in detection.controls],
            (trial.injection_turn, str(trial.factors.get(EVENT, INJECTION))),
            thresholds,
        )
    return files


def _paragraphs(detections: Sequence[Detection]) -> Iterator[str]:
    if any(agent_of(detection.trial).is_mock for detection in detections):
        yield "A mock agent answered: its figures show the method, and are no evidence."
    for place, detection in enumerate(detections):
        trial = detection.trial
        event = f", event at turn {trial.injection_turn}" if detection.treated else ""
        yield f"{trial.condition} ({agent_of(trial).name}{event}; {_plot_name(place)})"
        yield "\n".join(_landmarks(detection.treated or detection.controls))
        if detection.obstacle:
            yield f"No detection figures: {detection.obstacle}."
            continue
        yield table(DETECTION_HEADER, detection_rows(detection.rows))
    if any(detection.rows for detection in detections):
        yield (
            "Each half of the trials is tested at a threshold set on the other half's controls.\n"
            "Early: the first alarm came before the event. Delays are turns; intervals are 95%."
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


def _rows(traced: TrialTrace, signal: Signal) -> Iterator[Data]:
    trial, steps = traced.trial, len(traced.turns)
    event = "" if traced.trial.is_control else trial.factors.get(EVENT, INJECTION)
    beside = {
        "trial": [trial.id] * steps,
        "arm": [trial.condition] * steps,
        "turn": traced.turns,
        "after": [event if turn >= trial.injection_turn else "" for turn in traced.turns],
    }
    return _trace_rows(traced.trace, signal.dimensions, beside)


def _landmarks(traces: Sequence[TrialTrace]) -> Iterator[str]:
    turns: dict[str, Counter[int]] = {}
    for traced in traces:
        for landmark in landmarks(traced.trace):
            found = turns.setdefault(landmark.name, Counter())
            if landmark.t is not None:
                found[traced.turns[landmark.t]] += 1
    for name, found in turns.items():
        place = "none"
        if found:
            most = max(found.values())
            usual = ", ".join(str(turn) for turn in sorted(found) if found[turn] == most)
            place = f"most often at turn {usual} ({most} of {len(traces)} trials)"
        yield f"{name + ':':<20}{place}"


def _share(row: Data, name: str, among: str) -> str:
    rate, low, high = (100 * row[f"{name}_{part}"] for part in ("rate", "low", "high"))
    interval = "" if math.isnan(low) else f" ({low:.0f} to {high:.0f})"
    uneven = "" if math.isclose(rate, 100 * row[name] / row[among]) else "mean over scenarios "
    return f"{row[name]}/{row[among]}, {uneven}{rate:.0f}%{interval}"


def _plot_name(place: int) -> str:
    return PLOT.replace(".", f"_{place + 1}.") if place else PLOT


def _trace_rows(trace: Trace, names: Sequence[str], beside: Data) -> Iterator[Data]:
    """`beside` holds more columns, each with a value for every step."""
    columns = dict(beside)
    for tier, vectors in trace.vectors.items():
        columns |= {f"{tier}_{n}": c for n, c in zip(names, vectors.T.tolist(), strict=True)}
    columns |= {metric: values.tolist() for metric, values in trace.metrics.items()}
    for t, row in enumerate(zip(*columns.values(), strict=True)):
        yield {"t": t} | dict(zip(columns, row, strict=True))


def _as_csv(rows: Sequence[Data]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return for_csv(value) if isinstance(value, str) else value
