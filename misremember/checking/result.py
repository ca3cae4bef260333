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
_END_LINES = 10  # that are printed from each end of a long chat
_NOT_MEASURED = {"estimate": None, "low": None, "high": None, "passed": 0, "trials": 0}


@dataclass(frozen=True)
class Rate:
    """The share of users for whom a test passed, and its bounds. None where none gave a result."""

    estimate: float | None
    low: float | None
    high: float | None
    passed: int
    trials: int


@dataclass(frozen=True, repr=False)
class CheckResult:
    """True only for a pass, or a hunt that found nothing. `str` gives what the command prints,
    and each test's name is an attribute with its `Rate`."""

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
        """By which the documents came: "pasted", and "planted" for the agent's own tools."""
        return list(self.outcome["routes"])

    @property
    def bugs(self) -> list[Data]:
        """Each with its `test`, its `text`, its `file`, and the `exchange` that shows it."""
        bugs = []
        for bug in self.outcome["bugs"]:
            kept = {key: item for key, item in bug.items() if key not in ("chat", "name", "toml")}
            file = bug.get("file") or str(self.folder / BUGS / f"{bug['name']}.toml")
            words = ["misremember", "check", *self.outcome["arguments"], "--conversation", file]
            found = {"stage": None, "file": file, "command": shlex.join(words)}
            bugs.append(found | kept | {"exchange": _exchange(bug)})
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
            sections.append(
                [bug_heading(number, bug), *(f"  {line}" for line in _folded(bug["exchange"]))]
            )
            sections.append([*bug_lines(bug), f"To play it again: {bug['command']}"])
        if miss := self.outcome["miss"]:
            sections.append([f"{miss_heading(miss)}:", *(f"  {line}" for line in _exchange(miss))])
        sections += [self.warning_lines(), [self.totals, self.verdict_line]]
        return for_terminal("\n\n".join("\n".join(lines) for lines in sections if lines))

    @property
    def verdict_line(self) -> str:
        return f"{self.verdict.upper()}: {self.reason}"

    @property
    def totals(self) -> str:
        unit = {"hunt": "conversation", "conversations": "play"}.get(
            self.outcome["command"], "user"
        )
        took = f"It took {counted(self.messages, 'message')} and {counted(self.users, unit)}."
        if more := self.outcome["shrinking_messages"]:
            took += f" Repeating and shrinking its misses took {more:,} more."
        is_unsaid = self.routes and self.verdict != PASS  # a pass says it in its reason
        return f"{took} {routes_sentence(self.routes)}" if is_unsaid else took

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
            said = f"{story['missed']} of {counted(story['answers'], 'answer')} wrong"
            said = f"not covered, since {story['skipped']}" if story["skipped"] else said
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
        errors = [error for error in self.outcome["errors"] if error not in self.reason]
        return [f"Warning: {text}" for text in self.warnings] + [f"Error: {e}" for e in errors]

    def to_data(self) -> Data:
        outcome = self.outcome
        data: Data = {"verdict": self.verdict, "reason": self.reason}
        for name in (*outcome["tests"], *self.skipped):
            test = outcome["tests"].get(name, {"state": "skipped", "no_result": 0} | _NOT_MEASURED)
            data[name] = {key: item for key, item in test.items() if key != "did"}
        data |= {key: outcome[key] for key in ("at_least", "files", "stories") if key in outcome}
        chats = outcome["bugs"] or list(filter(None, [outcome["miss"]]))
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
            "exchange": _exchange(chats[0]) if chats else [],
            "preflight_failed": self._basic_fault(),
            "folder": str(self.folder),
        }

    def _basic_fault(self) -> str | None:
        """Whether it has no memory at all, or does not keep users or copies apart."""
        failed = [name for name, test in self.outcome["tests"].items() if test["state"] == FAILED]
        recalls = self.outcome["tests"].get(RECALLS.name, {})
        if RECALLS.name in failed and recalls["misses"].get(answers.NOTHING) == recalls["trials"]:
            return "memory"
        if any("fork()" in bug["text"] for bug in self.bugs):
            return "copies"
        return "users" if ISOLATES.name in failed else None


def _exchange(shown: Data) -> list[str]:
    return [shortened(one_line(as_text(line)), _LONGEST_LINE) for line in shown["chat"]]


def _folded(lines: list[str]) -> list[str]:
    if len(lines) <= 4 * _END_LINES:
        return lines
    left_out = f"({len(lines) - 2 * _END_LINES} lines are left out here; the report has them all)"
    return [*lines[:_END_LINES], left_out, *lines[-_END_LINES:]]


def bug_heading(number: int, bug: Data) -> str:
    tests = [test for test in bug["tests"] if test in TESTS]
    return f"Bug {number}{', in ' + listed(tests) if tests else ''}: {bug['shows']}"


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
            yield from (f"    {shortened(one_line(one), _LONGEST_LINE)}" for one in view["records"])
    yield f"{bug.get('remedy', '')} See {bug['manual']} in the manual.".strip()
