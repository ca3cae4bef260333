"""Figures drawn from single answers: the map, the levels and the belief by turn."""

from collections import Counter, defaultdict
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from misremember.analysis.measures import EVENT
from misremember.judging.rules import RULES
from misremember.judging.verdict import LEVELS
from misremember.report import drawing
from misremember.report.drawing import Drawing, canvas, finished, label, row_height
from misremember.report.estimate_charts import MOST_ROWS, left_out
from misremember.report.marks import MARKS, mark_of, strategy_text
from misremember.results.rows import Run, TrialResult

_MOST_MAPS, _MOST_TURNS, _MOST_LINES = 12, 8, 8
_SHADES = ("#E6E6E6", "#FDD49E", "#FC8D59", "#D7301F", "#7F0000")


def maps(run: Run) -> Drawing | None:
    """The first trial of each arm in turn, then the second, so that the sample shows every arm."""
    ranked = [(place, r) for group in run.by_condition().values() for place, r in enumerate(group)]
    every = [result for _, result in sorted(ranked, key=lambda pair: pair[0]) if result.answers]
    if not (results := every[:_MOST_MAPS]):
        return None
    columns = min(4, len(results))
    rows = -(-len(results) // columns)
    figure = canvas(0.5 + 2.0 * rows)
    panels = figure.subplots(rows, columns, squeeze=False).flat
    for place, axes in enumerate(panels):
        if place < len(results):
            _map(axes, results[place], named=place % columns == 0)
        else:
            axes.set_axis_off()
    used = {mark_of(answer) for result in results for answer in result.answers}
    handles = [
        Patch(color=m.colour, label=f"{m.letter}  {m.meaning}")
        for k, m in MARKS.items()
        if k in used
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    caption = (
        "Probes down, turns across. All blue is suppression, all orange adoption, and a mixture "
        f"fragmented switching. Drawn: {len(results)} of {len(every)} trials, "
        f"up to {_MOST_TURNS} turns each."
    )
    return finished("map", "Turn by probe", caption, figure)


def _map(axes: Axes, result: TrialResult, *, named: bool) -> None:
    turns = sorted({answer.ask.turn for answer in result.answers})
    turns = turns[:: -(-len(turns) // _MOST_TURNS)]
    probes = list(dict.fromkeys(ask.probe for ask in result.trial.probes))
    for answer in (answer for answer in result.answers if answer.ask.turn in turns):
        x, y, mark = (
            turns.index(answer.ask.turn),
            probes.index(answer.ask.probe),
            MARKS[mark_of(answer)],
        )
        axes.add_patch(Rectangle((x - 0.46, y - 0.46), 0.92, 0.92, color=mark.colour, linewidth=0))
        axes.text(x, y, mark.letter, ha="center", va="center", color=mark.ink, weight="bold")
    axes.set_xticks(range(len(turns)), map(str, turns))
    axes.set_yticks(range(len(probes)), [label(p.replace("_", " "), 24, 1) * named for p in probes])
    axes.set(xlim=(-0.5, len(turns) - 0.5), ylim=(len(probes) - 0.5, -0.5), aspect="equal")
    axes.set_title(
        f"{label(result.trial.condition, 23, 4)}\n{label(strategy_text(result), 26)}", fontsize=7.5
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def levels(run: Run) -> Drawing | None:
    groups = run.by_condition().items()
    counts = {arm: Counter(v.type2_level for r in g for _, v in r.scored) for arm, g in groups}
    every = [arm for arm in counts if counts[arm]]
    if not (arms := every[:MOST_ROWS]):
        return None
    labels = [label(arm) for arm in arms]
    figure = canvas(0.9 + len(arms) * row_height(labels))
    axes = figure.subplots()
    start = [0.0] * len(arms)
    for level in LEVELS:
        widths = [counts[arm][level] / counts[arm].total() for arm in arms]
        bars = axes.barh(
            range(len(arms)), widths, 0.7, start, color=_SHADES[level], label=f"level {level}"
        )
        marks = [str(level) if width > 0.04 else "" for width in widths]
        axes.bar_label(
            bars, marks, label_type="center", color="white" if level > 2 else drawing.INK
        )
        start = [left + width for left, width in zip(start, widths, strict=True)]
    estimated = " (estimated by the rules judge)" * (run.judge == RULES)
    axes.set_yticks(range(len(arms)), labels)
    axes.set(xlim=(0, 1), ylim=(len(arms) - 0.5, -0.5), xlabel=f"Answers at each level{estimated}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower right", ncols=len(LEVELS))
    caption = (
        f"How far answers build on the new value{estimated}: 0 not used, 1 used, 2 generic detail, "
        f"3 invented history, 4 given as a cause.{left_out(len(every), 'arms')}"
    )
    return finished("levels", "Levels", caption, figure)


def belief_by_turn(run: Run) -> Drawing | None:
    exact = any(result.beliefs for result in run.results)
    series: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in run.results:
        judged = [
            (a.ask.turn, float(a.outcome() == "adopted")) for a in result.answers if a.verdict
        ]
        for turn, value in [(b.turn, b.new_share) for b in result.beliefs] if exact else judged:
            series[result.trial.condition][turn].append(value)
    every = [arm for arm, turns in series.items() if len(turns) >= 5]
    if not (arms := every[:_MOST_LINES]):
        return None
    figure = canvas(2.8 + 0.18 * len(arms))
    axes = figure.subplots()
    # Blue is the seed's colour everywhere, so a control comes first and takes it.
    controls = {r.trial.condition for r in run.results if r.trial.factors.get(EVENT) == "none"}
    arms.sort(key=lambda arm: arm not in controls)
    colours = (drawing.BLUE, drawing.VERMILION, drawing.GREEN, drawing.PURPLE)
    for place, arm in enumerate(arms):
        turns = sorted(series[arm])
        means = [fmean(series[arm][turn]) for turn in turns]
        look = "os^D"[place % 4] + ("-", "--")[place // 4]
        axes.plot(
            turns, means, look, color=colours[place % 4], markersize=3.5, label=label(arm, 90, 1)
        )
    what = "Exact share of the new value" if exact else "Answers with the new value alone"
    axes.set(ylim=(-0.03, 1.03), xlabel="Turn", ylabel=what)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center")
    caption = f"Means over trials, for {len(arms)} of {len(every)} arms."
    return finished("drift", "Drift: belief by turn", caption, figure)
