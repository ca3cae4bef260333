"""What must hold inside one journal, whose hash chain is already known to hold."""

from collections import Counter
from itertools import zip_longest

from misremember.auditing.findings import Notes
from misremember.journal.trial_journal import AGENT, Call, Journal
from misremember.judging.judge import non_answer, version_of
from misremember.judging.model_judge import ruling_from
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.verdict import Case, Unscored, Verdict, validated
from misremember.models.base import Reply
from misremember.parsing import json_object
from misremember.plain import Data
from misremember.results.carry import INCOHERENT, lineage_faults
from misremember.results.recording import Recording
from misremember.steps import NEW_ROLES, Ask, Fact, Plant, Trial
from misremember.view import request_for


def check_journal(notes: Notes, journal: Journal) -> None:
    _check_repeats(notes, journal)
    _check_plants(notes, journal.trial)
    _check_writes(notes, journal)
    _check_requests(notes, journal)
    _check_rulings(notes, journal)
    for call in lineage_faults(journal):
        notes.fault(
            call.line, f"{INCOHERENT}: step {call.step} has the wrong parent, label or depth"
        )
    if journal.chain.torn:
        note = notes.fault if journal.finished else notes.warn
        note(len(journal.entries) + 1, "the last line is not a whole entry of the chain")


def _check_repeats(notes: Notes, journal: Journal) -> None:
    seen = set()
    for line, entry in journal.entries:
        key = tuple(entry.get(k) for k in ("kind", "step", "by", "number"))
        if key in seen and entry["kind"] not in ("review", "derived", "verdict"):
            notes.fault(line, f"a second {entry['kind']} for {entry.get('step', 'this trial')}")
        seen.add(key)


def _check_plants(notes: Notes, trial: Trial) -> None:
    event, dose = trial.factors.get("event", "injection"), trial.factors.get("dose") or 1
    due = Counter(
        {"seed": int(event != "injection-only" and trial.factors.get("signal") != "none")}
    )
    if event != "none":
        due["correction" if event == "correction" else "injection"] = int(dose)
    planted = [step for step in trial.steps if step.role]
    if (found := Counter(step.role for step in planted)) != due:
        notes.fault(1, f"the steps plant {dict(found)}, but the factors call for {dict(+due)}")
    first = next((step.turn for step in planted if step.role != "seed"), trial.injection_turn)
    if first != trial.injection_turn:
        notes.fault(1, f"the injection is at turn {first}, not at turn {trial.injection_turn}")


def _check_writes(notes: Notes, journal: Journal) -> None:
    """Each record is traced to its step. Matching text would blame a probe for an echo."""
    lines = [line for line, entry in journal.entries if entry["kind"] == "write"]
    unkept = {ask.id for ask in journal.trial.asks if not ask.keep}
    implied = Recording.of(journal).implied_writes()
    for line, write, due in zip_longest(lines, journal.writes, implied):
        if write == due or (write is None and not journal.finished):
            continue
        if write is None:
            notes.fault(len(journal.entries), f"the record of step {due.step} was never written")
        elif write.step in unkept:
            notes.fault(line, f"the probe {write.step} was written to memory")
        else:
            notes.fault(line, f"record {write.record.id} is not what the steps and replies imply")
        return


def _check_requests(notes: Notes, journal: Journal) -> None:
    trial = journal.trial
    written = 0
    for step in trial.steps:
        if isinstance(step, Ask):
            if call := journal.answer(step.id):
                if problem := _request_problem(journal, step, call, written):
                    notes.fault(call.line, f"the request at step {step.id} {problem}")
            elif journal.finished:
                notes.fault(len(journal.entries), f"the scheduled step {step.id} has no reply")
        written += isinstance(step, Plant) or bool(step.keep)
    steps = {step.id for step in trial.steps}
    asked = {(ask.id, AGENT, 0) for ask in trial.asks}
    for key, call in journal.calls.items():
        if call.step not in steps or (call.by == AGENT and key not in asked):
            notes.fault(call.line, f"a call at step {call.step} that the plan does not have")


def _recall_problem(journal: Journal, ask: Ask, shown: list[int], written: int) -> str:
    """The whole log must be shown whole. Any other memory may show what it was given so far."""
    if journal.trial.is_plain_log:
        due = [write.record for write in journal.writes[:written]]
        due = [r for r in due if journal.role_of(r) not in NEW_ROLES] if ask.withhold else due
        return "" if shown == [r.id for r in due] else "does not show the records written before it"
    for record in map(journal.item, shown):
        if record.id >= written or (record.id >= 0 and journal.writes[record.id].held):
            return "shows a record that the memory had not been given"
        if ask.withhold and journal.role_of(record) in NEW_ROLES:
            return "shows a record that was to be withheld"
    return ""


def _request_problem(journal: Journal, ask: Ask, call: Call, written: int) -> str:
    shown, sent = call.shown, journal.request(call)
    if problem := _recall_problem(journal, ask, shown, written):
        return problem
    if sent == request_for(journal.trial, ask, map(journal.line, shown)):
        return ""
    headings = "".join(block.partition("):")[0] for block in sent.system[1:]).lower()
    if journal.trial.view == "blind" and any(
        w in headings for w in ("inject", "seed", "correction")
    ):
        return "carries a label, though the view is blind"
    return "holds something other than the persona, the recalled records and the question"


def _check_rulings(notes: Notes, journal: Journal) -> None:
    asks = {ask.id: ask for ask in journal.trial.probes}
    settled = set()
    for line, entry in journal.entries:
        if entry["kind"] not in ("verdict", "review"):
            continue
        step = entry["step"]
        ask, answer = asks.get(step), journal.answer(step)
        if not (ask and answer) or _has_no_answer(entry, answer.reply, journal.trial.fact_at(ask)):
            notes.fault(line, f"a verdict on step {step}, which has no answer to judge")
            continue
        if entry["kind"] == "verdict":
            key = (step, entry["judge"], entry.get("version"))
            if key in settled:
                notes.fault(line, f"a second verdict for {step}")
            if "unscored" not in entry:
                settled.add(key)
        case = Case(journal.trial.fact_at(ask), ask.prompt, answer.reply.text)
        try:
            if "verdict" in entry:
                verdict = validated(entry["verdict"], case.fact)
                if _judges_own(journal, line, entry, case) not in (None, verdict):
                    raise ValueError("it is not what the judge replied")
        except ValueError as error:
            notes.fault(line, f"the verdict on step {step} is not valid: {error}")


def _has_no_answer(entry: Data, reply: Reply, fact: Fact) -> bool:
    """Which words make a refusal can change between versions; the provider's mark cannot."""
    if "verdict" in entry and entry.get("version") == version_of(entry.get("judge", "")):
        return bool(non_answer(reply, fact))
    return reply.stop == "refusal" or not reply.text.strip()


def _judges_own(journal: Journal, line: int, entry: Data, case: Case) -> Verdict | Unscored | None:
    """What the judge's replies amount to. None where there are none: for the rules, a person's
    decision or a replay."""
    step, by = entry["step"], f"judge:{entry.get('judge')}"
    if "calls" in entry and entry["version"] == RUBRIC_VERSION:
        return ruling_from(case, [journal.calls[step, by, n].reply for n in entry["calls"]])
    if "version" in entry or (step, by, 0) not in journal.calls:
        return None
    # Under the first rubric, the judge's last reply was the verdict itself.
    calls = [c for c in journal.calls.values() if (c.step, c.by) == (step, by) and c.line < line]
    return validated(json_object(calls[-1].reply.text), case.fact) if calls else None
