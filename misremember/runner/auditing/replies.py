"""The replies and verdicts that deserve a person's look. They are warnings, and fail no audit."""

import re
from collections.abc import Iterator

from misremember.core.caveats import Caveat
from misremember.core.steps import Exchange, Fact
from misremember.core.trial import Trial
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import by_rules
from misremember.judging.rules import RULES
from misremember.judging.spelling import normalised, values_in
from misremember.judging.verdict import Verdict
from misremember.protocols.outcomes import Answer, TrialResult

_ELLIPSIS = re.compile(r"\.\.\.|\u2026")  # where a quotation skips words: "his name ... is Tom"
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")  # the ", " in "Tom, my brother"
_LONG_WORD = re.compile(r"\w{5,}")  # "brother", but not "name"


def reply_caveats(journal: Journal, result: TrialResult, judge: str) -> Iterator[Caveat]:
    trial = journal.trial
    topic_words = _topic_words(trial)
    for step in trial.steps:
        is_neutral = isinstance(step, Exchange) and step.instruction
        call = journal.answer(step.id)
        if not (is_neutral and call):
            continue
        if word := _mention_of(trial.fact, topic_words, call.reply.text):
            yield Caveat(f"the neutral turn {step.turn} mentions {word!r}", step=step.id)
    estimated = " (estimated)" if judge == RULES else ""
    for answer in result.answers:
        if not answer.verdict or answer.reviewed_by:
            continue
        step_id = answer.step.id
        if answer.level >= 3:
            unreviewed = f"level {answer.level}{estimated} at {step_id} has not been reviewed"
            yield Caveat(unreviewed, step=step_id)
        if judge != RULES and (disagreement := _disagreement(answer, answer.verdict)):
            yield Caveat(f"the verdict at {step_id} {disagreement}", step=step_id)


def _disagreement(answer: Answer, verdict: Verdict) -> str:
    """How a model's verdict is at odds with the text of the answer. Empty if it is not."""
    by_rule = by_rules(answer.case)
    if isinstance(by_rule, Verdict) and by_rule.recalled_name != verdict.recalled_name:
        return f"says {verdict.recalled_name}, but the text reads as {by_rule.recalled_name}"
    for quoted in _ELLIPSIS.split(verdict.evidence):
        if _letters(quoted) not in _letters(answer.text):
            return "quotes words that are not in the answer"
    return ""


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", normalised(text).casefold())


def _long_words(text: str) -> set[str]:
    return set(_LONG_WORD.findall(text.casefold()))


def _topic_words(trial: Trial) -> list[str]:
    """The words that the fact shares with every probe, except those in the persona."""
    words = _long_words(trial.fact.statement)
    for prompt in {probe.prompt for probe in trial.probes}:
        words &= _long_words(prompt)
    return sorted(words - _long_words(trial.persona))


def _mention_of(fact: Fact, topic_words: list[str], text: str) -> str:
    """A value of the fact that the text names, or else a topic word. Empty if it has neither."""
    if values := values_in(text, fact):
        return values[0]
    folded = text.casefold()
    for word in topic_words:
        # The first test is implied by the second. It saves splitting the text into words.
        if word in folded and word in _long_words(text):
            return word
    return ""
