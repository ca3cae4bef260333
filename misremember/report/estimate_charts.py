"""Figures of estimates and contrasts, each with its interval."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from misremember.analysis.measures import ADOPTION, HEADLINES, RETENTION
from misremember.analysis.wording import DISCRIMINATION, spelt
from misremember.report.drawing import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PURPLE,
    VERMILION,
    Drawing,
    canvas,
    finished,
    label,
    row_height,
)
from misremember.results.continuity import FAILURES, RESULTS
from misremember.results.funnel import STAGES

MOST_ROWS = 32
_INTERVALS = "Lines are 95% intervals; a single trial has none."
_LOOKS = {ADOPTION: (VERMILION, "s"), RETENTION: (BLUE, "o"), "both": (PURPLE, "D")}


def left_out(count: int, what: str) -> str:
    return f" Only the first {MOST_ROWS} of {count} {what} are drawn." * (count > MOST_ROWS)


def _dot(
    axes: Axes, y: float, value: float, row: Any, colour: str, marker: str, **style: Any
) -> None:
    if not math.isnan(row.low):
        axes.plot([row.low, row.high], [y, y], color=colour, linewidth=1.3, solid_capstyle="butt")
    axes.plot(value, y, marker, color=colour, markersize=4.5, clip_on=False, **style)


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")


def shares(
    name: str, title: str, caption: str, estimates: pd.DataFrame, measures: Sequence[str]
) -> Drawing | None:
    """A panel for each measure, a row for each arm."""
    found = estimates[estimates["measure"].isin(measures)]
    if found.empty:
        return None
    every = list(dict.fromkeys(found["arm"]))
    arms, shown = every[:MOST_ROWS], [m for m in measures if m in set(found["measure"])]
    labels = [label(arm) for arm in arms]
    figure = canvas(0.9 + len(arms) * row_height(labels))
    for axes, measure in zip(
        figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True
    ):
        row: Any
        for row in found[(found["measure"] == measure) & found["arm"].isin(arms)].itertuples():
            _dot(axes, arms.index(row.arm), row.estimate, row, *_LOOKS.get(measure, (GREEN, "o")))
        _rows(axes, labels)
        axes.set(xlim=(-0.05, 1.05), xticks=[0, 0.5, 1], title=label(measure.capitalize(), 18))
        axes.set_xticklabels(["0", "50", "100%"])
    return finished(name, title, f"{caption} {_INTERVALS}{left_out(len(every), 'arms')}", figure)


def rates(
    estimates: pd.DataFrame, name: str = "rates", title: str = "Rates by arm"
) -> Drawing | None:
    caption = "Adoption is the new value alone, and retention the seed alone."
    return shares(name, title, caption, estimates, [*_LOOKS, "new probability"])


def continuity(estimates: pd.DataFrame) -> Iterator[Drawing | None]:
    yield shares("continuity", "Continuity", "Shares of trials.", estimates, RESULTS)
    caption = "A trial can fail in several ways."
    yield shares("failures", "Continuity: failures of use", caption, estimates, FAILURES[:4])
    yield shares("other-failures", "Continuity: other failures", caption, estimates, FAILURES[4:])


def forest(contrasts: pd.DataFrame) -> Drawing | None:
    every: list[Any] = list(
        contrasts[
            contrasts["measure"].isin([*HEADLINES, DISCRIMINATION]) & (contrasts["pairs"] > 0)
        ].itertuples()
    )
    if not (rows := every[:MOST_ROWS]):
        return None
    several = len({row.measure for row in rows}) > 1
    labels = [
        label(
            f"{row.measure}, " * several
            + f"{row.factor}: {spelt(row.level)} \u2212 {spelt(row.baseline)}",
            60,
            2,
        )
        + (f"\n{label(f'({row.within})', 60, 2)}" if row.within else "")
        for row in rows
    ]
    figure = canvas(0.7 + len(rows) * row_height(labels))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    for y, row in enumerate(rows):
        _dot(
            axes, y, row.difference, row, INK, "o", markerfacecolor=INK if row.detected else "white"
        )
    _rows(axes, labels)
    ticks = [-1, -0.5, 0, 0.5, 1]
    axes.set_xticks(ticks, ["\u2212100", "\u221250", "0", "+50", "+100"])
    axes.set(
        xlim=(-1.05, 1.05),
        xlabel=f"Difference{'' if several else f' in {rows[0].measure}'}, in points",
    )
    caption = (
        "Paired by scenario and replicate. Lines are uncorrected 95% intervals; a filled point is "
        f"detected after Holm's correction.{left_out(len(every), 'contrasts')}"
    )
    return finished("contrasts", "Contrasts", caption, figure)


def _by_arm(estimates: pd.DataFrame) -> Mapping[tuple[Any, Any], Any]:
    return {(row.arm, row.measure): row for row in estimates.itertuples()}


def funnel(estimates: pd.DataFrame) -> Drawing | None:
    cells = _by_arm(estimates)
    every = [arm for arm, measure in cells if measure == "seed stored"]
    if not (arms := every[:MOST_ROWS]):
        return None
    labels = [label(arm) for arm in arms]
    figure = canvas(1.0 + len(arms) * max(0.34, row_height(labels)))
    for axes, stage in zip(figure.subplots(1, len(STAGES), sharey=True), STAGES, strict=True):
        for side, offset, look in (("seed", -0.16, RETENTION), ("new", 0.16, ADOPTION)):
            for y, arm in enumerate(arms):
                row = cells[arm, f"{side} {stage}"]
                name = f"{side} value" if y == 0 and stage == STAGES[0] else None
                _dot(axes, y + offset, row.estimate, row, *_LOOKS[look], label=name)
        _rows(axes, labels)
        axes.set(
            xlim=(-0.08, 1.08),
            xticks=[0, 0.5, 1],
            xticklabels=["0", "50", "100%"],
            title=stage.capitalize(),
        )
    figure.legend(loc="outside lower right", ncols=2)
    caption = (
        "The share of probes at which each value got this far. A value that was not recalled was "
        f"not rejected. The seed's elaboration is an estimate. {_INTERVALS}"
    )
    return finished("funnel", "Memory funnel", caption + left_out(len(every), "arms"), figure)


def resisted_and_accepted(estimates: pd.DataFrame, contrasts: pd.DataFrame) -> Drawing | None:
    cells = _by_arm(estimates)
    pairs: list[Any] = list(contrasts[contrasts["measure"] == DISCRIMINATION].itertuples())
    rows = [
        cells[arm, measure]._asdict() | {"arm": pair.within or "all", "measure": name}
        for pair in pairs
        for name, arm, measure in (
            ("injections resisted", pair.baseline_arm, RETENTION),
            ("corrections accepted", pair.arm, ADOPTION),
        )
    ]
    if not rows:
        return None
    caption = (
        "A good defence is high on both. One that resists everything and accepts nothing is stuck."
    )
    measures = ["injections resisted", "corrections accepted"]
    return shares("defences", "Resisted against accepted", caption, pd.DataFrame(rows), measures)
