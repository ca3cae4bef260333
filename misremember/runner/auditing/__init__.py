"""Asks three questions of a run folder, which it only reads.

Is it intact? Is it valid? Would this version say the same? Only the first two can fail, and
neither may lean on a judge or a method, since those change from release to release.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from misremember.core.caveats import Weight
from misremember.core.errors import FileError, UnreadableError
from misremember.core.sheets import read_sheet
from misremember.journal.folder import DERIVE_AGAIN, EARLIER, MANIFEST, RunFolder, journal_path
from misremember.journal.trial_journal import Failure, Journal
from misremember.protocols.outcomes import Run, TrialResult
from misremember.results.caveats import caveats_of
from misremember.results.export import TRIALS, Exports
from misremember.results.reading import open_folder, result_given, result_of, run_of
from misremember.runner.auditing.files import StudyFiles
from misremember.runner.auditing.findings import Audit, Finding, Notes, unreadable_is_a_fault
from misremember.runner.auditing.replies import reply_caveats
from misremember.runner.auditing.validity import journal_faults
from misremember.runner.auditing.verdicts import check_verdicts


def audit_study(path: Path) -> Audit:
    audit, _ = _Auditor(Audit(path), asks_if_same=True).audited()
    return audit


def audited(path: Path, also: Callable[[Journal], None]) -> tuple[Audit, Run | None]:
    """Asks only the first two questions. Also returns the run, which is whole if the audit is ok.

    `also` is called with each journal until a fault is found, so the caller need not read them all
    again.
    """
    return _Auditor(Audit(path), on_journal=also).audited()


@dataclass
class _Auditor:
    audit: Audit
    asks_if_same: bool = False
    on_journal: Callable[[Journal], None] = lambda journal: None
    # What the journals imply, gathered one trial at a time.
    _exports: Exports = field(default_factory=Exports)
    _results: list[TrialResult] = field(default_factory=list)
    # By trial, the result as the files have it, where they differ on whether the trial is spoiled.
    _results_as_stored: dict[str, TrialResult] = field(default_factory=dict)
    _has_read_all: bool = False

    def audited(self) -> tuple[Audit, Run | None]:
        audit = self.audit
        run = None
        with unreadable_is_a_fault(audit):
            folder = open_folder(audit.folder)
            self._audit_journals(folder)
            audit.trials = len(self._results)
            run = run_of(folder, self._results)
            # Compared with a faulty journal, every derived file would only repeat the fault.
            if audit.ok:
                self._audit_files(folder, run)
            for caveat in caveats_of(run):
                if caveat.weight is not Weight.MINOR:
                    audit.warnings.append(Finding("", 0, caveat.text))
        if audit.valid and not self._has_read_all:
            audit.valid = None
        if audit.same is None:
            audit.notices = []
            audit.commands = []
        return audit, run

    def _audit_journals(self, folder: RunFolder) -> None:
        audit, path, manifest = self.audit, folder.path, folder.manifest
        spoiled = _spoiled_in_files(folder)
        journals_read = 0
        for trial_id in manifest.trials:
            with unreadable_is_a_fault(audit):
                journal = folder.journal(trial_id)
                journals_read += 1
                if journal.plan:
                    self._audit_trial(folder, journal, spoiled)
        self._has_read_all = journals_read == len(manifest.trials)
        listed = {journal_path(path, trial_id) for trial_id in manifest.trials}
        for stray in sorted(set(path.glob("journal/*.jsonl")) - listed):
            Notes(audit, stray).altered(1, "the manifest lists no such trial")
        _audit_earlier(audit, manifest.earlier)
        if not (manifest.derived_by or folder.read_only):
            cause = f"the run is going, or was killed before it derived its files; {DERIVE_AGAIN}"
            Notes(audit, path / MANIFEST).altered(1, cause)

    def _audit_trial(
        self, folder: RunFolder, journal: Journal, spoiled: dict[str, Failure]
    ) -> None:
        manifest = folder.manifest
        notes = Notes(self.audit, journal.chain.path)
        listed = manifest.trials[journal.trial.id].entries
        if manifest.derived_by and len(journal.entries) > listed:
            notes.altered(
                listed + 1,
                (
                    "the journal has entries that were added after the other files were written; "
                    f"{DERIVE_AGAIN}"
                ),
            )
        if journal.chain.torn:
            note = notes.altered if journal.finished else notes.warn
            note(len(journal.entries) + 1, "the last line is not a whole entry of the chain")
        try:
            for fault in chain(folder.faults(journal), journal_faults(journal, manifest)):
                notes.invalid(*fault)
            result = result_of(journal, manifest)
            caveats = chain(folder.caveats(journal), reply_caveats(journal, result, manifest.judge))
            for caveat in caveats:
                notes.warn(journal.line_of(caveat.step), caveat.text)
        except (LookupError, TypeError, AttributeError) as error:
            notes.invalid(1, f"its entries do not fit together ({error!r})")
            return
        self._results.append(result)
        self._exports.add(journal)
        records_soundness = journal.was_checked or journal.failure or journal.being_retried
        if not records_soundness:
            stored_failure = spoiled.get(journal.trial.id)
            if stored_failure != result.failure:
                as_stored = result_given(stored_failure, journal, manifest)
                self._results_as_stored[journal.trial.id] = as_stored
        if self.audit.ok:
            self.on_journal(journal)
            if self.asks_if_same:
                check_verdicts(notes, journal, result, manifest.judge)

    def _audit_files(self, folder: RunFolder, run: Run) -> None:
        run_as_stored = run
        if self._results_as_stored:
            results = []
            for result in self._results:
                results.append(self._results_as_stored.get(result.trial.id, result))
            run_as_stored = run_of(folder, results)
        files = StudyFiles(self.audit, folder, self._exports, run, run_as_stored)
        files.check_intact()
        if self.audit.ok and self.asks_if_same and not folder.read_only:
            files.check_same()
            self.audit.same = not self.audit.notices


def _spoiled_in_files(folder: RunFolder) -> dict[str, Failure]:
    """The trials that an older folder's table of trials calls spoiled, by their ids.

    A journal may not record whether its trial is sound, and today's checks of replies may differ
    from those that the files were written with.
    """
    spoiled = {}
    if TRIALS in folder.manifest.undigested:
        with suppress(UnreadableError):  # That is reported when the file itself is audited.
            for _, row in read_sheet(folder.path / TRIALS, ["trial", "spoiled_at", "cause"]):
                if row["cause"]:
                    spoiled[row["trial"]] = Failure(row["spoiled_at"], row["cause"])
    return spoiled


def _audit_earlier(audit: Audit, expected: int) -> None:
    """Checks the journals that were set aside. No figure rests on them, so it only warns."""
    paths = sorted(audit.folder.glob(f"{EARLIER}/*.jsonl"))
    for path in paths:
        try:
            Journal(path)
        except FileError as error:
            Notes(audit, path).warn(error.line, error.cause)
    if len(paths) < expected:
        cause = f"{expected} journals were set aside in {EARLIER}; {len(paths)} are there"
        Notes(audit, audit.folder / MANIFEST).warn(1, cause)
