"""Derives a run again from its own files, and says where they disagree. It only reads."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from misremember import __version__
from misremember.core.caveats import Weight
from misremember.core.digest import Data
from misremember.core.errors import FileError
from misremember.journal.folder import (
    DERIVE_AGAIN,
    EARLIER,
    FORMAT,
    MANIFEST,
    SCORES,
    TRACES,
    Manifest,
    RunFolder,
    journal_path,
    memory_file,
)
from misremember.journal.trial_journal import Journal
from misremember.protocols.outcomes import Run, TrialResult
from misremember.results.auditing.comparing import (
    Audit,
    Finding,
    Notes,
    check_csv,
    check_jsonl,
    check_memory,
    check_text,
    unreadable_is_a_fault,
)
from misremember.results.auditing.trial import journal_faults, reply_caveats
from misremember.results.caveats import caveats_of
from misremember.results.export import (
    PILOT_COLUMNS,
    TRIALS,
    content_digest,
    further_tables,
    memory_rows,
    result_rows,
    score_rows,
    trace_rows,
)
from misremember.results.reading import open_folder, result_of, run_of
from misremember.results.summary import summary_of


def audit(folder: str | os.PathLike[str]) -> Audit:
    """Check a run folder, ours or the pilot's, without changing it."""
    return audited(Path(folder), lambda journal: None)[0]


def audited(path: Path, also: Callable[[Journal], None]) -> tuple[Audit, Run | None]:
    """With the run as the audit read it, which is whole only if the audit is ok.

    `also` is given each journal until a fault is found, so that no one need read them all again.
    """
    found, run = Audit(path), None
    with unreadable_is_a_fault(found):
        run = _audit_folder(found, open_folder(path), also)
        found.trials = len(run.played)
        for caveat in caveats_of(run):
            if caveat.weight is not Weight.MINOR:
                found.warnings.append(Finding("", 0, caveat.text))
    return found, run


@dataclass
class _Derived:
    """What the journals imply, gathered one trial at a time."""

    results: list[TrialResult] = field(default_factory=list)
    traces: list[Data] = field(default_factory=list)
    memories: dict[str, list[Data]] = field(default_factory=dict)


def _audit_folder(found: Audit, folder: RunFolder, also: Callable[[Journal], None]) -> Run:
    path, manifest = folder.path, folder.manifest
    derived = _Derived()
    for trial_id in manifest.trials:
        with unreadable_is_a_fault(found):
            journal = folder.journal(trial_id)
            if journal.plan:
                _audit_trial(Notes(found, journal.chain.path), folder, journal, derived)
                if found.ok:
                    also(journal)
    listed = {journal_path(path, trial_id) for trial_id in manifest.trials}
    for stray in sorted(set(path.glob("journal/*.jsonl")) - listed):
        Notes(found, stray).fault(1, "the manifest lists no such trial")
    _audit_earlier(found, manifest)
    if not (manifest.derived_by or folder.read_only):
        cause = f"the run is going, or was killed before it derived its files; {DERIVE_AGAIN}"
        Notes(found, path / MANIFEST).fault(1, cause)
    run = run_of(manifest, derived.results)
    if found.ok:  # against a faulty journal, every derived file would only repeat the fault
        _audit_derived(found, manifest, run, derived)
    return run


def _audit_earlier(found: Audit, manifest: Manifest) -> None:
    """No figure rests on these, so what is wrong with them is only a warning."""
    paths = sorted(found.folder.glob(f"{EARLIER}/*.jsonl"))
    for path in paths:
        try:
            Journal(path)
        except FileError as error:
            Notes(found, path).warn(error.line, error.cause)
    if len(paths) < manifest.earlier:
        cause = f"{manifest.earlier} journals were set aside in {EARLIER}; {len(paths)} are there"
        Notes(found, found.folder / MANIFEST).warn(1, cause)


def _audit_trial(notes: Notes, folder: RunFolder, journal: Journal, derived: _Derived) -> None:
    manifest = folder.manifest
    try:
        for fault in chain(folder.faults(journal), journal_faults(journal, manifest)):
            notes.fault(*fault)
        if journal.chain.torn:
            note = notes.fault if journal.finished else notes.warn
            note(len(journal.entries) + 1, "the last line is not a whole entry of the chain")
        result = result_of(journal, manifest)
        for caveat in chain(
            folder.caveats(journal), reply_caveats(journal, result, manifest.judge)
        ):
            notes.warn(journal.line_of(caveat.step), caveat.text)
    except (LookupError, TypeError, AttributeError) as error:
        notes.fault(1, f"its entries do not fit together ({error!r})")
        return
    derived.results.append(result)
    derived.traces += trace_rows(journal)
    derived.memories[memory_file(journal.trial)] = memory_rows(journal)


def _audit_derived(found: Audit, manifest: Manifest, run: Run, derived: _Derived) -> None:
    def notes(name: str) -> Notes:
        return Notes(found, found.folder / name)

    # Files that this release did not derive may lack columns, and word the summary differently.
    current = (manifest.derived_by, manifest.format) == (__version__, FORMAT)
    for name, records in derived.memories.items():
        check_memory(notes(name), records)
    for path in sorted(found.folder.glob("memory_*.json")):
        if path.name not in derived.memories:
            notes(path.name).fault(1, "the trace has no such trial")
    check_csv(notes("results.csv"), result_rows(run), PILOT_COLUMNS, all_keys=current)
    for name, rows in further_tables(run).items():
        is_due = rows and (current or name != TRIALS)  # earlier formats had no such file
        if is_due or (found.folder / name).exists():
            check_csv(notes(name), rows, ["trial"], all_keys=current)
    check_jsonl(notes(SCORES), list(score_rows(run)), all_keys=current)
    if not manifest.derived_by:  # the traces are then the record itself
        return
    check_jsonl(notes(TRACES), derived.traces, all_keys=current)
    for name, recorded in manifest.derived.items():
        file = notes(Path(name).name)
        with unreadable_is_a_fault(found):
            if name == "summary.md" and current:
                check_text(file, summary_of(run))
            elif content_digest(file.path) != recorded:  # this audit cannot derive it again
                file.fault(1, f"changed since it was written; {DERIVE_AGAIN} again")
    if not (found.ok or current):
        cause = f"release {manifest.derived_by} derived these files, and may have read a reply"
        notes(MANIFEST).warn(1, f"{cause} differently; {DERIVE_AGAIN} again")
