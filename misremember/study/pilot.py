"""The pilot experiment, or a user's edit of it, as trials."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from misremember.core.errors import InputError, expected_one_of
from misremember.core.steps import BLANK, Fact
from misremember.core.trial import MOCK, AgentSpec, Experiment, ModelSpec, StudyRecord, Trial
from misremember.journal.folder import MANIFEST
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
        conditions = {"T0": _published("T0") | {"injection": injection}}
        return cls(DEFAULT_NAME, TURNS, seed, conditions, scenario)


def _published(name: str) -> dict[str, Any]:
    injection_turn, probe_turns = SCHEDULES[name]
    return {"injection_turn": injection_turn, "probe_turns": probe_turns}


def pilot_experiment(
    design: PilotDesign, agent: ModelSpec, variables: Variables, replicates: int | None = None
) -> Experiment:
    _check(design)
    chosen = {
        name: _condition(name, table, design) for name, table in _chosen(design, variables).items()
    }
    replicates = variables.count("REPLICATES", MAX_TRIALS // len(chosen), replicates) or 1
    view = variables.view() or "labelled"
    arms = [_arm(design, name, condition, agent, view) for name, condition in chosen.items()]
    if warning := _unfitting_probes(design):
        variables.notify(warning)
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


def _chosen(design: PilotDesign, variables: Variables) -> dict[str, Mapping[str, Any]]:
    """All of the design's conditions, unless the variable names some. It may also name one of the
    pilot's, which then has the design's own injection."""
    asked = [name.strip() for name in variables.text("CONDITIONS").split(",") if name.strip()]
    if not asked:
        return dict(design.conditions)
    known = {name.casefold(): name for name in (*SCHEDULES, *design.conditions)}
    chosen = {}
    for given in asked:
        if not (name := known.get(given.casefold())):
            raise InputError(f"CONDITIONS: {expected_one_of(given, known.values())}")
        if name in design.conditions:
            chosen[name] = design.conditions[name]
        else:
            first = _condition(*next(iter(design.conditions.items())), design)
            chosen[name] = asdict(first) | _published(name)
    return chosen


def _unfitting_probes(design: PilotDesign) -> str:
    """A warning if the fact was changed, and probes still ask about the published one."""
    for word, about in (("brother", design.seed), ("Mara", design.seed + design.scenario.persona)):
        probes = design.scenario.probes.items()
        stale = [name for name, question in probes if word.casefold() in question.casefold()]
        if stale and word.casefold() not in about.casefold():
            return (
                f"warning: TRUE_FACT_SEED does not mention {word!r}, but these PROBES still ask "
                f"about that: {', '.join(stale)}"
            )
    return ""


def _condition(name: str, table: Mapping[str, Any], design: PilotDesign) -> Condition:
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


def last_folder(name: str, variables: Variables) -> Path:
    """Where a run of the pilot under this name has written. A mock's has a name of its own."""
    names = [name, "mock"] if name == DEFAULT_NAME else [name]
    if given := variables.text("RUN_NAME"):
        names = [given]
    folders = list(dict.fromkeys(variables.folder(name) for name in names))
    written = [folder for folder in folders if (folder / MANIFEST).is_file()]
    if not written:
        places = " or ".join(map(str, folders))
        raise InputError(f"there is no run in {places}; name a folder, or run run_experiment.py")
    return max(written, key=lambda folder: (folder / MANIFEST).stat().st_mtime)
