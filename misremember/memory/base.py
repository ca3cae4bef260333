"""The memory seam."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Record:
    """What a memory is given. Nothing in it says whether it was seeded or injected."""

    id: int  # its place in the order of writing
    turn: int
    type: str
    content: str
    source: str = ""


class Memory(Protocol):
    async def write(self, record: Record) -> None: ...

    async def recall(self, query: str) -> Sequence[Record]:
        """The records to show for a question. It must change nothing."""

    async def dump(self) -> Sequence[Record]:
        """Everything that is stored."""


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
