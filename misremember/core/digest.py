"""Turns dataclasses into JSON data, and JSON data into stable digests."""

import dataclasses
import hashlib
import json
from functools import cache
from typing import Any

Data = dict[str, Any]
canonical = json.JSONEncoder(sort_keys=True).encode  # JSON text that the order of keys can't change


@cache
def _defaults(cls: Any) -> dict[str, object]:
    defaults = {}
    for field in dataclasses.fields(cls):
        factory = field.default_factory
        defaults[field.name] = factory() if callable(factory) else field.default
    return defaults


def to_data(instance: object) -> Data:
    """The fields that differ from their defaults, so that a new field changes no old digest."""
    cls: Any = type(instance)
    data = {}
    for name, default in _defaults(cls).items():
        if (value := getattr(instance, name)) != default:
            data[name] = value
    return data


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: object) -> str:
    return sha256(canonical(value).encode())[:32]


def seed_from(*parts: object) -> int:
    """A seed that is the same on every machine and Python version, and exact in any JSON reader."""
    return int(digest(parts)[:12], 16)
