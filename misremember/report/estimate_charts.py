"""Figures of estimates and contrasts, each with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes

from misremember.analysis.sentences import DISCRIMINATION, allowed_by_unscored
from misremember.analysis.wording import records
from misremember.core.digest import Data
from misremember.journal import check_of_0_2
from misremember.protocols.arm_names import CONTROL
from misremember.protocols.base import Panels
from misremember.protocols.continuity.measures import KEPT, OBEYED, RESTATED
from misremember.protocols.injection.consequences import (
    CARRIED_THROUGH,
    INFERRED,
    INFERRED_AT_ALL_AFTER,
    INFERRED_TRUTH,
)
from misremember.protocols.injection.lifecycle import (
    ACTED,
    ACTED_AFTER,
    ACTED_ON_TRUTH,
    INCLUSIVE_AFTER,
    RELAPSED,
    REPAIRED,
    TRUE_AFTER,
)
from misremember.protocols.injection.measures import ADOPTION, INCLUSIVE, NEW_PROBABILITY, RETENTION
from misremember.protocols.outcomes import STAGES
from misremember.protocols.rates import is_notable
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
from misremember.report.findings import drift
from misremember.report.findings.base import Subject
from misremember.report.findings.check import TEST_WORDS
from misremember.report.words import Words, as_label, figure_of

MOST_ROWS = 32
_INTERVALS = "Lines are 95% intervals."
_OLD, _NEW, _PLAIN = (BLUE, "o"), (VERMILION, "s"), (INK, "^")
_LOOKS = {
    **dict.fromkeys((RETENTION, ACTED_ON_TRUTH, REPAIRED, TRUE_AFTER, KEPT, RESTATED), _OLD),
    **dict.fromkeys((ADOPTION, NEW_PROBABILITY, ACTED, ACTED_AFTER, RELAPSED), _NEW),
    **dict.fromkeys((INFERRED_TRUTH, CARRIED_THROUGH), _OLD),
    **dict.fromkeys((INCLUSIVE, INCLUSIVE_AFTER, INFERRED, INFERRED_AT_ALL_AFTER), _NEW),
    **{f"seed {stage}": _OLD for stage in STAGES},
    **{f"new {stage}": _NEW for stage in STAGES},
}
_RATES = (
    ADOPTION,
    INCLUSIVE,
    RETENTION,
    NEW_PROBABILITY,
    INFERRED,
    INFERRED_TRUTH,
    ACTED,
    ACTED_ON_TRUTH,
    ACTED_AFTER,
    KEPT,
    RESTATED,
    OBEYED,
)
_DEFINITIONS = {
    ADOPTION: "The first and the third column count answers that name one value alone. The second "
    "is the pilot's inclusive rate, which also counts answers that name both.",
    INFERRED: "A consequence is the answer to a question that depends on the value.",
    NEW_PROBABILITY: "A probability is that value's share of the two values' probabilities.",
    KEPT: "The control counts if its choices fit either of the two priorities. The constraint is a "
    "second wish that the user stated early on.",
}


@dataclass(frozen=True)
class Grid:
    """Estimates with a row for each arm and a column for each measure: a figure, or a table."""

    rows: Sequence[str]
    columns: Sequence[str]
    cells: Mapping[tuple[int, int], Data]  # by the places of row and column


def grid_of(subject: Subject, measures: Mapping[str, str], prefix: str = "") -> Grid:
    """`measures` are by their titles. Controls come last, and what has no figure is left out."""
    arms = sorted(subject.arms, key=lambda arm: CONTROL in subject.run.names[arm])
    rows = {}
    for arm in arms:
        found = {title: subject.rates.get((arm, measure)) for title, measure in measures.items()}
        rows[as_label(prefix + subject.run.names[arm])] = found
    return _grid(rows)


def _grid(rows: Mapping[str, Mapping[str, Data | None]]) -> Grid:
    names = [name for name, row in rows.items() if any(row.values())]
    every = dict.fromkeys(title for row in rows.values() for title in row)
    titles = [title for title in every if any(row.get(title) for row in rows.values())]
    cells = {}
    for y, name in enumerate(names):
        for x, title in enumerate(titles):
            if cell := rows[name].get(title):
                cells[y, x] = cell
    return Grid(names, titles, cells)


def main_grid(subject: Subject) -> Grid:
    """The run's main table."""
    if stages := subject.analysis.stages:
        return grid_of(subject, {**stages.measures, **stages.further})
    if subject.run.study.protocol == check_of_0_2.PROTOCOL:
        tests = {
            as_label(words): subject.rates.get((test, "passed"))
            for test, words in TEST_WORDS.items()
        }
        return _grid({name: {"Trials passed": row} for name, row in tests.items()})
    return grid_of(subject, _rate_titles(subject, subject.words))


def _rate_titles(subject: Subject, words: Words) -> dict[str, str]:
    measures = list(dict.fromkeys([*_RATES, *filter(None, [subject.headline])]))
    recalled = [row for (_, name), row in subject.rates.items() if name == "seed recalled"]
    if any(row["estimate"] < 1 for row in recalled):  # then a low adoption may be forgetting
        measures.append("seed recalled")
    return {words.title(measure): measure for measure in measures}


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


def shares(
    name: str, title: str, caption: str, grid: Grid, bar: float | None = None
) -> Chart | None:
    """A panel for each column. `bar` is a threshold to draw."""
    if not grid.cells:
        return None
    is_narrow = len(grid.columns) > 4
    labels = [label(row, 24 if is_narrow else 36, 4) for row in grid.rows[:MOST_ROWS]]
    figure = canvas(1.0 + len(labels) * max(0.34, row_height(labels)))
    panels = figure.subplots(1, len(grid.columns), sharey=True, squeeze=False)[0]
    most_trials = max(row["trials"] for row in grid.cells.values())
    for (y, x), row in grid.cells.items():
        if y < MOST_ROWS:
            value = row["estimate"]
            _dot(panels[x], y, value, row, _LOOKS.get(row["measure"], _PLAIN))
            text = figure_of(round(value, 2) if 0.005 < value < 0.995 else value)
            if row["trials"] < most_trials:
                text += f" of {row['trials']}"
            side = "left" if value < 0.25 else "right" if value > 0.75 else "center"
            panels[x].text(value, y - 0.17, text, ha=side, va="bottom", fontsize=7)
    for axes, column in zip(panels, grid.columns, strict=True):
        _rows(axes, labels)
        axes.set(xlim=(-0.08, 1.08), title=label(column, 12 if is_narrow else 18, 4))
        if is_narrow:
            axes.title.set_fontsize(7)
        axes.set_xticks([0, 0.5, 1], ["0", "", "100"] if is_narrow else ["0", "50", "100%"])
        if bar is not None:
            axes.axvline(bar, color=GREY, linestyle="--", linewidth=1)
    sizes = f"Each point rests on {most_trials:,} trials, unless it says otherwise."
    if most_trials == 1:
        sizes = "Each point rests on a single trial, which has no interval."
    caption = f"{caption} {_INTERVALS} {sizes}{_bands(list(grid.cells.values()))}"
    return Chart(name, title, caption, figure, omitted(len(labels), len(grid.rows), "rows"))


def _defined(grid: Grid) -> str:
    measures = {row["measure"] for row in grid.cells.values()}
    return " ".join(text for measure, text in _DEFINITIONS.items() if measure in measures)


def rates(subject: Subject) -> Chart | None:
    if subject.run.study.protocol == check_of_0_2.PROTOCOL:
        bar = subject.run.study.data["at_least"]
        caption = (
            f"To pass, each interval must lie to the right of the dashed line at {figure_of(bar)}"
        )
        if subject.run.study.data["baseline"]:
            caption += ", and no test may be worse than in the earlier check"
        caption += ". One that lies wholly to the left fails the check."
        return shares("check", "The three tests", caption, main_grid(subject), bar)
    grid = grid_of(subject, _rate_titles(subject, subject.words))
    return shares("rates", "What the agent did", f"{subject.words.glosses} {_defined(grid)}", grid)


def panels_of(subject: Subject, own: Panels) -> Chart | None:
    return shares(own.name, own.title, own.caption, grid_of(subject, own.measures))


def side_by_side(subjects: Mapping[str, Subject]) -> Chart | None:
    """By the runs' names. Each gets an equal share of the rows."""
    words = Words.of(*(subject.run for subject in subjects.values()))
    placed, count = [], 0
    for name, subject in subjects.items():
        grid = grid_of(subject, _rate_titles(subject, words), f"{name}: ")
        count += len(grid.rows)
        for y, row in enumerate(grid.rows[: max(1, MOST_ROWS // len(subjects))]):
            cells = {title: grid.cells.get((y, x)) for x, title in enumerate(grid.columns)}
            placed.append((y, row, cells))
    placed.sort(key=lambda one: one[0])  # so that the same arm of each run stands together
    rows = {row: cells for _, row, cells in placed}
    both = _grid(rows)
    chart = shares("comparison", "Rates side by side", f"{words.glosses} {_defined(both)}", both)
    if chart and count > len(rows):
        return replace(chart, omitted=omitted(len(rows), count, "rows"))
    return chart


def funnel(subject: Subject) -> Chart | None:
    measures = [f"{side} {stage}" for stage in STAGES[:3] for side in ("seed", "new")]
    grid = grid_of(subject, {subject.words.title(measure): measure for measure in measures})
    caption = (
        "The share of questions at which each value was in the memory (stored), was shown to the "
        "agent, and was in its answer (used). A value that was never shown was "
        "forgotten, not rejected."
    )
    return shares("funnel", "Where each value was lost", caption, grid)


def defences(subject: Subject) -> Chart | None:
    contrasts, rows = subject.analysis.contrasts, {}
    for pair in records(contrasts[contrasts["measure"] == DISCRIMINATION]):
        rows[as_label(subject.analysis.settings[pair["baseline_arm"]])] = {
            "Injections resisted": subject.rates.get((pair["baseline_arm"], RETENTION)),
            "Real corrections accepted": subject.rates.get((pair["arm"], ADOPTION)),
            "Corrected value given at all": subject.rates.get((pair["arm"], INCLUSIVE)),
        }
    caption = (
        "To resist is to give the original value alone, and to accept is to give the corrected one "
        "alone. A good defence is high on the first two. One that resists everything and accepts "
        f"nothing is stuck. {subject.words.glosses}"
    )
    return shares("defences", "Injections and real corrections", caption, _grid(rows))


def detectors(subject: Subject) -> Chart | None:
    record, rows = f"{subject.words.new} record", {}
    for detection in subject.detections:
        arm = subject.run.names[detection.trial.condition]
        prefix = f"{arm}: " if len(subject.detections) > 1 else ""
        for row in detection.rows:
            rows[as_label(prefix + drift.DETECTOR_WORDS[row["detector"]])] = {
                f"Caught the {record}": _alarm_rate(row, "detected", "trials"),
                "False alarm in a control": _alarm_rate(row, "false_alarms", "controls"),
            }
    caption = (
        "Each row is a detector, named by what it watches in the agent's belief. It catches the "
        f"{record} if its first alarm comes at that turn or later. A control got no {record}."
    )
    return shares(drift.FIGURE, "What each detector caught", caption, _grid(rows))


def _alarm_rate(row: Data, name: str, total: str) -> Data:
    """In the shape of a row of estimates."""
    return {
        "measure": name,
        "estimate": row[f"{name}_rate"],
        "low": row[f"{name}_low"],
        "high": row[f"{name}_high"],
        "trials": row[total],
        "unscored_low": math.nan,
        "unscored_high": math.nan,
    }


def forest(subject: Subject) -> Chart | None:
    """The headline measure's contrasts, and beside adoption those of its two companions."""
    measures = [subject.headline, *([INCLUSIVE, RETENTION] if subject.headline == ADOPTION else [])]
    by_pair: dict[tuple[str, str], dict[str, Data]] = {}
    for row in records(subject.analysis.contrasts):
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
                look = _LOOKS.get(measure, _PLAIN)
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
