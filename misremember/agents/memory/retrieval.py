"""Memories that recall the k records nearest to the question: our own, and LangGraph's store."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from misremember.agents.memory.base import COUNT, MemoryFactory, MemorySystem
from misremember.agents.memory.builtin import FullMemory
from misremember.agents.memory.embeddings import DEFAULT_EMBEDDINGS, Embedder, open_embedder
from misremember.core.steps import Record
from misremember.models.providers import Environment

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, Item
_NAMESPACE = ("memories",)
_TRACING = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")


@dataclass(frozen=True)
class Retrieval(MemorySystem):
    k: int = field(default=5, metadata=COUNT)
    embeddings: str = DEFAULT_EMBEDDINGS  # a hub name or folder, or openai/NAME
    base_url: str | None = None
    api_key_env: str | None = None

    extra: ClassVar[str] = "embeddings"

    def embedder(self, env: Environment) -> Embedder:
        return open_embedder(self.embeddings, self.base_url, self.api_key_env, env)

    def open(self, env: Environment) -> MemoryFactory:
        embedder = self.embedder(env)
        return lambda services: RetrievalMemory(embedder, self.k)

    def most_recalled(self) -> int:
        return self.k


@dataclass(frozen=True)
class LangGraph(Retrieval):
    extra: ClassVar[str] = "langgraph"

    def open(self, env: Environment) -> MemoryFactory:
        os.environ.update(dict.fromkeys(_TRACING, "false"))
        from langgraph.store.base import IndexConfig
        from langgraph.store.memory import InMemoryStore

        # Without an index the store ignores the query. It takes the width from the vectors.
        index = IndexConfig(embed=self.embedder(env).embed, fields=["content"])
        return lambda services: LangGraphMemory(InMemoryStore(index=index), self.k)


class RetrievalMemory(FullMemory):
    def __init__(self, embedder: Embedder, k: int) -> None:
        super().__init__()
        self._embedder, self._k = embedder, k
        self._vectors: list[NDArray[np.float64]] = []

    async def write(self, record: Record) -> None:
        self._vectors.append(await self._vector(record.content))
        self._records.append(record)

    async def recall(self, query: str) -> Sequence[Record]:
        if not self._records:
            return ()
        # Row by row, so that equal texts tie exactly; the earlier record then wins.
        scores = (np.stack(self._vectors) * await self._vector(query)).sum(axis=1)
        nearest = np.argsort(-scores, kind="stable")[: self._k]
        return [self._records[place] for place in sorted(nearest.tolist())]

    async def _vector(self, text: str) -> NDArray[np.float64]:
        return np.array((await self._embedder.embed([text]))[0])


class LangGraphMemory:
    """Each record has its own key in the store, so none is replaced."""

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
