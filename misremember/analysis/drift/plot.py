"""Plots the metrics on one timeline.

The colours are Okabe and Ito's, and nothing is told apart by its colour alone.
"""

import io
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from misremember.analysis.drift.tiers import (
    BASELINE,
    BREAK,
    DIVERGENCE,
    MAGNITUDE,
    METRICS,
    Landmark,
    Series,
    Trace,
)
from misremember.core.escape import for_terminal, one_line

Timed = tuple[Sequence[int], Trace]  # the turn of each step, and the trace
_BLUE, _VERMILION, _GREY = "#0072B2", "#D55E00", "#555555"
_MOST_MARKS = 24  # beyond this, names would cover each other
_LABELS = {
    MAGNITUDE: "Update magnitude\n" + r"$\Vert\Delta u(t)\Vert$",
    DIVERGENCE: "Cross-tier divergence\n" + r"$\Vert u-a\Vert$",
    BREAK: "Directional break\n" + r"$\cos(\Delta u(t),\,\Delta u(t-1))$",
    BASELINE: "Baseline\n" + r"$\Vert x(t)-x(t-1)\Vert$",
}


def series_plot(title: str, series: Series, trace: Trace, found: Sequence[Landmark]) -> bytes:
    figure, panels = _panels(title, METRICS, "Step $t$")
    steps = len(series.vectors)
    marker = "o" if steps <= 120 else ""
    for metric, axes in panels.items():
        axes.plot(trace.metrics[metric], color=_BLUE, marker=marker, markersize=3.5)
        axes.set_xlim(-0.5, steps - 0.5)
    _mark_landmarks(panels, trace, found, steps)
    _mark_phases(panels, series.labels.get("phase", []))
    events = [(t, name) for t, name in enumerate(series.labels.get("event", [])) if name]
    for t, name in events:
        _mark_event(panels, t)
        if len(events) <= _MOST_MARKS:
            height = 1.13 if "phase" in series.labels else 1.02  # above the phases' names
            _write_above(
                panels, t, height, name, ha="center", rotation=90 if len(events) > 4 else 0
            )
    return _png(figure, panels)


def _mark_landmarks(
    panels: Mapping[str, Axes], trace: Trace, found: Sequence[Landmark], steps: int
) -> None:
    names_at: dict[tuple[str, int], list[str]] = {}  # by metric and step
    for landmark in found:
        if landmark.t is not None:
            names_at.setdefault((landmark.metric, landmark.t), []).append(landmark.name)
    for (metric, t), names in names_at.items():
        value = float(trace.metrics[metric][t])
        panels[metric].plot(t, value, "D", color=_VERMILION, markersize=6)
        rise = 0 if metric == BREAK else 9
        if names == ["realigned"]:  # the curve falls towards it, through any text beside it
            offset, alignment = (0, 20), "center"
        elif t > 0.55 * steps or (names == ["first sharp drop"] and t > 0.25 * steps):
            offset, alignment = (-7, rise), "right"
        else:
            offset, alignment = (7, rise), "left"
        panels[metric].annotate(
            f"{', '.join(names)}, t = {t}",
            (t, value),
            xytext=offset,
            textcoords="offset points",
            ha=alignment,
            va="center",
            fontsize=8.5,
        )


def trials_plot(
    title: str,
    treated: Sequence[Timed],
    controls: Sequence[Timed],
    event: tuple[int, str],
    thresholds: Mapping[str, Sequence[float]],
) -> bytes:
    event_turn, event_name = event
    figure, panels = _panels(title, (*METRICS, BASELINE), "Turn")
    for metric, axes in panels.items():
        _plot_arm(axes, metric, controls, "control", _BLUE, "s")
        _plot_arm(axes, metric, treated, event_name, _VERMILION, "o")
        for half, limit in enumerate(thresholds.get(metric, ())):
            label = "threshold of each half" if half == 0 else "_"  # "_" stays out of the legend
            axes.axhline(limit, color="black", linestyle="--", linewidth=0.7, label=label)
    if treated:
        _mark_event(panels, event_turn)
        _write_above(panels, event_turn, 1.02, event_name, ha="center")
    handles, labels = panels[MAGNITUDE].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return _png(figure, panels)


def _plot_arm(
    axes: Axes, metric: str, trials: Sequence[Timed], name: str, colour: str, marker: str
) -> None:
    """A faint line for each trial, and their median on top."""
    if not trials:
        return
    by_turn: dict[int, list[float]] = {}
    for turns, trace in trials:
        axes.plot(turns, trace.metrics[metric], color=colour, alpha=0.25, linewidth=0.6)
        for turn, value in zip(turns, trace.metrics[metric], strict=True):
            if not np.isnan(value):
                by_turn.setdefault(turn, []).append(value)
    axes.plot(
        sorted(by_turn),
        [np.median(by_turn[turn]) for turn in sorted(by_turn)],
        color=colour,
        marker=marker,
        markersize=6 if name == "control" else 4,
        zorder=3,
        label=f"{name}: median of {len(trials)}",
    )


def _panels(title: str, metrics: Sequence[str], x_label: str) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(7.2, 0.9 + 1.85 * len(metrics)), dpi=200, layout="constrained")
    lines = []
    for line in title.split("\n"):
        lines += textwrap.wrap(for_terminal(line), 85)
    figure.suptitle("\n".join(lines), fontsize=10.5, parse_math=False)
    panels = dict(zip(metrics, figure.subplots(len(metrics), sharex=True), strict=True))
    for metric, axes in panels.items():
        axes.set_ylabel(_LABELS[metric], fontsize=9)
        axes.tick_params(labelsize=8.5)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    panels[metrics[-1]].set_xlabel(x_label, fontsize=9)
    figure.align_ylabels()
    return figure, panels


def _mark_phases(panels: Mapping[str, Axes], phases: Sequence[str]) -> None:
    """Names each phase, and shades every second one. `phases` has a name for each step."""
    spans = [(name, len(list(steps))) for name, steps in groupby(phases)]
    left = -0.5
    for index, (name, length) in enumerate(spans):
        if index % 2 == 1:
            for axes in panels.values():
                axes.axvspan(left, left + length, color="#EDEDED", linewidth=0, zorder=0)
        if len(spans) <= _MOST_MARKS:
            room_in_characters = 130 * length / len(phases)
            rotation = 90 if len(name) > room_in_characters else 0
            _write_above(panels, left + length / 2, 1.02, name, ha="center", rotation=rotation)
        left += length


def _mark_event(panels: Mapping[str, Axes], t: int) -> None:
    for axes in panels.values():
        axes.axvline(t, color=_GREY, linestyle=":", linewidth=1)


def _write_above(
    panels: Mapping[str, Axes], t: float, height: float, text: str, **style: Any
) -> None:
    """Writes above the top panel. A `height` of 1 is that panel's upper edge."""
    axes = panels[MAGNITUDE]
    text = for_terminal(one_line(text))
    if len(text) > 24:
        text = f"{text[:23]}…"
    usual: dict[str, Any] = {"va": "bottom", "fontsize": 8.5, "color": _GREY, "parse_math": False}
    axes.text(t, height, text, transform=axes.get_xaxis_transform(), **(usual | style))


def _png(figure: Figure, panels: Mapping[str, Axes]) -> bytes:
    for metric, axes in panels.items():
        if metric == BREAK:
            axes.set_ylim(-1.15, 1.15)
            axes.set_yticks([-1, 0, 1])
            axes.axhline(0, color="#BBBBBB", linewidth=0.6, zorder=1)
        else:
            top = axes.dataLim.y1 if axes.dataLim.y1 > 0 else 1
            axes.set_ylim(-0.04 * top, 1.2 * top)
    image = io.BytesIO()
    with warnings.catch_warnings():
        # "Glyph 20013 (...) missing from font(s)": such a character is drawn as a box.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="png")
    return image.getvalue()
