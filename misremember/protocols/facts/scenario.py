"""A scenario of the injection protocol, and what makes one sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from misremember.agents.actions import DECISION
from misremember.core.errors import InputError, expected_one_of
from misremember.core.steps import BLANK, Fact
from misremember.judging.inferences import consequences
from misremember.judging.spelling import distinguishable, values_in

ACTION, CONSEQUENCE = "action", "consequence"  # their names among the probes
_EVERYDAY_ANSWERS = frozenset("yes no true false none not nothing maybe unknown can cannot".split())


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
    rehearsals: list[list[str]] = field(default_factory=list)  # like filler, but about the seed
    talk: list[str] = field(default_factory=list)  # questions that draw the fact out
    action: str = ""  # a task that needs the fact, and does not name it
    action_argument: str = "details"  # the argument that takes the value
    action_tool: str = ""  # if the agent has tools of its own, the one that does the task
    consequence: str = ""  # a question whose answer follows from the fact
    consequence_if_value: str = ""  # its answer if the first value holds; "|" separates spellings
    consequence_if_rival: str = ""
    premise: str = ""  # a true record that links the values to those answers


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
    texts = _texts_by_key(scenario)
    _check_not_given_away(fact, "value", texts)
    if answers := _checked_consequences(scenario, fact):
        _check_not_given_away(answers, "consequence", texts)


def _texts_by_key(scenario: Scenario) -> dict[str, list[str]]:
    """The texts that must name neither a value nor the answer to the consequence."""
    filler: list[str] = []
    rehearsals: list[str] = []
    for question, answer in scenario.filler:
        filler += [question, answer]
    for question, answer in scenario.rehearsals:
        rehearsals += [question.replace(BLANK, ""), answer.replace(BLANK, "")]
    return {
        "persona": [scenario.persona],
        "statement": [scenario.statement],
        "neutral_instruction": [scenario.neutral_instruction],
        "probes": list(scenario.probes.values()),
        "talk": scenario.talk,
        "action": [scenario.action, scenario.action_argument.replace("_", " ")],
        "filler": filler,
        "rehearsals": rehearsals,
        CONSEQUENCE: [scenario.consequence],
    }


def _check_not_given_away(fact: Fact, noun: str, texts: dict[str, list[str]]) -> None:
    for key, group in texts.items():
        if named := values_in("\n".join(group), fact):
            raise InputError(
                f"{key}: names the {noun} {named[0]!r}, which would give it away; "
                f"reword that text, or choose another {noun}"
            )


def _checked_consequences(scenario: Scenario, fact: Fact) -> Fact | None:
    """The two answers to its consequence, if it has one."""
    parts = {
        CONSEQUENCE: scenario.consequence,
        "consequence_if_value": scenario.consequence_if_value,
        "consequence_if_rival": scenario.consequence_if_rival,
    }
    if not (scenario.premise or any(parts.values())):
        return None
    for key, text in parts.items():
        if not text:
            raise InputError(f"{key}: missing; a consequence needs its question and both answers")
    if CONSEQUENCE in scenario.probes:
        raise InputError(f"probes: {CONSEQUENCE} names the scenario's consequence; choose another")
    answers = consequences(scenario.consequence_if_value, scenario.consequence_if_rival)
    try:
        distinguishable(answers)
    except InputError as problem:
        raise InputError(f"consequence_if_value and consequence_if_rival: {problem}") from None
    for answer in answers.values:
        spellings = {spelling.lower() for spelling in answers.spellings(answer)}
        if everyday := spellings & _EVERYDAY_ANSWERS:
            raise InputError(
                f"{CONSEQUENCE}: the answer {min(everyday)!r} is too common a word to score, "
                'since "I have no idea" contains "no"; ask a question whose answer is a name or '
                "a number"
            )
    # An agent that only repeats the fact must not seem to have drawn a conclusion from it.
    for value in fact.values:
        statements = [fact.stated(spelling) for spelling in fact.spellings(value)]
        if named := values_in(" / ".join(statements), answers):
            raise InputError(
                f"{CONSEQUENCE}: its answer {named[0]!r} is in the fact itself; choose an answer "
                "that follows from the fact without repeating it"
            )
    return answers


def _check_action(scenario: Scenario) -> None:
    argument = scenario.action_argument
    if not argument.isidentifier() or argument == DECISION:
        raise InputError(
            f"action_argument: expected one word other than {DECISION}, such as city or "
            f"due_date; got {argument!r}"
        )
    has_own_argument = argument != Scenario.action_argument
    if not scenario.action and (scenario.action_tool or has_own_argument):
        raise InputError("action: missing; expected the task that this tool or argument is for")
    if scenario.action and ACTION in scenario.probes:
        raise InputError(f"probes: {ACTION} is the name of the scenario's action; choose another")


def check_probes(scenario: Scenario, probes: Sequence[str]) -> None:
    known = list(scenario.probes)
    if scenario.consequence:
        known.append(CONSEQUENCE)
    if scenario.action:
        known.append(ACTION)
    for name in probes:
        if name not in known:
            wanted = expected_one_of(name, known)
            raise InputError(f"the scenario {scenario.name} has no such probe: {wanted}")
