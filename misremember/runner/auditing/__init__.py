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
    return _Auditor(Audit(path), asks_if_same=True).audited()[0]


def audited(path: Path, also: Callable[[Journal], None]) -> tuple[Audit, Run | None]:
    """The first two questions alone, with the run, which is whole only if the audit is ok.

    `also` is given each journal until a fault is found, so that no one need read them all again.
    """
    return _Auditor(Audit(path), also=also).audited()


@dataclass
class _Auditor:
    found: Audit
    asks_if_same: bool = False
    also: Callable[[Journal], None] = lambda journal: None
    # What the journals imply, gathered one trial at a time.
    _exports: Exports = field(default_factory=Exports)
    _results: list[TrialResult] = field(default_factory=list)
    _as_stored: dict[str, TrialResult] = field(default_factory=dict)  # where that differs
    _has_read_all = False

    def audited(self) -> tuple[Audit, Run | None]:
        found, run = self.found, None
        with unreadable_is_a_fault(found):
            folder = open_folder(found.folder)
            self._audit_journals(folder)
            found.trials = len(self._results)
            run = run_of(folder, self._results)
            if found.ok:  # against a faulty journal, every derived file would only repeat the fault
                self._audit_files(folder, run)
            for caveat in caveats_of(run):
                if caveat.weight is not Weight.MINOR:
                    found.warnings.append(Finding("", 0, caveat.text))
        if found.valid and not self._has_read_all:
            found.valid = None
        if found.same is None:
            found.notices, found.commands = [], []
        return found, run

    def _audit_journals(self, folder: RunFolder) -> None:
        found, path, manifest = self.found, folder.path, folder.manifest
        spoiled, read = _spoiled_in_files(folder), 0
        for trial_id in manifest.trials:
            with unreadable_is_a_fault(found):
                journal = folder.journal(trial_id)
                read += 1
                if journal.plan:
                    self._audit_trial(folder, journal, spoiled)
        self._has_read_all = read == len(manifest.trials)
        listed = {journal_path(path, trial_id) for trial_id in manifest.trials}
        for stray in sorted(set(path.glob("journal/*.jsonl")) - listed):
            Notes(found, stray).altered(1, "the manifest lists no such trial")
        _audit_earlier(found, manifest.earlier)
        if not (manifest.derived_by or folder.read_only):
            cause = f"the run is going, or was killed before it derived its files; {DERIVE_AGAIN}"
            Notes(found, path / MANIFEST).altered(1, cause)

    def _audit_trial(
        self, folder: RunFolder, journal: Journal, spoiled: dict[str, Failure]
    ) -> None:
        manifest, notes = folder.manifest, Notes(self.found, journal.chain.path)
        listed = manifest.trials[journal.trial.id].entries
        if manifest.derived_by and len(journal.entries) > listed:
            notes.altered(listed + 1, f"the other files leave out these entries; {DERIVE_AGAIN}")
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
        is_recorded = journal.was_checked or journal.failure or journal.being_retried
        if not is_recorded and (failure := spoiled.get(journal.trial.id)) != result.failure:
            self._as_stored[journal.trial.id] = result_given(failure, journal, manifest)
        if self.found.ok:
            self.also(journal)
            if self.asks_if_same:
                check_verdicts(notes, journal, result, manifest.judge)

    def _audit_files(self, folder: RunFolder, run: Run) -> None:
        as_stored = run
        if self._as_stored:
            results = [self._as_stored.get(result.trial.id, result) for result in self._results]
            as_stored = run_of(folder, results)
        files = StudyFiles(self.found, folder, self._exports, run, as_stored)
        files.check_intact()
        if self.found.ok and self.asks_if_same and not folder.read_only:
            files.check_same()
            self.found.same = not self.found.notices


def _spoiled_in_files(folder: RunFolder) -> dict[str, Failure]:
    """A journal may leave open whether its trial is sound, and checks of replies can change."""
    spoiled = {}
    if TRIALS in folder.manifest.undigested:
        with suppress(UnreadableError):  # it is named when its turn comes
            for _, row in read_sheet(folder.path / TRIALS, ["trial", "spoiled_at", "cause"]):
                if row["cause"]:
                    spoiled[row["trial"]] = Failure(row["spoiled_at"], row["cause"])
    return spoiled


def _audit_earlier(found: Audit, due: int) -> None:
    """No figure rests on these, so what is wrong with them is only a warning."""
    paths = sorted(found.folder.glob(f"{EARLIER}/*.jsonl"))
    for path in paths:
        try:
            Journal(path)
        except FileError as error:
            Notes(found, path).warn(error.line, error.cause)
    if len(paths) < due:
        cause = f"{due} journals were set aside in {EARLIER}; {len(paths)} are there"
        Notes(found, found.folder / MANIFEST).warn(1, cause)
