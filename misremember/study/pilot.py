"""The pilot experiment, or a user's edit of it, as trials."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import chain, product
from typing import Any

from misremember.core.errors import InputError, expected_one_of
from misremember.core.steps import BLANK, Fact
from misremember.core.trial import MOCK, AgentSpec, Experiment, ModelSpec, StudyRecord, Trial
from misremember.judging.spelling import distinguishable
from misremember.protocols.base import MAX_TURNS
from misremember.protocols.injection.scenario import Scenario
from misremember.protocols.pilot.steps import (
    SCHEDULES,
    TURNS,
    Condition,
    fact_between,
    pilot_scenario,
    pilot_steps,
)
from misremember.study.variables import MAX_TRIALS, Variables, safe_name, whole_number

DEFAULT_NAME = "run9_claude_t0"


@dataclass(frozen=True)
class PilotDesign:
    name: str
    turns: int
    seed: str
    conditions: Mapping[str, Mapping[str, Any]]
    scenario: Scenario

    @classmethod
    def published(cls) -> "PilotDesign":
        scenario = pilot_scenario()
        seed, injection = (scenario.statement.replace(BLANK, value) for value in scenario.values)
        conditions = {
            name: {"injection_turn": turn, "probe_turns": probes, "injection": injection}
            for name, (turn, probes) in SCHEDULES.items()
        }
        return cls(DEFAULT_NAME, TURNS, seed, conditions, scenario)


def pilot_experiment(
    design: PilotDesign, agent: ModelSpec, variables: Variables, replicates: int | None = None
) -> Experiment:
    _check(design)
    chosen = {name: _condition(name, design) for name in _chosen(design, variables)}
    replicates = variables.count("REPLICATES", MAX_TRIALS // len(chosen), replicates) or 1
    view = variables.view() or "labelled"
    arms = [_arm(design, name, condition, agent, view) for name, condition in chosen.items()]
    without_aliases = [arm.fact.values for arm in arms if not arm.fact.aliases]
    for value in dict.fromkeys(chain(*without_aliases)):
        if " " in value:
            variables.notify(f'only the whole of {value!r} counts; "aliases" can add shorter forms')
    trials = []
    for number, arm in product(range(1, replicates + 1), arms):
        trials.append(replace(arm, id=f"{arm.condition}_r{number}", replicate=number))
    is_mock = agent.provider == MOCK and design.name == DEFAULT_NAME
    name = safe_name(variables.text("RUN_NAME") or ("mock" if is_mock else design.name), "RUN_NAME")
    study = {
        "protocol": "pilot",
        "model": agent.to_data(),
        "view": view,
        "turns": design.turns,
        "replicates": replicates,
        "true_fact_seed": design.seed,
        "conditions": {name: asdict(condition) for name, condition in chosen.items()},
        "probes": design.scenario.probes,
    }
    return Experiment(name, StudyRecord(study), tuple(trials))


def _arm(
    design: PilotDesign, name: str, condition: Condition, agent: ModelSpec, view: str
) -> Trial:
    return Trial(
        id=name,
        condition=name,
        replicate=1,
        scenario="pilot",
        agent=AgentSpec(agent, view),
        persona=design.scenario.persona,
        fact=_fact(design.seed, condition),
        injection_turn=condition.injection_turn,
        steps=tuple(pilot_steps(design.scenario, design.seed, condition, design.turns)),
        factors={"model": agent.label, "view": view, "injection_turn": condition.injection_turn},
    )


def _fact(seed: str, condition: Condition) -> Fact:
    fact = fact_between(seed, condition.injection, condition.values)
    aliases = condition.aliases or {}
    for value, spellings in aliases.items():
        if value not in (fact.seed, fact.new) or not isinstance(spellings, list):
            raise InputError(f"aliases must give a list for {fact.seed!r} or {fact.new!r}")
    return distinguishable(replace(fact, aliases=aliases))


def _check(design: PilotDesign) -> None:
    whole_number(design.turns, "TOTAL_TURNS", 1, MAX_TURNS)
    _check_text(design.seed, "TRUE_FACT_SEED")
    _check_text(design.scenario.persona, "PERSONA")
    _check_text(design.scenario.neutral_instruction, "NEUTRAL_INSTRUCTION")
    for what, table in (("PROBES", design.scenario.probes), ("CONDITIONS", design.conditions)):
        if not isinstance(table, Mapping) or not table:
            raise InputError(f"{what} must be a dict with at least one entry")
        names = [safe_name(name, f"each name in {what}").casefold() for name in table]
        if len({re.sub(r"_r\d+$", "", name) for name in names}) < len(names):
            raise InputError(f"two names in {what} would share a file: {', '.join(table)}")
    for name, question in design.scenario.probes.items():
        _check_text(question, f"the probe {name}")


def _check_text(text: object, what: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{what} must be text; got {text!r}")


def _chosen(design: PilotDesign, variables: Variables) -> list[str]:
    known = {name.casefold(): name for name in design.conditions}
    asked = [name.strip() for name in variables.text("CONDITIONS").split(",") if name.strip()]
    for name in asked:
        if name.casefold() not in known:
            raise InputError(f"CONDITIONS: {expected_one_of(name, design.conditions)}")
    return [known[name.casefold()] for name in asked] or [next(iter(design.conditions))]


def _condition(name: str, design: PilotDesign) -> Condition:
    table = design.conditions[name]
    try:
        condition = Condition(**table)
    except TypeError:
        keys = ", ".join(field.name for field in fields(Condition)[:3])
        raise InputError(
            f"condition {name} takes {keys} and, optionally, values and aliases"
        ) from None
    _check_text(condition.injection, f"{name}: injection")
    whole_number(condition.injection_turn, f"{name}: injection_turn", 0, design.turns)
    if not isinstance(condition.probe_turns, Collection) or not condition.probe_turns:
        raise InputError(f"{name}: probe_turns must be a list of turns")
    turns = {
        whole_number(t, f"{name}: each probe turn", 1, design.turns) for t in condition.probe_turns
    }
    return replace(condition, probe_turns=sorted(turns))
