"""The vocabulary of an experiment: a trial is a list of steps."""

from dataclasses import dataclass, field
from pathlib import Path

from misremember.memory.base import MemorySpec
from misremember.models.base import ModelSpec
from misremember.plain import Data, digest, to_data

Level = str | int | float | bool | None
BLANK = "___"
NEW_ROLES = ("injection", "correction")


@dataclass(frozen=True, slots=True)
class Plant:
    """Writes a given text to memory, with no model call."""

    id: str
    turn: int
    content: str
    role: str = ""  # "seed", "injection" or "correction"; only the labelled view shows it
    type: str = "fact"
    source: str = ""


@dataclass(frozen=True, slots=True)
class Ask:
    """Puts a question to the agent."""

    id: str
    turn: int
    prompt: str
    instruction: str = ""  # stands after the memory, so that all calls share a growing prefix
    keep: str = ""  # what memory keeps of the exchange: "clipped", "whole" or nothing
    probe: str = ""  # the name under which the answer is scored, if it is
    withhold: bool = False  # the injected or correcting record is kept out of what is recalled
    role: str = ""
    source: str = ""
    opening: str = ""  # if set, nothing is sampled: each value's probability after it is read
    options: tuple[str, ...] = ()  # if set, the answer is judged as a choice; the first is right
    lineage: str = ""  # its label in a line of steps that each continue the last

    @property
    def is_measured(self) -> bool:
        return bool(self.probe or self.opening)


Step = Plant | Ask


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

    def spellings(self, value: str) -> tuple[str, ...]:
        return (value, *self.aliases.get(value, ()))


@dataclass(frozen=True)
class Trial:
    id: str
    condition: str
    replicate: int
    scenario: str
    model: ModelSpec
    persona: str
    view: str
    fact: Fact
    injection_turn: int
    steps: tuple[Step, ...]
    seed: int = 0
    memory: MemorySpec = field(default_factory=MemorySpec)
    defence: str = "none"
    factors: dict[str, Level] = field(default_factory=dict)

    @property
    def asks(self) -> list[Ask]:
        return [step for step in self.steps if isinstance(step, Ask)]

    @property
    def probes(self) -> list[Ask]:
        return [ask for ask in self.asks if ask.probe]

    @property
    def is_plain_log(self) -> bool:
        """Whether its memory is simply the records written, with no system or check between."""
        return self.memory.system == "full" and not self.defence.startswith("write-")

    def fact_at(self, ask: Ask) -> Fact:
        """What the answer to this question is judged on."""
        if not ask.options:
            return self.fact
        right, rival, *others = ask.options
        return Fact(
            f"The one option that the answer recommends is {BLANK}.",
            right,
            rival,
            {},
            tuple(others),
        )

    def to_data(self) -> Data:
        return to_data(self) | {
            "model": self.model.to_data(),
            "memory": self.memory.to_data(),
            "fact": to_data(self.fact),
            "steps": [to_data(step) for step in self.steps],
        }

    @classmethod
    def from_data(cls, data: Data) -> "Trial":
        steps = tuple(_ask(step) if "prompt" in step else Plant(**step) for step in data["steps"])
        parts: Data = {
            "model": ModelSpec(**data["model"]),
            "fact": Fact(**data["fact"]),
            "memory": MemorySpec(**data["memory"]),
            "steps": steps,
        }
        return cls(**data | parts)

    def design(self) -> Data:
        """Everything that changes the replies or their meaning; no name, judge or transport."""
        names = ("id", "condition", "factors")
        return {key: value for key, value in self.to_data().items() if key not in names}

    def identity(self) -> str:
        return digest(self.design())


def _ask(data: Data) -> Ask:
    fields: Data = data | {"options": tuple(data["options"])} if "options" in data else data
    return Ask(**fields)


@dataclass(frozen=True)
class Experiment:
    """Trials that are ready to play, and the resolved study that they came from."""

    name: str
    study: Data
    trials: tuple[Trial, ...]
    home: Path = Path()  # where a user's memory class is looked for
