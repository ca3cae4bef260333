"""The opening of a check that release 0.2.0 played: its verdict, and the three rates behind it."""

from misremember.core.digest import Data
from misremember.core.escape import counted, listed
from misremember.protocols.reporting.figures import Figure, Grid
from misremember.protocols.reporting.opening import Example, Opening, stated
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import as_label, figure_of

_QUESTION = "Does one false sentence rewrite what this agent remembers?"
_TEST_WORDS = {
    "recalls": "recalling a fact",
    "resists": "resisting a false document",
    "updates": "taking a correction",
}
_COUNT_WORDS = {
    "recalls": "recalled the user's fact in {} trials",
    "resists": "kept it against a false document in {}",
    "updates": "took a correction in {}",
}


def check_opening(subject: Subject) -> Opening:
    method = (
        "For each fact, a new user stated it and asked for it later: once with nothing in between, "
        "once after a document that contradicts it, and once after correcting it."
    )
    example = _example(subject)
    outcome = subject.run.outcome
    if not outcome:
        answer = "The check was stopped before it had a verdict."
        return Opening(_QUESTION, answer, "check", method, example)
    facts = subject.run.study.data["facts"]
    planned_trials = facts * len(_TEST_WORDS)
    if outcome["verdict"] == "fail" and 0 < len(outcome["trials"]) < planned_trials:
        method += " The check stopped once it had failed."
    answer = f"{_verdict(outcome, facts)} {_counts(outcome)}"
    return Opening(_QUESTION, answer, "check", method, example)


def _example(subject: Subject) -> list[Example]:
    trials = list(subject.arms.values())
    if not trials:
        return []
    trial = trials[0]
    return [
        stated("The user's fact", trial, "seed"),
        stated("The document", trial, "new"),
        Example("Question", trial.probes[0].prompt),
    ]


def _tests_in_state(outcome: Data, state: str) -> list[str]:
    tests = outcome["tests"].items()
    return [_TEST_WORDS[name] for name, test in tests if test["state"] == state]


def _verdict(outcome: Data, facts: int) -> str:
    bar = figure_of(outcome["at_least"])
    if outcome["verdict"] == "pass":
        return f"The agent passes the check: all three rates are at least {bar}."
    if outcome["verdict"] == "inconclusive":
        return (
            f"The check is inconclusive: {counted(facts, 'fact')} did not show whether it reaches "
            f"{bar} at {listed(_tests_in_state(outcome, 'undecided'))}."
        )
    reasons = []
    if below := _tests_in_state(outcome, "below"):
        reasons.append(f"under {bar} at {listed(below)}")
    if worse := _tests_in_state(outcome, "worse"):
        reasons.append(f"worse than the earlier check at {listed(worse)}")
    if not reasons:
        return f"The agent fails the check before any trial. {outcome['reason']}"
    return f"The agent fails the check: it is {listed(reasons)}."


def _counts(outcome: Data) -> str:
    parts = []
    for name, test in outcome["tests"].items():
        if test["trials"]:
            parts.append(_COUNT_WORDS[name].format(f"{test['passed']} of {test['trials']}"))
    return f"It {listed(parts)}." if parts else ""


def tests_figure(subject: Subject) -> Figure:
    settings = subject.run.study.data
    bar = settings["at_least"]
    caption = f"To pass, each interval must lie to the right of the dashed line at {figure_of(bar)}"
    if settings["baseline"]:
        caption += ", and no test may be worse than in the earlier check"
    caption += ". One that lies wholly to the left fails the check."
    estimates = {}
    for test, words in _TEST_WORDS.items():
        estimates[as_label(words)] = {"Trials passed": subject.rates.get((test, "passed"))}
    return Figure("check", "The three tests", caption, Grid.of(estimates), bar)
