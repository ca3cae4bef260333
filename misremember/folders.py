"""Reads a folder of either kind: a study's or a check's."""

import os
from pathlib import Path

from misremember.core.errors import Notify
from misremember.journal.folder import holds_a_check
from misremember.runner.auditing import audit_study
from misremember.runner.auditing.findings import Audit
from misremember.runner.deriving import summarise


def audit(folder: str | os.PathLike[str]) -> Audit:
    """Check a run folder, ours or the pilot's, without changing it."""
    if not holds_a_check(Path(folder)):
        return audit_study(Path(folder))
    from misremember.checking.auditing import audit_check  # a study never pays for this import

    return audit_check(Path(folder))


def summary(folder: Path, notify: Notify) -> str:
    if not holds_a_check(folder):
        return summarise(folder, notify).text()
    from misremember.checking import files

    return files.summarise(folder, notify)
