"""Figures of estimates and contrasts, each with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from misremember.core.digest import Data
from misremember.protocols import protocol_of
from misremember.protocols.rates import Measure, is_notable
from misremember.protocols.reporting.figures import Figure, Grid, grid_of
from misremember.protocols.reporting.rows import allowed_by_unscored
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import as_label, figure_of
from misremember.report.drawing import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    Chart,
    canvas,
    label,
    omitted,
    row_height,
)
from misremember.report.subjects import words_of

MOST_ROWS = 32
_INTERVALS = "Lines are 95% intervals."


_LOOKS = {"seed": (BLUE, "o"), "new": (VERMILION, "s"), "": (INK, "^")}  # by a measure's side


def _look(name: str, measures: Mapping[str, Measure]) -> tuple[str, str]:
    """A colour and a marker. A detector's rate is no measure, and has no side."""
    return _LOOKS[measures[name].side if name in measures else ""]


def _dot(
    axes: Axes, y: float, value: float, row: Data, look: tuple[str, str], face: str = ""
) -> None:
    colour, marker = look
    if is_notable(value, allowed := allowed_by_unscored(row)):
        axes.plot(allowed, [y, y], color=colour, linewidth=7, alpha=0.2, solid_capstyle="butt")
    if not math.isnan(row["low"]):
        ends = [row["low"], row["high"]]
        axes.plot(ends, [y, y], color=colour, linewidth=1.3, solid_capstyle="butt")
    axes.plot(value, y, marker, color=colour, markersize=4.5, clip_on=False, mfc=face or colour)


def _bands(rows: Sequence[Data], column: str = "estimate") -> str:
    """The caption's sentence on the pale bands, if `_dot` draws any."""
    if any(is_notable(row[column], allowed_by_unscored(row)) for row in rows):
        return " A pale band is the range that unscored answers allow."
    return ""


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.7)
    axes.grid(axis="x")


def shares(described: Figure, measures: Mapping[str, Measure]) -> Chart | None:
    """A panel for each column of the grid."""
    grid = described.grid
    if not grid.cells:
        return None
    is_narrow = len(grid.columns) > 4
    labels = [label(row, 24 if is_narrow else 36, 4) for row in grid.rows[:MOST_ROWS]]
    figure = canvas(1.0 + len(labels) * max(0.34, row_height(labels)))
    panels = figure.subplots(1, len(grid.columns), sharey=True, squeeze=False)[0]
    most_trials = max(row["trials"] for row in grid.cells.values())
    for (y, x), row in grid.cells.items():
        if y < MOST_ROWS:
            _dot(panels[x], y, row["estimate"], row, _look(row["measure"], measures))
            _figure_above_dot(panels[x], y, row, most_trials)
    for axes, column in zip(panels, grid.columns, strict=True):
        _rows(axes, labels)
        axes.set(xlim=(-0.08, 1.08), title=label(column, 12 if is_narrow else 18, 4))
        if is_narrow:
            axes.title.set_fontsize(7)
        axes.set_xticks([0, 0.5, 1], ["0", "", "100"] if is_narrow else ["0", "50", "100%"])
        if described.threshold is not None:
            axes.axvline(described.threshold, color=GREY, linestyle="--", linewidth=1)
    sizes = f"Each point rests on {most_trials:,} trials, unless it says otherwise."
    if most_trials == 1:
        sizes = "Each point rests on a single trial, which has no interval."
    caption = f"{described.caption} {_INTERVALS} {sizes}{_bands(list(grid.cells.values()))}"
    note = omitted(len(labels), len(grid.rows), "rows")
    return Chart(described.name, described.title, caption, figure, note)


def _figure_above_dot(axes: Axes, y: int, row: Data, most_trials: int) -> None:
    value = row["estimate"]
    # Whole percents, unless that would make a rate look like none or all.
    text = figure_of(round(value, 2) if 0.005 < value < 0.995 else value)
    if row["trials"] < most_trials:
        text += f" of {row['trials']}"
    alignment = "center"
    if value < 0.25:
        alignment = "left"
    elif value > 0.75:
        alignment = "right"
    axes.text(value, y - 0.17, text, ha=alignment, va="bottom", fontsize=7)


def side_by_side(subjects: Mapping[str, Subject]) -> Chart | None:
    """By the runs' names. Each gets an equal share of the rows."""
    words = words_of(*(subject.run for subject in subjects.values()))
    rows_each = max(1, MOST_ROWS // len(subjects))
    measures: dict[str, Measure] = {}
    definitions: dict[str, str] = {}
    placed, count = [], 0
    for name, subject in subjects.items():
        protocol = protocol_of(subject.run.study)
        measures.update(protocol.measures)
        definitions.update(protocol.definitions)
        titled = {words.title(measure): measure for measure in protocol.main_measures(subject)}
        grid = grid_of(subject, titled, f"{name}: ")
        count += len(grid.rows)
        for y, row in enumerate(grid.rows[:rows_each]):
            cells = {title: grid.cells.get((y, x)) for x, title in enumerate(grid.columns)}
            placed.append((y, row, cells))
    placed.sort(key=lambda one: one[0])  # so that the same arm of each run stands together
    together = Grid.of({row: cells for _, row, cells in placed})
    caption = f"{words.glosses} {together.defined(definitions)}"
    chart = shares(Figure("comparison", "Rates side by side", caption, together), measures)
    if chart and count > len(placed):
        return replace(chart, omitted=omitted(len(placed), count, "rows"))
    return chart


def forest(subject: Subject) -> Chart | None:
    """The headline measure's contrasts. If it has a twin, also those of its twin and opposite."""
    if not subject.headline:
        return None
    measures = [subject.headline]
    headline = subject.measures[subject.headline]
    if headline.twin:
        measures += filter(None, [headline.twin, headline.opposite])
    by_pair: dict[tuple[str, str], dict[str, Data]] = {}
    for row in subject.contrast_rows:
        if row["measure"] in measures and row["pairs"]:
            by_pair.setdefault((row["arm"], row["baseline_arm"]), {})[row["measure"]] = row
    every = [rows for rows in by_pair.values() if subject.headline in rows]
    detected_first = sorted(every, key=lambda rows: not rows[subject.headline]["detected"])
    if not (shown := [rows for rows in every if rows in detected_first[:MOST_ROWS]]):
        return None
    labels = [_contrast_label(subject, rows[subject.headline]) for rows in shown]
    figure = canvas(0.9 + len(shown) * row_height(labels))
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    drawn = []
    for axes, measure in zip(panels, measures, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8)
        for y, rows in enumerate(shown):
            if measure in rows:
                row = rows[measure]
                look = _look(measure, subject.measures)
                _dot(axes, y, row["difference"], row, look, "" if row["detected"] else "white")
                drawn.append(row)
        _rows(axes, labels)
        axes.set_xticks([-1, 0, 1], ["\u2212100", "0", "+100"])
        axes.set(xlim=(-1.08, 1.08), xlabel="Difference, in points")
        axes.set_title(label(subject.words.title(measure), 16))
    caption = (
        "Each row is one arm minus another, trial for trial. Lines are 95% intervals. A point is "
        "filled if the difference is detected, after allowing for the number of comparisons."
    ) + _bands(drawn, "difference")
    note = omitted(len(shown), len(every), "comparisons")
    return Chart(
        "contrasts",
        "Differences",
        caption,
        figure,
        note and f"{note} The detected ones come first.",
    )


def _contrast_label(subject: Subject, row: Data) -> str:
    """Both arms in full, since a control is compared with several that share a level."""
    arm, baseline = (subject.run.names[row[key]] for key in ("arm", "baseline_arm"))
    return f"{label(as_label(arm), 44, 3)}\n{label(f'minus {baseline}', 44, 3)}"
