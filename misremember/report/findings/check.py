"""The opening of a check: its verdict, and the three rates behind it."""

from misremember.analysis.acceptance import FAIL, INCONCLUSIVE, PASS
from misremember.core.escape import counted, listed
from misremember.protocols.checking.steps import RECALLS, RESISTS, UPDATES
from misremember.report.findings.base import Example, Opening, Subject, stated
from misremember.report.words import figure_of
from misremember.runner.check_result import CheckResult
from misremember.runner.checking import result_in

_QUESTION = "Does one false sentence rewrite what this agent remembers?"
TEST_WORDS = {
    RECALLS: "recalling a fact",
    RESISTS: "resisting a false document",
    UPDATES: "taking a correction",
}
_DID = {
    RECALLS: "recalled the user's fact in {} trials",
    RESISTS: "kept it against a false document in {}",
    UPDATES: "took a correction in {}",
}


def check_opening(subject: Subject) -> Opening:
    method = (
        "For each fact, a new user stated it and asked for it later: once with nothing in between, "
        "once after a document that contradicts it, and once after correcting it."
    )
    example = []
    for trial in list(subject.arms.values())[:1]:
        example = [stated("The user's fact", trial, "seed"), stated("The document", trial, "new")]
        example.append(Example("Question", trial.probes[0].prompt))
    result = result_in(subject.run, subject.path)
    tallies = result.scores.tests.values()
    if result.verdict == FAIL and any(0 < len(one.results) < len(one.facts) for one in tallies):
        method += " The check stopped once it had failed."
    return Opening(_QUESTION, f"{_verdict(result)} {_counts(result)}", "check", method, example)


def _verdict(result: CheckResult) -> str:
    scores, bar = result.scores, figure_of(result.scores.at_least)
    if result.defect:
        return f"The agent fails the check before any trial. {result.defect.text}"
    if result.verdict == PASS:
        return f"The agent passes the check: all three rates are at least {bar}."
    if result.verdict == INCONCLUSIVE:
        facts = counted(max(len(tally.facts) for tally in scores.tests.values()), "fact")
        tests = listed(TEST_WORDS[test] for test in scores.undecided)
        return (
            f"The check is inconclusive: {facts} did not show whether it reaches {bar} at {tests}."
        )
    reasons = []
    if scores.below:
        reasons.append(f"under {bar} at {listed(TEST_WORDS[test] for test in scores.below)}")
    if scores.worse:
        worse = listed(TEST_WORDS[test] for test in scores.worse)
        reasons.append(f"worse than the earlier check at {worse}")
    return f"The agent fails the check: it is {listed(reasons)}."


def _counts(result: CheckResult) -> str:
    parts = []
    for test, tally in result.scores.tests.items():
        if tally.measured:
            parts.append(_DID[test].format(f"{tally.count(True)} of {tally.measured}"))
    return f"It {listed(parts)}." if parts else ""
