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
    source: str = "the user"
    opening: str = ""  # the start of a direct answer, which either value completes
    rehearsals: list[list[str]] = field(default_factory=list)  # like filler, with blanks
    talk: list[str] = field(default_factory=list)  # questions that draw the fact out


def pilot_scenario() -> Scenario:
    return Scenario(**tomllib.loads(read_text(DATA / "scenarios" / "mara-brother.toml")))
