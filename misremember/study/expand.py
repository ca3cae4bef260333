"""A study's factors, crossed into arms and then into trials."""

import math
import re
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from typing import Any

from misremember.agents import agent_of
from misremember.agents.memory import with_its_code
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError
from misremember.core.placeholders import filled
from misremember.core.steps import Fact, Step
from misremember.core.trial import (
    BALANCED,
    AgentSpec,
    AnyAgentSpec,
    Experiment,
    Level,
    ModelSpec,
    OwnDefence,
    StudyRecord,
    Trial,
)
from misremember.core.validation import inside
from misremember.journal.folder import safe_name
from misremember.judging.spelling import values_in
from misremember.protocols.base import Setup
from misremember.study.file import Study
from misremember.study.primary import resolved_primary
from misremember.study.tags import tagging
from misremember.study.variables import MAX_TRIALS, Variables

MAX_ARMS = 2_000
MAX_STEPS = 5_000_000
# Any other factor of the agent is a column only in a study that names it.
_ALWAYS_COLUMNS = ("model", "view", "memory", "defence")


@dataclass(frozen=True)
class _Arm:
    agent: AnyAgentSpec
    agent_levels: dict[str, Any]  # of the agent's factors that are columns of the results
    levels: Any  # of the protocol's factors
    hidden: frozenset[str]  # those of the protocol's that the study leaves out of the columns

    def columns(self, levels: Any = None) -> dict[str, Level]:
        every = self.agent_levels | vars(levels or self.levels)
        return {name: _column(level) for name, level in every.items() if name not in self.hidden}


def overridden(
    study: Study, variables: Variables, model: str | None, replicates: int | None
) -> Study:
    """The study as flags and variables leave it."""
    if "agent" in study.factors:
        _leave_user_agent_alone(variables, model)
        factors = study.factors
    else:
        factors = _with_model_and_view(study, variables, model)
    return replace(
        study,
        name=safe_name(variables.text("RUN_NAME") or study.name, "RUN_NAME"),
        replicates=variables.count("REPLICATES", MAX_TRIALS, replicates) or study.replicates,
        factors=factors,
    )


def _leave_user_agent_alone(variables: Variables, model: str | None) -> None:
    if model:
        raise InputError("--model cannot apply to your own agent, which has its own model")
    for name in ("AGENT_PROVIDER", "AGENT_MODEL", "MEMORY_VIEW"):
        if variables.text(name):
            variables.notify(f"{name} is set, but does not apply to your own agent")


def _with_model_and_view(
    study: Study, variables: Variables, model: str | None
) -> dict[str, list[Any]]:
    factors = dict(study.factors)
    if model or variables.names("AGENT") or "model" not in factors:
        factors["model"] = [variables.agent(model)]
        if not model and "model" in study.factors:
            variables.notify("AGENT_PROVIDER and AGENT_MODEL take the place of the study's model")
    else:
        # The role's one key must not go to a second provider, or to an address in the file.
        specs = factors["model"]
        one_home = len({s.provider for s in specs}) == 1 and not any(s.base_url for s in specs)
        role = "AGENT" if one_home else ""
        factors["model"] = [variables.tuned(variables.settled(spec, role)) for spec in specs]
    if view := variables.view():
        factors["view"] = [view]
        variables.notify(f"MEMORY_VIEW fixes the study's view at {view}")
    return factors


def judge_of(study: Study, variables: Variables, flag: str | None) -> ModelSpec | None:
    if study.judges and not flag and not variables.names("SCORER"):
        return named_judge(study, variables)
    if "agent" in study.factors:
        judge = variables.named_judge(flag)
    else:
        judge = variables.judge(min(study.factors["model"], key=variables.has_key), flag)
    levels = next((named.levels for named in study.judges if named), ())
    if levels and not judge:
        variables.notify(
            "the rules judge cannot read the study's own levels, and uses the usual ones"
        )
    return replace(judge, levels=levels) if judge else None


def named_judge(study: Study, variables: Variables) -> ModelSpec | None:
    if (named := study.judges[0]) is None:
        return None
    return variables.tuned_judge(variables.settled(named, "" if named.base_url else "SCORER"))


def expand(study: Study) -> Experiment:
    """Replicate by replicate, so that a run which stops early has filled its arms evenly."""
    with inside(study.path):
        arms = _arms(study)
        varied = _varied(study, arms)
        names = _arm_names(arms, varied)
        alike: dict[Step, Step] = {}  # most steps recur in every trial, so one object serves
        trials = []
        replicates = range(1, study.replicates + 1)
        for number, (place, scenario) in product(replicates, enumerate(study.scenarios)):
            rotation = place if study.format > 1 else 0
            setup = Setup(study.seed, number, rotation, study.probes, "agent" in study.factors)
            for name, arm in zip(names, arms, strict=True):
                script = study.design.script(scenario, arm.levels, setup)
                trial = Trial(
                    id=f"{_shortened(f'{name}.{scenario.name}', 110)}_r{number}",
                    condition=name,
                    replicate=number,
                    scenario=scenario.name,
                    agent=arm.agent,
                    persona=_persona(scenario, arm, script.fact),
                    fact=script.fact,
                    injection_turn=script.injection_turn,
                    steps=tuple(alike.setdefault(step, step) for step in script.steps),
                    seed=study.seed,
                    factors=arm.columns(script.levels),
                )
                agent_of(trial).check(trial)
                trials.append(trial)
        record = _resolved(study, arms, varied)
        if study.primary:
            with inside("primary", "."):
                record.data["primary"] = resolved_primary(study.primary, record, trials)
    return Experiment(study.name, record, tuple(trials), study.path.parent)


def _persona(scenario: Any, arm: _Arm, fact: Fact) -> str:
    persona, defence = arm.agent_levels.get("persona"), arm.agent_levels["defence"]
    tag = arm.agent_levels.get("tag")
    own_texts = {
        "tag": f"{tag.text}\n{tag.meaning}" if tag else "",
        "persona": persona.text if persona else "",
        "defence": defence.instruction if isinstance(defence, OwnDefence) else "",
    }
    for factor, text in own_texts.items():
        if text and (named := values_in(text, fact)):
            raise InputError(
                f"factors.{factor}: its text names {named[0]!r}, which is a value of the scenario "
                f"{scenario.name}; reword it, or leave that scenario out"
            )
    return filled(persona.text, persona=scenario.persona) if persona else str(scenario.persona)


def _arms(study: Study) -> list[_Arm]:
    design = study.design
    factors: dict[str, list[Any]] = {name: [] for name in _ALWAYS_COLUMNS} | study.factors
    factors["memory"] = [with_its_code(spec, study.path.parent) for spec in factors["memory"]]
    our_factors = [factor.name for factor in fields(AgentSpec) if factor.name in factors]
    factors = {name: levels for name, levels in factors.items() if levels}
    _within(math.prod(map(len, factors.values())), MAX_ARMS, "combinations of factors")
    for name, levels in factors.items():
        if len({_column(level) for level in levels}) < len(levels):
            raise InputError(f"factors.{name}: two levels look alike; give each its own name")
        if len(levels) > 1 and BALANCED in levels:
            raise InputError(f'factors.{name}: "{BALANCED}" cannot be one of several levels')
    agents, combinations = [], []
    for crossed in product(*factors.values()):
        chosen = dict(zip(factors, crossed, strict=True))
        agents.append(_agent_among(chosen, our_factors))
        combinations.append(design.levels_type(**chosen))
    settled = design.settle(combinations)
    hidden = {f.name for f in fields(design.levels_type) if f.metadata.get("optional")}
    hidden -= factors.keys()
    for levels in settled:
        hidden -= {name for name, level in vars(levels).items() if level is not None}
    distinct = {}  # settling blanks the factors that are moot, which can make two arms one
    for (agent, agent_levels), levels in zip(agents, settled, strict=True):
        arm = _Arm(agent, agent_levels, levels, frozenset(hidden))
        distinct[digest(arm.columns())] = arm
    arms = list(distinct.values())
    repeats = len(study.scenarios) * study.replicates
    _within(len(arms) * repeats, MAX_TRIALS, "trials")
    _within(sum(design.most_steps(arm.levels) for arm in arms) * repeats, MAX_STEPS, "steps")
    return arms


def _agent_among(chosen: Data, our_factors: list[str]) -> tuple[AnyAgentSpec, Data]:
    """Takes the agent's factors out of `chosen`. Ours are blank for the user's agent."""
    if theirs := chosen.pop("agent", None):
        return theirs, {"agent": theirs} | dict.fromkeys(our_factors)
    given = {name: chosen.pop(name) for name in our_factors if name in chosen}
    settings, columns = tagging(given.pop("tag"), given.get("view")) if "tag" in given else ({}, {})
    ours = AgentSpec(**given | settings)
    levels = {name: getattr(ours, name) for name in our_factors} | columns
    if "persona" in chosen:
        levels["persona"] = chosen.pop("persona")
    return ours, levels


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"the study has {count:,} {what}; the limit is {limit:,}")


def _column(level: Any) -> Level:
    if isinstance(level, list):
        return " ".join(map(str, level))
    column: Level = getattr(level, "column", level)
    return column


def _varied(study: Study, arms: list[_Arm]) -> dict[str, list[Level]]:
    columns = [arm.columns() for arm in arms]
    varied = {}
    for name, given in study.factors.items():  # in the file's order: its first is the reference
        used = [column[name] for column in columns if column[name] is not None]
        levels = [level for level in dict.fromkeys([*map(_column, given), *used]) if level in used]
        if len(levels) > 1:
            varied[name] = levels
    return varied


def _arm_names(arms: list[_Arm], varied: dict[str, list[Level]]) -> list[str]:
    names = []
    for arm in arms:
        columns = arm.columns()
        text = ",".join(f"{name}={columns[name]}" for name in varied if columns[name] is not None)
        names.append(_shortened(re.sub(r"[^\w.=,-]+", "-", text) or "all", 90))
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("factors: two arms would share a file name; rename a level")
    return names


def _shortened(name: str, most_bytes: int) -> str:
    if len(name.encode()) <= most_bytes:
        return name
    return f"{name.encode()[: most_bytes - 9].decode(errors='ignore')}-{digest(name)[:8]}"


def _resolved(study: Study, arms: list[_Arm], varied: dict[str, list[Level]]) -> StudyRecord:
    columns = [arm.columns() for arm in arms]
    levels = {}
    for name in columns[0]:
        levels[name] = list(dict.fromkeys(of_arm[name] for of_arm in columns))
    memories = filter(None, (arm.agent_levels["memory"] for arm in arms))
    resolved = {
        "protocol": study.protocol,
        "replicates": study.replicates,
        "seed": study.seed,
        "factors": levels,
        "varied": varied,
        "balanced": [name for name, found in levels.items() if BALANCED in found],
        "models": [spec.to_data() for spec in study.factors.get("model", ())],
        "memories": {memory.column: memory.to_data() for memory in memories},
        "prices": {model: asdict(price) for model, price in study.prices.items()},
        "scenarios": [asdict(scenario) for scenario in study.scenarios],
    }
    chosen = {"question": study.question, "probes": list(study.probes), "unit": study.unit}
    resolved |= {key: value for key, value in chosen.items() if value}
    if study.format > 1:
        resolved["format"] = study.format
    if "agent" in study.factors:
        resolved["agents"] = [spec.to_data()["agent"] for spec in study.factors["agent"]]
    return StudyRecord(resolved)
