"""What a study needs from a protocol."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from misremember.steps import Fact, Step

MAX_TURNS = 10_000
BALANCED = "balanced"  # the level of a factor that changes by replicate


def block_size(balanced: list[str]) -> int:
    """The replicates that it takes to cross these factors, each of which has two levels."""
    return int(2 ** len(balanced))


def bounded(default: Any, least: int, most: int = MAX_TURNS) -> Any:
    return field(default=default, metadata={"least": least, "most": most})


@dataclass(frozen=True)
class Script:
    """A protocol's part of a trial. `levels` has the counterbalanced factors filled in."""

    levels: Any
    fact: Fact
    injection_turn: int
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Protocol:
    """Levels are a dataclass of the protocol's factors; None is a factor that does not apply."""

    scenarios: str  # the folder of its bundled scenarios
    scenario_type: type[Any]
    levels_type: type[Any]
    check_scenario: Callable[[Any], None]
    settle: Callable[[list[Any]], list[Any]]  # checks all combinations and blanks what is moot
    most_steps: Callable[[Any], int]
    script: Callable[[Any, Any, int, int], Script]  # scenario, levels, seed, replicate
