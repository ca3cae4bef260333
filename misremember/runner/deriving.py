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
        """The outcome with these stops. Having measured nothing counts as a stop too."""
        if not stops and (cause := why_nothing_is_measured(self.run)):
            stops = [NothingMeasuredError(f"nothing was measured: {cause}")]
        return replace(self, stops=stops)

    def text(self) -> str:
        return "\n".join(filter(None, [summary_of(self.run), self.statistics]))


def derive(folder: RunFolder) -> Outcome:
    """Writes every derived file and the manifest. The caller must hold the folder's lock."""
    manifest = folder.manifest
    manifest_before = asdict(manifest)
    exports = Exports()
    results = []
    chain_ends = {}  # by trial, the number of entries in its journal and the last one's hash
    for journal in folder.journals():
        results.append(result_of(journal, manifest))
        exports.add(journal)
        chain_ends[journal.trial.id] = (len(journal.chain.hashes), journal.chain.head)
    run = run_of(folder, results)
    statistics, brief = statistics_of(run)
    files = exports.files(run) | statistics
    # An outcome that the manifest does not record rests on files that are about to be replaced.
    if run.outcome and not manifest.outcome:
        folder.add_outcome(run.outcome)
        manifest.derived_by = ""
        manifest.save(folder.path)
    for trial_id, (entries, head) in chain_ends.items():
        manifest.trials[trial_id].entries = entries
        manifest.trials[trial_id].head = head
    _remove_stale(folder, run, files)
    manifest.derived_by = __version__
    manifest.derived = {}
    manifest.undigested = {}
    for name, text in files.items():
        write_text(folder.path / name, text)
        manifest.derived[name] = digests_of(folder.path / name, text)
    if asdict(manifest) != manifest_before:  # An earlier report could then show wrong numbers.
        report_files(folder.path).discard()
    manifest.save(folder.path)
    return Outcome(run, files.get(_STATISTICS, ""), brief=brief)


def _remove_stale(folder: RunFolder, run: Run, files: dict[str, str]) -> None:
    """An edit of the study, or a spoiled trial, can leave a table that no longer has rows."""
    for name in (*further_tables(run), *folder.manifest.derived):
        if name not in files and name.endswith(".csv"):
            (folder.path / name).unlink(missing_ok=True)


def statistics_of(run: Run) -> tuple[dict[str, str], str]:
    """The text of each statistics file by its name, and the brief result.

    A run with no study file has neither, and so needs only the standard library.
    """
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
    frames.update(breakdowns(run))
    for name, frame in frames.items():
        files[name] = csv_text(csv_rows(frame), list(frame.columns))
    brief = analysis.brief(run) if run.study.is_brief else ""
    return files, brief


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
