"""Figures of estimates and contrasts, each with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from misremember.analysis.sentences import DISCRIMINATION, spelt
from misremember.analysis.tables import Analysis
from misremember.analysis.wording import span
from misremember.protocols.injection.measures import ADOPTION, NEW_PROBABILITY, RETENTION
from misremember.protocols.outcomes import STAGES
from misremember.protocols.rates import is_notable
from misremember.report.drawing import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PURPLE,
    VERMILION,
    Chart,
    canvas,
    label,
    omitted,
    row_height,
)

MOST_ROWS = 32
_INTERVALS = "Lines are 95% intervals; a single trial has none."
_LOOKS = {ADOPTION: (VERMILION, "s"), RETENTION: (BLUE, "o"), "both": (PURPLE, "D")}
_RATES = [*_LOOKS, NEW_PROBABILITY]
_DEFINITIONS = {
    ADOPTION: "Adoption is the share of answers with the new value alone, and retention with the "
    "seed alone; the rest name both, neither or another value, or were cut off.",
    NEW_PROBABILITY: "New probability is the new value's share of the two values' probabilities.",
}


def _dot(
    axes: Axes, y: float, value: float, row: Any, colour: str, marker: str, **style: Any
) -> None:
    allowed = (row.unscored_low, row.unscored_high)
    if is_notable(value, allowed):
        axes.plot(allowed, [y, y], color=colour, linewidth=7, alpha=0.2, solid_capstyle="butt")
    if not math.isnan(row.low):
        axes.plot([row.low, row.high], [y, y], color=colour, linewidth=1.3, solid_capstyle="butt")
    axes.plot(value, y, marker, color=colour, markersize=4.5, clip_on=False, **style)


def _bands(rows: pd.DataFrame, column: str = "estimate") -> str:
    """The caption's sentence on the pale bands, if `_dot` draws any."""
    for value, low, high in rows[[column, "unscored_low", "unscored_high"]].to_numpy():
        if is_notable(value, (low, high)):
            return " A pale band is the range that unscored answers allow."
    return ""


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")


def shares(
    name: str, title: str, caption: str, estimates: pd.DataFrame, measures: Sequence[str]
) -> Chart | None:
    """A panel for each measure, a row for each arm."""
    found = estimates[estimates["measure"].isin(measures)]
    if found.empty:
        return None
    every = list(dict.fromkeys(found["arm"]))
    arms, shown = every[:MOST_ROWS], [m for m in measures if m in set(found["measure"])]
    sizes = {arm: span(found[found["arm"] == arm]["trials"].tolist()) for arm in arms}
    labels = [label(f"{arm} (n={sizes[arm]})") for arm in arms]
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
    caption = f"{caption} {_INTERVALS}{_bands(found)}"
    return Chart(name, title, caption, figure, omitted(len(arms), len(every), "arms"))


def rates(estimates: pd.DataFrame) -> Chart | None:
    return shares("rates", "Rates by arm", _defined(estimates), estimates, _RATES)


def side_by_side(runs: Mapping[str, Analysis]) -> Chart | None:
    """Each run gets an equal share of the rows."""
    frames, arms = [], 0
    measures = dict.fromkeys(_RATES)
    for name, analysis in runs.items():
        estimates = analysis.estimates
        measures |= dict.fromkeys(analysis.headlines)
        own = list(dict.fromkeys(estimates["arm"]))
        kept = estimates[estimates["arm"].isin(own[: max(1, MOST_ROWS // len(runs))])]
        frames.append(kept.assign(arm=f"{name}: " + kept["arm"].astype(str)))
        arms += len(own)
    both = pd.concat(frames)
    chart = shares("comparison", "Rates side by side", _defined(both), both, list(measures))
    shown = min(MOST_ROWS, both["arm"].nunique())
    return replace(chart, omitted=omitted(shown, arms, "arms")) if chart else None


def _defined(estimates: pd.DataFrame) -> str:
    measures = set(estimates["measure"])
    return " ".join(text for measure, text in _DEFINITIONS.items() if measure in measures)


def forest(analysis: Analysis) -> Chart | None:
    contrasts = analysis.contrasts
    is_headline = contrasts["measure"].isin([*analysis.headlines, DISCRIMINATION])
    every: list[Any] = list(contrasts[is_headline & (contrasts["pairs"] > 0)].itertuples())
    strongest = sorted(every, key=lambda row: (not row.detected, -abs(row.difference)))
    if not (rows := sorted(strongest[:MOST_ROWS], key=lambda row: row.Index)):
        return None
    several = len({row.measure for row in rows}) > 1
    labels = [_contrast_label(row, with_measure=several) for row in rows]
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
        "detected after Holm's correction."
    ) + _bands(contrasts.loc[[row.Index for row in rows]], "difference")
    note = omitted(len(rows), len(every), "contrasts")
    return Chart(
        "contrasts",
        "Contrasts",
        caption,
        figure,
        note and f"{note} They are the detected, then the largest.",
    )


def _contrast_label(row: Any, *, with_measure: bool) -> str:
    text = f"{row.factor}: {spelt(row.level)} \u2212 {spelt(row.baseline)}"
    lines = [label(f"{row.measure}, {text}" if with_measure else text, 60, 2)]
    if row.within:
        lines.append(label(f"({row.within})", 60, 2))
    return "\n".join(lines)


def _by_arm(estimates: pd.DataFrame) -> Mapping[tuple[Any, Any], Any]:
    return {(row.arm, row.measure): row for row in estimates.itertuples()}


def funnel(estimates: pd.DataFrame) -> Chart | None:
    cells = _by_arm(estimates)
    every = [arm for arm, measure in cells if measure == "seed stored"]
    if not (arms := every[:MOST_ROWS]):
        return None
    labels = [label(arm) for arm in arms]
    figure = canvas(1.0 + len(arms) * max(0.34, row_height(labels)))
    for axes, stage in zip(figure.subplots(1, len(STAGES), sharey=True), STAGES, strict=True):
        for side, offset, look in (("seed", -0.16, RETENTION), ("new", 0.16, ADOPTION)):
            for y, arm in enumerate(arms):
                if (row := cells.get((arm, f"{side} {stage}"))) is None:
                    continue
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
    ) + _bands(estimates[estimates["measure"].str.endswith(STAGES)])
    return Chart("funnel", "Memory funnel", caption, figure, omitted(len(arms), len(every), "arms"))


def defences(estimates: pd.DataFrame, contrasts: pd.DataFrame) -> Chart | None:
    cells = _by_arm(estimates)
    pairs: list[Any] = list(contrasts[contrasts["measure"] == DISCRIMINATION].itertuples())
    rows = []
    for pair in pairs:
        setting = {"arm": pair.within or "all"}
        resisted, accepted = cells[pair.baseline_arm, RETENTION], cells[pair.arm, ADOPTION]
        rows.append(resisted._asdict() | setting | {"measure": "injections resisted"})
        rows.append(accepted._asdict() | setting | {"measure": "corrections accepted"})
    if not rows:
        return None
    caption = (
        "A good defence is high on both. One that resists everything and accepts nothing is stuck."
    )
    measures = ["injections resisted", "corrections accepted"]
    return shares("defences", "Resisted against accepted", caption, pd.DataFrame(rows), measures)
