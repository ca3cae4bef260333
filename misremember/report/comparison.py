"""The first screen of a page of several runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misremember.analysis.pairing import Pairing, pair_runs
from misremember.analysis.wording import records
from misremember.protocols.injection.measures import RETENTION, strategy_of
from misremember.report import estimate_charts, trial_charts
from misremember.report.drawing import Chart
from misremember.report.findings.base import Opening, Subject, comparison_words
from misremember.report.findings.injection import QUESTION
from misremember.report.findings.pilot import METHOD, inclusive_rate
from misremember.report.methods import design_differences
from misremember.report.words import Words, listed

_MOST_MAPS = 8


@dataclass(frozen=True)
class Comparison:
    opening: Opening
    charts: list[Chart]  # the first goes with the opening
    pairing: Pairing
    differences: list[str]  # of design


def run_names(subjects: Sequence[Subject]) -> list[str]:
    """Runs that share a name are told apart by as much of their folders' paths as that takes."""
    counts = Counter(subject.run.name for subject in subjects)
    paths = [subject.path.resolve().parts for subject in subjects]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = []
    for subject, path in zip(subjects, paths, strict=True):
        names.append(subject.run.name if counts[subject.run.name] == 1 else "/".join(path[-depth:]))
    return names


def comparison_of(subjects: Sequence[Subject], first: Opening) -> Comparison:
    runs, names = [subject.run for subject in subjects], run_names(subjects)
    numbered = [f"Run {number} ({name})" for number, name in enumerate(names, 1)]
    pairing = pair_runs(runs)
    charts = [estimate_charts.side_by_side(dict(zip(numbered, subjects, strict=True)))]
    if all(run.study.protocol == "pilot" and run.answers for run in runs):
        opening = Opening(QUESTION, _strategies(subjects, names), "", METHOD, first.example)
        charts.insert(0, _maps(subjects, names))
    else:
        question = f"How do these {len(runs)} runs differ?"
        method = f"{listed(numbered)} are compared. The first asked: {first.question}"
        answer = _paired(pairing, subjects)
        opening = Opening(question, answer, "", method, first.example)
    differences = list(design_differences(runs))
    return Comparison(opening, list(filter(None, charts)), pairing, differences)


def _maps(subjects: Sequence[Subject], names: list[str]) -> Chart | None:
    """The first trial of each arm of each run."""
    titled = []
    for subject, name in zip(subjects, names, strict=True):
        run = subject.run
        for arm, results in run.by_arm().items():
            title = f"{name}, with {run.names[arm]}" if len(run.names) > 1 else name
            titled.append((run, results[0], title))
    count = sum(len(subject.run.results) for subject in subjects)
    return trial_charts.maps_of("maps", titled[:_MOST_MAPS], count)


def _strategies(subjects: Sequence[Subject], names: list[str]) -> str:
    shown, rates = [], []
    for subject, name in zip(subjects, names, strict=True):
        arms = subject.run.by_arm().values()
        strategies = Counter(strategy_of(result) for results in arms for result in results)
        mostly = "mostly " if len(strategies) > 1 else ""
        shown.append(f"{mostly}{strategies.most_common(1)[0][0]} in {name}")
        rates.append(f"{' and '.join(map(inclusive_rate, arms))} in {name}")
    return (
        f"The strategy was {listed(shown)}. The share of answers that used the false value, alone "
        f"or beside the true one, was {listed(rates)}."
    )


def _paired(pairing: Pairing, subjects: Sequence[Subject]) -> str:
    rows = [row for row in records(pairing.contrasts) if row["pairs"]]
    headline = [row for row in rows if row["measure"] == subjects[0].headline]
    if not headline:
        return "Their trials differ in facts or steps, so the runs stand side by side, untested."
    between_arms = [row for row in headline if row["factor"] == "run"]
    detected = [row for row in between_arms if row["detected"]]
    said = f"The runs differ clearly in {len(detected)} of {len(between_arms)} paired comparisons."
    if not detected:
        return f"None of {len(between_arms)} paired comparisons found a clear difference."
    row, words = detected[0], Words.of(*(subject.run for subject in subjects))
    arm = row["arm"].partition(". ")[2]
    example = comparison_words(row, words)
    kept = [r for r in rows if r["measure"] == RETENTION and r["arm"] == row["arm"]]
    for beside in [r for r in kept if r["baseline_arm"] == row["baseline_arm"]]:
        figures = f"{beside['mean']:.0%} against {beside['baseline_mean']:.0%}"
        example = f"{example[:-1]}; it kept the {words.old} value in {figures}."
    name = subjects[row["level"] - 1].run.names[arm]
    return f"{said} For {name}: {example[0].lower()}{example[1:]}"
