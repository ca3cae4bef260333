"""Writes all that follows from the journals: the exports and, for a study, its statistics."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from misremember.files import write_text
from misremember.journal.manifest import Manifest
from misremember.models.pool import not_installed
from misremember.results.export import content_digest, export, text_digest, write_csv
from misremember.results.report_files import report_files
from misremember.results.rows import Run
from misremember.results.summary import summary_of


@dataclass(frozen=True)
class Outcome:
    run: Run
    statistics: str = ""
    problems: list[str] = field(default_factory=list)  # why work is left, if any is

    def text(self) -> str:
        return "\n".join(filter(None, [summary_of(self.run), self.statistics]))


def derive(folder: Path, manifest: Manifest) -> Outcome:
    """The caller holds the folder's lock. The pilot's path stays on the standard library."""
    before = asdict(manifest)
    if manifest.study["protocol"] == "pilot":
        outcome = Outcome(export(folder, manifest))
    else:
        outcome = _with_statistics(folder, manifest)
    if asdict(manifest) != before:  # a report of verdicts that have changed shows wrong numbers
        report_files(folder).discard()
    manifest.save(folder)
    return outcome


def _with_statistics(folder: Path, manifest: Manifest) -> Outcome:
    try:
        from misremember.analysis.tables import analyse
    except ImportError as error:
        raise not_installed("a study's statistics", error) from None
    run = export(folder, manifest)
    analysis = analyse(run)
    for name, frame in (
        ("estimates.csv", analysis.estimates),
        ("contrasts.csv", analysis.contrasts),
    ):
        rows: Any = frame.astype(object).where(frame.notna(), None).to_dict("records")
        write_csv(folder / name, rows, list(frame.columns))
        manifest.derived[name] = content_digest(folder / name)
    text = analysis.text()
    write_text(folder / "statistics.md", text)
    manifest.derived["statistics.md"] = text_digest(text)
    return Outcome(run, text)
