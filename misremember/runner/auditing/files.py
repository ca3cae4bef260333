"""Whether each derived file is as it was written, and whether this version would write it so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import listed
from misremember.core.files import read_bytes, read_text
from misremember.core.output_files import report_files
from misremember.journal.digests import has_digest, is_untouched, text_has_digest
from misremember.journal.folder import DERIVE_AGAIN, RunFolder
from misremember.journal.upgrade import Undigested
from misremember.protocols.outcomes import NOT_RECALLED, NOT_STORED, Run
from misremember.results.export import Exports
from misremember.runner.auditing.comparing import ABSENT, Difference, Rows, differences, rows_in
from misremember.runner.auditing.findings import Audit, Notes, unreadable_is_a_fault
from misremember.runner.deriving import statistics_of

SUMMARY = "misremember summary DIR"
_MOST_PER_FILE = 50
_JOURNAL_IMPLIES = "the journal implies"
_WOULD_WRITE = "this version would write"
# By column, values that the journal does not tell apart. A method chooses among them, and methods
# change, so one in place of another is no sign of an edit.
_INTERCHANGEABLE = {
    "status": {"refused", "empty", "pending"},
    "outcome": {"retained", NOT_STORED, NOT_RECALLED},
}


@dataclass
class DerivedFiles:
    """Audits the derived files that have a digest."""

    found: Audit
    folder: RunFolder
    derive: Callable[[], dict[str, str]]  # gives each file's text, as this version would write it
    # The files in which an edit cannot be told from a change of method.
    _unverifiable: set[str] = field(default_factory=set, init=False)

    @cached_property
    def _today(self) -> dict[str, str]:
        return self.derive()

    def _notes(self, name: str) -> Notes:
        return Notes(self.found, self.folder.path / name)

    def check_intact(self) -> None:
        for name, digests in self.folder.manifest.derived.items():
            with unreadable_is_a_fault(self.found):
                self._check_digest(self._notes(name), digests)
        for path in report_files(self.folder.path).changed():
            cause = "changed since it was written; delete it, and run `misremember report DIR`"
            Notes(self.found, path).altered(1, cause)

    def _check_digest(self, notes: Notes, digests: dict[str, str]) -> None:
        path = notes.path
        if is_untouched(path, digests):
            return
        # If today's text has the stored digest, it is the file as it was written.
        original = self._today.get(path.name)
        is_resaved = has_digest(path, digests)
        if original is None or not text_has_digest(path, original, digests):
            if not is_resaved:
                notes.altered(1, f"changed since it was written; {DERIVE_AGAIN} again")
            return
        # The file as it was written is known, so each change can be named, or seen to be harmless.
        found = rows_in(path, read_text(path))
        expected = rows_in(path, original)
        # With no rows on either side, only the header can have changed.
        if not found and not expected and not is_resaved:
            notes.altered(1, "its header was changed")
        _report(differences(path, found, expected), _JOURNAL_IMPLIES, notes.altered)

    def check_same(self) -> None:
        """The folder is intact, so any difference comes from a change in the product."""
        manifest = self.folder.manifest
        written = manifest.derived.keys() | manifest.undigested.keys()
        today = self._today
        for name in sorted(written | today.keys()):
            notes = self._notes(name)
            is_there = name in written and notes.path.exists()
            if is_there and name in today:
                self._compare(notes, today[name])
            elif name in today:
                notes.differs(1, "this version would add this file", SUMMARY)
            elif is_there and self._could_be_derived(name):
                notes.differs(1, "this version would not write this file", SUMMARY)

    def _could_be_derived(self, name: str) -> bool:
        return True

    def _compare(self, notes: Notes, text: str) -> None:
        path = notes.path
        if read_bytes(path) == text.encode(errors="replace"):
            return
        found = rows_in(path, read_text(path))
        expected = rows_in(path, text)
        old_columns, new_columns = _columns(found), _columns(expected)
        if found and expected:
            if added := sorted(new_columns - old_columns):
                notes.differs(1, f"this version would add {listed(added)}", SUMMARY)
            if dropped := sorted(old_columns - new_columns):
                notes.differs(1, f"this version would drop {listed(dropped)}", SUMMARY)
        doubt = ""
        if path.name in self._unverifiable:
            doubt = " (the file has no digest, so this may also be an edit)"
        columns = old_columns & new_columns
        if not columns:  # as when one side has no rows
            columns = old_columns | new_columns
        changes = differences(path, _only(found, columns), _only(expected, columns))
        _report(
            changes, _WOULD_WRITE, lambda line, cause: notes.differs(line, cause + doubt, SUMMARY)
        )


class StudyFiles(DerivedFiles):
    """Also audits the files of an older release, which have no digest."""

    def __init__(
        self, found: Audit, folder: RunFolder, exports: Exports, run: Run, run_as_stored: Run
    ) -> None:
        """In `run_as_stored`, each trial is sound or spoiled as the stored files say."""
        super().__init__(found, folder, lambda: self._exported | self._statistics)
        self.exports = exports
        self.run = run
        self.run_as_stored = run_as_stored
        self._computed_columns: set[str] = set()  # from a method, and not from the journal

    @cached_property
    def _exported(self) -> dict[str, str]:
        return self.exports.files(self.run)

    @cached_property
    def _as_stored(self) -> dict[str, str]:
        if self.run_as_stored is self.run:
            return self._exported
        return self.exports.files(self.run_as_stored)

    @cached_property
    def _statistics(self) -> dict[str, str]:
        try:
            files, _ = statistics_of(self.run)
        except InputError as missing:
            self.found.limits.append(f"The statistics were not worked out again: {missing}")
            return {}
        return files

    def _could_be_derived(self, name: str) -> bool:
        return bool(self._statistics) or name in self.folder.manifest.undigested

    def check_intact(self) -> None:
        super().check_intact()
        manifest = self.folder.manifest
        for name, shape in manifest.undigested.items():
            with unreadable_is_a_fault(self.found):
                self._check_against_journal(self._notes(name), shape)
        for path in sorted(self.folder.path.glob("memory_*.json")):
            if path.name not in manifest.derived and path.name not in manifest.undigested:
                self._notes(path.name).altered(1, "the run has no such trial")
        if manifest.undigested:
            self.found.limits.append(self._limit_without_digests())

    def _check_against_journal(self, notes: Notes, shape: Undigested) -> None:
        path = notes.path
        implied = self._as_stored.get(path.name)
        if implied is None and not path.exists():
            return
        if shape.by_method:
            self._unverifiable.add(path.name)
            self._computed_columns.update(shape.by_method)
        text = read_text(path)
        if text == implied:
            return
        found = rows_in(path, text)
        expected = rows_in(path, implied) if implied else []
        columns = set(shape.columns) | _columns(found)
        if shape.has_factors:
            for trial in self.run.trials:
                columns.update(trial.factors)
        columns -= set(shape.by_method)
        changes = differences(path, _only(found, columns), _only(expected, columns))
        _report(filter(_is_an_edit, changes), _JOURNAL_IMPLIES, notes.altered)
        if found:
            _, first_row = found[0]
            for column in shape.by_method:
                if column not in first_row:
                    notes.altered(1, f"the column {column} is missing")

    def _limit_without_digests(self) -> str:
        if self.folder.read_only:
            return (
                "The pilot's code kept no digests, so its files were only compared with each "
                "other. An edit to text that stands in just one of them cannot be seen."
            )
        said = (
            "This folder was written before every file had a digest. Its answers and verdicts "
            "were compared with the journal."
        )
        if self._unverifiable:
            columns = listed(sorted(self._computed_columns))
            said += (
                f" The columns {columns} were computed by code that may since have changed, so an "
                "edit there cannot be told from such a change. Any difference in them is listed "
                "as a notice."
            )
        return said


def _columns(rows: Rows) -> set[str]:
    columns: set[str] = set()
    for _, row in rows:
        columns.update(row)
    return columns


def _only(rows: Rows, columns: set[str]) -> Rows:
    narrowed = []
    for line, row in rows:
        kept: Data = {column: cell for column, cell in row.items() if column in columns}
        narrowed.append((line, kept))
    return narrowed


def _is_an_edit(difference: Difference) -> bool:
    if difference.found is ABSENT or difference.expected is ABSENT:
        return True
    alike = _INTERCHANGEABLE.get(difference.column, set())
    return str(difference.found) not in alike or str(difference.expected) not in alike


def _report(changes: Iterable[Difference], implies: str, note: Callable[[int, str], None]) -> None:
    """Notes the first difference of each line, up to a limit."""
    firsts = _first_of_each_line(changes)
    for difference in firsts[:_MOST_PER_FILE]:
        note(difference.line, difference.words(implies))
    if rest := firsts[_MOST_PER_FILE:]:
        note(rest[0].line, f"and {len(rest):,} more lines differ from here on")


def _first_of_each_line(changes: Iterable[Difference]) -> list[Difference]:
    """The first cell that differs in each line, and every row that only one side has."""
    firsts = []
    reported_line = 0
    for difference in changes:
        if not difference.column:
            # A lost row has the line of the next row, whose own cells must still be reported.
            firsts.append(difference)
            reported_line = 0
        elif difference.line != reported_line:
            firsts.append(difference)
            reported_line = difference.line
    return firsts
