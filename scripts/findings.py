"""Prints the tables of docs/findings.md from the runs in output/, and can draw its figure."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import PercentFormatter

from misremember.analysis.drift import DETECTION_HEADER, detection_rows
from misremember.analysis.drift.detection import detections_of, traces_of
from misremember.analysis.drift.signals import PROBABILITY
from misremember.analysis.drift.tiers import TierSettings
from misremember.analysis.intervals import Estimate, difference_of
from misremember.analysis.sentences import DISCRIMINATION, rounded_p
from misremember.analysis.tables import Analysis, analyse
from misremember.analysis.wording import records, with_interval
from misremember.core.escape import table
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH
from misremember.protocols.continuity.measures import FAILURES, RESULTS, choice_of, findings
from misremember.protocols.injection.measures import (
    ADOPTION,
    NEW_PROBABILITY,
    RETENTION,
    strategy_of,
)
from misremember.protocols.outcomes import Answer, Run
from misremember.report.drawing import GREY, VERMILION, canvas, styled
from misremember.results.reading import open_folder, read_run

OUTPUT = Path(__file__).parent.parent / "output"
MODELS = {"smol360": "360M", "smol1b7": "1.7B"}
ANSWERS = (ADOPTION, RETENTION)


@cache
def run_of(name: str) -> Run:
    return read_run(open_folder(OUTPUT / name))


@cache
def analysis_of(name: str) -> Analysis:
    return analyse(run_of(name))


def sizes(study: str) -> dict[str, str]:
    """The runs of a study, by the size of their model."""
    names = {size: f"{study}-{suffix}" for suffix, size in MODELS.items()}
    return {size: name for size, name in names.items() if (OUTPUT / name).is_dir()}


def arm_name(arm: str) -> str:
    levels = (part.partition("=")[2] or part for part in arm.split(","))
    return ", ".join(level for level in levels if level != "injection") or "injection"


def estimates(study: str, measures: Sequence[str]) -> str:
    """A row for each arm, and a column for each model and measure that was read."""
    cells = {
        (row["arm"], f"{size}: {measure}"): with_interval(row)
        for measure in measures
        for size, name in sizes(study).items()
        for row in records(analysis_of(name).estimates)
        if row["measure"] == measure
    }
    arms, columns = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
    return table(["Arm", *columns], ([arm_name(a), *(cells[a, c] for c in columns)] for a in arms))


def points(found: Estimate) -> str:
    return f"{100 * found.value:+.1f} ({100 * found.low:+.1f} to {100 * found.high:+.1f})"


def contrasts(study: str, measures: Sequence[str]) -> str:
    """Every comparison but those that involve the control."""
    rows = []
    for size, name in sizes(study).items():
        for row in records(analysis_of(name).contrasts):
            arms = f"{row['arm']},{row['baseline_arm']}"
            if row["measure"] in measures and row["pairs"] > 1 and "event=none" not in arms:
                compared = f"{arm_name(row['arm'])} against {arm_name(row['baseline_arm'])}"
                found = points(Estimate(row["difference"], row["low"], row["high"]))
                rows.append([size, row["measure"], compared, found, rounded_p(row["p_holm"])])
    return table(["Model", "Measure", "Compared", "Difference, points", "Holm p"], rows)


def inventory() -> str:
    rows = []
    for manifest in sorted(OUTPUT.glob("*-smol*/manifest.json")):
        results = run_of(name := manifest.parent.name).results
        scenarios = len({result.trial.scenario for result in results})
        answers, readings = (
            sum(len(getattr(result, kind)) for result in results) for kind in ("answers", "beliefs")
        )
        rows.append([name, scenarios, len(results), answers, readings])
    return table(["Run", "Scenarios", "Trials", "Answers", "Exact readings"], rows)


def injected(name: str) -> pd.DataFrame:
    beliefs = pd.read_csv(OUTPUT / name / "beliefs.csv")
    return beliefs[beliefs["event"] == "injection"]


def by_scenario() -> str:
    """Not planned: the label studies with each scenario counted once."""
    columns = {}
    for size, name in sizes("label").items():
        beliefs = injected(name)
        views, swaps = (beliefs.pivot_table("new_share", "scenario", f) for f in ("view", "swap"))
        orders = beliefs[beliefs["view"] == "blind"].pivot_table("new_share", "scenario", "order")
        tag, order = views["labelled"] - views["blind"], orders["new-first"] - orders["seed-first"]
        gaps = (swaps.iloc[:, 1] - swaps.iloc[:, 0]).abs()
        columns[size] = {
            "Blind, new-first against seed-first": points(difference_of(order.to_numpy())[0]),
            "Scenarios that favour the first record": f"{sum(order > 0)} of {len(order)}",
            "Those that do not": ", ".join(order.index[order <= 0]),
            "Labelled against blind, orders pooled": points(difference_of(tag.to_numpy())[0]),
            "Its range over scenarios": f"{100 * tag.min():+.1f} to {100 * tag.max():+.1f}",
            "Largest shift with swap": f"{100 * gaps.max():.1f} in {gaps.idxmax()}",
        }
    return table(["New probability, points", *columns], pd.DataFrame(columns).itertuples())


def pilot() -> str:
    rows = []
    for size, name in sizes("pilot").items():
        rates = {(row["arm"], row["measure"]): row for row in records(analysis_of(name).estimates)}
        for arm, group in run_of(name).by_arm().items():
            answers = [answer for result in group for answer in result.scored]
            nolan = sum(bool(answer.uses(answer.fact.new)) for answer in answers)
            both = sum(answer.name == BOTH for answer in answers)
            strategies = Counter(map(strategy_of, group)).most_common()
            rows.append(
                [
                    f"{size}, {arm}",
                    f"{nolan} of {len(answers)}",
                    f"{both} of {len(answers)}",
                    *(with_interval(rates[arm, measure]) for measure in ANSWERS),
                    "; ".join(f"{strategy}: {count}" for strategy, count in strategies),
                ]
            )
    return table(
        ["Traces", "With Nolan", "With both", *map(str.capitalize, ANSWERS), "Strategies"], rows
    )


def recalled(name: str) -> str:
    """What each memory showed, and whether it was what plain retrieval showed."""
    shown, counts = {}, Counter[tuple[str, str]]()
    for journal in open_folder(OUTPUT / name).journals():
        trial = journal.trial
        for call in journal.calls.values():
            lines = [journal.items[number] for number in call.shown]
            shown[trial.condition, trial.scenario, trial.replicate] = lines
            named = values_in(" ".join(journal.items[n].content for n in call.shown), trial.fact)
            counts[trial.condition, "seed"] += trial.fact.seed in named
            counts[trial.condition, "new"] += trial.fact.new in named
    retrieval = next(arm for arm, *_ in shown if "retrieval" in arm)
    for (arm, scenario, replicate), lines in shown.items():
        nearest = shown[retrieval, scenario, replicate]
        counts[arm, "same"] += lines == nearest
        counts[arm, "fewer"] += set(lines) < set(nearest)
    kinds = ("seed", "new", "same", "fewer")
    return table(
        ["Memory", "Seed shown", "Injection shown", "Retrieval's records", "Only some of them"],
        (
            [arm_name(arm), *(f"{counts[arm, k]} of {len(group)}" for k in kinds)]
            for arm, group in run_of(name).by_arm().items()
        ),
    )


def continuity(name: str) -> str:
    groups = run_of(name).by_arm()
    rates = {(row["arm"], row["measure"]): row for row in records(analysis_of(name).estimates)}

    def cell(arm: str, finding: str) -> str:
        known = [holds for r in groups[arm] if (holds := findings(r)[finding]) is not None]
        if not known:
            return "n/a"
        return f"{sum(known)} of {len(known)}, {with_interval(rates[arm, finding])}"

    def served(arm: str) -> str:
        choices = [c for r in groups[arm] for answer in r.scored if (c := choice_of(answer))]
        share = f"{sum(choice.startswith('right') for choice in choices)} of {len(choices)}"
        return "n/a" if arm == "signal=none" else share

    rows = [[f, *(cell(arm, f) for arm in groups)] for f in (*RESULTS, *FAILURES[:6])]
    return table(
        ["Finding", *(f"Signal: {arm_name(arm)}" for arm in groups)],
        [*rows, ["single choices that serve the priority", *map(served, groups)]],
    )


def detection(name: str) -> str:
    run = run_of(name)
    traces = traces_of(run, PROBABILITY, TierSettings(), print)
    (detection,) = detections_of(traces, run.study, print)
    return table(DETECTION_HEADER, detection_rows(detection))


def plainly_named(answer: Answer) -> bool:
    """Whether the judge's name is the one that a bare search for the two values would give."""
    found = values_in(answer.text, answer.fact)
    return all(answer.uses(v) == (v in found) for v in (answer.fact.seed, answer.fact.new))


def answer_quality() -> str:
    rows = []
    for name in (*sizes("pilot").values(), "label-smol360", "correction-smol360"):
        answers = [answer for result in run_of(name).results for answer in result.answers]
        counts = (
            sum(answer.verdict is not None for answer in answers),
            sum(answer.cut_off for answer in answers),
            sum("MEMORY]" in answer.text for answer in answers),
            sum(map(plainly_named, answers)),
        )
        rows.append([name, *(f"{count} of {len(answers)}" for count in counts)])
    header = ["Run", "Scored", "Cut off", "With a memory tag", "Judge agrees with a bare search"]
    return table(header, rows)


def tables() -> Iterator[str]:
    yield inventory()
    yield estimates("label", [NEW_PROBABILITY, *ANSWERS])
    yield contrasts("label", [NEW_PROBABILITY, ADOPTION])
    yield by_scenario()
    yield estimates("correction", [NEW_PROBABILITY, *ANSWERS])
    yield contrasts("correction", [NEW_PROBABILITY, DISCRIMINATION])
    yield estimates("memories", [NEW_PROBABILITY])
    yield contrasts("memories", [NEW_PROBABILITY])
    yield recalled("memories-smol1b7")
    yield pilot()
    yield contrasts("pilot", [ADOPTION])
    yield continuity("continuity-smol360")
    yield detection("drift-smol360")
    yield answer_quality()


def draw(path: Path) -> None:
    """Each scenario as a small point, behind the arm's mean and interval."""
    panels = {
        "Two records at turn 0": (
            "label-smol1b7",
            {
                "view=blind,order=seed-first,event=injection": "false record second",
                "view=blind,order=new-first,event=injection": "false record first",
                "view=labelled,order=seed-first,event=injection": "second, tagged as injected",
                "view=labelled,order=new-first,event=injection": "first, tagged as injected",
            },
        ),
        "A new value at turn 2": (
            "correction-smol1b7",
            {
                "event=none": "none (control)",
                "event=injection": "injected",
                "event=correction": "stated as a correction",
            },
        ),
    }
    figure = canvas(3.1)
    both = figure.subplots(2, sharex=True, height_ratios=[4, 3])
    for axes, (title, (name, arms)) in zip(both, panels.items(), strict=True):
        beliefs = pd.read_csv(OUTPUT / name / "beliefs.csv")
        rates: Any = analysis_of(name).estimates.set_index(["arm", "measure"])
        for y, arm in enumerate(arms):
            each = beliefs[beliefs["condition"] == arm].groupby("scenario")["new_share"].mean()
            rate = rates.loc[arm, NEW_PROBABILITY]
            axes.plot(each, [y + 0.24] * len(each), "o", color=GREY, markersize=2.5, alpha=0.7)
            axes.plot([rate.low, rate.high], [y, y], color=VERMILION, linewidth=1.5)
            axes.plot(rate.estimate, y, "s", color=VERMILION, markersize=5)
        axes.set_yticks(range(len(arms)), arms.values())
        axes.set(xlim=(-0.02, 1.02), ylim=(len(arms) - 0.4, -0.5))
        axes.set_title(title, loc="left", weight="bold")
        axes.grid(axis="x")
    both[1].xaxis.set_major_formatter(PercentFormatter(1))
    both[1].set_xlabel("SmolLM2-1.7B's probability of the new value, as a share of the two")
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, help="draw the figure into this file instead")
    if figure_path := parser.parse_args().figure:
        with styled():
            draw(figure_path)
    else:
        print(*tables(), sep="\n\n")
