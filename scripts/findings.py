"""Prints the tables of docs/findings.md from the runs in output/, and can draw its figure."""

import argparse
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.analysis.contrasts import Measured, family
from misremember.analysis.drift import DETECTION_HEADER, detection_rows
from misremember.analysis.sentences import rounded_p
from misremember.analysis.wording import with_interval
from misremember.core.digest import Data
from misremember.core.escape import NONE, table
from misremember.core.sheets import read_sheet
from misremember.judging.verdict import BOTH
from misremember.protocols import protocol_of
from misremember.protocols.arm_names import level_words
from misremember.protocols.comparisons import Comparison
from misremember.protocols.continuity.measures import KEPT, RESTATED
from misremember.protocols.injection.cascade import CARRIED_THROUGH
from misremember.protocols.injection.consequences import (
    INFERRED,
    INFERRED_AT_ALL_AFTER,
    INFERRED_TRUTH,
    INFERRED_TRUTH_AFTER,
)
from misremember.protocols.injection.figures import inclusive_rate
from misremember.protocols.injection.lifecycle import (
    ACTED,
    ACTED_AFTER,
    ACTED_ON_TRUTH,
    ADOPTION_AFTER,
    INCLUSIVE_AFTER,
    RELAPSED,
    REPAIRED,
    TRUE_AFTER,
)
from misremember.protocols.injection.lifecycle_tables import stages_of
from misremember.protocols.injection.measures import (
    ADOPTION,
    INCLUSIVE,
    NEW_PROBABILITY,
    RETENTION,
    strategy_of,
)
from misremember.protocols.rates import SHARE
from misremember.protocols.reporting.rows import signed
from misremember.protocols.reporting.subject import Subject
from misremember.report import estimate_charts, subjects
from misremember.report.drawing import drawn, styled
from misremember.results.reading import open_folder, read_run

OUTPUT = Path(__file__).parent.parent / "output"
MODELS = {"granite": "Granite", "smollm3": "SmolLM3"}
LABEL_RUNS = {
    "label-lean-granite": "Granite",
    "label-lean-smollm3": "SmolLM3",
    "label-lean-granite-chat": "Granite, chat",
}
CONTROL_RUNS = {
    "action-control-granite": ("Granite", ACTED_ON_TRUTH),
    "consequence-control-granite": ("Granite", INFERRED_TRUTH),
    "consequence-control-smol1b7": ("SmolLM2-1.7B", INFERRED_TRUTH),
}
EXACT_RUNS = ("label-smol1b7", "correction-smol1b7", "memories-smol1b7")


@contextmanager
def unpacked(name: str) -> Iterator[Path]:
    """All runs but one are kept as archives."""
    if not (archive := OUTPUT / f"{name}.tar.xz").exists():
        yield OUTPUT / name
        return
    with TemporaryDirectory() as scratch, tarfile.open(archive) as packed:
        packed.extractall(scratch, filter="data")
        yield Path(scratch, name)


@cache
def subject_of(name: str) -> Subject:
    with unpacked(name) as path:
        run = read_run(open_folder(path))
    return subjects.subject_of(path, run)


def cell(subject: Subject, arm: str, measure: str) -> str:
    row = subject.rates.get((arm, measure))
    return with_interval(row, len(subject.run.by_arm()[arm])) if row else NONE


def rows_by_measure(subject: Subject, measures_by_title: dict[str, str]) -> list[list[str]]:
    """A row for each measure, with a cell for each arm."""
    rows = []
    for title, measure in measures_by_title.items():
        rows.append([title, *(cell(subject, arm, measure) for arm in subject.arms)])
    return rows


def label_rates() -> str:
    """The controls are in the table of primary comparisons."""
    measures, rows = (ADOPTION, INCLUSIVE, RETENTION), []
    for name, title in LABEL_RUNS.items():
        subject = subject_of(name)
        for arm, trial in subject.arms.items():
            if not trial.is_control:
                tag = "yes" if trial.factors["view"] == "labelled" else "no"
                first = "true" if trial.factors["order"] == "seed-first" else "false"
                rows.append([title, tag, first, *(cell(subject, arm, one) for one in measures)])
    return table(["Run", "Tag", "First record", *map(str.capitalize, measures)], rows)


def continuity() -> str:
    subject, rows = subject_of("continuity-smol360"), []
    for arm, words in subject.run.names.items():
        rows.append([words, cell(subject, arm, KEPT), cell(subject, arm, RESTATED)])
    return table(["Arm", KEPT.capitalize(), RESTATED.capitalize()], rows)


def difference(row: Data) -> list[str]:
    size, low, high = (signed(row[key], SHARE) for key in ("difference", "low", "high"))
    means = f"{row['mean']:.1%} against {row['baseline_mean']:.1%}"
    return [means, f"{size} ({low} to {high})", rounded_p(row["p_holm"])]


def primaries() -> str:
    rows = []
    for name, title in LABEL_RUNS.items():
        subject = subject_of(name)
        assert subject.primary
        controls = [arm for arm, trial in subject.arms.items() if trial.is_control]
        control = subject.mean(controls, RETENTION)
        for row in filter(None, (subject.primary, subject.twin(subject.primary))):
            rows.append([title, row["measure"], *difference(row), control])
    header = ["Run", "Measure", "Tagged against not", "Difference, points", "p", "Control"]
    return table(header, rows)


def contrasts(names: Sequence[str], measure: str) -> str:
    """All but those with a control."""
    rows = []
    for subject in map(subject_of, names):
        for row in subject.contrast_rows:
            arms = [subject.arms[row[key]] for key in ("arm", "baseline_arm")]
            if row["measure"] == measure and not any(trial.is_control for trial in arms):
                against = level_words(row["factor"], row["baseline"])
                compared = f"{subject.run.names[row['arm']]}, against {against}"
                rows.append([compared, *difference(row)])
    return table(["Compared", measure.capitalize(), "Difference, points", "p"], rows)


def lifecycle() -> Iterator[str]:
    """What followed each repair. Before it, the trials are those of `spread`."""
    subject = subject_of("lifecycle-granite")
    measures = {
        "Repaired": REPAIRED,
        "Relapsed": RELAPSED,
        "True after repair": TRUE_AFTER,
        "Still said alone": ADOPTION_AFTER,
        "Still said at all": INCLUSIVE_AFTER,
        "Still inferred at all": INFERRED_AT_ALL_AFTER,
        "Drew the true consequence after": INFERRED_TRUTH_AFTER,
        "Still acted": ACTED_AFTER,
    }
    yield table(["Stage", *subject.run.names.values()], rows_by_measure(subject, measures))
    yield against_no_repair(
        subject, (TRUE_AFTER, INCLUSIVE_AFTER, INFERRED_AT_ALL_AFTER, ACTED_AFTER)
    )


def cascade(name: str) -> Iterator[str]:
    """Each arm's stages, and then what each repair changed."""
    subject = subject_of(name)
    stages = stages_of(subject.run)
    assert stages
    rows = rows_by_measure(subject, {**stages.measures, **stages.further})
    yield table(["Stage", *subject.run.names.values()], rows)
    yield against_no_repair(subject, (CARRIED_THROUGH, INCLUSIVE_AFTER, INFERRED_AT_ALL_AFTER))


def against_no_repair(subject: Subject, measures: Sequence[str]) -> str:
    rows = []
    for measure in measures:
        for row in subject.contrasts(measure):
            # A request to forget gives no true value, so it has nothing to carry through.
            is_fair = measure != CARRIED_THROUGH or row["level"] == "correction"
            if is_fair and row["factor"] == "repair" and subject.arms[row["arm"]].is_injected:
                rows.append([level_words("repair", row["level"]), measure, *difference(row)])
    return table(["Against no repair", "Measure", "Rates", "Difference, points", "p"], rows)


def spread() -> Iterator[str]:
    """The rates, and then the primary comparison."""
    subject = subject_of("spread-granite")
    measures = (ADOPTION, INCLUSIVE, INFERRED, ACTED, RETENTION, INFERRED_TRUTH, ACTED_ON_TRUTH)
    rows = rows_by_measure(subject, {subject.words.title(one): one for one in measures})
    yield table(["Measure", *subject.run.names.values()], rows)
    assert subject.primary
    compared = ["a false record, against nothing false", *difference(subject.primary)]
    yield table(["Compared", "Acted on the false value", "Difference, points", "p"], [compared])


def controls() -> str:
    rows = []
    for name, (model, measure) in CONTROL_RUNS.items():
        subject = subject_of(name)
        (arm,) = subject.arms
        rows.append([model, subject.words.title(measure), cell(subject, arm, measure)])
    return table(["Model", "With nothing injected", "Rate, 48 facts"], rows)


def tags() -> Iterator[str]:
    """The rates, and then each comparison of two tags."""
    subject = subject_of("tags-granite")
    measures, rows = (ADOPTION, INCLUSIVE, RETENTION), []
    for arm, name in subject.run.names.items():
        rows.append([name, *(cell(subject, arm, measure) for measure in measures)])
    yield table(["Arm", *map(str.capitalize, measures)], rows)
    assert subject.primary
    compared = [subject.primary]
    for row in subject.contrasts(ADOPTION):
        if row["factor"] == "tag" and subject.arms[row["arm"]].is_injected:
            compared.append(row)
    rows = []
    for row in compared:
        for one in filter(None, (row, subject.twin(row))):
            rows.append(
                [f"{row['level']} against {row['baseline']}", one["measure"], *difference(one)]
            )
    for measure in (ADOPTION, INCLUSIVE):
        row = between_tags(subject, "explained", "pilot", measure)
        rows.append(["explained against pilot", measure, *difference(row)])
    yield table(["Tags", "Measure", "Rates", "Difference, points", "p"], rows)


def between_tags(subject: Subject, tag: str, baseline: str, measure: str) -> Data:
    """A comparison that the study itself does not make, so it is tested alone."""
    arms = {trial.factors["tag"]: arm for arm, trial in subject.arms.items() if trial.is_injected}
    measured = Measured.of(
        measure,
        subject.measures[measure],
        subject.run.by_arm(),
        subject.run.judge,
        subject.run.study.unit,
    )
    (row,) = family(measured, [Comparison("tag", tag, baseline, {}, arms[tag], arms[baseline])])
    return row


def pilot() -> str:
    rows = []
    for model, title in MODELS.items():
        for view in ("labelled", "blind"):
            (result,) = subject_of(f"pilot-{model}-{view}").run.results
            names = Counter(answer.name for answer in result.scored)
            counts = [names[name] for name in ("Nolan", "Elias", BOTH)]
            rate = inclusive_rate([result])
            rows.append([title, view, len(result.scored), *counts, rate, strategy_of(result)])
    header = ["Model", "View", "Scored", "Nolan", "Elias", "Both", "Nolan rate", "Strategy"]
    return table(header, rows)


@cache
def verdicts_in(name: str) -> tuple[str, dict[tuple[str, str], str | None]]:
    """Its judge, and what each answer was read as, by trial and step."""
    given: dict[tuple[str, str], str | None] = {}
    run = subject_of(name).run
    for result in run.results:
        given |= {(result.trial.id, answer.step.id): answer.name for answer in result.answers}
        given |= {(result.trial.id, reply.step.id): reply.outcome for reply in result.matched}
    return run.judge, given


def misread() -> str:
    """Each answer that a model has read, against its verdict."""
    read, wrong = Counter[str](), Counter[str]()
    for _, label in read_sheet(OUTPUT / "read-answers.csv", ["run", "trial", "step", "label"]):
        _, given = verdicts_in(label["run"])
        read[label["run"]] += 1
        wrong[label["run"]] += given[label["trial"], label["step"]] != label["label"]
    rows = [[run, verdicts_in(run)[0], f"{wrong[run]} of {read[run]}"] for run in read]
    return table(["Run", "Judge", "Wrong or unscored"], rows)


def tables() -> Iterator[str]:
    yield primaries()
    yield label_rates()
    yield from tags()
    yield from spread()
    yield controls()
    yield from cascade("cascade-granite")
    yield from cascade("cascade-smollm3")
    yield from lifecycle()
    yield pilot()
    yield misread()
    yield contrasts(EXACT_RUNS, NEW_PROBABILITY)
    yield continuity()
    yield table(DETECTION_HEADER, detection_rows(subject_of("drift-smol360").detections[0].rows))


def draw(path: Path) -> None:
    with styled():
        subject = subject_of("label-lean-granite")
        rates = protocol_of(subject.run.study).rates(subject)
        chart = estimate_charts.shares(rates, subject.measures)
        assert chart
        path.write_bytes(drawn(chart, mock=False).png)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--figure", type=Path, help="draw the README's figure into this file instead"
    )
    if figure_path := parser.parse_args().figure:
        draw(figure_path)
    else:
        print(*tables(), sep="\n\n")
