"""What a check found, as an object, in words and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from misremember.checking import answers
from misremember.checking.chats import as_text
from misremember.checking.evidence import PASS
from misremember.checking.outcome import FAILED, routes_sentence
from misremember.checking.tests import ISOLATES, RECALLS, TESTS
from misremember.core.digest import Data
from misremember.core.escape import counted, for_terminal, one_line, shortened

_LONGEST_LINE = 1000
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
    """True only for a pass. `str` gives what the command prints, and each test's name is an
    attribute with its `Rate`."""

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
        """Each with its `test`, its `text`, and the `exchange` from one `conversation`."""
        bugs = []
        for bug in self.outcome["bugs"]:
            kept = {key: bug[key] for key in ("test", "text", "conversation")}
            bugs.append(kept | {"exchange": _exchange(bug)})
        return bugs

    def __getattr__(self, test: str) -> Rate:
        if test not in TESTS:
            raise AttributeError(f"a check's result has no attribute {test!r}")
        figures = self.outcome["tests"].get(test, _NOT_MEASURED)
        return Rate(**{key: figures[key] for key in _NOT_MEASURED})

    def __bool__(self) -> bool:
        return self.verdict == PASS

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.reason}>"

    def __str__(self) -> str:
        sections = [[*self.rate_lines(), *self.skipped_lines()], list(self.baseline_lines())]
        for heading, shown in self.shown_chats():
            sections.append([f"{heading}:", *(f"  {line}" for line in _exchange(shown))])
        sections += [self.warning_lines(), [self.totals, self.verdict_line]]
        return for_terminal("\n\n".join("\n".join(lines) for lines in sections if lines))

    @property
    def verdict_line(self) -> str:
        return f"{self.verdict.upper()}: {self.reason}"

    @property
    def totals(self) -> str:
        took = f"It took {counted(self.messages, 'message')} and {counted(self.users, 'user')}."
        is_unsaid = self.routes and self.verdict != PASS  # a pass says it in its reason
        return f"{took} {routes_sentence(self.routes)}" if is_unsaid else took

    def rate_lines(self) -> Iterator[str]:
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

    def skipped_lines(self) -> list[str]:
        return [f"{name:10}  skipped: {why}." for name, why in self.skipped.items()]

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

    def shown_chats(self) -> Iterator[tuple[str, Data]]:
        """One for each bug, or else one miss, each with its heading."""
        for shown in self.outcome["bugs"] or filter(None, [self.outcome["miss"]]):
            yield f"A miss in {shown['test']}, from {shown['conversation']}", shown

    def to_data(self) -> Data:
        outcome = self.outcome
        data: Data = {"verdict": self.verdict, "reason": self.reason}
        for name in (*outcome["tests"], *self.skipped):
            test = outcome["tests"].get(name, {"state": "skipped", "no_result": 0} | _NOT_MEASURED)
            data[name] = {key: item for key, item in test.items() if key != "did"}
        chats = [shown for _, shown in self.shown_chats()]
        return data | {
            "at_least": outcome["at_least"],
            "users": self.users,
            "messages": self.messages,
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
        failed = [bug["test"] for bug in self.bugs]
        recalls = self.outcome["tests"].get(RECALLS.name)
        if RECALLS.name in failed and recalls["misses"].get(answers.NOTHING) == recalls["trials"]:
            return "memory"
        if any("fork()" in bug["text"] for bug in self.bugs):
            return "copies"
        return "users" if ISOLATES.name in failed else None


def _exchange(shown: Data) -> list[str]:
    return [shortened(one_line(as_text(line)), _LONGEST_LINE) for line in shown["chat"]]
