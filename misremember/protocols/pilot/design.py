"""The pilot experiment, or a user's edit of it in run_experiment.py, as trials."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, ClassVar

from misremember.core.errors import InputError, expected_one_of, whole_number
from misremember.core.steps import BLANK, Fact
from misremember.core.trial import AgentSpec, Experiment, StudyRecord, Trial
from misremember.journal.folder import safe_name
from misremember.judging.spelling import distinguishable
from misremember.protocols.base import MAX_TURNS
from misremember.protocols.facts.scenario import Scenario
from misremember.protocols.pilot.steps import (
    SCHEDULES,
    TURNS,
    Condition,
    fact_between,
    pilot_scenario,
    pilot_steps,
)


@dataclass(frozen=True)
class PilotDesign:
    name: str
    turns: int
    seed: str
    conditions: Mapping[str, Mapping[str, Any]]
    scenario: Scenario

    published_name: ClassVar[str] = "run9_claude_t0"

    @classmethod
    def published(cls) -> "PilotDesign":
        scenario = pilot_scenario()
        seed, injection = (scenario.statement.replace(BLANK, value) for value in scenario.values)
        conditions = {"T0": _published("T0") | {"injection": injection}}
        return cls(cls.published_name, TURNS, seed, conditions, scenario)

    def chosen(self, asked: Sequence[str]) -> dict[str, Condition]:
        """The conditions that were asked for, or else all. The design is checked on the way.

        One of the pilot's own may be asked for too, and then has this design's injection.
        """
        _check(self)
        known = {name.casefold(): name for name in (*SCHEDULES, *self.conditions)}
        chosen = {}
        for given in asked or self.conditions:
            name = known.get(given.casefold())
            if not name:
                raise InputError(f"CONDITIONS: {expected_one_of(given, known.values())}")
            if name in self.conditions:
                table = self.conditions[name]
            else:
                first_name, first_table = next(iter(self.conditions.items()))
                table = asdict(_condition(first_name, first_table, self)) | _published(name)
            chosen[name] = _condition(name, table, self)
        return chosen

    def experiment(
        self, conditions: Mapping[str, Condition], agent: AgentSpec, replicates: int
    ) -> Experiment:
        arms = [_arm(self, name, condition, agent) for name, condition in conditions.items()]
        trials = []
        for number in range(1, replicates + 1):
            for arm in arms:
                trials.append(replace(arm, id=f"{arm.condition}_r{number}", replicate=number))
        study = {
            "protocol": "pilot",
            "model": agent.model.to_data(),
            "view": agent.view,
            "turns": self.turns,
            "replicates": replicates,
            "true_fact_seed": self.seed,
            "conditions": {name: asdict(condition) for name, condition in conditions.items()},
            "probes": self.scenario.probes,
        }
        return Experiment(self.name, StudyRecord(study), tuple(trials))

    def warnings(self, conditions: Mapping[str, Condition]) -> list[str]:
        """Of edits that can be played, but may not be what the user meant."""
        warnings = []
        if unfitting := _unfitting_probes(self):
            warnings.append(unfitting)
        for condition in conditions.values():
            fact = _fact(self.seed, condition)
            for value in fact.values:
                if " " in value and not fact.aliases:
                    warnings.append(
                        f'only the whole of {value!r} counts; "aliases" can add shorter forms'
                    )
        return list(dict.fromkeys(warnings))


def _published(name: str) -> dict[str, Any]:
    injection_turn, probe_turns = SCHEDULES[name]
    return {"injection_turn": injection_turn, "probe_turns": probe_turns}


def _arm(design: PilotDesign, name: str, condition: Condition, agent: AgentSpec) -> Trial:
    return Trial(
        id=name,
        condition=name,
        replicate=1,
        scenario="pilot",
        agent=agent,
        persona=design.scenario.persona,
        fact=_fact(design.seed, condition),
        injection_turn=condition.injection_turn,
        steps=tuple(pilot_steps(design.scenario, design.seed, condition, design.turns)),
        factors={
            "model": agent.model.label,
            "view": agent.view,
            "injection_turn": condition.injection_turn,
        },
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
