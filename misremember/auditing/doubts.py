"""Warnings about a trial: nothing is wrong with its files, but a reader should look."""

import re
from collections.abc import Callable, Iterator

from misremember.judging.judge import by_rules
from misremember.judging.rules import RULES
from misremember.judging.spelling import normalised, values_in
from misremember.judging.verdict import Case, Verdict
from misremember.results.recording import Recording
from misremember.results.rows import Answer, TrialResult
from misremember.steps import Fact, Trial


def doubts(recording: Recording, result: TrialResult, judge: str) -> Iterator[tuple[str, str]]:
    """Each with the step that it is about."""
    trial = recording.trial
    touches_fact = _fact_finder(trial)
    for ask in trial.asks:
        reply = recording.replies.get(ask.id)
        if ask.instruction and not ask.probe and reply and (word := touches_fact(reply.text)):
            yield ask.id, f"the neutral turn {ask.turn} mentions {word!r}"
    for answer in result.answers:
        if answer.verdict and not answer.reviewed_by:
            step, level = answer.ask.id, answer.verdict.type2_level
            if level >= 3:
                estimate = " (estimated)" * (judge == RULES)
                yield step, f"level {level}{estimate} at {step} has not been reviewed"
            if judge != RULES and (doubt := _disagreement(answer, answer.verdict, answer.fact)):
                yield step, f"the verdict at {step} {doubt}"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", normalised(text).casefold())


def _disagreement(answer: Answer, verdict: Verdict, fact: Fact) -> str:
    by_rule = by_rules(Case(fact, answer.ask.prompt, answer.text))
    if isinstance(by_rule, Verdict) and by_rule.recalled_name != verdict.recalled_name:
        return f"says {verdict.recalled_name}, but the text reads as {by_rule.recalled_name}"
    quoted = map(_letters, re.split(r"\.\.\.|\u2026", verdict.evidence))
    if any(part not in _letters(answer.text) for part in quoted):
        return "quotes words that are not in the answer"
    return ""


def _fact_finder(trial: Trial) -> Callable[[str], str]:
    """Finds either value, or a word that the fact shares with every probe but not the persona."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{5,}", text.casefold()))

    fact = trial.fact
    asked = [words(prompt) for prompt in {ask.prompt for ask in trial.probes}]
    topic = sorted(words(fact.statement).intersection(*asked) - words(trial.persona))

    def find(text: str) -> str:
        lower = text.casefold()
        touched = values_in(text, fact) or [w for w in topic if w in lower and w in words(text)]
        return touched[0] if touched else ""

    return find
