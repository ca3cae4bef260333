"""Puts a report together and writes it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from misremember import __version__
from misremember.agents import agent_of
from misremember.analysis.drift import DETECTION_HEADER, detection_rows
from misremember.analysis.tables import csv_rows
from misremember.analysis.wording import with_interval
from misremember.core.caveats import Weight
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import listed
from misremember.core.output_files import FIGURES, REPORT, report_files
from misremember.core.sheets import csv_text
from misremember.journal.folder import RunFolder
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run
from misremember.protocols.reporting.detectors import DETECTOR_WORDS
from misremember.protocols.reporting.detectors import FIGURE as DETECTORS_FIGURE
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import as_label
from misremember.report import estimate_charts, methods, trial_charts
from misremember.report.answers import Browsable, Memories, browsable
from misremember.report.comparison import Comparison, comparison_of, run_names
from misremember.report.drawing import Chart, Drawing, drawn, styled
from misremember.report.marks import choice_marks, marks_of
from misremember.report.subjects import opening_of, subject_of
from misremember.report.tables import as_latex, table_of
from misremember.report.templates import rendered
from misremember.results.caveats import caveats_of
from misremember.results.reading import open_folder, read_run
from misremember.runner.auditing import audited
from misremember.runner.auditing.findings import Audit

_MOST_BYTES = 14_000_000  # answers and memories are added to the page until it is this large


@dataclass(frozen=True)
class _LoadedRun:
    subject: Subject
    audit: Audit
    memories: Memories
    derived_by: str  # the release that wrote the folder's own files


@dataclass(frozen=True)
class _Section:
    name: str
    subject: Subject
    audit: Audit
    models: str
    opening: Opening
    warnings: list[str]  # what must be read with the answer
    caveats: list[str]
    drawings: list[Drawing]  # the first goes with the opening
    table: list[list[str]]
    table_note: str
    estimates: list[list[object]]
    marks: dict[str, Data]
    sides: list[str]  # what the two values are called
    detection: list[list[object]]
    cost: list[list[str]]
    methods: str


def write_report(paths: Sequence[Path], out: Path | None = None) -> Path:
    folders = [open_folder(path) for path in paths]
    out = _destination(folders, out)
    loaded_runs = [_load(folder, _MOST_BYTES // len(folders)) for folder in folders]
    subjects = [loaded.subject for loaded in loaded_runs]
    runs = [subject.run for subject in subjects]
    memories_differ = _memories_differ(runs)
    is_compared = len(runs) > 1

    sections = []
    comparison = None
    comparison_drawings: list[Drawing] = []
    with styled():
        for loaded, name in zip(loaded_runs, run_names(subjects), strict=True):
            sections.append(
                _section(loaded, name, memories_differ=memories_differ, is_compared=is_compared)
            )
        if is_compared:
            comparison = comparison_of(subjects, sections[0].opening)
            is_mock = any(_is_mock(run) for run in runs)
            comparison_drawings = [drawn(chart, mock=is_mock) for chart in comparison.charts]

    # The page is first rendered without answers, to see how much room is left for them.
    no_answers = [Browsable(room=0) for _ in sections]
    bare_page = _html(sections, comparison, comparison_drawings, no_answers)
    room = (_MOST_BYTES - len(bare_page)) // len(sections)
    answers = [browsable(loaded.subject.run, loaded.memories, room) for loaded in loaded_runs]

    files = {REPORT: _html(sections, comparison, comparison_drawings, answers)}
    if comparison and not comparison.pairing.contrasts.empty:
        rows = csv_rows(comparison.pairing.contrasts)
        files["comparison.csv"] = csv_text(rows).encode(errors="replace")
    for drawing in comparison_drawings:
        files |= drawing.files(f"{FIGURES}/{drawing.name}")
    for number, section in enumerate(sections, 1):
        prefix = f"{FIGURES}/{number}-" if comparison else f"{FIGURES}/"
        files |= _exports(section, prefix)
    report_files(out).write(files, {})
    return out / REPORT


def _memories_differ(runs: Sequence[Run]) -> bool:
    memories = set()
    for run in runs:
        for trial in run.trials:
            memories.add(trial.factors.get("memory"))
    return len(memories - {None}) > 1


def _destination(folders: Sequence[RunFolder], out: Path | None) -> Path:
    read_only_paths = [folder.path for folder in folders if folder.read_only]
    if out is None and (read_only_paths or len(folders) > 1):
        raise InputError("a report of several runs, or of a pilot's folder, needs --out DIR")
    out = out or folders[0].path
    if any(out.resolve().is_relative_to(path.resolve()) for path in read_only_paths):
        raise InputError("--out must lie outside a folder that misremember did not write")
    return out


def _load(folder: RunFolder, room: int) -> _LoadedRun:
    """The audit reads the journals. They are read a second time only if it finds a fault."""
    memories = Memories(room)
    audit, run = audited(folder.path, memories.add)
    if not run or not audit.ok:
        run = read_run(folder)
    return _LoadedRun(subject_of(folder.path, run), audit, memories, folder.manifest.derived_by)


def _section(
    loaded: _LoadedRun, name: str, *, memories_differ: bool, is_compared: bool
) -> _Section:
    subject = loaded.subject
    run, words = subject.run, subject.words
    warnings, caveats = _warnings_and_caveats(loaded)
    estimates: list[list[object]] = []
    for (arm, measure), row in subject.rates.items():
        title = words.title(measure) + (" (estimated)" if row["approximate"] else "")
        estimates.append([as_label(run.names[arm]), title, row["trials"], with_interval(row)])
    opening = opening_of(subject)
    charts = [chart for chart in _charts(subject, compares_memories=memories_differ) if chart]
    charts.sort(key=lambda chart: chart.name != opening.figure)  # the opening's figure first
    if protocol_of(run.study).answers_are_choices:
        marks, sides = choice_marks(words), ["Right", "Opposite"]
    else:
        marks, sides = marks_of(words), [words.old.capitalize(), words.new.capitalize()]
    has_differences = is_compared or bool(subject.contrast_rows)
    grid = protocol_of(run.study).main_table(subject)
    return _Section(
        name=name,
        subject=subject,
        audit=loaded.audit,
        models=methods.models(run),
        opening=opening,
        warnings=warnings,
        caveats=caveats,
        drawings=[drawn(chart, mock=_is_mock(run)) for chart in charts],
        table=table_of(grid),
        table_note=grid.note,
        estimates=estimates,
        marks={key: asdict(mark) for key, mark in marks.items()},
        sides=sides,
        detection=_detection(subject),
        cost=methods.cost_rows(run),
        methods=methods.methods(run, has_differences=has_differences),
    )


def _warnings_and_caveats(loaded: _LoadedRun) -> tuple[list[str], list[str]]:
    subject, audit = loaded.subject, loaded.audit
    warnings, caveats = [], []
    if not audit.ok:
        warnings.append(f"The audit found faults in this run's files: {len(audit.faults)}.")
    if loaded.derived_by not in ("", __version__):
        caveats.append(
            f"Release {loaded.derived_by} wrote this run's files. This page uses their stored "
            "verdicts, with today's methods; `misremember audit` lists any figure that differs."
        )
    for caveat in dict.fromkeys([*caveats_of(subject.run), *subject.caveats]):
        if caveat.weight is Weight.GRAVE:
            warnings.append(caveat.text)
        elif caveat.weight is Weight.USUAL:
            caveats.append(caveat.text)
    return warnings, caveats


def _is_mock(run: Run) -> bool:
    return any(agent_of(trial).is_mock for trial in run.trials)


def _charts(subject: Subject, *, compares_memories: bool) -> Iterator[Chart | None]:
    run, protocol = subject.run, protocol_of(subject.run.study)
    yield estimate_charts.shares(protocol.rates(subject), protocol.measures)
    for figure in protocol.figures(subject, compares_memories=compares_memories):
        yield estimate_charts.shares(figure, protocol.measures)
    yield estimate_charts.forest(subject)
    yield trial_charts.belief_by_turn(run)
    if protocol.draws_answers:
        yield trial_charts.maps(run)
        yield trial_charts.levels(run)


def _detection(subject: Subject) -> list[list[object]]:
    rows: list[list[object]] = []
    for detection in subject.detections:
        arm = as_label(subject.run.names[detection.trial.condition])
        for detector, *figures in detection_rows(detection.rows):
            rows.append([arm, as_label(DETECTOR_WORDS[str(detector)]), *figures])
    return rows


def _exports(section: _Section, prefix: str) -> dict[str, bytes]:
    """A section's figures, and its main table in LaTeX, by file name."""
    files: dict[str, bytes] = {}
    for drawing in section.drawings:
        files |= drawing.files(prefix + drawing.name)
    table = section.table
    # The main table is the one behind the first figure.
    if section.opening.figure == DETECTORS_FIGURE:
        table = [list(DETECTION_HEADER)]
        for _arm, *cells in section.detection:
            table.append([str(cell) for cell in cells])
    if len(table) > 1:  # more than a header
        mock = " A mock agent answered." if _is_mock(section.subject.run) else ""
        caption = f"{section.opening.heading} Brackets hold 95% intervals.{mock}"
        files[f"{prefix}table.tex"] = as_latex(table, caption).encode(errors="replace")
    return files


def _comparison_warnings(sections: Sequence[_Section], comparison: Comparison) -> Iterator[str]:
    """Each of the runs' warnings once, with the names of the runs that it is about."""
    runs_by_warning: dict[str, list[str]] = {}
    for section in sections:
        for warning in section.warnings:
            runs_by_warning.setdefault(warning, []).append(section.name)
    for warning, names in runs_by_warning.items():
        yield f"In {listed(names)}: {warning}"
    if comparison.differences:
        yield "The runs differ in design, as listed below, and not only in their agents."


def _html(
    sections: Sequence[_Section],
    comparison: Comparison | None,
    comparison_drawings: Sequence[Drawing],
    answers: Sequence[Browsable],
) -> bytes:
    return rendered(
        "report.html",
        maker=f"misremember {__version__}",
        sections=sections,
        answers=answers,
        comparison=comparison,
        compared=comparison_drawings,
        warnings=list(_comparison_warnings(sections, comparison)) if comparison else [],
        detection_header=DETECTION_HEADER,
    )
