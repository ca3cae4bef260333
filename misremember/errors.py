"""The two errors that users see. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class InputError(Exception):
    """Bad usage or input, found before anything was spent. The command exits 2."""


class RunError(Exception):
    """Work is left or a file is damaged; what was paid for is on disk. The command exits 1."""


class FileError(Exception):
    """An error at a line of a file, which an audit can list as a fault."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
        self.path, self.line, self.cause = path, line, cause


class UnreadableError(FileError, InputError):
    """A file that is missing, or not in the format that its name promises."""


class DamagedError(FileError, RunError):
    """A run's own record that is no longer as it was written."""


def expected_one_of(given: object, valid: Iterable[str]) -> str:
    """Finish a message about an unknown name, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(given).strip().lower(), names, n=1, cutoff=0.5)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"got {given!r}{hint}; expected one of: {', '.join(names)}"
