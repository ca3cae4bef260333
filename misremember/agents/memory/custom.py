"""A user's own memory class, named module:Class, behind the memory seam."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from misremember.agents.memory.base import MemoryFactory, MemoryServices, MemorySystem
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.steps import NO_ORIGIN, NO_TURN, Record
from misremember.core.user_code import imported
from misremember.core.worker import Worker
from misremember.models.providers import Environment

_METHODS = ("write", "recall", "dump")


@dataclass(frozen=True)
class CustomSystem(MemorySystem):
    name: str
    options: Data
    beside: Path

    def open(self, env: Environment) -> MemoryFactory:
        return _factory(imported(self.name, self.beside), self.options)


def _factory(cls: Any, options: Data) -> MemoryFactory:
    name = getattr(cls, "__name__", repr(cls))
    if missing := [method for method in _METHODS if not callable(getattr(cls, method, None))]:
        raise InputError(f"memory {name} has no method {missing[0]}")
    signature = inspect.signature(cls)
    wants_folder = "folder" in signature.parameters
    try:
        signature.bind(**options | ({"folder": None} if wants_folder else {}))
    except TypeError as error:
        raise InputError(f"memory {name} does not take these options: {error}") from None

    methods = [getattr(cls, method, None) for method in (*_METHODS, "close")]
    may_block = not any(map(inspect.iscoroutinefunction, methods))

    def make(services: MemoryServices) -> _Adapter:
        if not wants_folder:
            return _Adapter(partial(cls, **options), may_block)
        services.folder.mkdir(parents=True)
        return _Adapter(partial(cls, **options | {"folder": services.folder}), may_block)

    return make


class _Adapter:
    """The methods may be plain or async, and may return records or bare texts.

    A class with only plain ones lives in a thread of its own, from its constructor on.
    """

    def __init__(self, construct: Callable[[], Any], may_block: bool) -> None:
        self._construct, self._inner = construct, None
        self._thread = Worker() if may_block else None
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
        def call() -> Any:
            if self._inner is None:
                self._inner = self._construct()
            result = getattr(self._inner, method)(*arguments)
            return list(result) if isinstance(result, Iterator) else result  # it may be lazy

        result = await self._thread.run(call) if self._thread else call()
        return await result if inspect.isawaitable(result) else result

    def _records(self, items: Any) -> list[Record]:
        if items is None or isinstance(items, str | dict):
            raise TypeError(f"expected a list of records or texts; got {type(items).__name__}")
        return [self._record(item) for item in items]

    def _record(self, item: object) -> Record:
        if isinstance(item, str):
            return self._written.get(item) or Record(NO_ORIGIN, NO_TURN, "note", item)
        if not isinstance(item, Record) or not isinstance(item.content, str):
            raise TypeError(f"expected a record or a text; got {item!r}")
        return item
