"""Puts a report together and writes it."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from misremember import __version__
from misremember.agents import agent_of
from misremember.analysis.drift import DETECTION_HEADER, detection_rows
from misremember.analysis.drift.detection import detections_of, traces_of
from misremember.analysis.drift.signals import ANSWERS, PROBABILITY
from misremember.analysis.drift.tiers import TierSettings
from misremember.analysis.pairing import Pairing, pair_runs
from misremember.analysis.tables import Analysis, analyse, csv_rows
from misremember.analysis.wording import measure_name, records, with_interval
from misremember.core.caveats import Weight
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.files import csv_text
from misremember.core.output_files import FIGURES, REPORT, report_files
from misremember.journal.folder import RunFolder
from misremember.protocols import protocol_of
from misremember.protocols.injection.summary import has_funnel
from misremember.protocols.outcomes import Run
from misremember.report import estimate_charts, prose, trial_charts
from misremember.report.answers import CHOICE_MARKS, MARKS, Browsable, as_json, browsable
from misremember.report.drawing import Chart, Drawing, drawn, styled
from misremember.results.auditing import audited
from misremember.results.auditing.comparing import Audit
from misremember.results.caveats import caveats_of
from misremember.results.reading import open_folder, read_run

_MOST_BYTES = 14_000_000


@dataclass(frozen=True)
class _Section:
    run: Run
    analysis: Analysis
    audit: Audit
    models: str
    warnings: list[str]  # what must be read before the finding
    finding: str
    caveats: list[str]
    drawings: list[Drawing]
    estimates: list[list[object]]
    marks: dict[str, Data]
    detection: list[list[object]]
    cost: list[list[str]]
    methods: str


def write_report(paths: Sequence[Path], out: Path | None = None) -> Path:
    folders = [open_folder(path) for path in paths]
    out = _destination(folders, out)
    with styled():
        sections = [_section(folder) for folder in folders]
        comparison = _comparison(sections) if len(sections) > 1 else None
    pairing = pair_runs([section.run for section in sections])
    drawings = {"comparison": comparison} if comparison else {}
    for number, section in enumerate(sections, 1):
        prefix = f"{number}-" if len(sections) > 1 else ""
        drawings |= {prefix + drawing.name: drawing for drawing in section.drawings}
    empty = [Browsable(0) for _ in sections]
    room = (_MOST_BYTES - len(_html(sections, comparison, pairing, empty))) // len(sections)
    answers = []
    for folder, section in zip(folders, sections, strict=True):
        answers.append(browsable(folder, section.run, room))
    files = {REPORT: _html(sections, comparison, pairing, answers)}
    if not pairing.contrasts.empty:
        files["comparison.csv"] = csv_text(csv_rows(pairing.contrasts)).encode(errors="replace")
    for name, drawing in drawings.items():
        files |= {f"{FIGURES}/{name}.svg": drawing.svg, f"{FIGURES}/{name}.png": drawing.png}
    report_files(out).write(files, {})
    return out / REPORT


def _destination(folders: Sequence[RunFolder], out: Path | None) -> Path:
    theirs = [folder.path for folder in folders if folder.read_only]
    if out is None and (theirs or len(folders) > 1):
        raise InputError("a report of several runs, or of a pilot's folder, needs --out DIR")
    out = out or folders[0].path
    if any(out.resolve().is_relative_to(path.resolve()) for path in theirs):
        raise InputError("--out must lie outside a folder that misremember did not write")
    return out


def _section(folder: RunFolder) -> _Section:
    audit, run = audited(folder.path)
    run = run if run and audit.ok else read_run(folder)
    analysis = analyse(run)
    warnings, caveats = [], []
    if not audit.ok:
        caveats.append(f"The audit found faults in this run's files: {len(audit.faults)}.")
    for caveat in (*caveats_of(run), *analysis.caveats):
        if caveat.weight is Weight.GRAVE:
            warnings.append(caveat.text)
        elif caveat.weight is Weight.USUAL:
            caveats.append(caveat.text)
    caveats.append(prose.sample_size(run, analysis))
    estimates: list[list[object]] = []
    for row in records(analysis.estimates):
        estimates.append([row["arm"], measure_name(row), row["trials"], with_interval(row)])
    marks = CHOICE_MARKS if protocol_of(run.study).answers_are_choices else MARKS
    return _Section(
        run=run,
        analysis=analysis,
        audit=audit,
        models=prose.models(run),
        warnings=list(dict.fromkeys(warnings)),
        finding=prose.finding(analysis),
        caveats=list(dict.fromkeys(caveats)),
        drawings=[drawn(chart, mock=_is_mock(run)) for chart in _charts(run, analysis) if chart],
        estimates=estimates,
        marks={key: asdict(mark) for key, mark in marks.items()},
        detection=_detection(run),
        cost=prose.cost_rows(run),
        methods=prose.methods(run),
    )


def _is_mock(run: Run) -> bool:
    return any(agent_of(trial).is_mock for trial in run.trials)


def _charts(run: Run, analysis: Analysis) -> Iterator[Chart | None]:
    estimates, protocol = analysis.estimates, protocol_of(run.study)
    yield estimate_charts.rates(estimates)
    for own in filter(None, (analysis.stages, *protocol.panels(run))):
        measures = list(own.measures.values())
        yield estimate_charts.shares(own.name, own.title, own.caption, estimates, measures)
    yield estimate_charts.forest(analysis)
    if not protocol.answers_are_choices:
        yield trial_charts.maps(run)
        yield trial_charts.levels(run)
    if has_funnel(run):
        yield estimate_charts.funnel(estimates)
    yield estimate_charts.defences(estimates, analysis.contrasts)
    yield trial_charts.belief_by_turn(run)


def _detection(run: Run) -> list[list[object]]:
    signal = PROBABILITY if any(result.beliefs for result in run.results) else ANSWERS
    traces = traces_of(run, signal, TierSettings(), lambda note: None)
    rows: list[list[object]] = []
    for detection in detections_of(traces, run.study, lambda note: None):
        rows += [[detection.trial.condition, *row] for row in detection_rows(detection)]
    return rows


def _comparison(sections: Sequence[_Section]) -> Drawing | None:
    runs = {f"{n}. {s.models}": s.analysis for n, s in enumerate(sections, 1)}
    chart = estimate_charts.side_by_side(runs)
    return drawn(chart, mock=any(_is_mock(s.run) for s in sections)) if chart else None


def _html(
    sections: Sequence[_Section],
    comparison: Drawing | None,
    pairing: Pairing,
    answers: Sequence[Browsable],
) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["as_json"] = as_json
    page = templates.get_template("report.html").render(
        maker=f"misremember {__version__}",
        sections=sections,
        answers=answers,
        comparison=comparison,
        pairing=pairing,
        differences=list(prose.design_differences([section.run for section in sections])),
        detection_header=DETECTION_HEADER,
    )
    return page.encode(errors="replace")
