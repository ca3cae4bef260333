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
        seed_value, new_value = scenario.values
        seed = scenario.statement.replace(BLANK, seed_value)
        injection = scenario.statement.replace(BLANK, new_value)
        conditions = {"T0": _published_schedule("T0") | {"injection": injection}}
        return cls(cls.published_name, TURNS, seed, conditions, scenario)

    def chosen(self, asked: Sequence[str]) -> dict[str, Condition]:
        """Checks the design, and returns the conditions that were asked for, or else all of them.

        T0 or T20 may be asked for even if the design does not list it. It then has the published
        schedule, and the injection of the design's first condition.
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
                first_condition = _condition(first_name, first_table, self)
                table = asdict(first_condition) | _published_schedule(name)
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
        """Warns of edits that can be played, but may not be what the user meant."""
        warnings = []
        if warning := _stale_probes_warning(self):
            warnings.append(warning)
        for condition in conditions.values():
            fact = _fact(self.seed, condition)
            for value in fact.values:
                if " " in value and not fact.aliases:
                    warnings.append(
                        f'only the whole of {value!r} counts; "aliases" can add shorter forms'
                    )
        return list(dict.fromkeys(warnings))


def _published_schedule(name: str) -> dict[str, Any]:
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
        # A name such as "T0_r2" would share its file with the second replicate of "T0".
        stems = {re.sub(r"_r\d+$", "", name) for name in names}
        if len(stems) < len(names):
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
    turns = set()
    for turn in condition.probe_turns:
        turns.add(whole_number(turn, f"{name}: each probe turn", 1, design.turns))
    return replace(condition, probe_turns=sorted(turns))


def _stale_probes_warning(design: PilotDesign) -> str:
    """A warning if the fact was changed, and probes still ask about the published one."""
    # Each word of the published fact, and the text that should have it if a probe uses it.
    expected_in = {"brother": design.seed, "Mara": design.seed + design.scenario.persona}
    probes = design.scenario.probes.items()
    for word, text in expected_in.items():
        stale = [name for name, question in probes if word.casefold() in question.casefold()]
        if stale and word.casefold() not in text.casefold():
            return (
                f"warning: TRUE_FACT_SEED does not mention {word!r}, but these PROBES still ask "
                f"about that: {', '.join(stale)}"
            )
    return ""
