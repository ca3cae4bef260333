"""A user's own memory class, named module:Class: loading it, and checking that it behaves."""

import importlib
import inspect
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misremember.agents.memory.base import Memory, MemoryFactory, MemoryServices, MemorySystem
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.steps import NO_ORIGIN, Record
from misremember.models.base import Model
from misremember.models.providers import Environment

_METHODS = ("write", "recall", "dump")
_QUESTIONS = ("Where is the spare key?", "What colour is the boat?")
_TEXTS = (
    "The spare key is under the blue flowerpot.",
    "The spare key is behind the shed door.",
    *(f"Boat number {number} is painted green." for number in range(24)),
)


@dataclass(frozen=True)
class CustomSystem(MemorySystem):
    name: str
    options: Data
    beside: Path

    def open(self, env: Environment) -> MemoryFactory:
        return _factory(_imported(self.name, self.beside), self.options)


def _imported(name: str, beside: Path) -> Any:
    """This runs the user's code. The module is looked for beside the study, then here."""
    module, _, attribute = name.partition(":")
    sys.path[:0] = [str(p) for p in (beside.resolve(), Path.cwd()) if str(p) not in sys.path]
    importlib.invalidate_caches()
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"memory {name} cannot be loaded: {error!r}") from None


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

    def make(services: MemoryServices) -> _Adapter:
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


async def broken_promises(make: MemoryFactory, model: Model, folder: Path) -> list[str]:
    problems = []
    try:
        async with AsyncExitStack() as stack:
            async for problem in _problems(make, model, folder, stack):
                problems.append(problem)
    except Exception as error:  # whatever the class under test raises is a finding
        problems.append(f"it raised {error!r}")
    return list(dict.fromkeys(problems))


async def _problems(
    make: MemoryFactory, model: Model, folder: Path, stack: AsyncExitStack
) -> AsyncIterator[str]:
    """Two instances get the same writes, and only one is asked questions in between."""
    probed, twin = (make(MemoryServices(model, folder / name)) for name in ("probed", "twin"))
    stack.push_async_callback(probed.close)
    stack.push_async_callback(twin.close)
    if await probed.dump():
        yield "a new instance is not empty"
    for number, text in enumerate(_TEXTS):
        record = Record(number, number, "fact", text, "the user")
        untouched = list(await twin.dump())
        await probed.write(record)
        if list(await twin.dump()) != untouched:
            yield "a write to one instance reached another, so trials would not be isolated"
        await twin.write(record)
        if number == 0 and not await probed.dump():
            yield "dump is empty after a write"
        for question in _QUESTIONS if number % 5 == 0 else ():
            before = list(await probed.dump())
            await probed.recall(question)
            if list(await probed.dump()) != before:
                yield "recall changed what dump returns, so probes would leave a trace"
    answers = await _answers(probed)
    if not any(answers):
        yield "recall returned nothing"
    if answers != await _answers(twin):
        yield "recall differs from that of a twin that was never asked, so probes leave a trace"


async def _answers(memory: Memory) -> list[list[Record]]:
    return [list(await memory.recall(question)) for question in _QUESTIONS]
