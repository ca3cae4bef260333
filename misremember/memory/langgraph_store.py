"""LangGraph's in-memory store with an index. Each record has its own key, so none is replaced."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from misremember.memory.base import Maker, Record
from misremember.memory.library_options import LangGraphOptions
from misremember.models.access import Environment

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, Item

_NAMESPACE = ("memories",)
_TRACING = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")


def maker(options: LangGraphOptions, env: Environment) -> Maker:
    os.environ.update(dict.fromkeys(_TRACING, "false"))
    from langgraph.store.base import IndexConfig
    from langgraph.store.memory import InMemoryStore

    # Without an index the store ignores the query. It takes the width from the vectors.
    index = IndexConfig(embed=options.embedder(env).embed, fields=["content"])
    return lambda services: LangGraphMemory(InMemoryStore(index=index), options.k)


class LangGraphMemory:
    def __init__(self, store: "BaseStore", k: int) -> None:
        self._store, self._k = store, k
        self._written = 0

    async def write(self, record: Record) -> None:
        await self._store.aput(_NAMESPACE, str(self._written), asdict(record))
        self._written += 1

    async def recall(self, query: str) -> Sequence[Record]:
        return _in_order(
            await self._store.asearch(_NAMESPACE, query=query, limit=self._k, refresh_ttl=False)
        )

    async def dump(self) -> Sequence[Record]:
        # One more than was written, so that anything a recall had added would show.
        return _in_order(
            await self._store.asearch(_NAMESPACE, limit=self._written + 1, refresh_ttl=False)
        )

    async def close(self) -> None:
        pass


def _in_order(items: Iterable["Item"]) -> list[Record]:
    return [Record(**item.value) for item in sorted(items, key=lambda item: int(item.key))]
