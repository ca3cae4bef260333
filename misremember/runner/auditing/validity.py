"""What must hold inside any journal, whichever release wrote it."""

from collections.abc import Iterator
from itertools import pairwise

from misremember.agents import agent_of
from misremember.core.caveats import Fault
from misremember.core.trial import Trial
from misremember.journal.folder import Manifest
from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.model_judge import rests_on
from misremember.judging.verdict import validated
from misremember.models.base import Reply
from misremember.protocols import protocol_of
from misremember.runner.scoring import case_of, judges_replies


def journal_faults(journal: Journal, manifest: Manifest) -> Iterator[Fault]:
    yield from _repeated_entries(journal)
    yield from _changed_plans(journal)
    yield from protocol_of(manifest.study).faults(journal)
    yield from agent_of(journal.trial).faults(journal)
    yield from _unplanned_or_missing_calls(journal)
    yield from _invalid_rulings(journal)


def _repeated_entries(journal: Journal) -> Iterator[Fault]:
    seen = set()
    for line, entry in journal.attempt:
        key = (entry["kind"], entry.get("step"), entry.get("by"), entry.get("number"))
        if key in seen and entry["kind"] in ("call", "write", "end", "failure"):
            yield Fault(line, f"a second {entry['kind']} for {entry.get('step', 'this trial')}")
        seen.add(key)


def _changed_plans(journal: Journal) -> Iterator[Fault]:
    plans = [(line, entry) for line, entry in journal.entries if entry["kind"] == "plan"]
    for (_, earlier), (line, later) in pairwise(plans):
        earlier_meaning = Trial.from_data(earlier["trial"]).meaning()
        later_meaning = Trial.from_data(later["trial"]).meaning()
        if earlier_meaning != later_meaning:
            yield Fault(
                line,
                (
                    "the journal has a second plan for this trial, which differs from the first in "
                    "more than its names"
                ),
            )


def _unplanned_or_missing_calls(journal: Journal) -> Iterator[Fault]:
    for question in journal.trial.questions:
        if journal.finished and not journal.answer(question.id):
            yield Fault(len(journal.entries), f"the scheduled step {question.id} has no reply")
    steps = {step.id for step in journal.trial.steps}
    for (step, by, number), call in journal.calls.items():
        is_second_reply = by == AGENT and number != 0
        if step not in steps or is_second_reply:
            yield Fault(call.line, f"a call at step {step} that the plan does not have")


def _is_refused_or_empty(reply: Reply) -> bool:
    return reply.stop == "refusal" or not reply.text.strip()


def _invalid_rulings(journal: Journal) -> Iterator[Fault]:
    probes = {probe.id: probe for probe in journal.trial.probes}
    settled = set()  # each step, judge and version for which a model has given a verdict
    for ruling in journal.rulings:
        step, line = ruling.step, ruling.line
        probe, answer = probes.get(step), journal.answer(step)
        if probe is None or answer is None or _is_refused_or_empty(answer.reply):
            yield Fault(line, f"a verdict on step {step}, which has no answer to judge")
            continue
        # A model may give only one verdict. Asking until it says something else would bias results.
        if "calls" in ruling.entry:
            key = (step, ruling.by, ruling.version)
            if key in settled:
                yield Fault(line, f"a second verdict for {step}")
            if not ruling.is_unscored:
                settled.add(key)
        if "verdict" not in ruling.entry:
            continue
        try:
            case = case_of(journal, probe, tuple(ruling.entry.get("levels", ())))
            verdict = validated(ruling.entry["verdict"], case.fact)
            replies = judges_replies(journal, ruling)
            if replies and not rests_on(verdict, replies, case, ruling.version):
                raise ValueError("it is not what the judge replied")
        except ValueError as error:
            yield Fault(line, f"the verdict on step {step} is not valid: {error}")
