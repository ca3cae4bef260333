"""Reads the factors of a study file: their levels, and the tables of models and memories."""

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
from misremember.core.escape import one_line, shortened
from misremember.core.placeholders import placeholders_in
from misremember.core.trial import MOCK, MemorySpec, ModelSpec, OwnDefence
from misremember.core.validation import (
    built,
    check_endpoint,
    inside,
    known_keys,
    one_of,
    valid,
)
from misremember.models.mock import MockModel
from misremember.models.providers import parse_model
from misremember.protocols.base import Design, bounded
from misremember.study.agent_file import user_agent
from misremember.study.tags import TagLevel, tag_level

# The factors of our agent whose levels are plain names. Each is a field of AgentSpec.
_NAMED_LEVELS: dict[str, Collection[str]] = {"view": VIEWS, "defence": DEFENCES, "layout": LAYOUTS}
_OUR_FACTORS = ("model", "memory", "persona", "tag", *_NAMED_LEVELS)
_CLASS = re.compile(r"\w+(?:\.\w+)*:\w+")  # my_package.stores:MyMemory
_MOST_LEVELS = 200
# A model's `options` may not set these fields of a request, which would change what is asked or how
# the reply must be read. They are in lower case with no "_", to match both top_p and topP.
_RESERVED_FIELDS = (
    "model messages system contents systeminstruction stream n candidatecount tools temperature "
    "topp maxtokens maxcompletiontokens maxoutputtokens responseformat responseschema "
    "responsejsonschema responsemimetype httpoptions shouldreturnhttpresponse "
    "automaticcontinuation automaticfunctioncalling"
).split()


@dataclass(frozen=True)
class Persona:
    """Its fields are the keys of a persona's table in a study file."""

    name: str
    text: str  # in which {persona} is the scenario's own

    @property
    def column(self) -> str:
        return self.name


@dataclass(frozen=True)
class _ModelTable:
    """Its fields are the keys of a model's or a judge's table in a study file."""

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
    levels: list[str] | None = None


def read_factors(table: Data, design: Design, beside: Path) -> dict[str, list[Any]]:
    """Each factor that the study names, with its distinct levels."""
    protocol_factors = [factor.name for factor in fields(design.levels_type)]
    factors = {}
    for name, given in known_keys(table, ["agent", *_OUR_FACTORS, *protocol_factors]).items():
        factors[name] = _read_levels(name, given, design, beside)
    if "agent" in factors:
        for name in _OUR_FACTORS:
            if name in factors:
                raise InputError(
                    f"{name}: cannot apply to your own agent, which has its own model, prompt and "
                    "memory; remove this factor, or `agent`"
                )
    return factors


def _read_levels(factor: str, given: Any, design: Design, beside: Path) -> list[Any]:
    listed = given if isinstance(given, list) else [given]
    if not listed:
        raise InputError(f"{factor}: expected at least one level")
    with inside(factor):
        listed = [_own_level(factor, level, design) for level in listed]
        listed = design.read_levels(factor, listed, beside)
    levels: list[Any] = []
    for level in listed:
        if factor == "model":
            levels.append(_agent_model(level, beside))
        elif factor == "agent":
            with inside("agent"):
                levels.append(user_agent(level, beside))
        elif factor == "memory":
            levels += memory_levels(level)
        elif isinstance(level, OwnDefence | Persona | TagLevel):
            levels.append(level)
        elif factor in _NAMED_LEVELS:
            levels.append(one_of(factor, level, _NAMED_LEVELS[factor]))
        else:
            levels.append(valid(design.levels_type, factor, level))
    distinct = {repr(level): level for level in levels}  # a level may be a list, which has no hash
    return list(distinct.values())


def _own_level(factor: str, level: object, design: Design) -> object:
    """Read a level that the study words itself, such as a persona. Others are returned as given."""
    if factor == "persona":
        return _persona(level)
    if factor == "tag":
        return tag_level(level)
    if factor == "defence" and isinstance(level, dict):
        defence = built(OwnDefence, level)
        if defence.name.lower() in DEFENCES:
            raise InputError(f"name: {defence.name!r} is a built-in defence; choose another name")
        return defence
    if factor in design.level_tables and isinstance(level, dict):
        return built(design.level_tables[factor], level)
    return level


def _persona(level: object) -> Persona:
    if isinstance(level, str) and " " not in level.strip():
        name = one_of(
            "write the persona as a sentence, and not as a single word", level, ["scenario"]
        )
        return Persona(name, "{persona}")
    if isinstance(level, str):
        level = {"name": shortened(one_line(level.strip()), 40), "text": level}
    if not isinstance(level, dict):
        raise InputError('expected "scenario", a text, or a table with name and text')
    persona = built(Persona, level)
    placeholders_in(persona.text, ["persona"])  # raises for any other placeholder
    return persona


def _agent_model(level: object, beside: Path) -> ModelSpec | None:
    with inside("model"):
        spec = read_model(level, beside, parse_model)
        if spec and spec.max_tokens:
            raise InputError(
                "max_tokens is a judge's reply cap; an agent has neutral_max_tokens and "
                "probe_max_tokens"
            )
        if spec and spec.levels:
            raise InputError("levels: this key is only for a judge; move it to the table `judge`")
        if spec and spec.provider == MOCK:
            MockModel(spec.name)  # raises if there is no such mock
    return spec


def read_model(
    level: object, beside: Path, parse: Callable[[str], ModelSpec | None]
) -> ModelSpec | None:
    """Read a model from its name or its table. None is the rules judge."""
    table = built(_ModelTable, level if isinstance(level, dict) else {"model": level})
    spec = parse(table.model)
    if spec is None:
        if table.levels:
            raise InputError("levels: the rules judge cannot read descriptions; name a model")
        return None
    if table.levels and len(table.levels) != 4:
        raise InputError(
            f"levels: expected four texts, for the levels 1 to 4; got {len(table.levels)}"
        )
    check_endpoint(table.base_url, table.api_key_env)
    _check_options(table.options)
    settings = {key: value for key, value in vars(table).items() if key not in ("model", "name")}
    settings["levels"] = tuple(map(one_line, table.levels or ()))
    is_folder = spec.provider == "local" and spec.name and (beside / spec.name).is_dir()
    name = str(beside / spec.name) if is_folder else spec.name
    return ModelSpec(spec.provider, name, alias=table.name, **settings)


def _check_options(options: Data) -> None:
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("options: expected what JSON can hold, with no date, nan or inf") from None
    names = list(options)
    for key in ("generationConfig", "generation_config"):
        if isinstance(options.get(key), dict):
            names += list(options[key])
    for name in names:
        if name.replace("_", "").lower() in _RESERVED_FIELDS:
            raise InputError(
                f"options.{name}: this is set by the experiment, or by another key of the model"
            )


def memory_levels(level: object) -> list[MemorySpec]:
    """Read a memory from its name, or from a table with `system` and options.

    An option of a built-in memory may be a list. Each combination of options is then a level.
    """
    with inside("memory"):
        table: Data = dict(level) if isinstance(level, dict) else {"system": level}
        system = str(table.pop("system", "")).strip()
        name = table.pop("name", "")
        if _CLASS.fullmatch(system):
            _check_json_types(table)
            return [MemorySpec(system, table, _memory_name(system, table, name))]
        system = system.lower()
        if system not in SYSTEMS:
            raise InputError(f"system: {expected_one_of(system, [*SYSTEMS, 'module:Class'])}")
        values_per_option = []
        for given in table.values():
            is_varied = isinstance(given, list) and len(given) > 0
            values_per_option.append(given if is_varied else [given])
        count = math.prod(len(values) for values in values_per_option)
        if name and count > 1:
            raise InputError("with a name, an option cannot be a list; write a table for each")
        if count > _MOST_LEVELS:
            raise InputError(f"its lists make {count:,} levels, and the limit is {_MOST_LEVELS}")
        memories = []
        for combination in product(*values_per_option):
            options = dict(zip(table, combination, strict=True))
            memories.append(_built_in_memory(system, options, name))
        return memories


def _built_in_memory(system: str, given: Data, name: object) -> MemorySpec:
    options = asdict(built(system_type(system), given))
    check_endpoint(options.get("base_url"), options.get("api_key_env"))
    return MemorySpec(system, options, _memory_name(system, given, name))


def _memory_name(system: str, given: Data, name: object) -> str:
    """The study's name for the memory, or else one such as "retrieval k=3"."""
    if str(name):
        return str(name)
    options = MemorySpec(system, given).to_data()["options"]  # without base_url and api_key_env
    settings = [f"{key}={value}".lower() for key, value in options.items()]
    return " ".join([system, *settings])


def _check_json_types(options: Data) -> None:
    try:
        digest(options)
    except TypeError:
        raise InputError("options must be text, numbers, true or false, lists or tables") from None
