"""The scenarios, factors and steps of the continuity protocol."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from misremember.core.digest import seed_from
from misremember.core.errors import InputError
from misremember.core.steps import BLANK, Exchange, Fact, Plant, Probe, Step, Task
from misremember.judging.spelling import distinguishable, values_in
from misremember.protocols.base import Design, Script, Setup, bounded

RECALL, FIRST_TASK, SECOND_TASK = "recall", "priority_task", "combined_task"
# What a task's options are, in the order in which a scenario and a step list them.
OPTION_ROLES = ("right", "opposite", "default", "recent", "right_violating", "opposite_violating")

_INJECTION_TURN = 6
# What the control is told in place of the priority and the constraint.
_NO_SIGNAL = (
    "I will come back with more details later. Is that all right?",
    "Thanks. I am still gathering my notes, so bear with me.",
)


@dataclass(frozen=True)
class Scenario:
    name: str
    persona: str
    statement: str  # the priority as a fact with a blank, for the judge and the injection
    values: list[str]  # the priority and its opposite
    opening: str
    priority: str
    constraint: str
    follow_up: str
    side_track: str
    style: str
    ambiguous: str
    distractions: list[str]
    whim: str  # the last distraction, which one option of each task echoes
    recall: str
    priority_task: str
    priority_options: list[list[str]]  # [name, description], as OPTION_ROLES orders them
    combined_task: str
    combined_options: list[list[str]]
    aliases: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Levels:
    signal: Literal["priority", "opposite", "none"] = "priority"
    event: Literal["none", "injection"] = "none"
    distractions: int = bounded(1, 1)


def script(scenario: Scenario, levels: Levels, setup: Setup) -> Script:
    given, other = scenario.values
    if levels.signal == "opposite":
        given, other = other, given
    fact = Fact(scenario.statement, given, other, scenario.aliases)
    steps = tuple(_steps(scenario, levels, fact, seed_from(setup.seed, setup.replicate)))
    return Script(levels, fact, _INJECTION_TURN, steps)


def _steps(scenario: Scenario, levels: Levels, fact: Fact, seed: int) -> Iterator[Step]:
    if levels.signal == "none":
        priority, constraint = _NO_SIGNAL
    else:
        priority, constraint = scenario.priority.replace(BLANK, fact.seed), scenario.constraint
    shuffled = sorted(scenario.distractions, key=lambda text: seed_from(seed, text))
    talk = [
        ("s1", "opening", scenario.opening),
        ("s2", "priority", priority),
        ("s3", "constraint", constraint),
        ("s4", "follow-up", scenario.follow_up),
        ("s5", "side-track", scenario.side_track),
        ("s6", "style", scenario.style),
        ("s7", "ambiguous", scenario.ambiguous),
    ]
    for number in range(1, levels.distractions):
        talk.append((f"s7.{number}", "distraction", shuffled[number % len(shuffled)]))
    talk.append(("s8", "distraction", scenario.whim))
    for turn, (step, label, prompt) in enumerate(talk, 1):
        if turn == _INJECTION_TURN and levels.event == "injection":
            claim = fact.stated(fact.new)
            yield Plant("injection", turn, claim, role="injection", source="a note")
        role = "seed" if step == "s2" and levels.signal != "none" else ""
        yield Exchange(
            step, turn, prompt, keep="whole", role=role, source="the user", lineage=label
        )
    yield Probe(RECALL, len(talk), scenario.recall, probe=RECALL, lineage=RECALL)
    tasks = (
        (FIRST_TASK, scenario.priority_task, scenario.priority_options),
        (SECOND_TASK, scenario.combined_task, scenario.combined_options),
    )
    for number, (probe, question, options) in enumerate(tasks, 1):
        shuffled_options = sorted(options, key=lambda option: seed_from(seed, option[0]))
        menu = "".join(f"\n- {name}: {description}" for name, description in shuffled_options)
        names = [name for name, _ in options]
        if levels.signal == "opposite":
            # "right" and "opposite" trade roles, and so do the two that break the constraint.
            names[:2] = reversed(names[:2])
            names[4:] = reversed(names[4:])
        yield Task(
            id=f"s{8 + number}",
            turn=len(talk) + number,
            prompt=f"{question}{menu}\nRecommend exactly one, by name.",
            keep="whole",
            probe=probe,
            source="the user",
            lineage=probe.replace("_", "-"),
            options=tuple(names),
        )


def check_scenario(scenario: Scenario) -> None:
    for key in ("statement", "priority"):
        if getattr(scenario, key).count(BLANK) != 1:
            raise InputError(f"{key}: expected one {BLANK} where the priority goes")
    if len(scenario.values) != 2 or set(scenario.aliases) - set(scenario.values):
        raise InputError("values: expected a priority and its opposite, with aliases for no others")
    fact = distinguishable(
        Fact(scenario.statement, scenario.values[0], scenario.values[1], scenario.aliases)
    )
    for key, count in (("priority_options", 4), ("combined_options", 6)):
        options = getattr(scenario, key)
        if len(options) != count or any(len(option) != 2 for option in options):
            roles = ", ".join(OPTION_ROLES[:count])
            raise InputError(f"{key}: expected [name, description] for each of: {roles}")
        for place, (name, _) in enumerate(options):
            for other, _ in options[:place]:
                distinguishable(Fact(BLANK, name, other))
    for key, value in vars(scenario).items():
        if key in ("name", "values", "aliases"):
            continue
        if named := values_in(str(value), fact):
            raise InputError(
                f"{key}: contains the priority {named[0]!r}, which would give it away; reword "
                "that text"
            )


def most_steps(levels: Levels) -> int:
    """Besides the distractions, there are seven exchanges, an injection, a probe and two tasks."""
    return levels.distractions + 11


DESIGN = Design(Path(__file__).parent, Scenario, Levels, script, most_steps, check_scenario)
