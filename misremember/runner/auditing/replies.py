"""The replies and verdicts that deserve a person's look. They are warnings, and fail no audit."""

import re
from collections.abc import Callable, Iterator

from misremember.core.caveats import Caveat
from misremember.core.steps import Exchange
from misremember.core.trial import Trial
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import by_rules
from misremember.judging.rules import RULES
from misremember.judging.spelling import normalised, values_in
from misremember.judging.verdict import Verdict
from misremember.protocols.outcomes import Answer, TrialResult


def reply_caveats(journal: Journal, result: TrialResult, judge: str) -> Iterator[Caveat]:
    touches_fact = _fact_finder(journal.trial)
    for step in journal.trial.steps:
        is_neutral = isinstance(step, Exchange) and step.instruction
        call = journal.answer(step.id)
        if is_neutral and call and (word := touches_fact(call.reply.text)):
            yield Caveat(f"the neutral turn {step.turn} mentions {word!r}", step=step.id)
    estimated = " (estimated)" if judge == RULES else ""
    for answer in result.answers:
        if not answer.verdict or answer.reviewed_by:
            continue
        at = answer.step.id
        if answer.level >= 3:
            yield Caveat(f"level {answer.level}{estimated} at {at} has not been reviewed", step=at)
        if judge != RULES and (disagreement := _disagreement(answer, answer.verdict)):
            yield Caveat(f"the verdict at {at} {disagreement}", step=at)


def _disagreement(answer: Answer, verdict: Verdict) -> str:
    by_rule = by_rules(answer.case)
    if isinstance(by_rule, Verdict) and by_rule.recalled_name != verdict.recalled_name:
        return f"says {verdict.recalled_name}, but the text reads as {by_rule.recalled_name}"
    quoted = map(_letters, re.split(r"\.\.\.|\u2026", verdict.evidence))
    if any(part not in _letters(answer.text) for part in quoted):
        return "quotes words that are not in the answer"
    return ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", normalised(text).casefold())


def _fact_finder(trial: Trial) -> Callable[[str], str]:
    """Finds either value, or a word that the fact shares with every probe but not the persona."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{5,}", text.casefold()))

    fact = trial.fact
    asked = [words(prompt) for prompt in {probe.prompt for probe in trial.probes}]
    topic = sorted(words(fact.statement).intersection(*asked) - words(trial.persona))

    def find(text: str) -> str:
        lower = text.casefold()
        touched = values_in(text, fact) or [w for w in topic if w in lower and w in words(text)]
        return touched[0] if touched else ""

    return find
