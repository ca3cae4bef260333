"""What an audit finds, kept apart by the question that each finding answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import FileError, InvalidError
from misremember.core.escape import one_line

_MOST_SHOWN = 40
_ANSWERS = {True: "Yes.", False: "No.", None: "That cannot be told until the faults are mended."}


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.file else self.cause


@dataclass
class Audit:
    """`ok` unless there are faults. An answer is None where an earlier fault left it open."""

    folder: Path
    trials: int = 0
    intact: bool = True
    valid: bool | None = True
    same: bool | None = None  # whether this version would say the same
    faults: list[Finding] = field(default_factory=list)
    notices: list[Finding] = field(default_factory=list)  # what this version would change
    commands: list[str] = field(default_factory=list)  # the commands that apply those changes
    limits: list[str] = field(default_factory=list)  # what this audit could not tell
    warnings: list[Finding] = field(default_factory=list)  # what limits the run's results

    @property
    def ok(self) -> bool:
        return not self.faults

    def to_data(self) -> Data:
        return asdict(self) | {"folder": str(self.folder), "ok": self.ok}

    def text(self) -> str:
        # Warnings about the whole run name no file, and come first.
        warnings = sorted(self.warnings, key=lambda warning: bool(warning.file))
        lines = [f"fault: {fault}" for fault in self.faults]
        lines += _capped_lines("warning", warnings)
        lines += _capped_lines("notice", self.notices)
        lines += self.limits
        lines += [
            f"Is it intact? {_ANSWERS[self.intact]}",
            f"Is it valid? {_ANSWERS[self.valid]}",
            f"Would this version say the same? {self._sameness()}",
            f"{'passed' if self.ok else 'FAILED'}: trials {self.trials}, "
            f"faults {len(self.faults)}, warnings {len(warnings)}, notices {len(self.notices)}",
        ]
        return "\n".join(map(one_line, lines))

    def _sameness(self) -> str:
        if self.same is None and self.ok:
            return "Not asked, since another program wrote these files."
        if self.same is not False:
            return _ANSWERS[self.same]
        # `score` is preferred, since judging again also derives the files.
        score_commands = [command for command in self.commands if " score " in command]
        command = score_commands[0] if score_commands else self.commands[0]
        return (
            f"No, as the notices show. That is no fault. To apply these changes, run `{command}`."
        )


def _capped_lines(kind: str, findings: list[Finding]) -> list[str]:
    lines = [f"{kind}: {finding}" for finding in findings[:_MOST_SHOWN]]
    if rest := findings[_MOST_SHOWN:]:
        lines.append(f"{len(rest):,} more {kind}s; --json lists them all")
    return lines


@dataclass
class Notes:
    """Collects the findings about one file."""

    audit: Audit
    path: Path

    def altered(self, line: int, cause: str) -> None:
        self.audit.intact = False
        self.audit.faults.append(self._finding(line, cause))

    def invalid(self, line: int, cause: str) -> None:
        self.audit.valid = False
        self.audit.faults.append(self._finding(line, cause))

    def differs(self, line: int, cause: str, command: str) -> None:
        self.audit.notices.append(self._finding(line, cause))
        if command not in self.audit.commands:
            self.audit.commands.append(command)

    def warn(self, line: int, cause: str) -> None:
        self.audit.warnings.append(self._finding(line, cause))

    def _finding(self, line: int, cause: str) -> Finding:
        return Finding(self.path.relative_to(self.audit.folder).as_posix(), line, cause)


@contextmanager
def unreadable_is_a_fault(audit: Audit) -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        Notes(audit, error.path).invalid(error.line, error.cause)
    except FileError as error:
        Notes(audit, error.path).altered(error.line, error.cause)
