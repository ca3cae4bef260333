"""Puts a report together and writes it."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from misremember import __version__
from misremember.analysis import signals
from misremember.analysis.drift_report import DETECTION_HEADER, detection_rows
from misremember.analysis.drifting import contests_of, traces_of
from misremember.analysis.tables import Analysis, analyse
from misremember.analysis.wording import records, with_interval
from misremember.auditing.findings import Audit
from misremember.auditing.folder import audited
from misremember.drift.tiers import Settings
from misremember.errors import InputError
from misremember.garbage import collecting_every
from misremember.journal.manifest import MANIFEST, Manifest
from misremember.plain import Data
from misremember.protocols.scenario import DATA
from misremember.report import estimate_charts, methods, trial_charts
from misremember.report.answers import Browsable, as_json, browsable
from misremember.report.drawing import Chart, Drawing, drawn, styled
from misremember.report.finding import finding, sample_size
from misremember.report.marks import CHOICE_MARKS, MARKS
from misremember.results.caveats import caveats
from misremember.results.reading import is_pilots, read_run
from misremember.results.report_files import FIGURES, REPORT, report_files
from misremember.results.rows import Run

_MOST_BYTES = 14_000_000


@dataclass(frozen=True)
class _Section:
    run: Run
    analysis: Analysis
    audit: Audit
    models: str
    finding: str
    caveats: list[str]
    drawings: list[Drawing]
    estimates: list[list[object]]
    marks: dict[str, Data]
    detection: list[list[object]]
    cost: list[list[str]]
    methods: str


@collecting_every(100_000)
def write_report(folders: Sequence[Path], out: Path | None = None) -> Path:
    out = _destination(folders, out)
    with styled():
        sections = [_section(folder) for folder in folders]
        comparison = _comparison(sections) if len(sections) > 1 else None
    drawings = {"comparison": comparison} if comparison else {}
    for number, section in enumerate(sections, 1):
        prefix = f"{number}-" if len(sections) > 1 else ""
        drawings |= {prefix + drawing.name: drawing for drawing in section.drawings}
    empty = [Browsable(0) for _ in sections]
    room = (_MOST_BYTES - len(_html(sections, comparison, empty))) // len(sections)
    answers = [
        browsable(f, section.run, room) for f, section in zip(folders, sections, strict=True)
    ]
    files = {REPORT: _html(sections, comparison, answers)}
    for name, drawing in drawings.items():
        files |= {f"{FIGURES}/{name}.svg": drawing.svg, f"{FIGURES}/{name}.png": drawing.png}
    report_files(out).write(files, {})
    return out / REPORT


def _destination(folders: Sequence[Path], out: Path | None) -> Path:
    theirs = [folder for folder in folders if is_pilots(folder)]
    if out is None and (theirs or len(folders) > 1):
        raise InputError("a report of several runs, or of a pilot's folder, needs --out DIR")
    out = out or folders[0]
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in theirs):
        raise InputError("--out must lie outside a folder that misremember did not write")
    return out


def _section(folder: Path) -> _Section:
    audit, run = audited(folder)
    run = run if run and audit.ok else read_run(folder)
    analysis = analyse(run)
    notes = [*caveats(run).values(), *analysis.warnings]
    faults = [f"The audit found faults in this run's files: {len(audit.faults)}."] * (not audit.ok)
    versions = Manifest.load(folder).versions if (folder / MANIFEST).exists() else []
    return _Section(
        run=run,
        analysis=analysis,
        audit=audit,
        models=methods.models(run),
        finding=finding(analysis),
        caveats=list(dict.fromkeys([*faults, *notes, sample_size(run, analysis)])),
        drawings=[drawn(c, mock=_is_mock(run)) for c in _charts(run, analysis) if c],
        estimates=[
            [
                row["arm"],
                row["measure"] + " (est.)" * row["approximate"],
                row["trials"],
                with_interval(row),
            ]
            for row in records(analysis.estimates)
        ],
        marks={
            key: asdict(mark)
            for key, mark in (CHOICE_MARKS if _is_continuity(run) else MARKS).items()
        },
        detection=_detection(run),
        cost=methods.cost_rows(run),
        methods=methods.methods(run, versions),
    )


def _is_mock(run: Run) -> bool:
    return any(result.trial.model.provider == "mock" for result in run.results)


def _is_continuity(run: Run) -> bool:
    return bool(run.study["protocol"] == "continuity")


def _charts(run: Run, analysis: Analysis) -> Iterator[Chart | None]:
    estimates, contrasts = analysis.estimates, analysis.contrasts
    yield estimate_charts.rates(estimates)
    yield from estimate_charts.continuity(estimates)
    yield estimate_charts.forest(contrasts)
    if not _is_continuity(run):
        yield trial_charts.maps(run)
        yield trial_charts.levels(run)
    if not all(result.trial.is_plain_log for result in run.results):
        yield estimate_charts.funnel(estimates)
    yield estimate_charts.resisted_and_accepted(estimates, contrasts)
    yield trial_charts.belief_by_turn(run)


def _detection(run: Run) -> list[list[object]]:
    signal = signals.PROBABILITY if any(r.beliefs for r in run.results) else signals.ANSWERS
    traces = traces_of(run, signal, Settings.parse(None, "first"), lambda note: None)
    contests = contests_of(traces, run.study, lambda note: None) if traces else []
    return [[c.trial.condition, *row] for c in contests for row in detection_rows(c)]


def _comparison(sections: Sequence[_Section]) -> Drawing | None:
    runs = {f"{n}. {s.models}": s.analysis.estimates for n, s in enumerate(sections, 1)}
    chart = estimate_charts.side_by_side(runs)
    return drawn(chart, mock=any(_is_mock(s.run) for s in sections)) if chart else None


def _html(
    sections: Sequence[_Section], comparison: Drawing | None, answers: Sequence[Browsable]
) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA / "report"),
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
        differences=list(methods.design_differences([section.run for section in sections])),
        detection_header=DETECTION_HEADER,
    )
    return page.encode(errors="replace")
