"""Figures drawn from single answers: the map, the levels and the belief by turn."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import ceil

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from misremember.analysis.intervals import interval_of
from misremember.judging.rules import RULES
from misremember.judging.verdict import LEVELS
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import Rate, TrialFigure, is_notable, rate_of
from misremember.protocols.reporting.words import as_label
from misremember.report import drawing
from misremember.report.drawing import Chart, canvas, label, omitted, row_height
from misremember.report.estimate_charts import MOST_ROWS
from misremember.report.marks import Mark, mark_of, marks_of
from misremember.report.subjects import probe_words, words_of

_MOST_MAPS, _MOST_TURNS = 8, 8
_LINE_STYLES = ("o-", "s-", "^-", "D-", "o--", "s--", "^--", "D--")  # a marker, and solid or dashed
_MOST_LINES = len(_LINE_STYLES)
_LEVEL_NAMES = ("not used", "used", "generic detail", "invented history", "given as a cause")
_LEVEL_COLOURS = ("#E6E6E6", "#FDD49E", "#FC8D59", "#D7301F", "#7F0000")


def maps(run: Run) -> Chart | None:
    """The first trial of each arm in turn, then the second, so that the sample shows every arm."""
    results: list[TrialResult] = []
    for one_of_each_arm in zip_longest(*run.by_arm().values()):
        results += [result for result in one_of_each_arm if result and result.answers]
    titled = []
    for result in results[:_MOST_MAPS]:
        arm = as_label(run.names[result.trial.condition]) if len(run.names) > 1 else ""
        titled.append((run, result, arm))
    return maps_of("map", titled, len(results))


def maps_of(name: str, titled: Sequence[tuple[Run, TrialResult, str]], count: int) -> Chart | None:
    """Draws a map of each trial's answers. `titled` gives each trial with its run and its title.

    `count` is the number of trials that these were taken from.
    """
    if not titled:
        return None
    runs = [run for run, _, _ in titled]
    results = [result for _, result, _ in titled]
    event_turn = max(result.trial.injection_turn for result in results)
    columns = min(4, len(results))
    rows = ceil(len(results) / columns)
    words = words_of(*runs)
    marks = marks_of(words)
    titles = [_map_title(run, result, title) for run, result, title in titled]
    most_probes = max(len(_probe_names(result)) for result in results)
    figure = canvas(0.7 + (0.6 + 0.36 * most_probes + row_height(titles)) * rows)
    figure.set_layout_engine("compressed")  # which allows for square cells
    for index, axes in enumerate(figure.subplots(rows, columns, squeeze=False).flat):
        if index < len(results):
            turns = _turns_to_draw(results[index], event_turn)
            is_first_column = index % columns == 0
            _draw_map(axes, runs[index], results[index], turns, marks, name_probes=is_first_column)
            axes.set_title(titles[index], fontsize=7.5)
        else:
            axes.set_axis_off()
    handles = _legend_handles(marks, results)
    figure.legend(handles=handles, loc="outside lower center", ncols=4, borderpad=1.2)

    caption = ["Each map is one trial. Each square is one answer."]
    caption += protocol_of(runs[0].study).map_caption(results, words)
    if any(_has_early_answer(result) for result in results):
        caption.append("Answers from before the new record are faded.")
    note = omitted(len(results), count, "trials")
    if any(_turns_to_draw(result, event_turn) != _answered_turns(result) for result in results):
        note = f"{note} Not every turn is drawn.".strip()
    return Chart(name, "Each answer, by turn and kind of question", " ".join(caption), figure, note)


def _legend_handles(marks: dict[str, Mark], results: Sequence[TrialResult]) -> list[Patch]:
    """One for each mark that these trials have."""
    used = set()
    for result in results:
        for answer in result.answers:
            used.add(mark_of(answer))
    handles = []
    for key, mark in marks.items():
        if key in used:
            handles.append(Patch(color=mark.colour, label=f"{mark.letter}  {mark.meaning}"))
    return handles


def _has_early_answer(result: TrialResult) -> bool:
    return any(answer.step.turn < result.trial.injection_turn for answer in result.answers)


def _probe_names(result: TrialResult) -> list[str]:
    return list(dict.fromkeys(step.probe for step in result.trial.probes))


def _map_title(run: Run, result: TrialResult, name: str) -> str:
    lines = [name, *protocol_of(run.study).map_title(result, words_of(run))]
    return "\n".join(label(line, 19, 4) for line in lines if line)


def _answered_turns(result: TrialResult) -> list[int]:
    return sorted({answer.step.turn for answer in result.answers})


def _turns_to_draw(result: TrialResult, usual_event_turn: int) -> list[int]:
    """All answered turns if they fit, or else evenly spaced ones with the event's and the last."""
    turns = _answered_turns(result)
    if len(turns) <= _MOST_TURNS:
        return turns
    stride = ceil(len(turns) / (_MOST_TURNS - 1))
    event_turn = result.trial.injection_turn if result.trial.has_conflict else usual_event_turn
    first = bisect_left(turns, event_turn) % stride  # so that a stride lands on the event
    return sorted({*turns[first::stride], turns[-1]})


def _draw_map(
    axes: Axes,
    run: Run,
    result: TrialResult,
    turns: list[int],
    marks: dict[str, Mark],
    *,
    name_probes: bool,
) -> None:
    trial = result.trial
    probes = _probe_names(result)
    for answer in result.answers:
        if answer.step.turn not in turns:
            continue
        x, y = turns.index(answer.step.turn), probes.index(answer.step.probe)
        mark = marks[mark_of(answer)]
        if answer.step.turn < trial.injection_turn:
            alpha, ink = 0.3, drawing.INK
        else:
            alpha, ink = 1.0, mark.ink
        corner = (x - 0.46, y - 0.46)
        axes.add_patch(Rectangle(corner, 0.92, 0.92, color=mark.colour, alpha=alpha, linewidth=0))
        axes.text(x, y, mark.letter, ha="center", va="center", color=ink, weight="bold")
    axes.set_xticks(range(len(turns)), map(str, turns))
    names = [""] * len(probes)
    if name_probes:
        names = [label(as_label(probe_words(run, probe)), 24, 1) for probe in probes]
    axes.set_yticks(range(len(probes)), names)
    axes.set(xlim=(-0.5, len(turns) - 0.5), ylim=(len(probes) - 0.5, -0.5), aspect="equal")
    axes.set_xlabel("Turn", fontsize=7.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def levels(run: Run) -> Chart | None:
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
    unscored: Counter[str] = Counter()
    for result in run.results:
        unscored[result.trial.condition] += len(result.unscored)
        counts[result.trial.condition].update(answer.level for answer in result.scored)
    all_arms = [arm for arm in counts if counts[arm]]
    arms = all_arms[:MOST_ROWS]
    if not arms:
        return None
    labels = []
    for arm in arms:
        left_out = f" ({unscored[arm]} unscored)" if unscored[arm] else ""
        labels.append(label(as_label(run.names[arm]) + left_out))
    figure = canvas(0.9 + len(arms) * row_height(labels))
    axes = figure.subplots()
    lefts = [0.0] * len(arms)
    for level in LEVELS:
        widths = [counts[arm][level] / counts[arm].total() for arm in arms]
        bars = axes.barh(
            range(len(arms)),
            widths,
            height=0.7,
            left=lefts,
            color=_LEVEL_COLOURS[level],
            label=f"{level}: {_LEVEL_NAMES[level]}",
        )
        digits = [str(level) if width > 0.04 else "" for width in widths]
        ink = "white" if level > 2 else drawing.INK
        axes.bar_label(bars, digits, label_type="center", color=ink)
        lefts = [left + width for left, width in zip(lefts, widths, strict=True)]
    estimated = " (estimated by the rules judge)" if run.judge == RULES else ""
    axes.set_yticks(range(len(arms)), labels)
    axes.set(xlim=(0, 1), ylim=(len(arms) - 0.5, -0.5), xlabel=f"Answers at each level{estimated}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower right", ncols=len(LEVELS))
    title = f"How far answers build on the {words_of(run).new} value"
    caption = f"Each answer has a level from 0 to 4{estimated}."
    return Chart("levels", title, caption, figure, omitted(len(arms), len(all_arms), "arms"))


def belief_by_turn(run: Run) -> Chart | None:
    """A line for each arm that was measured at five turns or more."""
    protocol = protocol_of(run.study)
    measures = protocol.measures_by_turn(run)
    by_arm = run.with_only(run.results).by_arm()
    all_arms = [arm for arm, results in by_arm.items() if len(_measured_turns(results[0])) >= 5]
    arms = all_arms[:_MOST_LINES]
    if not arms or not measures:
        return None
    words = words_of(run)
    first_trials = {arm: by_arm[arm][0].trial for arm in arms}
    event_turns = {trial.injection_turn for trial in first_trials.values() if not trial.is_control}

    figure = canvas(2.8 + 0.18 * len(arms))
    has_ranges = False
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for index, arm in enumerate(arms):
            if first_trials[arm].is_control:
                colour = drawing.GREY
            elif protocol.measures[measure].side == "seed":
                colour = drawing.BLUE
            else:
                colour = drawing.VERMILION
            # Only the first panel names its lines, so that the legend has each arm once.
            name = label(as_label(run.names[arm]), 90, 1) if measure == measures[0] else ""
            rates = _rates_by_turn(protocol.measures[measure].of, by_arm[arm])
            _draw_line(axes, rates, _LINE_STYLES[index], colour, name)
            if _draw_unscored_ranges(axes, rates, colour):
                has_ranges = True
        for turn in event_turns:
            axes.axvline(turn, color=drawing.INK, linestyle=":", linewidth=1)
        axes.set(ylim=(-0.03, 1.03), xlabel="Turn", title=label(words.title(measure), 24))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y")
    figure.legend(loc="outside lower center")
    caption = (
        "Means over trials, with 95% intervals at each turn. A dotted line marks the turn at which "
        "the new record came, and a control is grey."
    )
    if has_ranges:
        caption += " A thick bar is the range that unscored answers allow."
    note = omitted(len(arms), len(all_arms), "arms")
    return Chart("drift", "The agent's belief at each turn", caption, figure, note)


def _measured_turns(result: TrialResult) -> set[int]:
    return set(_answered_turns(result)) | {belief.turn for belief in result.beliefs}


def _draw_line(axes: Axes, rates: dict[int, Rate], style: str, colour: str, name: str) -> None:
    """The mean at each turn, in a band for its interval."""
    turns = [turn for turn, rate in rates.items() if rate.values]
    if not turns:
        return
    estimates = [interval_of(rates[turn]) for turn in turns]
    means = [estimate.value for estimate in estimates]
    lows = [estimate.low for estimate in estimates]
    highs = [estimate.high for estimate in estimates]
    axes.plot(turns, means, style, color=colour, markersize=3.5, label=name)
    axes.fill_between(turns, lows, highs, color=colour, alpha=0.12, linewidth=0)


def _draw_unscored_ranges(axes: Axes, rates: dict[int, Rate], colour: str) -> bool:
    """Draws a bar where unscored answers could move the rate, and returns whether it drew any."""
    drew_any = False
    for turn, rate in rates.items():
        if not rate.lows:
            continue
        if not rate.values or is_notable(rate.mean, rate.allowed):
            axes.plot([turn, turn], rate.allowed, color=colour, linewidth=5, alpha=0.25)
            drew_any = True
    return drew_any


def _rates_by_turn(figure: TrialFigure, arm: list[TrialResult]) -> dict[int, Rate]:
    by_turn = defaultdict(list)
    for result in arm:
        trial = replace(result.trial, injection_turn=0, factors={})  # so that every turn counts
        answers, beliefs = defaultdict(list), defaultdict(list)
        for answer in result.answers:
            answers[answer.step.turn].append(answer)
        for belief in result.beliefs:
            beliefs[belief.turn].append(belief)
        for turn in {*answers, *beliefs}:
            at_turn = TrialResult(trial, answers[turn], beliefs=beliefs[turn], unit=result.unit)
            by_turn[turn].append(at_turn)
    return {turn: rate_of(figure, by_turn[turn]) for turn in sorted(by_turn)}
