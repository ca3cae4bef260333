"""Derives a run's files from its journals, and records their digests in the manifest."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from misremember import __version__
from misremember.core.errors import (
    InputError,
    NothingMeasuredError,
    Notify,
    RunError,
    not_installed,
)
from misremember.core.files import write_text
from misremember.core.output_files import report_files
from misremember.core.sheets import csv_text
from misremember.journal.digests import digests_of
from misremember.journal.folder import RunFolder
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run
from misremember.results.caveats import why_nothing_is_measured
from misremember.results.export import Exports, further_tables
from misremember.results.reading import held_folder, open_folder, read_run, result_of, run_of
from misremember.results.summary import summary_of

_STATISTICS = "statistics.md"


@dataclass(frozen=True)
class Outcome:
    run: Run
    statistics: str = ""
    stops: list[RunError] = field(default_factory=list)  # why work is left, if any is
    brief: str = ""  # what a run prints in place of the whole text, if the study has one

    def stopped_by(self, stops: list[RunError]) -> "Outcome":
        """A run that ends with nothing measured has failed too."""
        if not stops and (cause := why_nothing_is_measured(self.run)):
            stops = [NothingMeasuredError(f"nothing was measured: {cause}")]
        return replace(self, stops=stops)

    def text(self) -> str:
        return "\n".join(filter(None, [summary_of(self.run), self.statistics]))


def derive(folder: RunFolder) -> Outcome:
    """The caller holds the lock."""
    manifest, exports, results = folder.manifest, Exports(), []
    before, heads = asdict(manifest), {}
    for journal in folder.journals():
        results.append(result_of(journal, manifest))
        exports.add(journal)
        heads[journal.trial.id] = len(journal.chain.hashes), journal.chain.head
    run = run_of(folder, results)
    statistics, brief = statistics_of(run)
    files = exports.files(run) | statistics
    if run.outcome and not manifest.outcome:  # it rests on files that are about to be replaced
        folder.add_outcome(run.outcome)
        manifest.derived_by = ""
        manifest.save(folder.path)
    for trial_id, (entries, head) in heads.items():
        manifest.trials[trial_id].entries, manifest.trials[trial_id].head = entries, head
    _remove_stale(folder, run, files)
    manifest.derived_by, manifest.derived, manifest.undigested = __version__, {}, {}
    for name, text in files.items():
        write_text(folder.path / name, text)
        manifest.derived[name] = digests_of(folder.path / name, text)
    if asdict(manifest) != before:  # a report of verdicts that have changed shows wrong numbers
        report_files(folder.path).discard()
    manifest.save(folder.path)
    return Outcome(run, files.get(_STATISTICS, ""), brief=brief)


def _remove_stale(folder: RunFolder, run: Run, files: dict[str, str]) -> None:
    """An edit of the study, or a spoiled trial, can leave a table that no longer has rows."""
    for name in (*further_tables(run), *folder.manifest.derived):
        if name not in files and name.endswith(".csv"):
            (folder.path / name).unlink(missing_ok=True)


def statistics_of(run: Run) -> tuple[dict[str, str], str]:
    """The files by name, and the brief result. A run with no study file has neither, and so
    stays on the standard library."""
    if protocol_of(run.study).design is None:
        return {}, ""
    try:
        from misremember.analysis.breakdown import breakdowns
        from misremember.analysis.tables import analyse, csv_rows
    except ImportError as error:
        raise not_installed("a study's statistics", error) from None
    analysis = analyse(run)
    frames = {"estimates.csv": analysis.estimates, "contrasts.csv": analysis.contrasts}
    if not analysis.effects.empty:
        frames["effects.csv"] = analysis.effects
    files = {_STATISTICS: analysis.text()}
    for name, frame in (frames | dict(breakdowns(run))).items():
        files[name] = csv_text(csv_rows(frame), list(frame.columns))
    return files, analysis.brief(run) if run.study.is_brief else ""


def summarise(path: Path, notify: Notify) -> Outcome:
    """Derives the files again where that is possible, and otherwise only reads them."""
    folder = open_folder(path)
    if folder.read_only:
        return Outcome(read_run(folder))
    try:
        with held_folder(path) as folder:
            return derive(folder)
    except InputError as obstacle:
        notify(f"{obstacle}; the files are left as they are")
    return Outcome(read_run(open_folder(path)))
