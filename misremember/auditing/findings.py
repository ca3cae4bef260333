"""What an audit returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from misremember.errors import FileError


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.file else self.cause


@dataclass
class Audit:
    """`ok` unless there are faults. Warnings limit what a run shows, but do not fail it."""

    folder: Path
    trials: int = 0
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults


@dataclass
class Notes:
    """Collects the findings about one file."""

    audit: Audit
    path: Path

    def fault(self, line: int, cause: str) -> None:
        self.audit.faults.append(self._finding(line, cause))

    def warn(self, line: int, cause: str) -> None:
        self.audit.warnings.append(self._finding(line, cause))

    def _finding(self, line: int, cause: str) -> Finding:
        return Finding(self.path.relative_to(self.audit.folder).as_posix(), line, cause)


@contextmanager
def unreadable_is_a_fault(audit: Audit) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        Notes(audit, error.path).fault(error.line, error.cause)
