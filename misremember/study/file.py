"""Reads a study file and its scenarios. Nothing is expanded, imported or called here."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

from misremember.errors import InputError, expected_one_of
from misremember.judging.judge import parse_judge
from misremember.models.base import ModelSpec
from misremember.models.mock import MockModel
from misremember.models.prices import Price
from misremember.plain import Data
from misremember.protocols.base import Protocol, bounded
from misremember.protocols.continuity import CONTINUITY
from misremember.protocols.injection import INJECTION
from misremember.protocols.scenario import DATA
from misremember.study.memories import memory_levels
from misremember.study.validation import built, check_endpoint, inside, known_keys, read_toml, valid
from misremember.study.variables import MAX_TRIALS, safe_name

FORMAT = 1
PROTOCOLS = {"injection": INJECTION, "continuity": CONTINUITY}


@dataclass(frozen=True)
class _Head:
    scenarios: list[str] | str
    name: str = ""
    format: int = bounded(FORMAT, 1)
    protocol: Literal["injection", "continuity"] = "injection"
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


@dataclass(frozen=True)
class _Shared:
    """The factors of every protocol."""

    view: Literal["blind", "labelled"] = "blind"
    defence: Literal["none", "instruction", "provenance", "write-flag", "write-hold"] = "none"


@dataclass(frozen=True)
class Study:
    """A checked study file. Pass it to `run`; its attributes are internal."""

    path: Path
    name: str
    protocol_name: str
    scenarios: list[Any]
    replicates: int
    seed: int
    judges: list[ModelSpec | None]  # the one named, if any; None is the rules judge
    factors: dict[str, list[Any]]
    prices: dict[str, Price]

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.protocol_name]


def load_study(source: str | Path) -> Study:
    """Read a study file, or the bundled study of that name."""
    path = _located(str(source), Path(), "studies")
    data = read_toml(path)
    with inside(path):
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"format: {data['format']} is newer than this release; upgrade it")
        head = built(_Head, data)
        protocol = PROTOCOLS[head.protocol]
        with inside("factors", "."):
            factors = _factors(head.factors, protocol, path.parent)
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
            scenarios = [_scenario(name.strip(), path.parent, protocol) for name in names]
            if len({scenario.name.casefold() for scenario in scenarios}) < len(scenarios):
                raise InputError("two of them have the same name")
        name = safe_name(head.name or path.stem.replace(" ", "-"), "name:")
    return Study(
        path, name, head.protocol, scenarios, head.replicates, head.seed, judges, factors, prices
    )


def _located(name: str, beside: Path, bundle: str) -> Path:
    bundled = {path.stem: path for path in sorted((DATA / bundle).glob("*.toml"))}
    path = beside / name.replace("\\", "/")
    if name.lower() in bundled and not path.is_file():
        return bundled[name.lower()]
    if not (path.is_file() or path.suffix or "/" in name):
        raise InputError(f"not a file or a bundled name: {expected_one_of(name, bundled)}")
    return path


def _scenario(name: str, beside: Path, protocol: Protocol) -> Any:
    path = _located(name, beside, protocol.scenarios)
    data = read_toml(path)
    with inside(path):
        scenario = built(protocol.scenario_type, data)
        safe_name(scenario.name, "name:")
        protocol.check_scenario(scenario)
    return scenario


def _factors(table: Data, protocol: Protocol, beside: Path) -> dict[str, list[Any]]:
    readers: dict[str, Callable[[Any], Any]] = {"model": partial(_agent, beside=beside)}
    readers["memory"] = lambda spec: spec
    for cls in (_Shared, protocol.levels_type):
        readers |= {factor.name: partial(valid, cls, factor.name) for factor in fields(cls)}
    factors = {}
    for name, given in known_keys(table, readers).items():
        levels = given if isinstance(given, list) else [given]
        if not levels:
            raise InputError(f"{name}: expected at least one level")
        if name == "probe_lags" and all(type(lag) is int for lag in levels):
            levels = [levels]  # a list of numbers is one schedule
        if name == "memory":
            levels = [spec for level in levels for spec in memory_levels(level)]
        if name == "write_back":
            levels = [0 if level is False else level for level in levels]
        factors[name] = list({repr(x): x for x in map(readers[name], levels)}.values())
    return factors


def _agent(level: object, beside: Path) -> ModelSpec | None:
    with inside("model"):
        spec = _model(level, beside, ModelSpec.parse)
        if spec and spec.max_tokens:
            raise InputError(
                "max_tokens is a judge's reply cap; an agent has neutral_max_tokens and "
                "probe_max_tokens"
            )
        if spec and spec.provider == "mock":
            MockModel(spec.name)
    return spec


def _model(
    level: object, beside: Path, parse: Callable[[str], ModelSpec | None]
) -> ModelSpec | None:
    table = built(_ModelTable, level if isinstance(level, dict) else {"model": level})
    if not (spec := parse(table.model)):
        return None
    check_endpoint(table.base_url, table.api_key_env)
    settings = {key: value for key, value in vars(table).items() if key not in ("model", "name")}
    is_folder = spec.provider == "local" and spec.name and (beside / spec.name).is_dir()
    name = str(beside / spec.name) if is_folder else spec.name
    return ModelSpec(spec.provider, name, alias=table.name, **settings)
