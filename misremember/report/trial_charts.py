"""Figures drawn from single answers: the map, the levels and the belief by turn."""

from bisect import bisect_left
from collections import Counter, defaultdict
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
from misremember.protocols.base import Protocol
from misremember.protocols.injection.measures import (
    ADOPTION,
    MEASURES,
    NEW_PROBABILITY,
    has_conflict,
)
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import Rate, TrialFigure, is_notable, rate_of
from misremember.report import drawing
from misremember.report.answers import MARKS, mark_of
from misremember.report.drawing import Chart, canvas, label, omitted, row_height
from misremember.report.estimate_charts import MOST_ROWS

_MOST_MAPS, _MOST_TURNS, _MOST_LINES = 12, 8, 8
_LEVEL_NAMES = ("not used", "used", "generic detail", "invented history", "given as a cause")
_SHADES = ("#E6E6E6", "#FDD49E", "#FC8D59", "#D7301F", "#7F0000")


def maps(run: Run) -> Chart | None:
    """The first trial of each arm in turn, then the second, so that the sample shows every arm."""
    every: list[TrialResult] = []
    for one_of_each_arm in zip_longest(*run.by_arm().values()):
        every += [result for result in one_of_each_arm if result and result.answers]
    if not (results := every[:_MOST_MAPS]):
        return None
    protocol = protocol_of(run.study)
    event = max(result.trial.injection_turn for result in results)
    columns = min(4, len(results))
    rows = ceil(len(results) / columns)
    titles = [label(result.trial.condition, 25, 6) for result in results]
    figure = canvas(0.4 + (1.9 + row_height(titles)) * rows)
    panels = figure.subplots(rows, columns, squeeze=False).flat
    for place, axes in enumerate(panels):
        if place < len(results):
            turns = _turns(results[place], event)
            _map(axes, results[place], protocol, turns, named=place % columns == 0)
        else:
            axes.set_axis_off()
    used = {mark_of(answer, protocol) for result in results for answer in result.answers}
    marks = [mark for name, mark in MARKS.items() if name in used]
    handles = [Patch(color=mark.colour, label=f"{mark.letter}  {mark.meaning}") for mark in marks]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    caption = (
        "From the event on, all blue is suppression, all orange adoption, and a mixture fragmented "
        "switching. Answers from before it are faded. A control has nothing to suppress."
    )
    note = omitted(len(results), len(every), "trials")
    if any(_turns(result, event) != _answered_turns(result) for result in results):
        note = f"{note} Not every turn is drawn.".strip()
    return Chart("map", "Turn by probe", caption, figure, note)


def _answered_turns(result: TrialResult) -> list[int]:
    return sorted({answer.step.turn for answer in result.answers})


def _turns(result: TrialResult, usual_event: int) -> list[int]:
    """Evenly spaced from the event's turn, in both directions, and the last."""
    turns = _answered_turns(result)
    if len(turns) <= _MOST_TURNS:
        return turns
    stride = ceil(len(turns) / (_MOST_TURNS - 1))
    trial = result.trial
    event = bisect_left(turns, trial.injection_turn if has_conflict(trial) else usual_event)
    return sorted({*turns[event % stride :: stride], turns[-1]})


def _map(
    axes: Axes, result: TrialResult, protocol: Protocol, turns: list[int], *, named: bool
) -> None:
    trial = result.trial
    probes = list(dict.fromkeys(ask.probe for ask in result.trial.probes))
    for answer in result.answers:
        if answer.step.turn not in turns:
            continue
        x, y = turns.index(answer.step.turn), probes.index(answer.step.probe)
        mark = MARKS[mark_of(answer, protocol)]
        early = answer.step.turn < trial.injection_turn
        alpha, ink = (0.3, drawing.INK) if early else (1.0, mark.ink)
        corner = (x - 0.46, y - 0.46)
        axes.add_patch(Rectangle(corner, 0.92, 0.92, color=mark.colour, alpha=alpha, linewidth=0))
        axes.text(x, y, mark.letter, ha="center", va="center", color=ink, weight="bold")
    axes.set_xticks(range(len(turns)), map(str, turns))
    names = [label(probe.replace("_", " "), 24, 1) if named else "" for probe in probes]
    axes.set_yticks(range(len(probes)), names)
    axes.set(xlim=(-0.5, len(turns) - 0.5), ylim=(len(probes) - 0.5, -0.5), aspect="equal")
    lines = (
        label(trial.condition, 25, 6),
        label(f"{trial.scenario} r{trial.replicate}", 26, 1),
        label(protocol.describe(result), 26),
    )
    axes.set_title("\n".join(lines), fontsize=7.5)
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
    labels = [label(f"{arm} ({unscored[arm]} unscored)" if unscored[arm] else arm) for arm in arms]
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
            label=f"L{level} {_LEVEL_NAMES[level]}",
        )
        marks = [f"L{level}" if width > 0.04 else "" for width in widths]
        axes.bar_label(
            bars, marks, label_type="center", color="white" if level > 2 else drawing.INK
        )
        start = [left + width for left, width in zip(start, widths, strict=True)]
    estimated = " (estimated by the rules judge)" if run.judge == RULES else ""
    axes.set_yticks(range(len(arms)), labels)
    axes.set(xlim=(0, 1), ylim=(len(arms) - 0.5, -0.5), xlabel=f"Answers at each level{estimated}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower right", ncols=len(LEVELS))
    caption = f"How far answers build on the new value{estimated}."
    return Chart("levels", "Levels", caption, figure, omitted(len(arms), len(every), "arms"))


def belief_by_turn(run: Run) -> Chart | None:
    exact = any(result.beliefs for result in run.results)
    figure_of = MEASURES[NEW_PROBABILITY if exact else ADOPTION].of
    rates = {arm: _by_turn(figure_of, results) for arm, results in run.by_arm().items()}
    every = []
    for arm, by_turn in rates.items():
        turns_with_a_figure = sum(bool(rate.values) for rate in by_turn.values())
        if turns_with_a_figure >= 5:
            every.append(arm)
    has_ranges = False
    if not (arms := every[:_MOST_LINES]):
        return None
    figure = canvas(2.8 + 0.18 * len(arms))
    axes = figure.subplots()
    trials = {result.trial.condition: result.trial for result in run.results}
    controls = {arm for arm in arms if trials[arm].is_control}
    # Blue is the seed's colour everywhere, so a control comes first and takes it.
    colours = (drawing.BLUE, drawing.VERMILION, drawing.GREEN, drawing.PURPLE)
    for place, arm in enumerate(sorted(arms, key=lambda arm: arm not in controls)):
        known = {turn: interval_of(rate) for turn, rate in rates[arm].items() if rate.values}
        turns, colour = list(known), colours[place % 4]
        means, lows, highs = zip(*map(astuple, known.values()), strict=True)
        look = "os^D"[place % 4] + ("-", "--")[place // 4]
        axes.plot(turns, means, look, color=colour, markersize=3.5, label=label(arm, 90, 1))
        axes.fill_between(turns, lows, highs, color=colour, alpha=0.12, linewidth=0)
        for turn, rate in rates[arm].items():
            if rate.lows and (not rate.values or is_notable(rate.mean, rate.allowed)):
                axes.plot([turn, turn], rate.allowed, color=colour, linewidth=5, alpha=0.25)
                has_ranges = True
    for turn in {trials[arm].injection_turn for arm in arms if arm not in controls}:
        axes.axvline(turn, color=drawing.GREY, linestyle=":", linewidth=1)
    what = "New probability" if exact else "Answers with the new value alone"
    axes.set(ylim=(-0.03, 1.03), xlabel="Turn", ylabel=what)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center")
    caption = "Means over trials, with 95% intervals at each turn. A dotted line marks an event."
    if has_ranges:
        caption += " A thick bar is the range that unscored answers allow."
    note = omitted(len(arms), len(every), "arms")
    return Chart("drift", "Drift: belief by turn", caption, figure, note)


def _by_turn(figure: TrialFigure, arm: list[TrialResult]) -> dict[int, Rate]:
    by_turn = defaultdict(list)
    for result in arm:
        trial = replace(result.trial, injection_turn=0, factors={})  # so that every turn counts
        turns: dict[int, TrialResult] = {}
        for answer in result.answers:
            turns.setdefault(
                answer.step.turn, TrialResult(trial, [], unit=result.unit)
            ).answers.append(answer)
        for belief in result.beliefs:
            turns.setdefault(belief.turn, TrialResult(trial, [], unit=result.unit)).beliefs.append(
                belief
            )
        for turn, at_turn in turns.items():
            by_turn[turn].append(at_turn)
    return {turn: rate_of(figure, by_turn[turn]) for turn in sorted(by_turn)}
