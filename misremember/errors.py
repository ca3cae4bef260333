"""The two errors that users see. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Bad usage or input, found before anything was spent. The command exits 2."""


class RunError(Exception):
    """Work is left or a file is damaged; what was paid for is on disk. The command exits 1."""


def expected_one_of(given: object, valid: Iterable[str]) -> str:
    """Finish a message about an unknown name, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(given).strip().lower(), names, n=1, cutoff=0.5)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"got {given!r}{hint}; expected one of: {', '.join(names)}"
