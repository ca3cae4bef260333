"""The page of a check or a hunt: the verdict, the bugs as chats, and every conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from misremember import __version__
from misremember.checking.auditing import audit_check
from misremember.checking.bugs.file import OBSERVED
from misremember.checking.chats import Line, chat
from misremember.checking.files import NO_VERDICT
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal
from misremember.checking.result import CheckResult, bug_heading, miss_heading
from misremember.checking.verdicts import ERROR, INCONCLUSIVE, NOTHING_FOUND, PASS
from misremember.core.errors import InputError
from misremember.core.output_files import REPORT, report_files
from misremember.report.templates import rendered
from misremember.runner.auditing.findings import Audit

_KINDS = {
    "user": "a user, whose results enter the rates",
    "try": "a try of one form of the wording",
    "story": "a story",
    "play": "a play of a file",
    "shrinking": "a repeat or a cut of a miss",
    "timing": "a timing of how soon the memory is written",
}
_NEXT_STEPS = {
    PASS: "Read a few of the conversations below. Commit `baseline.json` to catch a later "
    "worsening, and run `misremember hunt` for the bugs that take longer stories.",
    NOTHING_FOUND: "Hunt with another `--seed`, or with more `--max-messages`. Only "
    "`misremember check` can pass an agent.",
    INCONCLUSIVE: "Filter the conversations below for answers that missed or gave no result. If "
    "they are few, raise `--max-messages` and give this folder as `--out` to go on.",
    ERROR: "Try the agent with `misremember probe`, and read `experiment.log` in this folder.",
}


@dataclass(frozen=True)
class _Conversation:
    name: str
    kind: str
    results: list[tuple[str, str]]  # each answer's test, and "passed", "missed" or "unknown"
    summary: str
    chat: list[Line]


@dataclass(frozen=True)
class _Section:
    result: CheckResult
    audit: Audit
    conversations: list[_Conversation]

    @property
    def kinds(self) -> list[tuple[str, str]]:
        """The options of the filter by kind, each as a value and its words."""
        played = {conversation.kind for conversation in self.conversations}
        return [(kind, words) for kind, words in _KINDS.items() if kind in played]

    @property
    def tests(self) -> list[tuple[str, str]]:
        """The options of the filter by test, each as a value and its words."""
        tests = set()
        for conversation in self.conversations:
            for test, _ in conversation.results:
                tests.add(test)
        return [(test, "a bug's file" if test == OBSERVED else test) for test in sorted(tests)]

    @property
    def next_step(self) -> str:
        """The advice that the page gives when no bug was found."""
        if self.result.verdict == PASS and "files" in self.result.outcome:
            return "Keep these files as tests, and run a whole check to see what else has changed."
        return _NEXT_STEPS[self.result.verdict]


def write_check_report(paths: Sequence[Path], out: Path | None = None) -> Path:
    if out is None and len(paths) > 1:
        raise InputError("a report of several runs needs --out DIR")
    out = out or paths[0]
    sections = [_section(path) for path in paths]
    page = rendered(
        "check.html",
        maker=f"misremember {__version__}",
        sections=sections,
        bug_heading=bug_heading,
        miss_heading=miss_heading,
    )
    report_files(out).write({REPORT: page}, {})
    return out / REPORT


def _section(path: Path) -> _Section:
    folder = CheckFolder.at(path)
    if not (outcome := folder.outcome()):
        raise InputError(f"{path}: {NO_VERDICT}")
    conversations = [_conversation(folder.journal(name)) for name in outcome["conversations"]]
    return _Section(CheckResult(outcome, path), audit_check(path), conversations)


def _conversation(journal: ConversationJournal) -> _Conversation:
    words = {True: "passed", False: "missed", None: "unknown"}
    results, not_passed = [], []
    for observation in journal.observations:
        results.append((observation.test, words[observation.passed]))
        if not observation.passed:
            not_passed.append(f"{observation.test} ({observation.given})")
    name, kind = journal.conversation.id, journal.conversation.kind
    summary = ", ".join(dict.fromkeys(not_passed)) or "no miss"
    return _Conversation(name, kind, results, summary, chat(journal, with_dumps=True))
