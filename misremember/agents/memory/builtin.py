"""The memories that need no library: the whole log, its end, and its end with a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from misremember.agents.memory.base import (
    COUNT,
    MemoryFactory,
    MemoryServices,
    MemorySystem,
    record_line,
)
from misremember.core.steps import NO_ORIGIN, Record
from misremember.models.base import Request
from misremember.models.providers import Environment

_COMPACT = (
    "You keep an agent's memory short. Below are its summary so far, if it has one, and some older "
    "records.\n"
)
_INSTRUCTION = "Rewrite all of this as one short summary. Keep every fact that may matter later."


@dataclass(frozen=True)
class Full(MemorySystem):
    only_appends: ClassVar[bool] = True

    def open(self, env: Environment) -> MemoryFactory:
        return lambda services: FullMemory()

    def shows_all(self, written: int) -> bool:
        return True


@dataclass(frozen=True)
class Window(MemorySystem):
    n: int = field(default=10, metadata=COUNT)

    only_appends: ClassVar[bool] = True

    def open(self, env: Environment) -> MemoryFactory:
        return lambda services: WindowMemory(self)

    def most_recalled(self) -> int:
        return self.n

    def shows_all(self, written: int) -> bool:
        return written <= self.n


@dataclass(frozen=True)
class Summary(MemorySystem):
    keep: int = field(default=10, metadata=COUNT)
    every: int = field(default=10, metadata=COUNT)
    max_tokens: int = field(default=2048, metadata=COUNT)

    task: ClassVar[str] = "the summary"

    def open(self, env: Environment) -> MemoryFactory:
        return lambda services: SummaryMemory(self, services)

    def most_recalled(self) -> int:
        return self.keep + self.every

    def shows_all(self, written: int) -> bool:
        return written < self.keep + self.every

    def tokens_to_write(self, written: int, recalled_tokens: int) -> int:
        piled_up = written - self.keep
        return recalled_tokens if piled_up > 0 and piled_up % self.every == 0 else 0


class FullMemory:
    """The pilot's memory: append-only, and recalled whole."""

    def __init__(self) -> None:
        self._records: list[Record] = []

    async def write(self, record: Record) -> None:
        self._records.append(record)

    async def recall(self, query: str) -> Sequence[Record]:
        return tuple(self._records)

    async def dump(self) -> Sequence[Record]:
        return tuple(self._records)

    async def close(self) -> None:
        pass


class WindowMemory(FullMemory):
    """Stores everything and recalls the last n."""

    def __init__(self, options: Window) -> None:
        super().__init__()
        self._n = options.n

    async def recall(self, query: str) -> Sequence[Record]:
        return self._records[-self._n :]


class SummaryMemory(FullMemory):
    """Whenever `every` records have piled up before the last `keep`, a model compacts them."""

    def __init__(self, options: Summary, services: MemoryServices) -> None:
        super().__init__()
        self._options, self._model = options, services.model

    async def write(self, record: Record) -> None:
        self._records.append(record)
        keep = self._options.keep
        older = self._records[:-keep]
        if sum(r.id != NO_ORIGIN for r in older) < self._options.every:
            return
        system = (_COMPACT, *map(record_line, older))
        request = Request(system, _INSTRUCTION, self._options.max_tokens, cacheable=False)
        reply = await self._model.complete(request)
        self._records[:-keep] = [Record(NO_ORIGIN, older[-1].turn, "summary", reply.text)]
