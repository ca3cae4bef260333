"""Puts a report together and writes it."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2
import pandas as pd

from misremember import __version__
from misremember.analysis import signals
from misremember.analysis.drift_report import DETECTION_HEADER, detection_rows
from misremember.analysis.drifting import contests_of, traces_of
from misremember.analysis.tables import Analysis, analyse
from misremember.auditing.findings import Audit
from misremember.auditing.folder import audited
from misremember.drift.tiers import Settings
from misremember.errors import InputError
from misremember.files import WriteError, write_text
from misremember.journal.manifest import MANIFEST, Manifest
from misremember.protocols.scenario import DATA
from misremember.report import estimate_charts, prose, trial_charts
from misremember.report.answers import Browsable, as_json, browsable
from misremember.report.drawing import Drawing, styled
from misremember.report.marks import MARKS
from misremember.results.caveats import caveats
from misremember.results.reading import is_pilots, read_run
from misremember.results.report_files import FIGURES, MAKER, REPORT, discard_report, is_ours
from misremember.results.rows import Run

_MOST_BYTES = 14_000_000


@dataclass(frozen=True)
class _Section:
    run: Run
    analysis: Analysis
    audit: Audit
    finding: str
    caveats: list[str]
    drawings: list[Drawing]
    detection: list[list[object]]
    cost: list[list[str]]
    methods: str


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
    room = (_MOST_BYTES - len(_html(sections, comparison, empty).encode())) // len(sections)
    answers = [
        browsable(f, section.run, room) for f, section in zip(folders, sections, strict=True)
    ]
    try:
        (out / FIGURES).mkdir(parents=True, exist_ok=True)
        discard_report(out)
        write_text(out / REPORT, _html(sections, comparison, answers))
        for name, drawing in drawings.items():
            (out / FIGURES / f"{name}.svg").write_bytes(drawing.svg)
            (out / FIGURES / f"{name}.png").write_bytes(drawing.png)
    except OSError as error:
        raise WriteError(out, error) from None
    return out / REPORT


def _destination(folders: Sequence[Path], out: Path | None) -> Path:
    theirs = [folder for folder in folders if is_pilots(folder)]
    if out is None and (theirs or len(folders) > 1):
        raise InputError("a report of several runs, or of a pilot's folder, needs --out DIR")
    out = out or folders[0]
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in theirs):
        raise InputError("--out must lie outside a folder that misremember did not write")
    for path in (out / REPORT, *(out / FIGURES).glob("*.svg"), *(out / FIGURES).glob("*.png")):
        if path.exists() and not is_ours(
            path.with_suffix(".svg") if path.suffix == ".png" else path
        ):
            raise InputError(f"{path} is not ours, and might be overwritten; choose another --out")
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
        finding=prose.finding(run, analysis),
        caveats=list(dict.fromkeys([*faults, *notes, prose.sample_size(run)])),
        drawings=[drawing for drawing in _drawings(run, analysis) if drawing],
        detection=_detection(run),
        cost=prose.cost_rows(run),
        methods=prose.methods(run, versions),
    )


def _drawings(run: Run, analysis: Analysis) -> Iterator[Drawing | None]:
    estimates, contrasts = analysis.estimates, analysis.contrasts
    yield estimate_charts.rates(estimates)
    yield from estimate_charts.continuity(estimates)
    yield estimate_charts.forest(contrasts)
    if run.study["protocol"] != "continuity":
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
    frames = [
        s.analysis.estimates.assign(
            arm=f"{number}. {s.run.name}: " + s.analysis.estimates["arm"].astype(str)
        )
        for number, s in enumerate(sections, 1)
    ]
    return estimate_charts.rates(pd.concat(frames), "comparison", "Rates side by side")


def _html(
    sections: Sequence[_Section], comparison: Drawing | None, answers: Sequence[Browsable]
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["as_json"] = as_json
    return templates.get_template("report.html").render(
        maker=f"{MAKER} {__version__}",
        sections=sections,
        answers=answers,
        comparison=comparison,
        differences=list(prose.design_differences([section.run for section in sections])),
        marks={key: asdict(mark) for key, mark in MARKS.items()},
        detection_header=DETECTION_HEADER,
    )
