"""The memories that need no library: the whole log, its end, and its end with a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from misremember.errors import RunError
from misremember.memory.base import NO_ORIGIN, Record, Services
from misremember.memory.lines import record_line
from misremember.models.base import Request

_COUNT = {"least": 1, "most": 100_000}
_COMPACT = (
    "You keep an agent's memory short. Below are its summary so far, if it has one, and some older "
    "records.\n"
)
_INSTRUCTION = "Rewrite all of this as one short summary. Keep every fact that may matter later."


@dataclass(frozen=True)
class FullOptions:
    pass


@dataclass(frozen=True)
class WindowOptions:
    n: int = field(default=10, metadata=_COUNT)


@dataclass(frozen=True)
class SummaryOptions:
    keep: int = field(default=10, metadata=_COUNT)
    every: int = field(default=10, metadata=_COUNT)
    max_tokens: int = field(default=2048, metadata=_COUNT)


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

    def __init__(self, options: WindowOptions) -> None:
        super().__init__()
        self._n = options.n

    async def recall(self, query: str) -> Sequence[Record]:
        return self._records[-self._n :]


class SummaryMemory(FullMemory):
    """Whenever `every` records have piled up before the last `keep`, a model compacts them."""

    def __init__(self, options: SummaryOptions, services: Services) -> None:
        super().__init__()
        self._options, self._model = options, services.model

    async def write(self, record: Record) -> None:
        self._records.append(record)
        keep = self._options.keep
        older = self._records[:-keep]
        if sum(r.id != NO_ORIGIN for r in older) < self._options.every:
            return
        system = (_COMPACT, *map(record_line, older))
        reply = await self._model.complete(Request(system, _INSTRUCTION, self._options.max_tokens))
        if reply.stop != "end" or not reply.text.strip():
            raise RunError(
                "the model's summary was empty, refused or cut off, so this trial cannot be "
                "resumed; use another model or a higher max_tokens, in a new folder"
            )
        self._records[:-keep] = [Record(NO_ORIGIN, older[-1].turn, "summary", reply.text)]
