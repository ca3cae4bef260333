"""The memory seam."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from misremember.models.base import TRANSPORT_KEYS, Model
from misremember.plain import Data

NO_ORIGIN = -1


@dataclass(frozen=True, slots=True)
class Record:
    """What a memory is given. Nothing in it says whether it was seeded or injected.

    `id` is its place in the order of writing. A memory that rewords a record keeps the id; text
    that comes from no one record, such as a summary, has the id -1.
    """

    id: int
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

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Services:
    """What one trial's memory may use."""

    model: Model  # the agent's, through the journal: a repeated request must be the same request
    folder: Path  # this trial's own, inside the run folder; it does not exist until it is made


Maker = Callable[[Services], Memory]


@dataclass(frozen=True)
class MemorySpec:
    system: str = "full"
    options: Data = field(default_factory=dict, hash=False)  # with the defaults filled in
    name: str = ""

    @property
    def column(self) -> str:
        return self.name or self.system

    @property
    def is_users(self) -> bool:
        return ":" in self.system

    def to_data(self) -> Data:
        """Like a model's, it leaves out where calls travel."""
        options = {key: value for key, value in self.options.items() if key not in TRANSPORT_KEYS}
        return {"system": self.system, "options": options}
