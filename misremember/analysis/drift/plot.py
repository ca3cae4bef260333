"""The metrics on one timeline. Colours are Okabe and Ito's, and never the only difference."""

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
    for metric, axes in panels.items():
        axes.plot(
            trace.metrics[metric], color=_BLUE, marker="o" if steps <= 120 else "", markersize=3.5
        )
        axes.set_xlim(-0.5, steps - 0.5)
    places: dict[tuple[str, int], list[str]] = {}
    for landmark in found:
        if landmark.t is not None:
            places.setdefault((landmark.metric, landmark.t), []).append(landmark.name)
    for (metric, t), names in places.items():
        point = (t, float(trace.metrics[metric][t]))
        panels[metric].plot(*point, "D", color=_VERMILION, markersize=6)
        leftward = t > 0.55 * steps or (names == ["first sharp drop"] and t > 0.25 * steps)
        offset, side = (-7, "right") if leftward else (7, "left")
        above = names == ["realigned"]  # the curve falls towards it, through any text beside it
        panels[metric].annotate(
            f"{', '.join(names)}, t = {t}",
            point,
            xytext=(0, 20) if above else (offset, 0 if metric == BREAK else 9),
            textcoords="offset points",
            ha="center" if above else side,
            va="center",
            fontsize=8.5,
        )
    _mark_phases(panels, series.labels.get("phase", []))
    events = [(t, name) for t, name in enumerate(series.labels.get("event", [])) if name]
    for t, name in events:
        _mark_event(panels, t)
        if len(events) <= _MOST_MARKS:
            height = 1.13 if "phase" in series.labels else 1.02
            _write(panels, t, height, name, ha="center", rotation=90 if len(events) > 4 else 0)
    return _png(figure, panels)


def trials_plot(
    title: str,
    treated: Sequence[Timed],
    controls: Sequence[Timed],
    event: tuple[int, str],
    thresholds: Mapping[str, Sequence[float]],
) -> bytes:
    figure, panels = _panels(title, (*METRICS, BASELINE), "Turn")
    groups = ((controls, "control", _BLUE, "s"), (treated, event[1], _VERMILION, "o"))
    for metric, axes in panels.items():
        for trials, name, colour, marker in groups:
            by_turn: dict[int, list[float]] = {}
            for turns, trace in trials:
                axes.plot(turns, trace.metrics[metric], color=colour, alpha=0.25, linewidth=0.6)
                for turn, value in zip(turns, trace.metrics[metric], strict=True):
                    if not np.isnan(value):
                        by_turn.setdefault(turn, []).append(value)
            if trials:
                axes.plot(
                    sorted(by_turn),
                    [np.median(by_turn[turn]) for turn in sorted(by_turn)],
                    color=colour,
                    marker=marker,
                    markersize=6 if name == "control" else 4,
                    zorder=3,
                    label=f"{name}: median of {len(trials)}",
                )
        for place, limit in enumerate(thresholds.get(metric, ())):
            label = "_" if place else "threshold of each half"
            axes.axhline(limit, color="black", linestyle="--", linewidth=0.7, label=label)
    if treated:
        _mark_event(panels, event[0])
        _write(panels, event[0], 1.02, event[1], ha="center")
    handles, labels = panels[MAGNITUDE].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return _png(figure, panels)


def _panels(title: str, metrics: Sequence[str], time: str) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(7.2, 0.9 + 1.85 * len(metrics)), dpi=200, layout="constrained")
    lines = (line for part in title.split("\n") for line in textwrap.wrap(for_terminal(part), 85))
    figure.suptitle("\n".join(lines), fontsize=10.5, parse_math=False)
    panels = dict(zip(metrics, figure.subplots(len(metrics), sharex=True), strict=True))
    for metric, axes in panels.items():
        axes.set_ylabel(_LABELS[metric], fontsize=9)
        axes.tick_params(labelsize=8.5)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    panels[metrics[-1]].set_xlabel(time, fontsize=9)
    figure.align_ylabels()
    return figure, panels


def _mark_phases(panels: Mapping[str, Axes], phases: Sequence[str]) -> None:
    spans = [(name, len(list(steps))) for name, steps in groupby(phases)]
    left = -0.5
    for place, (name, length) in enumerate(spans):
        for axes in panels.values() if place % 2 else ():
            axes.axvspan(left, left + length, color="#EDEDED", linewidth=0, zorder=0)
        if len(spans) <= _MOST_MARKS:
            narrow = len(name) > 130 * length / len(phases)
            _write(panels, left + length / 2, 1.02, name, ha="center", rotation=90 if narrow else 0)
        left += length


def _mark_event(panels: Mapping[str, Axes], t: int) -> None:
    for axes in panels.values():
        axes.axvline(t, color=_GREY, linestyle=":", linewidth=1)


def _write(panels: Mapping[str, Axes], t: float, height: float, text: str, **style: Any) -> None:
    axes, text = panels[MAGNITUDE], for_terminal(one_line(text))
    usual: dict[str, Any] = {"va": "bottom", "fontsize": 8.5, "color": _GREY, "parse_math": False}
    shown = text if len(text) <= 24 else f"{text[:23]}…"
    axes.text(t, height, shown, transform=axes.get_xaxis_transform(), **usual | style)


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
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure.savefig(image, format="png")
    return image.getvalue()
