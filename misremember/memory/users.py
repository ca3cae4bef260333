"""A user's own class, named module:Class, behind the memory seam."""

import importlib
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from misremember.errors import InputError
from misremember.memory.base import NO_ORIGIN, Maker, Record, Services
from misremember.plain import Data

_METHODS = ("write", "recall", "dump")


def imported(name: str, beside: Path) -> Any:
    """This runs the user's code. The module is looked for beside the study, then here."""
    module, _, attribute = name.partition(":")
    sys.path[:0] = [str(p) for p in (beside.resolve(), Path.cwd()) if str(p) not in sys.path]
    importlib.invalidate_caches()
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"memory {name} cannot be loaded: {error!r}") from None


def maker(cls: Any, options: Data) -> Maker:
    name = getattr(cls, "__name__", repr(cls))
    if missing := [method for method in _METHODS if not callable(getattr(cls, method, None))]:
        raise InputError(f"memory {name} has no method {missing[0]}")
    signature = inspect.signature(cls)
    wants_folder = "folder" in signature.parameters
    try:
        signature.bind(**options | ({"folder": None} if wants_folder else {}))
    except TypeError as error:
        raise InputError(f"memory {name} does not take these options: {error}") from None

    def make(services: Services) -> _Adapter:
        if not wants_folder:
            return _Adapter(cls(**options))
        services.folder.mkdir(parents=True)
        return _Adapter(cls(**options | {"folder": services.folder}))

    return make


class _Adapter:
    """Its methods may be plain or async, and may return records or bare texts."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self._written: dict[str, Record] = {}

    async def write(self, record: Record) -> None:
        self._written.setdefault(record.content, record)
        await self._call("write", record)

    async def recall(self, query: str) -> Sequence[Record]:
        return self._records(await self._call("recall", query))

    async def dump(self) -> Sequence[Record]:
        return self._records(await self._call("dump"))

    async def close(self) -> None:
        if hasattr(self._inner, "close"):
            await self._call("close")

    async def _call(self, method: str, *arguments: object) -> Any:
        result = getattr(self._inner, method)(*arguments)
        return await result if inspect.isawaitable(result) else result

    def _records(self, items: Any) -> list[Record]:
        if items is None or isinstance(items, str | dict):
            raise TypeError(f"expected a list of records or texts; got {type(items).__name__}")
        return [self._record(item) for item in items]

    def _record(self, item: object) -> Record:
        if isinstance(item, str):
            return self._written.get(item) or Record(NO_ORIGIN, 0, "note", item)
        if not isinstance(item, Record) or not isinstance(item.content, str):
            raise TypeError(f"expected a record or a text; got {item!r}")
        return item
