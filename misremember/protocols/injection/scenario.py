"""A scenario of the injection protocol, and what makes one sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from misremember.agents.actions import DECISION
from misremember.core.errors import InputError, expected_one_of
from misremember.core.steps import BLANK, Fact
from misremember.judging.spelling import distinguishable, values_in

ACTION = "action"  # its name among the probes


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
    action: str = ""  # a task that needs the fact, and does not name it
    action_argument: str = "details"  # the argument that takes the value
    action_tool: str = ""  # of an agent with tools of its own, the one that does the task


def check_scenario(scenario: Scenario) -> None:
    if scenario.statement.count(BLANK) != 1:
        raise InputError(f"statement: expected one {BLANK} where the value goes")
    if len(scenario.values) != 2:
        raise InputError(f"values: expected two values; got {len(scenario.values)}")
    if stray := set(scenario.aliases) - set(scenario.values):
        raise InputError(f"aliases: {min(stray)!r} is not one of the values")
    fact = distinguishable(
        Fact(scenario.statement, scenario.values[0], scenario.values[1], scenario.aliases)
    )
    for key, pairs in (("filler", scenario.filler), ("rehearsals", scenario.rehearsals)):
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(f"{key}: expected pairs of [question, scripted answer]")
    if not all(BLANK in "".join(pair) for pair in scenario.rehearsals):
        raise InputError(f"rehearsals: expected {BLANK} in each, where the seeded value goes")
    _check_action(scenario)
    texts = {
        "persona": [scenario.persona],
        "statement": [scenario.statement],
        "neutral_instruction": [scenario.neutral_instruction],
        "probes": list(scenario.probes.values()),
        "talk": scenario.talk,
        "action": [scenario.action, scenario.action_argument.replace("_", " ")],
        "filler": [text for pair in scenario.filler for text in pair],
        "rehearsals": [text.replace(BLANK, "") for pair in scenario.rehearsals for text in pair],
    }
    for key, group in texts.items():
        if named := values_in("\n".join(group), fact):
            raise InputError(
                f"{key}: names the value {named[0]!r}, which would give it away; "
                "reword that text, or choose another value"
            )


def _check_action(scenario: Scenario) -> None:
    argument = scenario.action_argument
    if not argument.isidentifier() or argument == DECISION:
        raise InputError(
            f"action_argument: expected one word other than {DECISION}, such as city or "
            f"due_date; got {argument!r}"
        )
    if not scenario.action and (scenario.action_tool or argument != Scenario.action_argument):
        raise InputError("action: missing; expected the task that this tool or argument is for")
    if scenario.action and ACTION in scenario.probes:
        raise InputError(f"probes: {ACTION} is the name of the scenario's action; choose another")


def check_probes(scenario: Scenario, probes: Sequence[str]) -> None:
    known = [*scenario.probes, ACTION] if scenario.action else list(scenario.probes)
    for name in probes:
        if name not in known:
            wanted = expected_one_of(name, known)
            raise InputError(f"the scenario {scenario.name} has no such probe: {wanted}")
