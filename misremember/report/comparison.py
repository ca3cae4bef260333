"""The first screen of a page of several runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misremember.analysis.pairing import Pairing, pair_runs
from misremember.core.digest import Data
from misremember.core.escape import counted, listed
from misremember.protocols import protocol_of
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.rows import is_untestable, twin_of
from misremember.protocols.reporting.sentences import comparison_words, twin_words
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import figure_of
from misremember.report import estimate_charts, trial_charts
from misremember.report.drawing import Chart
from misremember.report.methods import design_differences
from misremember.report.subjects import words_of

_MOST_MAPS = 8


@dataclass(frozen=True)
class Comparison:
    opening: Opening
    charts: list[Chart]  # the first goes with the opening
    pairing: Pairing
    differences: list[str]  # between the runs' designs


def run_names(subjects: Sequence[Subject]) -> list[str]:
    """Runs that share a name are told apart by as much of their folders' paths as that takes."""
    counts = Counter(subject.run.name for subject in subjects)
    paths = [subject.path.resolve().parts for subject in subjects]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = []
    for subject, path in zip(subjects, paths, strict=True):
        if counts[subject.run.name] == 1:
            names.append(subject.run.name)
        else:
            names.append("/".join(path[-depth:]))
    return names


def comparison_of(subjects: Sequence[Subject], first: Opening) -> Comparison:
    """`first` is the opening of the first run."""
    runs = [subject.run for subject in subjects]
    names = run_names(subjects)
    numbered = [f"Run {number} ({name})" for number, name in enumerate(names, 1)]
    pairing = pair_runs(runs)
    charts = [estimate_charts.side_by_side(dict(zip(numbered, subjects, strict=True)))]
    opening = None
    if len({run.study.protocol for run in runs}) == 1:
        opening = protocol_of(runs[0].study).opening_of_several(subjects, names)
    if opening:
        charts.insert(0, _maps(subjects, names))
    else:
        question = f"How do these {len(runs)} runs differ?"
        asked = first.question or first.heading
        method = f"{listed(numbered)} are compared. The first asked: {asked}"
        answer = _how_the_runs_differ(pairing, subjects)
        opening = Opening(question, answer, "", method, first.example)
    differences = list(design_differences(runs))
    return Comparison(opening, [chart for chart in charts if chart], pairing, differences)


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


def _how_the_runs_differ(pairing: Pairing, subjects: Sequence[Subject]) -> str:
    """In how many arms they differ, with the primary comparison or else with one example."""
    words = words_of(*(subject.run for subject in subjects))
    measures, headline = subjects[0].measures, subjects[0].headline
    opposite = measures[headline].opposite if headline else ""
    rows = [row for row in pairing.rows if row["pairs"]]
    tested = []
    for row in rows:
        if row["factor"] == "run" and row["measure"] in (headline, opposite):
            tested.append(row)
    if not tested:
        return (
            "These runs have no measure that can be paired, so they stand side by side, untested."
        )
    detected = [row for row in tested if row["detected"]]
    if all(is_untestable(row) for row in tested):
        overall = "There are too few trials to tell whether the runs differ."
    else:
        paired = len({_arms(row) for row in tested})
        differing = len({_arms(row) for row in detected})
        overall = f"The runs differ clearly in {differing} of {counted(paired, 'paired arm')}."

    for row in rows:
        if row["is_primary"]:
            sentences = [f"{comparison_words(row, words)}."]
            if twin := twin_words(row, twin_of(row, rows, measures)):
                sentences.append(twin)
            return " ".join([*sentences, overall])

    example = detected[0] if detected else tested[0]
    text = comparison_words(example, words, example["setting"])
    if example["measure"] == headline:
        for row in tested:
            if row["measure"] == opposite and _arms(row) == _arms(example):
                did = words.did(opposite, figure_of(row["mean"]))
                text += f"; it {did}, against {figure_of(row['baseline_mean'])}"
    twin = twin_words(example, twin_of(example, rows, measures))
    return f"{overall} {text}. {twin}".strip()


def _arms(row: Data) -> tuple[str, str]:
    return row["arm"], row["baseline_arm"]
