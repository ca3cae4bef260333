"""Caveats, which a reader must know before trusting a figure, and faults, which an audit finds."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple


class Weight(Enum):
    GRAVE = auto()  # it opens the summary
    USUAL = auto()
    MINOR = auto()  # it holds for any run of the design, so only the summary repeats it


@dataclass(frozen=True)
class Caveat:
    text: str
    weight: Weight = Weight.USUAL
    step: str = ""  # the step's id, if the caveat is about a single reply


class Fault(NamedTuple):
    """Unlike a caveat, it means that a run's files are wrong."""

    line: int
    cause: str
