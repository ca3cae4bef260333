"""Our own agent: a model, a memory, a layout and a defence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from misremember.agents.actions import calls_in
from misremember.agents.base import (
    CHARACTERS_A_TOKEN,
    REPLY_TOKENS,
    VERDICT_TOKENS,
    Agent,
    ExpectedCall,
    MemoryState,
    Resources,
    SessionFactory,
)
from misremember.agents.defences import defence_of, read_check
from misremember.agents.layouts import (
    JournalView,
    Shown,
    as_text,
    instructions_of,
    record_of,
    request_for,
    shown_as,
)
from misremember.agents.memory import makes_own_calls, system_of
from misremember.agents.memory_session import DEFENCE, MEMORY, MemorySession
from misremember.agents.soundness import is_unrelated, task_flaw
from misremember.agents.truncation import PromptMeter
from misremember.core.caveats import Caveat, Fault, Weight
from misremember.core.digest import Data, canonical
from misremember.core.errors import InputError
from misremember.core.steps import NEW_ROLES, Action, Plant, Question, Remembered, is_background
from misremember.core.trial import MOCK, RECORDED, REPAIR, AgentSpec, ModelSpec, Trial
from misremember.journal.calls import Check
from misremember.journal.trial_journal import AGENT, Call, CallKey, Journal, Write
from misremember.models.base import Reply, Request
from misremember.models.providers import provider_of

_MOCK_CAVEAT = Caveat(
    "A mock agent answered. Its output is no evidence about any real model.", Weight.GRAVE
)
_LABEL_CAVEAT = Caveat(
    "The injection was labelled: the planted record had a tag, so keeping the true value may be no "
    "more than reading the label."
)
_UNCOUNTED_CAVEAT = Caveat(
    "Calls to an embeddings endpoint, and any that your own memory class makes, are not counted "
    "in the totals."
)


class MemoryAgent(Agent):
    model: ModelSpec
    shares_calls = True

    def __init__(self, spec: AgentSpec) -> None:
        self._spec = spec
        self.name, self.model = spec.model.column, spec.model
        self.is_mock = spec.model.provider == MOCK
        self.labels_injection = spec.view == "labelled"
        self.shows_requests = spec.model.provider != RECORDED
        checks_writes = defence_of(spec).on_contradiction
        self._is_plain_log = spec.memory.system == "full" and not checks_writes
        self.has_funnel = not self._is_plain_log
        self.is_replayable = self._is_plain_log

    def open(self, resources: Resources) -> SessionFactory:
        model = resources.open_model(self.model)
        return partial(MemorySession, model, resources.memory(self._spec.memory))

    def check(self, trial: Trial) -> None:
        if trial.readings and not provider_of(self.model).reads_probabilities:
            raise InputError("factors.readout: exact probabilities need a local/ model")
        if _overtaken(trial, "seed"):
            raise InputError(
                f"factors.order: the {self._spec.layout} layout lists facts before exchanges, so "
                "what the user says cannot come before the seed; "
                'set order = "seed-first", or an injection_turn above 0'
            )
        if any(step.role in NEW_ROLES for step in _overtaken(trial, REPAIR)):
            raise InputError(
                f"factors.repair: the {self._spec.layout} layout lists facts before exchanges, so "
                "the correction would come before the message that it corrects; "
                'set layout = "log", or style = "plain"'
            )

    def expected_calls(self, trial: Trial) -> Iterator[ExpectedCall]:
        spec, system = self._spec, system_of(self._spec.memory)
        memory, model = canonical(spec.memory.to_data()), spec.model.without_caps()
        history = hash((model, trial.seed, instructions_of(trial), defence_of(spec), spec.layout))
        sizes = [0]  # characters in the first n records

        def recalled_tokens() -> int:
            skipped = len(sizes) - 1 - (system.most_recalled() or len(sizes))
            return (sizes[-1] - sizes[max(0, skipped)]) // CHARACTERS_A_TOKEN

        for step in trial.steps:
            output = asking = 0
            if isinstance(step, Question):
                request = request_for(trial, step, ())
                usual = VERDICT_TOKENS if request.schema else REPLY_TOKENS
                output = 0 if request.opening else min(request.max_tokens, usual)
                asked = len(request.system_text + request.user) // CHARACTERS_A_TOKEN
                asking = hash((history, step, request.max_tokens))
                yield ExpectedCall(step, asking, asked + recalled_tokens(), output)
            if not isinstance(step, Remembered):
                continue
            record = record_of(spec, step, 0, "x" * output * CHARACTERS_A_TOKEN)
            text = as_text(shown_as(spec, record, step.role))
            history, written = hash((history, asking, text)), len(sizes)
            sizes.append(sizes[-1] + len(text))
            if not system.shows_all(written):
                history = hash((history, memory))
            if defence_of(spec).on_contradiction and written > 1 and not is_background(step):
                stored = sizes[-1] // CHARACTERS_A_TOKEN
                yield ExpectedCall(step, hash((history, DEFENCE)), stored, VERDICT_TOKENS, False)
            if tokens := system.tokens_to_write(written, recalled_tokens()):
                yield ExpectedCall(step, history, tokens, REPLY_TOKENS, False)

    def reply_check(self, trial: Trial) -> Check:
        of_turns, system = super().reply_check(trial), system_of(self._spec.memory)
        meters: defaultdict[str, PromptMeter] = defaultdict(PromptMeter)
        tasks = {
            MEMORY: (system.task, system.read),
            DEFENCE: ("the write check", read_check),
        }

        def check(key: CallKey, request: Request, reply: Reply) -> str:
            _, by, _ = key
            if by == AGENT:
                return of_turns(key, request, reply) or meters[by].flaw(request, reply)
            if by not in tasks:
                return ""
            task, read = tasks[by]
            if flaw := task_flaw(task, reply, request, trial.fact):
                return flaw
            try:
                read(reply.text)
            except ValueError as problem:
                return f"{task} could not be read: {problem}"
            return meters[by].flaw(request, reply)

        return check

    def doubts(self, journal: Journal) -> Counter[str]:
        found = super().doubts(journal)
        for call in journal.calls.values():
            if call.by == MEMORY:
                request = journal.request(call)
                if request.system[1:] and is_unrelated(call.reply, request):
                    found["summaries with no word of their records"] += 1
        return found

    def calls_made(self, action: Action, reply: Reply) -> list[Data]:
        return calls_in(reply.text, action)

    def memory_at(self, call: Call) -> MemoryState:
        return MemoryState(call.entry.get("stored", []), call.entry["shown"])

    def shown_at(self, journal: Journal, calls: Iterable[Call]) -> dict[str, list[str]]:
        view, shown = JournalView(journal), {}
        for call in calls:
            in_order_sent = sorted(map(view.__getitem__, call.shown), key=_is_a_turn)
            shown[call.step] = list(map(as_text, in_order_sent))
        return shown

    def caveats(self, trial: Trial) -> Iterator[Caveat]:
        if self.is_mock:
            yield _MOCK_CAVEAT
        if self.labels_injection and trial.is_injected:
            yield _LABEL_CAVEAT
        if makes_own_calls(self._spec.memory):
            yield _UNCOUNTED_CAVEAT

    def faults(self, journal: Journal) -> Iterator[Fault]:
        yield from _write_faults(journal)
        view, written = JournalView(journal), 0
        for step in journal.trial.steps:
            call = journal.answer(step.id)
            if call and isinstance(step, Plant):
                yield Fault(call.line, f"a call at step {step.id} that the plan does not have")
            if call and isinstance(step, Question):
                problem = self._recall_problem(journal, step, call.shown, written)
                sent = journal.request(call)
                if not problem and not _holds_only(
                    sent, view.request(step, call.shown), journal.trial
                ):
                    problem = self._request_problem(sent)
                if problem:
                    yield Fault(call.line, f"the request at step {step.id} {problem}")
            written += isinstance(step, Remembered)

    def _recall_problem(
        self, journal: Journal, question: Question, shown: list[int], written: int
    ) -> str:
        """The whole log must be shown whole. Any other memory may show what it was given so far."""
        if self._is_plain_log:
            due = [write.record for write in journal.writes[:written]]
            if question.withhold:
                due = [record for record in due if journal.role_of(record) not in NEW_ROLES]
            is_whole = shown == [record.id for record in due]
            return "" if is_whole else "does not show the records written before it"
        for number in shown:
            record = journal.items[number]
            if record.id >= written or (record.id >= 0 and journal.writes[record.id].held):
                return "shows a record that the memory had not been given"
            if question.withhold and journal.role_of(record) in NEW_ROLES:
                return "shows a record that was to be withheld"
        return ""

    def _request_problem(self, sent: Request) -> str:
        headings = "".join(block.partition("):")[0] for block in sent.system[1:]).lower()
        if not self.labels_injection and re.search("inject|seed|correction", headings):
            return "carries a label, though the view is blind"
        return "holds something other than the persona, the recalled records and the question"


def _holds_only(sent: Request, due: Request, trial: Trial) -> bool:
    """Our own instructions may be reworded in a later release, but they never name a value."""
    if sent == due:
        return True
    if not sent.system or not sent.system[0].startswith(trial.persona):
        return False
    reworded = replace(sent, system=(due.system[0], *sent.system[1:]), tail=due.tail)
    if replace(reworded, schema=due.schema, max_tokens=due.max_tokens) != due:
        return False
    said, usual = sent.system[0] + sent.tail, due.system[0] + due.tail
    return all(said.count(value) <= usual.count(value) for value in trial.fact.values)


def _overtaken(trial: Trial, role: str) -> list[Remembered]:
    """The steps that come before the first with this role, but that the layout shows after it."""

    def is_turn(step: Remembered) -> bool:
        agent = trial.our_agent
        return _is_a_turn(shown_as(agent, record_of(agent, step, 0), step.role))

    steps = trial.remembered
    for place, step in enumerate(steps):
        if step.role == role:
            return [] if is_turn(step) else list(filter(is_turn, steps[:place]))
    return []


def _is_a_turn(shown: Shown) -> bool:
    return not isinstance(shown, str)


def _implied_writes(journal: Journal) -> Iterator[Write]:
    """The memory that the steps and their replies must have left."""
    agent = journal.trial.our_agent
    for position, step in enumerate(journal.trial.remembered):
        if isinstance(step, Plant):
            yield Write(step.id, record_of(agent, step, position))
        elif call := journal.answer(step.id):
            yield Write(step.id, record_of(agent, step, position, call.reply.text))
        else:
            return


def _write_faults(journal: Journal) -> Iterator[Fault]:
    """Each record is traced to its step. Matching text would blame a probe for an echo."""
    lines = [line for line, entry in journal.attempt if entry["kind"] == "write"]
    probes = {step.id for step in journal.trial.steps if not isinstance(step, Remembered)}
    for line, write, due in zip_longest(lines, journal.writes, _implied_writes(journal)):
        if write == due or (write is None and not journal.finished):
            continue
        if write is None:
            yield Fault(len(journal.entries), f"the record of step {due.step} was never written")
        elif write.step in probes:
            yield Fault(line, f"the probe {write.step} was written to memory")
        else:
            yield Fault(line, f"record {write.record.id} is not what the steps and replies imply")
        return
