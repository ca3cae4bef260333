"""The page of one or more checks: the verdict, the bugs as chats, and every conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from misremember import __version__
from misremember.checking.auditing import audit_check
from misremember.checking.chats import Line, chat
from misremember.checking.files import NO_VERDICT
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import Observation
from misremember.checking.result import CheckResult
from misremember.core.errors import InputError
from misremember.core.output_files import REPORT, report_files
from misremember.report.templates import rendered
from misremember.runner.auditing.findings import Audit


@dataclass(frozen=True)
class _Section:
    result: CheckResult
    audit: Audit
    conversations: list[tuple[str, list[Observation], list[Line]]]


def write_check_report(paths: Sequence[Path], out: Path | None = None) -> Path:
    if out is None and len(paths) > 1:
        raise InputError("a report of several runs needs --out DIR")
    out = out or paths[0]
    sections = list(map(_section, paths))
    page = rendered("check.html", maker=f"misremember {__version__}", sections=sections)
    report_files(out).write({REPORT: page}, {})
    return out / REPORT


def _section(path: Path) -> _Section:
    folder = CheckFolder.at(path)
    if not (outcome := folder.outcome()):
        raise InputError(f"{path}: {NO_VERDICT}")
    conversations = []
    for name in outcome["conversations"]:
        journal = folder.journal(name)
        conversations.append((name, journal.observations, chat(journal)))
    return _Section(CheckResult(outcome, path), audit_check(path), conversations)
