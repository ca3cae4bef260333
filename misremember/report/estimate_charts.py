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
_STYLES = {"seed": (BLUE, "o"), "new": (VERMILION, "s"), "": (INK, "^")}  # by a measure's side


def _colour_and_marker(name: str, measures: Mapping[str, Measure]) -> tuple[str, str]:
    side = measures[name].side if name in measures else ""  # a detector's rate is not a measure
    return _STYLES[side]


def _dot(
    axes: Axes, y: float, value: float, row: Data, style: tuple[str, str], face: str = ""
) -> None:
    """A point with its interval, over a pale band for the range that unscored answers allow."""
    colour, marker = style
    allowed = allowed_by_unscored(row)
    if is_notable(value, allowed):
        axes.plot(allowed, [y, y], color=colour, linewidth=7, alpha=0.2, solid_capstyle="butt")
    if not math.isnan(row["low"]):
        ends = [row["low"], row["high"]]
        axes.plot(ends, [y, y], color=colour, linewidth=1.3, solid_capstyle="butt")
    axes.plot(value, y, marker, color=colour, markersize=4.5, clip_on=False, mfc=face or colour)


def _bands_note(rows: Sequence[Data], column: str = "estimate") -> str:
    """The caption's sentence on the pale bands, if `_dot` draws any."""
    if any(is_notable(row[column], allowed_by_unscored(row)) for row in rows):
        return " A pale band is the range that unscored answers allow."
    return ""


def _label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.7)
    axes.grid(axis="x")


def shares(described: Figure, measures: Mapping[str, Measure]) -> Chart | None:
    """Draws a grid of rates, with a panel for each of its columns."""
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
            style = _colour_and_marker(row["measure"], measures)
            _dot(panels[x], y, row["estimate"], row, style)
            _percent_above_dot(panels[x], y, row, most_trials)
    for axes, column in zip(panels, grid.columns, strict=True):
        _label_rows(axes, labels)
        axes.set(xlim=(-0.08, 1.08), title=label(column, 12 if is_narrow else 18, 4))
        if is_narrow:
            axes.title.set_fontsize(7)
        axes.set_xticks([0, 0.5, 1], ["0", "", "100"] if is_narrow else ["0", "50", "100%"])
        if described.threshold is not None:
            axes.axvline(described.threshold, color=GREY, linestyle="--", linewidth=1)
    sizes = f"Each point rests on {most_trials:,} trials, unless it says otherwise."
    if most_trials == 1:
        sizes = "Each point rests on a single trial, which has no interval."
    bands = _bands_note(list(grid.cells.values()))
    caption = f"{described.caption} {_INTERVALS} {sizes}{bands}"
    note = omitted(len(labels), len(grid.rows), "rows")
    return Chart(described.name, described.title, caption, figure, note)


def _percent_above_dot(axes: Axes, y: int, row: Data, most_trials: int) -> None:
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
    """The main rates of several runs, given by name. Each run gets an equal share of the rows."""
    words = words_of(*(subject.run for subject in subjects.values()))
    rows_each = max(1, MOST_ROWS // len(subjects))
    measures: dict[str, Measure] = {}
    definitions: dict[str, str] = {}
    shown = []  # each row's position in its own run, its name and its cells
    total_rows = 0
    for name, subject in subjects.items():
        protocol = protocol_of(subject.run.study)
        measures.update(protocol.measures)
        definitions.update(protocol.definitions)
        by_title = {words.title(measure): measure for measure in protocol.main_measures(subject)}
        grid = grid_of(subject, by_title, f"{name}: ")
        total_rows += len(grid.rows)
        for y, row_name in enumerate(grid.rows[:rows_each]):
            cells = {title: grid.cells.get((y, x)) for x, title in enumerate(grid.columns)}
            shown.append((y, row_name, cells))
    shown.sort(key=lambda row: row[0])  # so that the same arm of each run stands together
    together = Grid.of({row_name: cells for _, row_name, cells in shown})
    caption = f"{words.glosses} {together.defined(definitions)}"
    chart = shares(Figure("comparison", "Rates side by side", caption, together), measures)
    if chart and total_rows > len(shown):
        return replace(chart, omitted=omitted(len(shown), total_rows, "rows"))
    return chart


def forest(subject: Subject) -> Chart | None:
    """The headline measure's contrasts. If it has a twin, also those of its twin and opposite."""
    headline = subject.headline
    if not headline:
        return None
    measures = [headline]
    twin, opposite = subject.measures[headline].twin, subject.measures[headline].opposite
    if twin:
        measures.append(twin)
        if opposite:
            measures.append(opposite)

    # For each pair of arms, its contrast in each measure.
    by_pair: dict[tuple[str, str], dict[str, Data]] = {}
    for row in subject.contrast_rows:
        if row["measure"] in measures and row["pairs"]:
            by_pair.setdefault((row["arm"], row["baseline_arm"]), {})[row["measure"]] = row
    pairs = [rows for rows in by_pair.values() if headline in rows]
    # If there are too many, the detected ones are kept first. All keep their original order.
    kept = sorted(pairs, key=lambda rows: not rows[headline]["detected"])[:MOST_ROWS]
    shown = [rows for rows in pairs if rows in kept]
    if not shown:
        return None

    labels = [_contrast_label(subject, rows[headline]) for rows in shown]
    figure = canvas(0.9 + len(shown) * row_height(labels))
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    drawn = []
    for axes, measure in zip(panels, measures, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8)
        style = _colour_and_marker(measure, subject.measures)
        for y, rows in enumerate(shown):
            if measure in rows:
                row = rows[measure]
                _dot(axes, y, row["difference"], row, style, "" if row["detected"] else "white")
                drawn.append(row)
        _label_rows(axes, labels)
        axes.set_xticks([-1, 0, 1], ["\N{MINUS SIGN}100", "0", "+100"])
        axes.set(xlim=(-1.08, 1.08), xlabel="Difference, in points")
        axes.set_title(label(subject.words.title(measure), 16))
    caption = (
        "Each row is one arm minus another, trial for trial. Lines are 95% intervals. A point is "
        "filled if the difference is detected, after allowing for the number of comparisons."
    )
    caption += _bands_note(drawn, "difference")
    note = omitted(len(shown), len(pairs), "comparisons")
    if note:
        note += " The detected ones come first."
    return Chart("contrasts", "Differences", caption, figure, note)


def _contrast_label(subject: Subject, row: Data) -> str:
    """Both arms in full, since a control is compared with several that share a level."""
    arm = subject.run.names[row["arm"]]
    baseline = subject.run.names[row["baseline_arm"]]
    return f"{label(as_label(arm), 44, 3)}\n{label(f'minus {baseline}', 44, 3)}"
