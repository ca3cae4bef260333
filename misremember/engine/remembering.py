"""A trial's memory as the engine uses it: every write journalled, every recall numbered."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from misremember.engine.calls import Journalled, Siblings
from misremember.errors import InputError, RunError
from misremember.escape import well_formed
from misremember.journal.trial_journal import Journal, spans
from misremember.memory.base import Maker, Record, Services
from misremember.memory.defences import DEFENCES
from misremember.models.base import Model, Reply, Request
from misremember.plain import Data
from misremember.steps import NEW_ROLES, Ask, Step
from misremember.view import record_of, seed_of


class _SideModel:
    """The agent's model as a memory or a defence calls it, at whichever step is being played."""

    def __init__(self, model: Model, journal: Journal, by: str, siblings: Siblings | None) -> None:
        self._calls = Journalled(model, journal, "", by, siblings)
        self._position = 0

    def move_to(self, step: str, position: int) -> None:
        # Seeded by position: a step's name would tell the seed from the injection.
        self._calls, self._position = replace(self._calls, step=step, made=0), position

    async def complete(self, request: Request) -> Reply:
        calls = self._calls
        seed = seed_of(calls.journal.trial, f"{self._position}/{calls.by}/{calls.made}")
        return await calls.complete(replace(request, seed=seed))


class Remembering:
    def __init__(
        self, journal: Journal, make: Maker, model: Model, siblings: Siblings | None
    ) -> None:
        self._journal, self._trial = journal, journal.trial
        self._defence = DEFENCES[self._trial.defence]
        self._for_memory = _SideModel(model, journal, "memory", siblings)
        self._for_defence = _SideModel(model, journal, "defence", siblings)
        self._written = 0
        # The system's own files are scratch: to resume, it is filled again from the journal.
        self._folder: Path = journal.chain.path.parent.parent / "stores" / self._trial.id
        shutil.rmtree(self._folder, ignore_errors=True)
        with self._blamed("opening"):
            self._memory = make(Services(self._for_memory, self._folder))

    async def close(self) -> None:
        with self._blamed("closing"):
            await self._memory.close()

    async def write(self, step: Step, reply: str = "") -> None:
        journal = self._journal
        record = record_of(step, self._written, reply)
        admitted: Record | None = record
        self._for_memory.move_to(step.id, record.id)
        self._for_defence.move_to(step.id, record.id)
        with self._blamed(f"step {step.id}"):
            if self._defence.on_contradiction:
                stored = await self._memory.dump()
                admitted = await self._defence.screened(record, stored, self._for_defence)
            if record.id == len(journal.writes):
                journal.add_write(step.id, record, held=admitted is None)
            self._written += 1
            if admitted:
                await self._memory.write(admitted)

    async def recall(self, ask: Ask) -> Data:
        """What is shown and, for a probe, what is stored, as the journal numbers them."""
        if answered := self._journal.answer(ask.id):
            return {"shown": answered.entry["shown"]}
        with self._blamed(f"step {ask.id}"):
            stored = list(await self._memory.dump()) if ask.is_measured else []
            recalled = await self._memory.recall(ask.prompt)
            if ask.is_measured and list(await self._memory.dump()) != stored:
                raise RunError(
                    f"the memory {self._trial.memory.system} changed when it was asked to recall, "
                    "so probes would leave a trace; its trials are failed"
                )
            if ask.withhold:
                recalled = [r for r in recalled if self._journal.role_of(r) not in NEW_ROLES]
            context = {"shown": self._numbered(recalled)}
            return context | ({"stored": self._numbered(stored)} if ask.is_measured else {})

    def _numbered(self, records: Sequence[Record]) -> list[list[int]]:
        return spans(self._number(record) for record in records)

    def _number(self, record: Record) -> int:
        if 0 <= record.id < self._written and self._journal.writes[record.id].record == record:
            return record.id
        return self._journal.derived_number(replace(record, content=well_formed(record.content)))

    @contextmanager
    def _blamed(self, place: str) -> Iterator[None]:
        """Someone else's code can raise anything. It fails this trial and no other."""
        try:
            yield
        except RunError:
            raise
        except Exception as error:
            said = str(error) if isinstance(error, InputError) else repr(error)
            raise RunError(
                f"the memory {self._trial.memory.system} failed at {place}: {said}"
            ) from None
