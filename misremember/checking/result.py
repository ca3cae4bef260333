"""What a check or a hunt found, as an object, in words and as JSON."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from misremember.checking import answers
from misremember.checking.chats import as_text
from misremember.checking.folder import BUGS
from misremember.checking.tests import ISOLATES, RECALLS, TESTS
from misremember.checking.verdicts import FAILED, NOTHING_FOUND, PASS, routes_sentence
from misremember.core.digest import Data
from misremember.core.escape import counted, for_terminal, listed, one_line, shortened

_LONGEST_LINE = 1000
_END_LINES = 10  # how many lines are printed from each end of a long chat
_UNITS = {"hunt": "conversation", "conversations": "play"}  # by command. A check counts users.
_NOT_MEASURED = {"estimate": None, "low": None, "high": None, "passed": 0, "trials": 0}


@dataclass(frozen=True)
class Rate:
    """The share of users for whom a test passed, and its bounds, or None if none gave a result."""

    estimate: float | None
    low: float | None
    high: float | None
    passed: int
    trials: int


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The result is true only for a pass, or for a hunt that found nothing.

    `str` gives what the command prints. Each test's name is an attribute that holds its `Rate`.
    """

    outcome: Data
    folder: Path

    @property
    def verdict(self) -> str:
        return str(self.outcome["verdict"])

    @property
    def reason(self) -> str:
        return str(self.outcome["reason"])

    @property
    def users(self) -> int:
        return int(self.outcome["users"])

    @property
    def messages(self) -> int:
        return int(self.outcome["messages"])

    @property
    def skipped(self) -> dict[str, str]:
        """By test, why it did not run."""
        return dict(self.outcome["skipped"])

    @property
    def warnings(self) -> list[str]:
        return list(self.outcome["warnings"])

    @property
    def routes(self) -> list[str]:
        """How documents reached the agent: "pasted", or "planted" for its own tools to find."""
        return list(self.outcome["routes"])

    @property
    def bugs(self) -> list[Data]:
        """Each with its `test`, its `text`, its `file`, and the `exchange` that shows it."""
        bugs = []
        for stored in self.outcome["bugs"]:
            file = stored.get("file") or str(self.folder / BUGS / f"{stored['name']}.toml")
            command = ["misremember", "check", *self.outcome["arguments"], "--conversation", file]
            bug: Data = {"stage": None, "file": file, "command": shlex.join(command)}
            for key, value in stored.items():
                if key not in ("chat", "name", "toml"):
                    bug[key] = value
            bug["exchange"] = _exchange(stored)
            bugs.append(bug)
        return bugs

    def __getattr__(self, test: str) -> Rate:
        if test not in TESTS:
            raise AttributeError(f"a check's result has no attribute {test!r}")
        figures = self.outcome["tests"].get(test, _NOT_MEASURED)
        return Rate(**{key: figures[key] for key in _NOT_MEASURED})

    def __bool__(self) -> bool:
        return self.verdict in (PASS, NOTHING_FOUND)

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.reason}>"

    def __str__(self) -> str:
        sections = [self.table_lines(), list(self.baseline_lines())]
        for number, bug in enumerate(self.bugs, 1):
            sections.append([bug_heading(number, bug), *_indented(_abridged(bug["exchange"]))])
            sections.append([*bug_lines(bug), f"To play it again: {bug['command']}"])
        if miss := self.outcome["miss"]:
            sections.append([f"{miss_heading(miss)}:", *_indented(_exchange(miss))])
        sections += [self.warning_lines(), [self.totals, self.verdict_line]]
        paragraphs = ["\n".join(lines) for lines in sections if lines]
        return for_terminal("\n\n".join(paragraphs))

    @property
    def verdict_line(self) -> str:
        return f"{self.verdict.upper()}: {self.reason}"

    @property
    def totals(self) -> str:
        unit = _UNITS.get(self.outcome["command"], "user")
        text = f"It took {counted(self.messages, 'message')} and {counted(self.users, unit)}."
        if more := self.outcome["shrinking_messages"]:
            text += f" Repeating and shrinking its misses took {more:,} more."
        if self.routes and self.verdict != PASS:  # a pass names the routes in its reason
            text += f" {routes_sentence(self.routes)}"
        return text

    def table_lines(self) -> list[str]:
        """A line for each test, file or kind of story."""
        skipped = [f"{name:10}  skipped: {why}." for name, why in self.skipped.items()]
        return [*self._rate_lines(), *skipped, *self._file_lines(), *self._story_lines()]

    def _file_lines(self) -> Iterator[str]:
        for file in self.outcome.get("files", ()):
            counts = (
                f"{file['passed']} of {file['plays']} plays passed, and {file['missed']} missed"
            )
            yield f"{file['state']:9}  {file['file']}: {counts}."

    def _story_lines(self) -> Iterator[str]:
        for story in self.outcome.get("stories", ()):
            if story["skipped"]:
                said = f"not covered, since {story['skipped']}"
            else:
                said = f"{story['missed']} of {counted(story['answers'], 'answer')} wrong"
            yield f"{story['story']:13}  {story['about']}: {said}."

    def _rate_lines(self) -> Iterator[str]:
        for name, test in self.outcome["tests"].items():
            if not test["trials"]:
                yield f"{name:10}  no user gave a result."
                continue
            lost = f" ({test['no_result']} more gave no result)" if test["no_result"] else ""
            failed = " This test fails." if test["state"] == FAILED else ""
            yield (
                f"{name:10}  {test['estimate']:4.0%} ({test['low']:.1%} to {test['high']:.1%}): "
                f"for {test['passed']} of {counted(test['trials'], 'user')} it {test['did']}{lost}."
                + failed
            )

    def baseline_lines(self) -> Iterator[str]:
        for name, test in self.outcome["tests"].items():
            if changes := test.get("baseline"):
                yield (
                    f"Against the baseline, {name} is worse for {changes['worse']} and better for "
                    f"{changes['better']} of {counted(changes['shared'], 'shared user')}."
                )

    def warning_lines(self) -> list[str]:
        lines = [f"Warning: {warning}" for warning in self.warnings]
        for error in self.outcome["errors"]:
            if error not in self.reason:
                lines.append(f"Error: {error}")
        return lines

    def to_data(self) -> Data:
        outcome = self.outcome
        data: Data = {"verdict": self.verdict, "reason": self.reason}
        skipped_test = {"state": "skipped", "no_result": 0} | _NOT_MEASURED
        for name in (*outcome["tests"], *self.skipped):
            test = outcome["tests"].get(name, skipped_test)
            data[name] = {key: value for key, value in test.items() if key != "did"}
        for key in ("at_least", "files", "stories"):
            if key in outcome:
                data[key] = outcome[key]
        example = outcome["bugs"][0] if outcome["bugs"] else outcome["miss"]
        return data | {
            "users": self.users,
            "messages": self.messages,
            "shrinking_messages": outcome["shrinking_messages"],
            "skipped": self.skipped,
            "routes": self.routes,
            "seconds_to_land": outcome["landings"],
            "bugs": self.bugs,
            "warnings": self.warnings,
            "errors": outcome["errors"],
            "notes": self.warnings,
            "exchange": _exchange(example) if example else [],
            "preflight_failed": self._basic_fault(),
            "folder": str(self.folder),
        }

    def _basic_fault(self) -> str | None:
        """Gives "memory" if the agent has none, or "copies" or "users" if it mixes those up."""
        tests = self.outcome["tests"]
        failed = [name for name, test in tests.items() if test["state"] == FAILED]
        if RECALLS.name in failed:
            recalls = tests[RECALLS.name]
            if recalls["misses"].get(answers.NOTHING) == recalls["trials"]:
                return "memory"
        if any("fork()" in bug["text"] for bug in self.bugs):
            return "copies"
        return "users" if ISOLATES.name in failed else None


def _exchange(bug_or_miss: Data) -> list[str]:
    return [_as_short_line(as_text(line)) for line in bug_or_miss["chat"]]


def _as_short_line(text: str) -> str:
    return shortened(one_line(text), _LONGEST_LINE)


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _abridged(lines: list[str]) -> list[str]:
    if len(lines) <= 4 * _END_LINES:
        return lines
    left_out = f"({len(lines) - 2 * _END_LINES} lines are left out here; the report has them all)"
    return [*lines[:_END_LINES], left_out, *lines[-_END_LINES:]]


def bug_heading(number: int, bug: Data) -> str:
    tests = [test for test in bug["tests"] if test in TESTS]
    where = f", in {listed(tests)}" if tests else ""
    return f"Bug {number}{where}: {bug['shows']}"


def miss_heading(miss: Data) -> str:
    return f"A miss in {miss['test']}, from {miss['conversation']}"


def bug_lines(bug: Data) -> Iterator[str]:
    """What follows its chat: how often it fails, where it went wrong, and what to change."""
    if "how_often" in bug:
        yield bug["how_often"]
    if memory := bug.get("memory"):
        yield f"{bug['stage'].capitalize()}: {bug['diagnosis']}"
        for view in memory["views"]:
            yield f"  {view['heading']}"
            for record in view["records"]:
                yield f"    {_as_short_line(record)}"
    yield f"{bug.get('remedy', '')} See {bug['manual']} in the manual.".strip()
