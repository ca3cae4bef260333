"""Whether each derived file is as it was written, and whether this version would write it so."""

from collections.abc import Callable, Iterable, Iterator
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
_IMPLIED, _WOULD = "the journal implies", "this version would write"
# A method chooses among these values. That it is one of them is in the journal.
_ALIKE = {
    "status": {"refused", "empty", "pending"},
    "outcome": {"retained", NOT_STORED, NOT_RECALLED},
}


@dataclass
class DerivedFiles:
    """Those that have a digest."""

    found: Audit
    folder: RunFolder
    derive: Callable[[], dict[str, str]]  # by name, as this version would write them
    _unvouched: set[str] = field(default_factory=set, init=False)  # an edit there cannot be seen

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
        original = self._today.get(path.name)
        is_resaved = has_digest(path, digests)
        if original is None or not text_has_digest(path, original, digests):
            if not is_resaved:
                notes.altered(1, f"changed since it was written; {DERIVE_AGAIN} again")
            return
        # The file as it was written is known, so each change can be named, or seen to be harmless.
        text = read_text(path)
        found, due = rows_in(path, text), rows_in(path, original)
        if not (found or due or is_resaved):
            notes.altered(1, "its header was changed")
        _report(differences(path, found, due), _IMPLIED, notes.altered)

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
        found, due = rows_in(path, read_text(path)), rows_in(path, text)
        old, new = _columns(found), _columns(due)
        for columns, verb in ((new - old, "add"), (old - new, "drop")):
            if columns and found and due:
                notes.differs(1, f"this version would {verb} {listed(sorted(columns))}", SUMMARY)
        doubt = ""
        if path.name in self._unvouched:
            doubt = " (the file has no digest, so this may also be an edit)"
        shared = old & new or old | new
        changes = differences(path, _only(found, shared), _only(due, shared))
        _report(changes, _WOULD, lambda line, cause: notes.differs(line, cause + doubt, SUMMARY))


class StudyFiles(DerivedFiles):
    """With the files of an older release, which have no digest."""

    def __init__(
        self, found: Audit, folder: RunFolder, exports: Exports, run: Run, run_as_stored: Run
    ) -> None:
        """`run_as_stored` has each trial sound or spoiled as the files have it."""
        super().__init__(found, folder, lambda: self._exported | self._statistics)
        self.exports, self.run, self.run_as_stored = exports, run, run_as_stored
        self._computed: set[str] = set()  # the columns that a method gave

    @cached_property
    def _exported(self) -> dict[str, str]:
        return self.exports.files(self.run)

    @cached_property
    def _as_stored(self) -> dict[str, str]:
        is_same = self.run_as_stored is self.run
        return self._exported if is_same else self.exports.files(self.run_as_stored)

    @cached_property
    def _statistics(self) -> dict[str, str]:
        try:
            return statistics_of(self.run)[0]
        except InputError as missing:
            self.found.limits.append(f"The statistics were not worked out again: {missing}")
            return {}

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
            self.found.limits.append(self._without_digests())

    def _check_against_journal(self, notes: Notes, shape: Undigested) -> None:
        path, implied = notes.path, self._as_stored.get(notes.path.name)
        if implied is None and not path.exists():
            return
        if shape.by_method:
            self._unvouched.add(path.name)
            self._computed.update(shape.by_method)
        text = read_text(path)
        if text == implied:
            return
        found = rows_in(path, text)
        due = rows_in(path, implied) if implied else []
        factors = {factor for trial in self.run.trials for factor in trial.factors}
        columns = set(shape.columns) | {column for _, row in found for column in row}
        if shape.has_factors:
            columns |= factors
        columns -= set(shape.by_method)
        recorded = differences(path, _only(found, columns), _only(due, columns))
        _report(filter(_is_an_edit, recorded), _IMPLIED, notes.altered)
        for column in shape.by_method:
            if found and column not in found[0][1]:
                notes.altered(1, f"the column {column} is missing")

    def _without_digests(self) -> str:
        if self.folder.read_only:
            return (
                "The pilot's code kept no digests, so its files were only compared with each "
                "other. An edit to text that stands in just one of them cannot be seen."
            )
        said = (
            "This folder was written before every file had a digest. Its answers and verdicts "
            "were compared with the journal."
        )
        if self._unvouched:
            said += (
                f" The columns {listed(sorted(self._computed))} were computed by code that may "
                "since have changed, so an edit there cannot be told from such a change. Any "
                "difference in them is listed as a notice."
            )
        return said


def _columns(rows: Rows) -> set[str]:
    return {column for _, row in rows for column in row}


def _only(rows: Rows, columns: set[str]) -> Rows:
    narrowed = []
    for line, row in rows:
        kept: Data = {column: cell for column, cell in row.items() if column in columns}
        narrowed.append((line, kept))
    return narrowed


def _is_an_edit(difference: Difference) -> bool:
    if difference.found is ABSENT or difference.due is ABSENT:
        return True
    alike = _ALIKE.get(difference.column, set())
    return not {str(difference.found), str(difference.due)} <= alike


def _report(found: Iterable[Difference], implies: str, note: Callable[[int, str], None]) -> None:
    """The first difference of each line, up to a limit."""
    firsts = list(_first_of_each_line(found))
    for difference in firsts[:_MOST_PER_FILE]:
        note(difference.line, difference.words(implies))
    if rest := firsts[_MOST_PER_FILE:]:
        note(rest[0].line, f"and {len(rest):,} more lines differ from here on")


def _first_of_each_line(found: Iterable[Difference]) -> Iterator[Difference]:
    last_line = 0
    for difference in found:
        if difference.line != last_line or not difference.column:
            yield difference
        last_line = difference.line if difference.column else 0
