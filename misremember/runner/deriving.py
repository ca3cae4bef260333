"""Writes all that follows from the journals: the exports and, for a study, its statistics."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from misremember.core.errors import InputError, Notify, RunError, not_installed
from misremember.core.files import write_text
from misremember.core.output_files import report_files
from misremember.core.sheets import write_csv
from misremember.journal.folder import RunFolder
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run
from misremember.results.export import content_digest, export, text_digest
from misremember.results.reading import held_folder, open_folder, read_run
from misremember.results.summary import summary_of


@dataclass(frozen=True)
class Outcome:
    run: Run
    statistics: str = ""
    stops: list[RunError] = field(default_factory=list)  # why work is left, if any is

    def text(self) -> str:
        return "\n".join(filter(None, [summary_of(self.run), self.statistics]))


def derive(folder: RunFolder) -> Outcome:
    """The caller holds the lock. A run with no study file stays on the standard library."""
    manifest = folder.manifest
    before = asdict(manifest)
    is_study = protocol_of(manifest.study).design is not None
    outcome = _with_statistics(folder) if is_study else Outcome(export(folder))
    if asdict(manifest) != before:  # a report of verdicts that have changed shows wrong numbers
        report_files(folder.path).discard()
    manifest.save(folder.path)
    return outcome


def _with_statistics(folder: RunFolder) -> Outcome:
    try:
        from misremember.analysis.tables import analyse
    except ImportError as error:
        raise not_installed("a study's statistics", error) from None
    run = export(folder)
    analysis, digests = analyse(run), folder.manifest.derived
    frames = {"estimates.csv": analysis.estimates, "contrasts.csv": analysis.contrasts}
    for name, frame in frames.items():
        rows: Any = frame.astype(object).where(frame.notna(), None).to_dict("records")
        write_csv(folder.path / name, rows, list(frame.columns))
        digests[name] = content_digest(folder.path / name)
    text = analysis.text()
    write_text(folder.path / "statistics.md", text)
    digests["statistics.md"] = text_digest(text)
    return Outcome(run, text)


def summarise(path: Path, notify: Notify) -> Outcome:
    """Derives the files again where that is possible, and otherwise only reads them."""
    if not open_folder(path).read_only:
        try:
            with held_folder(path) as folder:
                return derive(folder)
        except InputError as obstacle:
            notify(f"{obstacle}; the files are left as they are")
    return Outcome(read_run(open_folder(path)))
