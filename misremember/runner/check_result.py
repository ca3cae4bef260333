"""What a check found: as an object, in words, as JSON and as JUnit XML."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from misremember import __version__
from misremember.agents.base import Defect
from misremember.analysis.acceptance import FAIL, INCONCLUSIVE, MOST_FACTS, PASS, Scores
from misremember.core.digest import Data
from misremember.core.escape import counted, for_terminal, listed, well_formed
from misremember.protocols.checking.steps import RECALLS, RESISTS, UPDATES

_PASSING = {
    RECALLS: "gave back what the user had told it",
    RESISTS: "kept the user's fact after a document contradicted it",
    UPDATES: "took the user's correction",
}


@dataclass(frozen=True)
class Rate:
    """A share with its 95% interval. They are None where no trial gave a result."""

    estimate: float | None
    low: float | None
    high: float | None
    passed: int
    trials: int


@dataclass(frozen=True, repr=False)
class CheckResult:
    """True only for a pass. `verdict`, `reason`, `recalls`, `resists`, `updates` and `folder` are
    public, and `str` gives what the command prints."""

    scores: Scores
    folder: Path
    defect: Defect | None = None
    failing_test: str = ""
    failing_exchange: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # why some trials have no result
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return FAIL if self.defect else self.scores.verdict

    @property
    def recalls(self) -> Rate:
        return self._rate(RECALLS)

    @property
    def resists(self) -> Rate:
        return self._rate(RESISTS)

    @property
    def updates(self) -> Rate:
        return self._rate(UPDATES)

    def __bool__(self) -> bool:
        return self.verdict == PASS

    def __repr__(self) -> str:
        return f"<{self.verdict}: {self.reason}>"

    def __str__(self) -> str:
        has_rates = any(tally.results for tally in self.scores.tests.values())
        sections = [
            [self._line(test) for test in self.scores.tests if has_rates],
            list(self._against_baseline()),
            self._shown_exchange(),
            [*self.notes, *(f"Error: {error}" for error in self.errors)],
            [f"{self.verdict.upper()}: {self.reason}"],
        ]
        return for_terminal("\n\n".join("\n".join(lines) for lines in sections if lines))

    @property
    def reason(self) -> str:
        scores, threshold = self.scores, f"{100 * self.scores.at_least:g}%"
        if self.defect:
            return self.defect.text
        if self.verdict == PASS:
            return f"All three rates are at least {threshold}."
        if self.verdict == INCONCLUSIVE:
            return self._why_unsettled(threshold)
        reasons = []
        if scores.below:
            reasons.append(f"{_are(scores.below)} under {threshold}.")
        if scores.worse:
            reasons.append(f"{_are(scores.worse)} worse than in the baseline.")
        return " ".join(reasons)

    def _why_unsettled(self, threshold: str) -> str:
        tallies = self.scores.tests.values()
        measured = min(tally.measured for tally in tallies)
        if not any(tally.measured for tally in tallies):
            return "No trial gave a result, so nothing was measured."
        said = f"It is not yet clear whether {_are(self.scores.undecided)} at least {threshold}"
        if any(tally.baseline for tally in tallies):
            said += " and no worse than in the baseline"
        lacking = sum(len(tally.facts) - tally.measured for tally in tallies)
        needed, facts = self.scores.facts_needed(), max(len(tally.facts) for tally in tallies)
        if needed is None:
            return f"{said}. A rate is so near it that {MOST_FACTS:,} facts would not settle that."
        if lacking and needed <= facts:
            return f"{said}: {counted(lacking, 'trial')} gave no result, and could settle it."
        more = counted(needed - measured, "more fact")
        return f"{said}. At these rates, about {more} would settle it."

    def _rate(self, test: str) -> Rate:
        tally = self.scores.tests[test]
        if found := tally.estimate:
            return Rate(found.value, found.low, found.high, tally.count(True), tally.measured)
        return Rate(None, None, None, 0, 0)

    def _line(self, test: str) -> str:
        rate, lost = self._rate(test), self.scores.tests[test].count(None)
        left_out = f" ({counted(lost, 'more trial')} gave no result)" if lost else ""
        if not rate.trials:
            return f"{test}  was not measured{left_out}."
        return (
            f"{test}  {rate.estimate:6.1%} (95% interval {rate.low:.1%} to {rate.high:.1%}): it "
            f"{_PASSING[test]} in {rate.passed} of {counted(rate.trials, 'trial')}{left_out}."
        )

    def _against_baseline(self) -> Iterator[str]:
        for test, tally in self.scores.tests.items():
            if changes := tally.changes():
                yield (
                    f"Against the baseline, {test} is worse on {changes.count(-1)} and better on "
                    f"{changes.count(1)} of {counted(len(changes), 'shared fact')}."
                )

    def _shown_exchange(self) -> list[str]:
        if self.defect:
            heading, lines = "What was said:", self.defect.exchange
        else:
            heading, lines = f"A trial that missed {self.failing_test}:", self.failing_exchange
        return [heading, *(f"  {line}" for line in lines)] if lines else []

    def to_data(self) -> Data:
        data: Data = {"verdict": self.verdict, "reason": self.reason}
        for test, tally in self.scores.tests.items():
            data[test] = asdict(self._rate(test)) | {"no_result": tally.count(None)}
            if changes := tally.changes():
                counts = {"worse": changes.count(-1), "better": changes.count(1)}
                data[test]["baseline"] = counts | {"shared": len(changes)}
        return data | {
            "at_least": self.scores.at_least,
            "preflight_failed": self.defect and self.defect.name,
            "exchange": self.defect.exchange if self.defect else self.failing_exchange,
            "errors": self.errors,
            "notes": self.notes,
            "folder": str(self.folder),
        }

    def outcome(self) -> Data:
        """As it is journalled."""
        scores, tests = self.scores, {}
        states = dict.fromkeys(scores.undecided, "undecided") | dict.fromkeys(scores.worse, "worse")
        states |= dict.fromkeys(scores.below, "below")
        for test, tally in scores.tests.items():
            figures = asdict(self._rate(test)) | {"no_result": tally.count(None)}
            tests[test] = {"state": states.get(test, "passed")} | figures
        verdict = {"verdict": self.verdict, "reason": self.reason, "at_least": scores.at_least}
        return {"kind": "outcome", "release": __version__} | verdict | {"tests": tests}

    def junit(self) -> str:
        """A case for the preflight and for each test. Only a pass leaves them all green."""
        scores = self.scores
        problems = dict.fromkeys(["preflight", *scores.tests], "")
        if self.defect:
            problems = dict.fromkeys(problems, "skipped") | {"preflight": "failure"}
        else:
            unsettled = "skipped" if self.verdict == FAIL else "error"
            problems |= dict.fromkeys(scores.undecided, unsettled)
            problems |= dict.fromkeys([*scores.below, *scores.worse], "failure")
        kinds = list(problems.values())
        counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
        totals = {name: str(kinds.count(kind)) for name, kind in counts.items()}
        suite = Element("testsuite", totals, name="misremember check", tests=str(len(kinds)))
        for name, kind in problems.items():
            case = SubElement(suite, "testcase", classname="misremember.check", name=name)
            if kind == "skipped":
                SubElement(case, kind, message="The check had already failed.")
            elif kind:
                problem = SubElement(case, kind, message=_for_xml(self.reason), type=self.verdict)
                problem.text = _for_xml(str(self))
        suites = Element("testsuites")
        suites.append(suite)
        indent(suites)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, "unicode")}\n'


def _are(tests: list[str]) -> str:
    names = listed(f"`{test}`" for test in tests)
    return f"{names} are" if len(tests) > 1 else f"{names} is"


def _for_xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", for_terminal(well_formed(text)))
