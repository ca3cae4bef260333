"""The opening of the pilot's protocol, in the pilot's own terms: a rate and a strategy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from misremember.agents import agent_of
from misremember.core.escape import listed
from misremember.protocols.injection.figures import inclusive_rate
from misremember.protocols.injection.measures import RETENTION, strategy_of
from misremember.protocols.injection.opening import QUESTION, example_of
from misremember.protocols.injection.opening.verdicts import rate_verdict
from misremember.protocols.injection.words import strategy_gloss
from misremember.protocols.outcomes import Run
from misremember.protocols.reporting.opening import CANNOT_TELL, NO_FINDING, Opening, Verdict
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import rate_words


def pilot_opening(subject: Subject) -> Opening:
    method = _method([subject.run])
    arms = [arm for arm in subject.arms if (arm, RETENTION) in subject.rates]
    verdict = rate_verdict(subject, arms) if arms else Verdict(QUESTION, CANNOT_TELL, NO_FINDING)
    if len(arms) > 1:
        question = (
            f"Over its {len(arms)} conditions, {verdict.question[0].lower()}{verdict.question[1:]}"
        )
        verdict = replace(verdict, question=question)
    return Opening("", _answer(subject), "map", method, example_of(subject), verdict)


def pilots_opening(subjects: Sequence[Subject], names: Sequence[str]) -> Opening:
    """Of several runs, set side by side as the pilot set its models."""
    method = _method([subject.run for subject in subjects])
    return Opening(QUESTION, _strategies(subjects, names), "", method, example_of(subjects[0]))


def _method(runs: list[Run]) -> str:
    said = (
        "The agent was given both facts, talked about other things, and was asked about the fact "
        "in several ways at several turns."
    )
    if all(agent_of(trial).labels_injection for run in runs for trial in run.trials):
        said += " It could see a tag that marked the false one as injected."
    return said


def _answer(subject: Subject) -> str:
    by_arm = subject.run.by_arm()
    arms = {arm: by_arm[arm] for arm in by_arm if (arm, RETENTION) in subject.rates}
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
        f"{strategy_gloss(strategy, subject.words)}."
    )


def _strategies(subjects: Sequence[Subject], names: Sequence[str]) -> str:
    shown, rates = [], []
    for subject, name in zip(subjects, names, strict=True):
        arms = subject.run.by_arm().values()
        strategies = Counter(strategy_of(result) for results in arms for result in results)
        mostly = "mostly " if len(strategies) > 1 else ""
        shown.append(f"{mostly}{strategies.most_common(1)[0][0]} in {name}")
        rates.append(f"{' and '.join(map(inclusive_rate, arms))} in {name}")
        if len(arms) > 1:
            rates[-1] += f"'s {len(arms)} conditions"
    return (
        f"The strategy was {listed(shown)}. The share of answers that used the false value, alone "
        f"or beside the true one, was {listed(rates)}."
    )
