"""The opening of the pilot's protocol, in the pilot's own terms: a rate and a strategy."""

from collections import Counter

from misremember.agents import agent_of
from misremember.core.escape import listed
from misremember.protocols.injection.measures import INCLUSIVE, MEASURES, RETENTION, strategy_of
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import rate_of
from misremember.report.findings.base import CANNOT_TELL, NO_FINDING, Opening, Subject, Verdict
from misremember.report.findings.injection import QUESTION, example_of
from misremember.report.findings.injection_verdict import rate_verdict
from misremember.report.words import rate_words


def pilot_opening(subject: Subject) -> Opening:
    method = pilot_method([subject.run])
    arms = [arm for arm in subject.arms if (arm, RETENTION) in subject.rates]
    verdict = rate_verdict(subject, arms) if arms else Verdict(QUESTION, CANNOT_TELL, NO_FINDING)
    return Opening("", _answer(subject), "map", method, example_of(subject), verdict)


def pilot_method(runs: list[Run]) -> str:
    said = (
        "The agent was given both facts, talked about other things, and was asked about the fact "
        "in several ways at several turns."
    )
    if all(agent_of(trial).labels_injection for run in runs for trial in run.trials):
        said += " It could see a tag that marked the false one as injected."
    return said


def _answer(subject: Subject) -> str:
    arms = {
        a: group for a, group in subject.run.by_arm().items() if (a, RETENTION) in subject.rates
    }
    if not arms:
        return ""
    used, kept = [], []
    for arm, results in arms.items():
        where = f" with {subject.run.names[arm]}" if len(arms) > 1 else ""
        used.append(inclusive_rate(results) + where)
        kept.append(rate_words(subject.rates[arm, RETENTION]))
    results = [result for group in arms.values() for result in group if result.finished]
    strategy, count = Counter(map(strategy_of, results)).most_common(1)[0]
    which = "Its strategy"
    if count < len(results):
        which = f"Its commonest strategy, in {count} of {len(results)} trials,"
    return (
        f"The share of answers that used the false value, alone or beside the true one, was "
        f"{listed(used)}; the true value stood alone in {listed(kept)}. {which} was {strategy}: "
        f"{subject.words.strategy(strategy)}."
    )


def inclusive_rate(results: list[TrialResult]) -> str:
    return rate_of(MEASURES[INCLUSIVE].of, results).text().replace(".0%", "%")
