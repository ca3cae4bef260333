"""What must hold inside any journal whose hash chain holds, and which replies deserve a look."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from misremember.agents import agent_of
from misremember.core.caveats import Caveat, Fault
from misremember.core.steps import Exchange, Fact
from misremember.core.trial import Trial
from misremember.journal.folder import Manifest
from misremember.journal.trial_journal import AGENT, Journal, Ruling
from misremember.judging.judge import by_rules, non_answer, version_of
from misremember.judging.model_judge import ruling_from
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.rules import RULES
from misremember.judging.spelling import normalised, values_in
from misremember.judging.verdict import Case, Unscored, Verdict, validated
from misremember.models.base import Reply
from misremember.models.parsing import json_object
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Answer, TrialResult


def journal_faults(journal: Journal, manifest: Manifest) -> Iterator[Fault]:
    yield from _repeats(journal)
    yield from _changed_plans(journal)
    yield from protocol_of(manifest.study).faults(journal)
    yield from agent_of(journal.trial).faults(journal)
    yield from _unplanned_or_missing_calls(journal)
    yield from _invalid_rulings(journal)


def _repeats(journal: Journal) -> Iterator[Fault]:
    seen = set()
    for line, entry in journal.attempt:
        key = (entry["kind"], entry.get("step"), entry.get("by"), entry.get("number"))
        if key in seen and entry["kind"] in ("call", "write", "end", "failure"):
            yield Fault(line, f"a second {entry['kind']} for {entry.get('step', 'this trial')}")
        seen.add(key)


def _changed_plans(journal: Journal) -> Iterator[Fault]:
    plans = [(line, entry) for line, entry in journal.entries if entry["kind"] == "plan"]
    for (_, earlier), (line, later) in pairwise(plans):
        if Trial.from_data(earlier["trial"]).meaning() != Trial.from_data(later["trial"]).meaning():
            yield Fault(line, "a second plan changes more than the trial's names")


def _unplanned_or_missing_calls(journal: Journal) -> Iterator[Fault]:
    for question in journal.trial.questions:
        if journal.finished and not journal.answer(question.id):
            yield Fault(len(journal.entries), f"the scheduled step {question.id} has no reply")
    steps = {step.id for step in journal.trial.steps}
    for (step, by, number), call in journal.calls.items():
        if step not in steps or (by == AGENT and number != 0):
            yield Fault(call.line, f"a call at step {step} that the plan does not have")


def _invalid_rulings(journal: Journal) -> Iterator[Fault]:
    trial = journal.trial
    probes = {probe.id: probe for probe in trial.probes}
    settled = set()
    for ruling in journal.rulings:
        step, line = ruling.step, ruling.line
        probe, answer = probes.get(step), journal.answer(step)
        if not (probe and answer) or _has_no_answer(ruling, answer.reply, trial.fact_at(probe)):
            yield Fault(line, f"a verdict on step {step}, which has no answer to judge")
            continue
        if not ruling.is_review:
            key = (step, ruling.by, ruling.version)
            if key in settled:
                yield Fault(line, f"a second verdict for {step}")
            if not ruling.is_unscored:
                settled.add(key)
        if "verdict" not in ruling.entry:
            continue
        levels = tuple(ruling.entry.get("levels", ()))
        case = Case(trial.fact_at(probe), probe.prompt, answer.reply.text, levels)
        try:
            verdict = validated(ruling.entry["verdict"], case.fact)
            if _judges_own(journal, ruling, case) not in (None, verdict):
                raise ValueError("it is not what the judge replied")
        except ValueError as error:
            yield Fault(line, f"the verdict on step {step} is not valid: {error}")


def _has_no_answer(ruling: Ruling, reply: Reply, fact: Fact) -> bool:
    """Which words make a refusal can change between versions; the provider's mark cannot."""
    if "verdict" in ruling.entry and ruling.version == version_of(ruling.by):
        return bool(non_answer(reply, fact))
    return reply.stop == "refusal" or not reply.text.strip()


def _judges_own(journal: Journal, ruling: Ruling, case: Case) -> Verdict | Unscored | None:
    """What the judge's replies amount to. None where there are none: for the rules, a person's
    decision or a replay."""
    step, by = ruling.step, f"judge:{ruling.by}"
    if "calls" in ruling.entry and ruling.version == RUBRIC_VERSION:
        return ruling_from(case, [journal.calls[step, by, n].reply for n in ruling.entry["calls"]])
    if ruling.is_review or "version" in ruling.entry:
        return None
    # Under the first rubric, the judge's last reply was the verdict itself.
    last, number = None, 0
    while (call := journal.calls.get((step, by, number))) and call.line < ruling.line:
        last, number = call, number + 1
    return validated(json_object(last.reply.text), case.fact) if last else None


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
    by_rule = by_rules(Case(answer.fact, answer.step.prompt, answer.text))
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
