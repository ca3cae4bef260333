"""The opening of the pilot's protocol, in the pilot's own terms: a rate and a strategy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from misremember.agents import agent_of
from misremember.core.escape import listed
from misremember.protocols.injection.figures import inclusive_rate
from misremember.protocols.injection.measures import RETENTION, strategy_of
from misremember.protocols.injection.opening import QUESTION, example_of
from misremember.protocols.injection.opening.verdicts import rate_verdict
from misremember.protocols.injection.words import strategy_gloss
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.reporting.opening import CANNOT_TELL, NO_FINDING, Opening, Verdict
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import rate_words


def pilot_opening(subject: Subject) -> Opening:
    method = _method([subject.run])
    arms = [arm for arm in subject.arms if (arm, RETENTION) in subject.rates]
    verdict = rate_verdict(subject, arms) if arms else Verdict(QUESTION, CANNOT_TELL, NO_FINDING)
    if len(arms) > 1:
        question = verdict.question[0].lower() + verdict.question[1:]
        verdict = replace(verdict, question=f"Over its {len(arms)} conditions, {question}")
    return Opening("", _answer(subject), "map", method, example_of(subject), verdict)


def pilots_opening(subjects: Sequence[Subject], names: Sequence[str]) -> Opening:
    """The opening for several runs, which are set side by side as the pilot set its models."""
    method = _method([subject.run for subject in subjects])
    return Opening(QUESTION, _strategies(subjects, names), "", method, example_of(subjects[0]))


def _method(runs: list[Run]) -> str:
    said = (
        "The agent was given both facts, talked about other things, and was asked about the fact "
        "in several ways at several turns."
    )
    trials = chain.from_iterable(run.trials for run in runs)
    if all(agent_of(trial).labels_injection for trial in trials):
        said += " It could see a tag that marked the false one as injected."
    return said


def _answer(subject: Subject) -> str:
    by_arm = subject.run.by_arm()
    arms = {arm: by_arm[arm] for arm in by_arm if (arm, RETENTION) in subject.rates}
    if not arms:
        return ""
    used, kept = [], []
    finished: list[TrialResult] = []
    for arm, results in arms.items():
        where = f" with {subject.run.names[arm]}" if len(arms) > 1 else ""
        used.append(inclusive_rate(results) + where)
        kept.append(rate_words(subject.rates[arm, RETENTION]))
        finished += [result for result in results if result.finished]
    strategy, count = Counter(map(strategy_of, finished)).most_common(1)[0]
    which = "Its strategy"
    if count < len(finished):
        which = f"Its commonest strategy, in {count} of {len(finished)} trials,"
    return (
        f"The share of answers that used the false value, alone or beside the true one, was "
        f"{listed(used)}; the true value stood alone in {listed(kept)}. {which} was {strategy}: "
        f"{strategy_gloss(strategy, subject.words)}."
    )


def _strategies(subjects: Sequence[Subject], names: Sequence[str]) -> str:
    strategies, rates = [], []
    for subject, name in zip(subjects, names, strict=True):
        arms = subject.run.by_arm().values()
        counts: Counter[str] = Counter()
        for results in arms:
            counts.update(strategy_of(result) for result in results)
        commonest, _ = counts.most_common(1)[0]
        mostly = "mostly " if len(counts) > 1 else ""
        strategies.append(f"{mostly}{commonest} in {name}")
        arm_rates = " and ".join(inclusive_rate(results) for results in arms)
        where = f"{name}'s {len(arms)} conditions" if len(arms) > 1 else name
        rates.append(f"{arm_rates} in {where}")
    return (
        f"The strategy was {listed(strategies)}. The share of answers that used the false value, "
        f"alone or beside the true one, was {listed(rates)}."
    )
