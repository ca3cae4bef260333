"""A study's factors, crossed into arms and then into trials."""

import math
import re
from collections.abc import Iterable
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
    agent_levels: dict[str, Any]  # the levels of the agent's factors that are columns of results
    levels: Any  # the levels of the protocol's factors
    hidden: frozenset[str]  # the protocol's factors that the study leaves out of the columns

    def columns(self, levels: Any = None) -> dict[str, Level]:
        """Each factor's cell in the results. One trial's `levels` take the place of the arm's."""
        every = self.agent_levels | vars(levels or self.levels)
        return {name: _column(level) for name, level in every.items() if name not in self.hidden}


def overridden(
    study: Study, variables: Variables, model: str | None, replicates: int | None
) -> Study:
    """The study with the command's flags and the environment variables applied."""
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
        # AGENT_API_KEY must not go to a second provider, or to an address in the study file.
        specs = factors["model"]
        has_one_provider = len({spec.provider for spec in specs}) == 1
        has_own_address = any(spec.base_url for spec in specs)
        role = "AGENT" if has_one_provider and not has_own_address else ""
        factors["model"] = [variables.tuned(variables.settled(spec, role)) for spec in specs]
    if view := variables.view():
        factors["view"] = [view]
        variables.notify(f"MEMORY_VIEW fixes the study's view at {view}")
    return factors


def judge_of(study: Study, variables: Variables, flag: str | None) -> ModelSpec | None:
    """The judge that the flag, the variables or the study names. None is the rules judge."""
    if study.judges and not flag and not variables.names("SCORER"):
        return named_judge(study, variables)
    if "agent" in study.factors:
        judge = variables.named_judge(flag)
    else:
        # If any model has no key, that one decides, so that no paid judge is chosen unasked.
        models = study.factors["model"]
        keyless = [model for model in models if not variables.has_key(model)]
        judge = variables.judge(keyless[0] if keyless else models[0], flag)
    in_study = study.judges[0] if study.judges else None
    levels = in_study.levels if in_study else ()
    if levels and not judge:
        variables.notify(
            "the rules judge cannot read the study's own levels, and uses the usual ones"
        )
    return replace(judge, levels=levels) if judge else None


def named_judge(study: Study, variables: Variables) -> ModelSpec | None:
    named = study.judges[0]
    if named is None:
        return None
    role = "" if named.base_url else "SCORER"  # SCORER_API_KEY must not go to the file's address
    return variables.tuned_judge(variables.settled(named, role))


def expand(study: Study) -> Experiment:
    """Trials are ordered by replicate, so that a run which stops early fills its arms evenly."""
    with inside(study.path):
        arms = _arms(study)
        varied = _varied(study, arms)
        names = _arm_names(arms, varied)
        interned: dict[Step, Step] = {}  # most steps recur in every trial, and can share an object
        trials = []
        replicates = range(1, study.replicates + 1)
        for replicate, (position, scenario) in product(replicates, enumerate(study.scenarios)):
            rotation = position if study.format > 1 else 0  # format 1 balances replicates alone
            setup = Setup(study.seed, replicate, rotation, study.probes, "agent" in study.factors)
            for name, arm in zip(names, arms, strict=True):
                script = study.design.script(scenario, arm.levels, setup)
                stem = _shortened(f"{name}.{scenario.name}", 110)
                trial = Trial(
                    id=f"{stem}_r{replicate}",
                    condition=name,
                    replicate=replicate,
                    scenario=scenario.name,
                    agent=arm.agent,
                    persona=_persona(scenario, arm, script.fact),
                    fact=script.fact,
                    injection_turn=script.injection_turn,
                    steps=tuple(interned.setdefault(step, step) for step in script.steps),
                    seed=study.seed,
                    factors=arm.columns(script.levels),
                )
                agent_of(trial).check(trial)
                trials.append(trial)
        record = _study_record(study, arms, varied)
        if study.primary:
            with inside("primary", "."):
                record.data["primary"] = resolved_primary(study.primary, record, trials)
    return Experiment(study.name, record, tuple(trials), study.path.parent)


def _persona(scenario: Any, arm: _Arm, fact: Fact) -> str:
    """The trial's persona. A tag, persona or defence that names one of the values is refused."""
    persona = arm.agent_levels.get("persona")
    defence = arm.agent_levels["defence"]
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
    _check_factors(factors)
    agents, combinations = [], []
    for crossed in product(*factors.values()):
        chosen = dict(zip(factors, crossed, strict=True))
        agents.append(_pop_agent(chosen, our_factors))
        combinations.append(design.levels_type(**chosen))
    settled = design.settle(combinations)
    hidden = _unused_factors(design.levels_type, factors, settled)
    distinct = {}  # settling blanks the factors that make no difference, so two arms can become one
    for (agent, agent_levels), levels in zip(agents, settled, strict=True):
        arm = _Arm(agent, agent_levels, levels, hidden)
        distinct[digest(arm.columns())] = arm
    arms = list(distinct.values())
    trials_per_arm = len(study.scenarios) * study.replicates
    _check_limit(len(arms) * trials_per_arm, MAX_TRIALS, "trials")
    steps = sum(design.most_steps(arm.levels) for arm in arms) * trials_per_arm
    _check_limit(steps, MAX_STEPS, "steps")
    return arms


def _check_factors(factors: dict[str, list[Any]]) -> None:
    combinations = math.prod(len(levels) for levels in factors.values())
    _check_limit(combinations, MAX_ARMS, "combinations of factors")
    for name, levels in factors.items():
        if len({_column(level) for level in levels}) < len(levels):
            raise InputError(f"factors.{name}: two levels look alike; give each its own name")
        if len(levels) > 1 and BALANCED in levels:
            raise InputError(f'factors.{name}: "{BALANCED}" cannot be one of several levels')


def _unused_factors(levels_type: Any, factors: Data, settled: Iterable[Any]) -> frozenset[str]:
    """The protocol's optional factors that the study does not name, and that no arm sets."""
    unused = {factor.name for factor in fields(levels_type) if factor.metadata.get("optional")}
    unused -= factors.keys()
    for levels in settled:
        unused -= {name for name, level in vars(levels).items() if level is not None}
    return frozenset(unused)


def _pop_agent(chosen: Data, our_factors: list[str]) -> tuple[AnyAgentSpec, Data]:
    """Take the agent's factors out of `chosen`, and return the agent and its levels.

    For the user's agent, the factors of our own agent are None.
    """
    if user_agent := chosen.pop("agent", None):
        return user_agent, {"agent": user_agent} | dict.fromkeys(our_factors)
    settings = {}
    for name in our_factors:
        if name in chosen:
            settings[name] = chosen.pop(name)
    tag_columns: Data = {}
    if "tag" in settings:
        tag_settings, tag_columns = tagging(settings.pop("tag"), settings.get("view"))
        settings |= tag_settings
    agent = AgentSpec(**settings)
    levels = {name: getattr(agent, name) for name in our_factors} | tag_columns
    if "persona" in chosen:
        levels["persona"] = chosen.pop("persona")
    return agent, levels


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"the study has {count:,} {what}; the limit is {limit:,}")


def _column(level: Any) -> Level:
    """A level as it is written in a column of the results."""
    if isinstance(level, list):
        return " ".join(map(str, level))
    column: Level = getattr(level, "column", level)
    return column


def _varied(study: Study, arms: list[_Arm]) -> dict[str, list[Level]]:
    """The factors that differ between arms, each with its levels."""
    rows = [arm.columns() for arm in arms]
    varied = {}
    for name, given in study.factors.items():
        used = [row[name] for row in rows if row[name] is not None]
        # Keep the study file's order, since its first level is the reference.
        in_file = [_column(level) for level in given]
        levels = [level for level in dict.fromkeys(in_file + used) if level in used]
        if len(levels) > 1:
            varied[name] = levels
    return varied


def _arm_names(arms: list[_Arm], varied: dict[str, list[Level]]) -> list[str]:
    """Names such as "view=blind,event=none", which are safe to use in a file's name."""
    names = []
    for arm in arms:
        columns = arm.columns()
        text = ",".join(f"{name}={columns[name]}" for name in varied if columns[name] is not None)
        safe_text = re.sub(r"[^\w.=,-]+", "-", text)  # "openai/gpt" becomes "openai-gpt"
        names.append(_shortened(safe_text or "all", 90))
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("factors: two arms would share a file name; rename a level")
    return names


def _shortened(name: str, most_bytes: int) -> str:
    """A name that is too long is cut, and ends in a digest so that it stays distinct."""
    if len(name.encode()) <= most_bytes:
        return name
    suffix = f"-{digest(name)[:8]}"
    start = name.encode()[: most_bytes - len(suffix)].decode(errors="ignore")
    return start + suffix


def _study_record(study: Study, arms: list[_Arm], varied: dict[str, list[Level]]) -> StudyRecord:
    rows = [arm.columns() for arm in arms]
    levels = {}
    for name in rows[0]:
        levels[name] = list(dict.fromkeys(row[name] for row in rows))
    memories = [arm.agent_levels["memory"] for arm in arms if arm.agent_levels["memory"]]
    resolved: Data = {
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
    if study.question:
        resolved["question"] = study.question
    if study.probes:
        resolved["probes"] = list(study.probes)
    if study.unit:
        resolved["unit"] = study.unit
    if study.format > 1:
        resolved["format"] = study.format
    if "agent" in study.factors:
        resolved["agents"] = [spec.to_data()["agent"] for spec in study.factors["agent"]]
    return StudyRecord(resolved)
