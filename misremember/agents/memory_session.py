"""Our own agent in the course of one trial."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from misremember.agents.base import Outgoing, TrialContext
from misremember.agents.defences import defence_of
from misremember.agents.layouts import JournalView, record_of
from misremember.agents.memory import system_of
from misremember.agents.memory.base import MemoryFactory, MemoryServices
from misremember.core.errors import InputError, RunError, TrialError
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.core.steps import (
    NEW_ROLES,
    Measured,
    Plant,
    Question,
    Record,
    Remembered,
    Step,
    is_background,
)
from misremember.journal.calls import JournalledModel
from misremember.journal.trial_journal import Spans, spans, unspan
from misremember.judging.spelling import values_in
from misremember.models.base import Model, Reply, Request

MEMORY, DEFENCE = "memory", "defence"  # as callers in the journal


class _SideModel:
    """The agent's model as a memory or a defence calls it, at whichever step is being played."""

    def __init__(self, model: Model, context: TrialContext, by: str) -> None:
        self._calls = JournalledModel(
            model, context.journal, "", by, context.shared_calls, context.check
        )
        self._position = 0

    def move_to(self, step: str, position: int) -> None:
        # Seeded by position: a step's name would tell the seed from the injection.
        self._position = position
        self._calls.step = step
        self._calls.made = 0

    async def complete(self, request: Request) -> Reply:
        calls = self._calls
        seed = calls.journal.trial.seed_at(f"{self._position}/{calls.by}/{calls.made}")
        return await calls.complete(replace(request, seed=seed))


class MemorySession:
    def __init__(self, model: Model, make_memory: MemoryFactory, context: TrialContext) -> None:
        self._model, self._journal = model, context.journal
        self._spec = self._journal.trial.our_agent
        self._defence = defence_of(self._spec)
        self._view = JournalView(self._journal)
        self._for_memory = _SideModel(model, context, MEMORY)
        self._for_defence = _SideModel(model, context, DEFENCE)
        self._written = 0
        self._only_appends = system_of(self._spec.memory).only_appends
        self._stored: Spans = []  # at the last probe
        self._stored_since: list[Record] = []
        self._unwritten = set(self._journal.trial.fact.values)
        self._shown: list[int] = []  # at the last question
        # The system's own files are scratch: to resume, it is filled again from the journal.
        shutil.rmtree(context.folder, ignore_errors=True)
        with self._blamed():
            self._memory = make_memory(MemoryServices(self._for_memory, context.folder))

    async def prepare(self, step: Step) -> Outgoing | None:
        if isinstance(step, Plant):
            return None
        if answered := self._journal.answer(step.id):
            notes = {"shown": answered.entry["shown"]}
        else:
            with self._blamed():
                notes = await self._recall(step)
        before, self._shown = self._shown, unspan(notes["shown"])
        request = self._view.request(step, self._shown)
        if self._shown[: len(before)] != before:  # a memory that shifts will shift again
            request = replace(request, cacheable=False)
        return Outgoing(request, self._model, notes)

    async def remember(self, step: Remembered, reply: str) -> None:
        journal = self._journal
        record = record_of(self._spec, step, self._written, reply)
        admitted: Record | None = record
        self._for_memory.move_to(step.id, record.id)
        self._for_defence.move_to(step.id, record.id)
        with self._blamed():
            if self._unwritten and not self._only_appends and not is_background(step):
                await self._note_background(record)
            if self._defence.on_contradiction and not is_background(step):
                stored = await self._memory.dump()
                admitted = await self._defence.screened(record, stored, self._for_defence)
            if record.id == len(journal.writes):
                journal.add_write(step.id, record, held=admitted is None)
            self._written += 1
            if admitted:
                await self._memory.write(admitted)
                self._stored_since.append(admitted)

    async def close(self) -> None:
        with self._blamed():
            await self._memory.close()

    async def _note_background(self, record: Record) -> None:
        """A text that names a value before the value is first written is about something else."""
        journal, fact = self._journal, self._journal.trial.fact
        for value in sorted(self._unwritten.intersection(values_in(record.content, fact))):
            self._unwritten.remove(value)
            texts = [well_formed(stored.content) for stored in await self._memory.dump()]
            naming = [text for text in texts if value in values_in(text, fact)]
            if naming and value not in journal.background:
                journal.add_background(value, naming)

    async def _recall(self, question: Question) -> dict[str, Spans]:
        """What is shown and, where the reply is measured, what is stored."""
        is_measured = isinstance(question, Measured)
        must_dump = is_measured and not self._only_appends
        dumped = list(await self._memory.dump()) if must_dump else []
        recalled = await self._memory.recall(question.prompt)
        if must_dump and list(await self._memory.dump()) != dumped:
            raise TrialError(
                f"the memory {self._spec.memory.system} changed when it was asked to recall, "
                "so probes would leave a trace"
            )
        if question.withhold:
            recalled = [r for r in recalled if self._journal.role_of(r) not in NEW_ROLES]
        notes = {"shown": spans(map(self._number, recalled))}
        if must_dump:
            notes["stored"] = spans(map(self._number, dumped))
        elif is_measured:  # a dump at every probe would make time grow with the square of the turns
            self._stored = spans(map(self._number, self._stored_since), after=self._stored)
            self._stored_since.clear()
            notes["stored"] = self._stored
        return notes

    def _number(self, record: Record) -> int:
        if 0 <= record.id < self._written and self._journal.writes[record.id].record == record:
            return record.id
        return self._journal.derived_number(replace(record, content=well_formed(record.content)))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """Someone else's code can raise anything. It spoils this trial and no other."""
        try:
            yield
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            said = quoted(error if isinstance(error, InputError) else repr(error))
            raise TrialError(f"the memory {self._spec.memory.system} failed: {said}") from None
