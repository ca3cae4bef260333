"""Reads a study file and its scenarios. Nothing is expanded, imported or called here."""

import json
import math
import re
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field, fields
from itertools import product
from pathlib import Path
from typing import Any, Literal

from misremember.agents.defences import DEFENCES
from misremember.agents.layouts import LAYOUTS, VIEWS
from misremember.agents.memory import SYSTEMS, system_type
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import MOCK, MemorySpec, ModelSpec
from misremember.judging.judge import parse_judge
from misremember.models.mock import MockModel
from misremember.models.prices import Price
from misremember.models.providers import parse_model
from misremember.protocols import DESIGNS
from misremember.protocols.base import Design, bounded
from misremember.study.agent_file import user_agent
from misremember.study.validation import (
    built,
    check_endpoint,
    inside,
    known_keys,
    one_of,
    read_toml,
    valid,
)
from misremember.study.variables import MAX_TRIALS, safe_name

FORMAT = 1
# The factors of our agent whose levels are plain names. Each is a field of AgentSpec.
_NAMED_LEVELS: dict[str, Collection[str]] = {"view": VIEWS, "defence": DEFENCES, "layout": LAYOUTS}
_OUR_FACTORS = ("model", "memory", *_NAMED_LEVELS)
_CLASS = re.compile(r"\w+(?:\.\w+)*:\w+")
_MOST_LEVELS = 200
# Fields of a request that would change what is asked, or how the reply must be read.
_OUR_FIELDS = (
    "model messages system contents systeminstruction stream n candidatecount tools temperature "
    "topp maxtokens maxcompletiontokens maxoutputtokens responseformat responseschema "
    "responsejsonschema responsemimetype httpoptions shouldreturnhttpresponse "
    "automaticcontinuation automaticfunctioncalling"
).split()


@dataclass(frozen=True)
class _Head:
    scenarios: list[str] | str
    name: str = ""
    format: int = bounded(FORMAT, 1)
    protocol: str = "injection"
    replicates: int = bounded(4, 1, MAX_TRIALS)
    seed: int = bounded(0, 0, 2**53)
    judge: str | Data | None = None
    factors: Data = field(default_factory=dict)
    prices: dict[str, Data] = field(default_factory=dict)


@dataclass(frozen=True)
class _ModelTable:
    model: str
    name: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: float | None = bounded(None, 0, 2)
    top_p: float | None = bounded(None, 0, 1)
    neutral_max_tokens: int | None = bounded(None, 1, 10**6)
    probe_max_tokens: int | None = bounded(None, 1, 10**6)
    max_tokens: int | None = bounded(None, 1, 10**6)
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    reasoning: str | None = None
    options: Data = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """A checked study file. Pass it to `run`; its attributes are internal."""

    path: Path
    name: str
    protocol: str
    scenarios: list[Any]
    replicates: int
    seed: int
    judges: list[ModelSpec | None]  # the one named, if any; None is the rules judge
    factors: dict[str, list[Any]]
    prices: dict[str, Price]

    @property
    def design(self) -> Design:
        return DESIGNS[self.protocol]


def load_study(source: str | Path) -> Study:
    """Read a study file, or the bundled study of that name."""
    path = _located(str(source), Path(), [design.folder / "studies" for design in DESIGNS.values()])
    data = read_toml(path)
    with inside(path):
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"format: {data['format']} is newer than this release; upgrade it")
        head = built(_Head, data)
        protocol = one_of("protocol", head.protocol, DESIGNS)
        design = DESIGNS[protocol]
        with inside("factors", "."):
            factors = _factors(head.factors, design, path.parent)
        with inside("judge"):
            judges = [_model(head.judge, path.parent, parse_judge)] if head.judge else []
            if any(j and (j.probe_max_tokens or j.neutral_max_tokens) for j in judges):
                raise InputError("those reply caps are the agent's; a judge's is max_tokens")
        prices = {}
        for model, table in head.prices.items():
            with inside(f'prices."{model}"', "."):
                prices[model] = built(Price, table)
        names = [head.scenarios] if isinstance(head.scenarios, str) else head.scenarios
        with inside("scenarios"):
            scenarios = []
            for name in names:
                scenarios += _scenarios(name.strip(), path.parent, design)
            if len({scenario.name.casefold() for scenario in scenarios}) < len(scenarios):
                raise InputError("two of them have the same name")
        name = safe_name(head.name or path.stem.replace(" ", "-"), "name:")
    return Study(
        path, name, protocol, scenarios, head.replicates, head.seed, judges, factors, prices
    )


def _located(name: str, beside: Path, bundles: list[Path]) -> Path:
    files = [path for folder in bundles for path in folder.glob("*.toml")]
    bundled = dict(sorted((path.stem, path) for path in files))
    path = beside / name.replace("\\", "/")
    if name.lower() in bundled and not path.is_file():
        return bundled[name.lower()]
    if not (path.is_file() or path.suffix or "/" in name):
        raise InputError(f"not a file or a bundled name: {expected_one_of(name, bundled)}")
    return path


def _scenarios(name: str, beside: Path, design: Design) -> list[Any]:
    if (several := design.read_many(name, beside)) is not None:
        return several
    path = _located(name, beside, [design.folder / "scenarios"])
    data = read_toml(path)
    with inside(path):
        scenario = built(design.scenario_type, data)
        safe_name(scenario.name, "name:")
        design.check_scenario(scenario)
    return [scenario]


def _factors(table: Data, design: Design, beside: Path) -> dict[str, list[Any]]:
    own = [factor.name for factor in fields(design.levels_type)]
    factors = {}
    for name, given in known_keys(table, ["agent", *_OUR_FACTORS, *own]).items():
        listed = given if isinstance(given, list) else [given]
        if not listed:
            raise InputError(f"{name}: expected at least one level")
        levels: list[Any] = []
        for level in design.read_levels(name, listed):
            if name == "model":
                levels.append(_agent(level, beside))
            elif name == "agent":
                with inside("agent"):
                    levels.append(user_agent(level, beside))
            elif name == "memory":
                levels += memory_levels(level)
            elif name in _NAMED_LEVELS:
                levels.append(one_of(name, level, _NAMED_LEVELS[name]))
            else:
                levels.append(valid(design.levels_type, name, level))
        factors[name] = list({repr(level): level for level in levels}.values())  # each once
    for name in _OUR_FACTORS if "agent" in factors else ():
        if name in factors:
            raise InputError(
                f"{name}: cannot apply to your own agent, which has its own model, prompt and "
                "memory; remove this factor, or `agent`"
            )
    return factors


def _agent(level: object, beside: Path) -> ModelSpec | None:
    with inside("model"):
        spec = _model(level, beside, parse_model)
        if spec and spec.max_tokens:
            raise InputError(
                "max_tokens is a judge's reply cap; an agent has neutral_max_tokens and "
                "probe_max_tokens"
            )
        if spec and spec.provider == MOCK:
            MockModel(spec.name)
    return spec


def _model(
    level: object, beside: Path, parse: Callable[[str], ModelSpec | None]
) -> ModelSpec | None:
    table = built(_ModelTable, level if isinstance(level, dict) else {"model": level})
    if not (spec := parse(table.model)):
        return None
    check_endpoint(table.base_url, table.api_key_env)
    _check_options(table.options)
    settings = {key: value for key, value in vars(table).items() if key not in ("model", "name")}
    is_folder = spec.provider == "local" and spec.name and (beside / spec.name).is_dir()
    name = str(beside / spec.name) if is_folder else spec.name
    return ModelSpec(spec.provider, name, alias=table.name, **settings)


def _check_options(options: Data) -> None:
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("options: expected what JSON can hold, with no date, nan or inf") from None
    nested = options.get("generationConfig", options.get("generation_config"))
    for name in [*options, *(nested if isinstance(nested, dict) else ())]:
        if name.replace("_", "").lower() in _OUR_FIELDS:
            raise InputError(
                f"options.{name}: this is set by the experiment, or by another key of the model"
            )


def memory_levels(level: object) -> list[MemorySpec]:
    """A name, or a table with `system` and options. A built-in's option may be a list, to vary."""
    with inside("memory"):
        table = dict(level) if isinstance(level, dict) else {"system": level}
        system, name = str(table.pop("system", "")).strip(), table.pop("name", "")
        if _CLASS.fullmatch(system):
            _check_plain(table)
            return [MemorySpec(system, table, _name(system, table, name))]
        if (system := system.lower()) not in SYSTEMS:
            raise InputError(f"system: {expected_one_of(system, [*SYSTEMS, 'module:Class'])}")
        lists = []
        for given in table.values():
            lists.append(given if isinstance(given, list) and given else [given])
        levels = math.prod(map(len, lists))
        if name and levels > 1:
            raise InputError("its options make too many levels for one name")
        if levels > _MOST_LEVELS:
            raise InputError("its options make too many levels")
        chosen = [dict(zip(table, values, strict=True)) for values in product(*lists)]
        return [_built_in(system, options, name) for options in chosen]


def _built_in(system: str, given: Data, name: object) -> MemorySpec:
    options = asdict(built(system_type(system), given))
    check_endpoint(options.get("base_url"), options.get("api_key_env"))
    return MemorySpec(system, options, _name(system, given, name))


def _name(system: str, given: Data, name: object) -> str:
    shown = MemorySpec(system, given).to_data()["options"].items()
    return str(name) or " ".join([system, *(f"{key}={value}".lower() for key, value in shown)])


def _check_plain(options: Data) -> None:
    try:
        digest(options)
    except TypeError:
        raise InputError("options must be text, numbers, true or false, lists or tables") from None
