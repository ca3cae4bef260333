"""The text, tables and plots that `drift` makes of a run."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from misremember.analysis.drifting import Contest, Traced
from misremember.analysis.measures import EVENT, INJECTION
from misremember.analysis.signals import Signal
from misremember.drift.landmarks import landmarks
from misremember.drift.output import PLOT, TRACE, as_csv, trace_rows
from misremember.drift.plot import trials_plot
from misremember.drift.tiers import BREAK
from misremember.plain import Data
from misremember.results.markdown import table

DETECTION_HEADER = ["Detector", "Detected", "Early", "False alarms", "Median delay", "AUROC"]


def files_of(
    traces: Sequence[Traced], contests: Sequence[Contest], signal: Signal, caption: str
) -> dict[str, bytes]:
    files = {TRACE: as_csv([row for traced in traces for row in _rows(traced, signal)])}
    if rows := [row for contest in contests for row in contest.rows]:
        files["detection.csv"] = as_csv(rows)
        files["alarms.csv"] = as_csv([row for contest in contests for row in contest.alarms])
    for place, contest in enumerate(contests):
        trial = contest.trial
        thresholds = {
            row["detector"]: [
                1 - row[key] if row["detector"] == BREAK else row[key]
                for key in ("threshold_0", "threshold_1")
            ]
            for row in contest.rows
        }
        files[_plot_name(place)] = trials_plot(
            f"{trial.model.column}: {trial.condition}\n{caption}",
            [(traced.turns, traced.trace) for traced in contest.treated],
            [(traced.turns, traced.trace) for traced in contest.controls],
            (trial.injection_turn, str(trial.factors.get(EVENT, INJECTION))),
            thresholds,
        )
    return files


def paragraphs(contests: Sequence[Contest]) -> Iterator[str]:
    if any(contest.trial.model.provider == "mock" for contest in contests):
        yield "A mock agent answered: its figures show the method, and are no evidence."
    for place, contest in enumerate(contests):
        trial = contest.trial
        event = f", event at turn {trial.injection_turn}" if contest.treated else ""
        yield f"{trial.condition} ({trial.model.column}{event}; {_plot_name(place)})"
        yield "\n".join(_landmarks(contest.treated or contest.controls))
        if contest.obstacle:
            yield f"No detection figures: {contest.obstacle}."
            continue
        yield table(DETECTION_HEADER, detection_rows(contest))
    if any(contest.rows for contest in contests):
        yield (
            "Each half of the trials is tested at a threshold set on the other half's controls.\n"
            "Early: the first alarm came before the event. Delays are turns; intervals are 95%."
        )


def detection_rows(contest: Contest) -> list[list[object]]:
    return [
        [
            row["detector"],
            _share(row, "detected", "trials"),
            row["early"],
            _share(row, "false_alarms", "controls"),
            "none" if math.isnan(row["median_delay"]) else f"{row['median_delay']:g}",
            f"{row['auroc']:.2f}",
        ]
        for row in contest.rows
    ]


def _rows(traced: Traced, signal: Signal) -> Iterator[Data]:
    trial, steps = traced.trial, len(traced.turns)
    event = "" if traced.is_control else trial.factors.get(EVENT, INJECTION)
    beside = {
        "trial": [trial.id] * steps,
        "arm": [trial.condition] * steps,
        "turn": traced.turns,
        "after": [event if turn >= trial.injection_turn else "" for turn in traced.turns],
    }
    return trace_rows(traced.trace, signal.dimensions, beside)


def _landmarks(traces: Sequence[Traced]) -> Iterator[str]:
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
