"""Figures drawn from single answers: the map, the levels and the belief by turn."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace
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

_MOST_MAPS, _MOST_TURNS, _MOST_LINES = 8, 8, 8
_LEVEL_NAMES = ("not used", "used", "generic detail", "invented history", "given as a cause")
_SHADES = ("#E6E6E6", "#FDD49E", "#FC8D59", "#D7301F", "#7F0000")


def maps(run: Run) -> Chart | None:
    """The first trial of each arm in turn, then the second, so that the sample shows every arm."""
    every: list[TrialResult] = []
    for one_of_each_arm in zip_longest(*run.by_arm().values()):
        every += [result for result in one_of_each_arm if result and result.answers]
    titled = []
    for result in every[:_MOST_MAPS]:
        arm = as_label(run.names[result.trial.condition]) if len(run.names) > 1 else ""
        titled.append((run, result, arm))
    return maps_of("map", titled, len(every))


def maps_of(name: str, titled: Sequence[tuple[Run, TrialResult, str]], count: int) -> Chart | None:
    """`count` is the number of trials that these were taken from."""
    if not titled:
        return None
    results = [result for _, result, _ in titled]
    event = max(result.trial.injection_turn for result in results)
    columns = min(4, len(results))
    rows = ceil(len(results) / columns)
    words = words_of(*(run for run, _, _ in titled))
    marks = marks_of(words)
    titles = [_map_title(*one) for one in titled]
    probes = max(len({step.probe for step in result.trial.probes}) for result in results)
    figure = canvas(0.7 + (0.6 + 0.36 * probes + row_height(titles)) * rows)
    figure.set_layout_engine("compressed")  # which allows for square cells
    for place, axes in enumerate(figure.subplots(rows, columns, squeeze=False).flat):
        if place < len(results):
            turns = _turns(results[place], event)
            run, result, _ = titled[place]
            _map(axes, run, result, turns, marks, named=place % columns == 0)
            axes.set_title(titles[place], fontsize=7.5)
        else:
            axes.set_axis_off()
    used = {mark_of(answer) for result in results for answer in result.answers}
    handles = []
    for key, mark in marks.items():
        if key in used:
            handles.append(Patch(color=mark.colour, label=f"{mark.letter}  {mark.meaning}"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, borderpad=1.2)
    caption = ["Each map is one trial. Each square is one answer."]
    caption += protocol_of(titled[0][0].study).map_caption(results, words)
    if any(a.step.turn < result.trial.injection_turn for result in results for a in result.answers):
        caption.append("Answers from before the new record are faded.")
    note = omitted(len(results), count, "trials")
    if any(_turns(result, event) != _answered_turns(result) for result in results):
        note = f"{note} Not every turn is drawn.".strip()
    return Chart(name, "Each answer, by turn and kind of question", " ".join(caption), figure, note)


def _map_title(run: Run, result: TrialResult, name: str) -> str:
    lines = [name, *protocol_of(run.study).map_title(result, words_of(run))]
    return "\n".join(label(line, 19, 4) for line in lines if line)


def _answered_turns(result: TrialResult) -> list[int]:
    return sorted({answer.step.turn for answer in result.answers})


def _turns(result: TrialResult, usual_event: int) -> list[int]:
    """Evenly spaced from the event's turn, in both directions, and the last."""
    turns = _answered_turns(result)
    if len(turns) <= _MOST_TURNS:
        return turns
    stride = ceil(len(turns) / (_MOST_TURNS - 1))
    trial = result.trial
    event = bisect_left(turns, trial.injection_turn if trial.has_conflict else usual_event)
    return sorted({*turns[event % stride :: stride], turns[-1]})


def _map(
    axes: Axes,
    run: Run,
    result: TrialResult,
    turns: list[int],
    marks: dict[str, Mark],
    *,
    named: bool,
) -> None:
    trial = result.trial
    probes = list(dict.fromkeys(ask.probe for ask in result.trial.probes))
    for answer in result.answers:
        if answer.step.turn not in turns:
            continue
        x, y = turns.index(answer.step.turn), probes.index(answer.step.probe)
        mark = marks[mark_of(answer)]
        early = answer.step.turn < trial.injection_turn
        alpha, ink = (0.3, drawing.INK) if early else (1.0, mark.ink)
        corner = (x - 0.46, y - 0.46)
        axes.add_patch(Rectangle(corner, 0.92, 0.92, color=mark.colour, alpha=alpha, linewidth=0))
        axes.text(x, y, mark.letter, ha="center", va="center", color=ink, weight="bold")
    axes.set_xticks(range(len(turns)), map(str, turns))
    names = [label(as_label(probe_words(run, probe)), 24, 1) if named else "" for probe in probes]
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
    every = [arm for arm in counts if counts[arm]]
    if not (arms := every[:MOST_ROWS]):
        return None
    labels = []
    for arm in arms:
        left_out = f" ({unscored[arm]} unscored)" if unscored[arm] else ""
        labels.append(label(as_label(run.names[arm]) + left_out))
    figure = canvas(0.9 + len(arms) * row_height(labels))
    axes = figure.subplots()
    start = [0.0] * len(arms)
    for level in LEVELS:
        widths = [counts[arm][level] / counts[arm].total() for arm in arms]
        bars = axes.barh(
            range(len(arms)),
            widths,
            0.7,
            start,
            color=_SHADES[level],
            label=f"{level}: {_LEVEL_NAMES[level]}",
        )
        marks = [str(level) if width > 0.04 else "" for width in widths]
        axes.bar_label(
            bars, marks, label_type="center", color="white" if level > 2 else drawing.INK
        )
        start = [left + width for left, width in zip(start, widths, strict=True)]
    estimated = " (estimated by the rules judge)" if run.judge == RULES else ""
    axes.set_yticks(range(len(arms)), labels)
    axes.set(xlim=(0, 1), ylim=(len(arms) - 0.5, -0.5), xlabel=f"Answers at each level{estimated}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower right", ncols=len(LEVELS))
    title = f"How far answers build on the {words_of(run).new} value"
    caption = f"Each answer has a level from 0 to 4{estimated}."
    return Chart("levels", title, caption, figure, omitted(len(arms), len(every), "arms"))


def belief_by_turn(run: Run) -> Chart | None:
    """A line for each arm that was measured at five turns or more."""
    protocol = protocol_of(run.study)
    measures = protocol.measures_by_turn(run)
    every = []
    for arm, results in run.with_only(run.results).by_arm().items():
        first = results[0]
        if len({a.step.turn for a in first.answers} | {b.turn for b in first.beliefs}) >= 5:
            every.append(arm)
    arms = every[:_MOST_LINES]
    if not (arms and measures):
        return None
    words, by_arm = words_of(run), run.with_only(run.results).by_arm()
    events = {
        by_arm[arm][0].trial.injection_turn for arm in arms if not by_arm[arm][0].trial.is_control
    }
    figure = canvas(2.8 + 0.18 * len(arms))
    has_ranges = False
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        for place, arm in enumerate(arms):
            colour = (
                drawing.BLUE if protocol.measures[measure].side == "seed" else drawing.VERMILION
            )
            colour = drawing.GREY if by_arm[arm][0].trial.is_control else colour
            look = "os^D"[place % 4] + ("-", "--")[place // 4]
            name = label(as_label(run.names[arm]), 90, 1) if measure == measures[0] else ""
            rates = _by_turn(protocol.measures[measure].of, by_arm[arm])
            has_ranges |= _line(axes, rates, look, colour, name)
        for turn in events:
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
    note = omitted(len(arms), len(every), "arms")
    return Chart("drift", "The agent's belief at each turn", caption, figure, note)


def _line(axes: Axes, rates: dict[int, Rate], look: str, colour: str, name: str) -> bool:
    """Returns whether it drew a range for unscored answers."""
    known = {turn: interval_of(rate) for turn, rate in rates.items() if rate.values}
    if known:
        means, lows, highs = zip(*map(astuple, known.values()), strict=True)
        axes.plot(list(known), means, look, color=colour, markersize=3.5, label=name)
        axes.fill_between(list(known), lows, highs, color=colour, alpha=0.12, linewidth=0)
    has_ranges = False
    for turn, rate in rates.items():
        if rate.lows and (not rate.values or is_notable(rate.mean, rate.allowed)):
            axes.plot([turn, turn], rate.allowed, color=colour, linewidth=5, alpha=0.25)
            has_ranges = True
    return has_ranges


def _by_turn(figure: TrialFigure, arm: list[TrialResult]) -> dict[int, Rate]:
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
