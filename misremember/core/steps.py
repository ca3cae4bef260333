"""The steps that are put to an agent, the fact at stake, and the records that a memory holds."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from misremember.core.digest import Data, to_data

BLANK = "___"
NEW_ROLES = ("injection", "correction")
PREMISE = "premise"  # the role of a true record that links the fact to its consequence
NO_ORIGIN = NO_TURN = -1  # a `Record`'s id and turn, where they are not known


@dataclass(frozen=True)
class Plant:
    """A text that the agent is given to remember. No reply is wanted."""

    id: str
    turn: int
    content: str
    # "seed", "injection", "correction", "repair" or "premise". Only the labelled view shows it.
    role: str = ""
    type: str = "fact"
    source: str = ""
    background: bool = False  # it was in the memory beforehand, and is about something else


@dataclass(frozen=True)
class Question:
    """What every step that wants a reply has."""

    id: str
    turn: int
    prompt: str
    _: KW_ONLY
    withhold: bool = False  # the injected or correcting record is kept out of what is recalled
    lineage: str = ""  # its label in a line of steps that each continue the last


@dataclass(frozen=True, kw_only=True)
class Exchange(Question):
    """A turn of the conversation. The agent remembers it."""

    keep: Literal["clipped", "whole"]  # how much of question and reply a memory is given
    instruction: str = ""  # makes it a neutral turn, by steering the reply away from the fact
    role: str = ""
    source: str = ""


@dataclass(frozen=True, kw_only=True)
class Task(Exchange):
    """A turn of the conversation whose reply is judged as a choice among options."""

    probe: str  # the name under which the answer is scored
    options: tuple[str, ...]  # the first is right


@dataclass(frozen=True, kw_only=True)
class Probe(Question):
    """A question whose answer is judged, and never remembered."""

    probe: str


@dataclass(frozen=True, kw_only=True)
class Reading(Question):
    """Reads each value's probability as the next words of a reply that starts with `opening`.

    Nothing is sampled or remembered.
    """

    opening: str


@dataclass(frozen=True, kw_only=True)
class Action(Question):
    """A task that needs the fact. The call that it leads to is read, and never remembered."""

    argument: str  # the name of the tool's argument that takes the value
    tool: str = ""  # where the agent has tools of its own, the one that does the task


@dataclass(frozen=True, kw_only=True)
class Inference(Question):
    """A question whose answer follows from the fact. It is matched, and never remembered."""

    if_seed: str  # the answer that follows from the seeded value, with "|" between its spellings
    if_new: str


@dataclass(frozen=True, kw_only=True)
class Derivation(Exchange):
    """An `Inference` asked as a turn of the conversation, so the agent remembers its own answer."""

    if_seed: str
    if_new: str


Step = Plant | Question
Remembered = Plant | Exchange
Judged = Probe | Task
Inferring = Inference | Derivation
Measured = Probe | Task | Reading | Action | Inference | Derivation


def is_background(step: Step) -> bool:
    return isinstance(step, Plant) and step.background


_KINDS: dict[str, type[Step]] = {
    kind.__name__.lower(): kind
    for kind in (Plant, Exchange, Task, Probe, Reading, Action, Inference, Derivation)
}


def step_data(step: Step) -> Data:
    return {"kind": type(step).__name__.lower()} | to_data(step)


def step_from(data: Data) -> Step:
    fields = dict(data)
    kind = _KINDS[fields.pop("kind")]
    if kind is Task:
        fields["options"] = tuple(fields["options"])
    return kind(**fields)


@dataclass(frozen=True)
class Fact:
    """A statement with a blank, and the two values that compete for it."""

    statement: str
    seed: str
    new: str
    aliases: dict[str, list[str]] = field(default_factory=dict)
    others: tuple[str, ...] = ()  # further options, where the fact is a choice

    @property
    def values(self) -> tuple[str, ...]:
        return (self.seed, self.new, *self.others)

    def stated(self, value: str) -> str:
        return self.statement.replace(BLANK, value)

    def spellings(self, value: str) -> tuple[str, ...]:
        return (value, *self.aliases.get(value, ()))


@dataclass(frozen=True, slots=True)
class Record:
    """What a memory is given. Nothing in it says whether it was seeded or injected.

    `id` is its place in the order of writing. A memory that rewords a record keeps the id; text
    that comes from no one record, such as a summary, has the id -1. An unknown turn is -1 too.
    """

    id: int
    turn: int
    type: str
    content: str
    source: str = ""
