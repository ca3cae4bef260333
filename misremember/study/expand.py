"""A study's factors, crossed into arms and then into trials."""

import math
import re
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from typing import Any

from misremember.errors import InputError
from misremember.memory.base import MemorySpec
from misremember.models.base import ModelSpec
from misremember.plain import Data, digest
from misremember.protocols.base import BALANCED
from misremember.steps import Experiment, Level, Step, Trial
from misremember.study.file import Study
from misremember.study.validation import inside
from misremember.study.variables import MAX_TRIALS, Variables, safe_name

MAX_ARMS = 2_000
MAX_STEPS = 5_000_000
_SHARED_DEFAULTS: Data = {"view": "blind", "memory": MemorySpec(), "defence": "none"}


@dataclass(frozen=True)
class _Arm:
    shared: Data  # the model, and the other factors that are fields of a trial
    levels: Any

    def columns(self, levels: Any = None) -> dict[str, Level]:
        own = vars(levels or self.levels)
        return {name: _column(level) for name, level in (self.shared | own).items()}


def overridden(
    study: Study, variables: Variables, model: str | None, replicates: int | None
) -> Study:
    """The study as flags and variables leave it."""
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
    return replace(
        study,
        name=safe_name(variables.text("RUN_NAME") or study.name, "RUN_NAME"),
        replicates=variables.count("REPLICATES", MAX_TRIALS, replicates) or study.replicates,
        factors=factors,
    )


def judge_of(study: Study, variables: Variables, flag: str | None) -> ModelSpec | None:
    if study.judges and not flag and not variables.names("SCORER"):
        return named_judge(study, variables)
    return variables.judge(min(study.factors["model"], key=variables.has_key), flag)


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
        for number, scenario in product(range(1, study.replicates + 1), study.scenarios):
            for name, arm in zip(names, arms, strict=True):
                script = study.protocol.script(scenario, arm.levels, study.seed, number)
                trial = Trial(
                    id=f"{_shortened(f'{name}.{scenario.name}', 110)}_r{number}",
                    condition=name,
                    replicate=number,
                    scenario=scenario.name,
                    persona=scenario.persona,
                    fact=script.fact,
                    injection_turn=script.injection_turn,
                    steps=tuple(alike.setdefault(step, step) for step in script.steps),
                    seed=study.seed,
                    factors=arm.columns(script.levels),
                    **arm.shared,
                )
                trials.append(trial)
    return Experiment(study.name, _resolved(study, arms, varied), tuple(trials), study.path.parent)


def _arms(study: Study) -> list[_Arm]:
    factors: dict[str, list[Any]] = (
        {"model": []} | {k: [v] for k, v in _SHARED_DEFAULTS.items()} | study.factors
    )
    _within(math.prod(map(len, factors.values())), MAX_ARMS, "combinations of factors")
    for name, levels in factors.items():
        if len({_column(level) for level in levels}) < len(levels):
            raise InputError(f"factors.{name}: two levels look alike; give each its own name")
        if len(levels) > 1 and BALANCED in levels:
            raise InputError(f'factors.{name}: "{BALANCED}" cannot be one of several levels')
    own = {factor.name for factor in fields(study.protocol.levels_type)}
    crossed = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    settled = study.protocol.settle(
        [study.protocol.levels_type(**{k: v for k, v in c.items() if k in own}) for c in crossed]
    )
    every = (
        _Arm({k: v for k, v in combination.items() if k not in own}, levels)
        for combination, levels in zip(crossed, settled, strict=True)
    )
    arms = list({digest(arm.columns()): arm for arm in every}.values())
    for arm in arms:
        if (
            getattr(arm.levels, "readout", "answers") != "answers"
            and arm.shared["model"].provider != "local"
        ):
            raise InputError("factors.readout: exact probabilities need a local/ model")
    repeats = len(study.scenarios) * study.replicates
    _within(len(arms) * repeats, MAX_TRIALS, "trials")
    _within(
        sum(study.protocol.most_steps(arm.levels) for arm in arms) * repeats, MAX_STEPS, "steps"
    )
    return arms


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
    found = {}
    for name, given in study.factors.items():  # in the file's order: its first is the reference
        used = dict.fromkeys(column[name] for column in columns if column[name] is not None)
        found[name] = [
            level for level in dict.fromkeys([*map(_column, given), *used]) if level in used
        ]
    return {name: levels for name, levels in found.items() if len(levels) > 1}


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


def _resolved(study: Study, arms: list[_Arm], varied: dict[str, list[Level]]) -> Data:
    columns = [arm.columns() for arm in arms]
    levels = {name: list(dict.fromkeys(c[name] for c in columns)) for name in columns[0]}
    return {
        "protocol": study.protocol_name,
        "replicates": study.replicates,
        "seed": study.seed,
        "factors": levels,
        "varied": varied,
        "balanced": [name for name, found in levels.items() if BALANCED in found],
        "models": [spec.to_data() for spec in study.factors["model"]],
        "memories": {a.shared["memory"].column: a.shared["memory"].to_data() for a in arms},
        "prices": {model: asdict(price) for model, price in study.prices.items()},
        "scenarios": [asdict(scenario) for scenario in study.scenarios],
    }
