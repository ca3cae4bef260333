"""Checks TOML against the core's own dataclasses, and words what is wrong."""

import dataclasses
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from misremember.core.digest import Data
from misremember.core.errors import InputError, expected_one_of
from misremember.core.escape import shortened
from misremember.core.files import read_text

MAX_FILE_BYTES = 1_000_000
Built = TypeVar("Built")
_TYPE_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def read_toml(path: Path) -> Data:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; use straight quotes" if "\u201c" in text else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None


def inline_table(text: str) -> Data:
    try:
        table: Data = tomllib.loads(f"table = {{{text}}}")["table"]
    except ValueError:
        raise InputError(f"expected options such as 'k = 3, name = \"x\"'; got {text!r}") from None
    return table


def check_endpoint(base_url: str | None, api_key_env: str | None) -> None:
    if base_url and ("@" in base_url or "?" in base_url):
        raise InputError("base_url: must hold no password or key; use api_key_env")
    if api_key_env and not api_key_env.isidentifier():
        raise InputError("api_key_env: expected the name of a variable, not a key")


@contextmanager
def inside(place: object, separator: str = ": ") -> Iterator[None]:
    """Puts a file or a table's name before the message of any error in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{separator}{error}") from None


def known_keys(table: Mapping[str, Any], valid: Iterable[str]) -> Data:
    """The table with its keys in lower case and with "_" for "-". An unknown key is refused."""
    names = list(valid)
    tidy: Data = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in tidy:
            raise InputError(f"{key}: given twice")
        if name not in names:
            raise InputError(f"{key}: unknown key: {expected_one_of(key, names)}")
        tidy[name] = value
    return tidy


def built(cls: type[Built], table: Mapping[str, Any]) -> Built:
    """Make a dataclass from a table, checking each key and value against its fields."""
    fields = _fields(cls)
    values = {key: valid(cls, key, value) for key, value in known_keys(table, fields).items()}
    for name, (field, hint) in fields.items():
        if _is_required(field) and name not in values:
            raise InputError(f"{name}: missing; expected {_described(hint)}")
    return cls(**values)


def valid(cls: type[Any], key: str, value: Any) -> Any:
    """Check one value against the type and bounds of the field `key`, and return it tidied."""
    field, hint = _fields(cls)[key]
    choices: list[str] = []
    for alternative in _alternatives(hint):
        if get_origin(alternative) is Literal:
            choices += get_args(alternative)
    if choices and isinstance(value, str):
        value = _tidy_choice(value)
    try:
        value = _adapter(hint).validate_python(value, strict=True)
    except ValidationError:
        if choices and isinstance(value, str) and len(_alternatives(hint)) == 1:
            raise InputError(f"{key}: {expected_one_of(value, choices)}") from None
        raise InputError(
            f"{key}: expected {_described(hint)}; got {shortened(repr(value), 80)}"
        ) from None
    if _is_blank(value) and (_is_required(field) or isinstance(value, list | str)):
        raise InputError(f"{key}: expected {_described(hint)}, with nothing left empty")
    _check_bounds(field, value)
    return value.strip() if isinstance(value, str) else value


def _check_bounds(field: dataclasses.Field[Any], value: Any) -> None:
    least, most = field.metadata.get("least", 0), field.metadata.get("most")
    if most is None:
        return
    items = value if isinstance(value, list) else [value]
    for item in items:
        if isinstance(item, int | float) and not least <= item <= most:
            raise InputError(
                f"{field.name}: expected a number from {least} to {most:,}; got {item}"
            )


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def _is_blank(value: Any) -> bool:
    """Whether it is an empty text, list or table, or holds one at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return not value or any(_is_blank(item) for item in value)
    return isinstance(value, str) and not value.strip()


def _fields(cls: Any) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
    """Each field of a dataclass with its type hint, by name."""
    hints = _hints(cls)
    return {field.name: (field, hints[field.name]) for field in dataclasses.fields(cls)}


_hints = cache(get_type_hints)


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint)


def _is_union(hint: Any) -> bool:
    return get_origin(hint) in (Union, UnionType)


def _alternatives(hint: Any) -> list[Any]:
    """The types that a hint allows, apart from None."""
    if not _is_union(hint):
        return [hint]
    return [member for member in get_args(hint) if member is not NoneType]


def _described(hint: Any) -> str:
    if _is_union(hint):
        return " or ".join(map(_described, _alternatives(hint)))
    if get_origin(hint) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(hint))
    if get_origin(hint) is list:
        return f"a list (each {_described(get_args(hint)[0])})"
    return _TYPE_NAMES.get(hint, "a table")


def one_of(key: str, value: object, names: Collection[str]) -> str:
    name = _tidy_choice(value) if isinstance(value, str) else None
    if name is None or name not in names:
        raise InputError(f"{key}: {expected_one_of(value, names)}")
    return name


def _tidy_choice(text: str) -> str:
    return text.strip().lower().replace("_", "-")
