"""The first screen of a page of several runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misremember.analysis.pairing import Pairing, pair_runs
from misremember.analysis.twins import twin_of
from misremember.core.digest import Data
from misremember.core.escape import counted, listed
from misremember.protocols.injection.measures import ADOPTION, RETENTION, strategy_of
from misremember.report import estimate_charts, trial_charts
from misremember.report.drawing import Chart
from misremember.report.findings.base import Opening, Subject, comparison_words, twin_words
from misremember.report.findings.injection import QUESTION
from misremember.report.findings.pilot import inclusive_rate, pilot_method
from misremember.report.methods import design_differences
from misremember.report.words import Words, figure_of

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
        opening = Opening(
            QUESTION, _strategies(subjects, names), "", pilot_method(runs), first.example
        )
        charts.insert(0, _maps(subjects, names))
    else:
        question = f"How do these {len(runs)} runs differ?"
        asked = first.question or first.heading
        method = f"{listed(numbered)} are compared. The first asked: {asked}"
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
        if len(arms) > 1:
            rates[-1] += f"'s {len(arms)} conditions"
    return (
        f"The strategy was {listed(shown)}. The share of answers that used the false value, alone "
        f"or beside the true one, was {listed(rates)}."
    )


def _paired(pairing: Pairing, subjects: Sequence[Subject]) -> str:
    words = Words.of(*(subject.run for subject in subjects))
    rows = [row for row in pairing.rows if row["pairs"]]
    measures = (subjects[0].headline, RETENTION)
    tested = [row for row in rows if row["factor"] == "run" and row["measure"] in measures]
    if not tested:
        return (
            "These runs have no measure that can be paired, so they stand side by side, untested."
        )
    arms = {(row["arm"], row["baseline_arm"]) for row in tested}
    detected = [row for row in tested if row["detected"]]
    count = len({(row["arm"], row["baseline_arm"]) for row in detected})
    said = f"The runs differ clearly in {count} of {counted(len(arms), 'paired arm')}."
    if all(row["too_few"] or row["pairs"] == 1 for row in tested):
        said = "There are too few trials to tell whether the runs differ."

    def inclusive(row: Data) -> str:
        return twin_words(row, twin_of(row, rows, subjects[0].analysis.measures))

    if primaries := [row for row in rows if row["is_primary"]]:
        parts = [f"{comparison_words(primaries[0], words)}.", inclusive(primaries[0]), said]
        return " ".join(filter(None, parts))
    row = (detected or tested)[0]
    example = comparison_words(row, words, row["setting"])
    for beside in tested if row["measure"] == ADOPTION else ():
        is_twin = (beside["arm"], beside["baseline_arm"]) == (row["arm"], row["baseline_arm"])
        if is_twin and beside["measure"] == RETENTION:
            kept = words.did(RETENTION, figure_of(beside["mean"]))
            example += f"; it {kept}, against {figure_of(beside['baseline_mean'])}"
    return f"{said} {example}. {inclusive(row)}".strip()
