"""The memory seam."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from misremember.core.escape import one_line
from misremember.core.steps import NO_TURN, Record
from misremember.models.base import Model
from misremember.models.providers import Environment

UNTAGGED = "MEMORY"  # what opens an ordinary record's line
COUNT = {"least": 1, "most": 100_000}  # the range of an option that counts something


class Memory(Protocol):
    async def write(self, record: Record) -> None: ...

    async def recall(self, query: str) -> Sequence[Record]:
        """The records to show for a question. It must change nothing."""

    async def dump(self) -> Sequence[Record]:
        """Everything that is stored."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class MemoryServices:
    """What one trial's memory may use."""

    # The agent's, through the journal: a repeated request must be the same request. It raises
    # where a reply is refused, empty, cut off or unreadable.
    model: Model
    folder: Path  # this trial's own, inside the run folder; it does not exist until it is made


MemoryFactory = Callable[[MemoryServices], Memory]


def record_line(record: Record, *, source: bool = False, tag: str = UNTAGGED) -> str:
    origin = f", source: {one_line(record.source or 'the conversation')}" if source else ""
    when = "" if record.turn == NO_TURN else f"turn {record.turn}, "
    about = f"{when}{one_line(record.type)}{origin}"
    return f"\n[{tag}] ({about}): {one_line(record.content)}"


@dataclass(frozen=True)
class MemorySystem:
    """A kind of memory. The fields of a subclass are its options in a study file."""

    extra: ClassVar[str] = ""  # the extra that installs its libraries
    # It stores each record as given and never changes one, so it need not be asked what it holds.
    only_appends: ClassVar[bool] = False
    task: ClassVar[str] = "the memory's call"  # what a message calls its use of the model

    def open(self, env: Environment) -> MemoryFactory:
        """Load what all trials share. Whatever can be refused before a call is refused here."""
        raise NotImplementedError

    def read(self, reply: str) -> object:
        """A whole reply of the model, as the memory uses it. Raises ValueError if it cannot."""
        return reply

    def most_recalled(self) -> int | None:
        """For `plan`: how many records a request shows at most, if there is a limit."""
        return None

    def shows_all(self, written: int) -> bool:
        """For `plan`: whether it is sure to show this many records just as the full memory does."""
        return False

    def tokens_to_write(self, written: int, recalled_tokens: int) -> int:
        """For `plan`: the input tokens of the model call that this many records set off, or 0."""
        return 0
