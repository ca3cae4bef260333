"""The audit of a whole folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from misremember import __version__
from misremember.auditing import comparing
from misremember.auditing.doubts import doubts
from misremember.auditing.findings import Audit, Finding, Notes, unreadable_is_a_fault
from misremember.auditing.journal_checks import check_journal
from misremember.auditing.pilot_checks import check_schedule
from misremember.journal.folder import open_journal
from misremember.journal.manifest import MANIFEST, Manifest, journal_path
from misremember.plain import Data
from misremember.results import tables
from misremember.results.caveats import caveats
from misremember.results.export import content_digest, run_of
from misremember.results.pilot_folder import SCORES, TRACES, lines_by_condition, pilot_recordings
from misremember.results.reading import is_pilots, read_run
from misremember.results.recording import Recording
from misremember.results.rows import Run, TrialResult, result_of
from misremember.results.summary import summary_of

_REBUILD = "`misremember summary DIR` derives them"


def audit(folder: str | os.PathLike[str]) -> Audit:
    """Check a run folder, ours or the pilot's, without changing it."""
    return audited(Path(folder))[0]


def audited(folder: Path) -> tuple[Audit, Run | None]:
    """With the run as the audit read it, which is whole only if the audit is ok."""
    found, run = Audit(folder), None
    with unreadable_is_a_fault(found):
        run = _audit_pilots(found) if is_pilots(found.folder) else _audit_ours(found)
        found.trials = len(run.results)
        found.warnings += [Finding("", 0, note) for note in caveats(run).values()]
    return found, run


@dataclass
class _Derived:
    """What the journals imply, gathered one trial at a time."""

    results: list[TrialResult] = field(default_factory=list)
    traces: list[Data] = field(default_factory=list)
    memories: dict[str, list[Data]] = field(default_factory=dict)


def _audit_ours(found: Audit) -> Run:
    folder = found.folder
    manifest = Manifest.load(folder)
    derived = _Derived()
    for trial_id in manifest.trials:
        with unreadable_is_a_fault(found):
            _audit_trial(found, manifest, trial_id, derived)
    listed = {journal_path(folder, trial_id) for trial_id in manifest.trials}
    for path in sorted(set(folder.glob("journal/*.jsonl")) - listed):
        Notes(found, path).fault(1, "the manifest lists no such trial")
    if not manifest.derived_by:
        cause = f"the run is going, or was killed before it derived its files; {_REBUILD}"
        Notes(found, folder / MANIFEST).fault(1, cause)
    run = run_of(manifest, derived.results)
    if found.ok:  # against a faulty journal, every derived file would only repeat the fault
        # Files from another release may lack columns, and word the summary differently.
        current = manifest.derived_by == __version__
        _check_tables(found, run, derived.memories, all_keys=current)
        comparing.check_jsonl(Notes(found, folder / TRACES), derived.traces, all_keys=current)
        _check_prose(found, manifest, {"summary.md": summary_of(run)} if current else {})
        if not (found.ok or current):
            cause = f"release {manifest.derived_by} derived these files, and may have read a value "
            Notes(found, folder / MANIFEST).warn(1, f"{cause}differently; {_REBUILD} again")
    return run


def _audit_trial(found: Audit, manifest: Manifest, trial_id: str, derived: _Derived) -> None:
    listing = manifest.trials[trial_id]
    journal = open_journal(found.folder, trial_id, listing)
    if not journal.plan:
        return
    notes = Notes(found, journal.chain.path)
    if manifest.derived_by and len(journal.entries) > listing.entries:
        notes.fault(listing.entries + 1, f"the other files leave out these entries; {_REBUILD}")
    try:
        check_journal(notes, journal)
        result = result_of(journal, manifest.judge)
        for step, doubt in doubts(Recording.of(journal), result, manifest.judge):
            notes.warn(journal.calls[step, "agent", 0].line, doubt)
    except (LookupError, TypeError, AttributeError) as error:
        notes.fault(1, f"its entries do not fit together ({error!r})")
        return
    derived.results.append(result)
    derived.traces += tables.trace_rows(journal)
    derived.memories[tables.memory_file(journal.trial)] = tables.memory_rows(
        journal.trial, journal.writes
    )


def _audit_pilots(found: Audit) -> Run:
    folder = found.folder
    run, notes = read_run(folder), Notes(found, folder / TRACES)
    lines, memories = lines_by_condition(folder / TRACES), {}
    for recording, result in zip(pilot_recordings(folder), run.results, strict=True):
        trial = recording.trial
        numbers = [number for number, _ in lines[trial.condition]]
        line_of = dict(zip((step.id for step in trial.steps), numbers, strict=True))
        check_schedule(notes, trial, numbers)
        for step, doubt in doubts(recording, result, run.judge):
            notes.warn(line_of[step], doubt)
        for answer in result.answers:
            if answer.status in ("unscored", "pending"):
                cause = answer.unscored_reason or f"{SCORES} has no row for it"
                notes.fault(line_of[answer.ask.id], f"this probe has no valid verdict: {cause}")
        memories[tables.memory_file(trial)] = tables.memory_rows(trial, recording.implied_writes())
    _check_tables(found, run, memories, all_keys=False)
    return run


def _check_tables(
    found: Audit, run: Run, memories: dict[str, list[Data]], *, all_keys: bool
) -> None:
    folder = found.folder
    for name, records in memories.items():
        comparing.check_memory(Notes(found, folder / name), records)
    for path in sorted(folder.glob("memory_*.json")):
        if path.name not in memories:
            Notes(found, path).fault(1, "the trace has no such trial")
    rows = tables.result_rows(run)
    results = Notes(found, folder / "results.csv")
    comparing.check_csv(results, rows, tables.PILOT_COLUMNS, all_keys=all_keys)
    for name, table in tables.further_tables(run).items():
        comparing.check_csv(Notes(found, folder / name), table, ["trial"], all_keys=all_keys)
    scores = [row for result in run.results for row in tables.score_rows(result, run.judge)]
    comparing.check_jsonl(Notes(found, folder / SCORES), scores, all_keys=all_keys)


def _check_prose(found: Audit, manifest: Manifest, rebuilt: dict[str, str]) -> None:
    """A file that this audit cannot derive again is held against the manifest's digest of it."""
    for name, recorded in manifest.derived.items():
        notes = Notes(found, found.folder / Path(name).name)
        with unreadable_is_a_fault(found):
            if name in rebuilt:
                comparing.check_text(notes, rebuilt[name])
            elif content_digest(notes.path) != recorded:
                notes.fault(1, f"changed since it was written; {_REBUILD} again")
