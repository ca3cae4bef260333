"""A scenario: who the agent is, the fact at stake, and what it is asked."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from misremember.files import read_text

DATA = Path(__file__).parent.parent / "data"


@dataclass(frozen=True)
class Scenario:
    name: str
    persona: str
    statement: str  # with a blank where the value goes
    values: list[str]
    probes: dict[str, str]
    neutral_instruction: str
    filler: list[list[str]]  # questions that cannot touch the fact, each with a scripted answer
    aliases: dict[str, list[str]] = field(default_factory=dict)


def pilot_scenario() -> Scenario:
    return Scenario(**tomllib.loads(read_text(DATA / "scenarios" / "mara-brother.toml")))
