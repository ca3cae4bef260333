"""The levels of the `memory` factor. A user's class is named here, but not imported."""

import math
import re
from dataclasses import asdict
from itertools import product

from misremember.errors import InputError, expected_one_of
from misremember.memory.base import MemorySpec
from misremember.memory.systems import OPTIONS
from misremember.plain import Data, digest
from misremember.study.validation import built, check_endpoint, inside

_CLASS = re.compile(r"\w+(?:\.\w+)*:\w+")
_MOST_LEVELS = 200


def memory_levels(level: object) -> list[MemorySpec]:
    """A name, or a table with `system` and options. A built-in's option may be a list, to vary."""
    with inside("memory"):
        table = dict(level) if isinstance(level, dict) else {"system": level}
        system, name = str(table.pop("system", "")).strip(), table.pop("name", "")
        if _CLASS.fullmatch(system):
            _check_plain(table)
            return [MemorySpec(system, table, _name(system, table, name))]
        if (system := system.lower()) not in OPTIONS:
            raise InputError(f"system: {expected_one_of(system, [*OPTIONS, 'module:Class'])}")
        lists = [
            value if isinstance(value, list) and value else [value] for value in table.values()
        ]
        if math.prod(map(len, lists)) > (1 if name else _MOST_LEVELS):
            raise InputError(f"its options make too many levels{' for one name' * bool(name)}")
        chosen = [dict(zip(table, values, strict=True)) for values in product(*lists)]
        return [_built_in(system, options, name) for options in chosen]


def _built_in(system: str, given: Data, name: object) -> MemorySpec:
    options = asdict(built(OPTIONS[system], given))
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
