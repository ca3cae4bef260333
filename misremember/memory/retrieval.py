"""The k records nearest to the question, by the cosine of their embeddings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from misremember.memory.base import Maker, Record
from misremember.memory.embeddings import Embedder
from misremember.memory.library_options import RetrievalOptions
from misremember.memory.logs import FullMemory
from misremember.models.access import Environment


def maker(options: RetrievalOptions, env: Environment) -> Maker:
    embedder = options.embedder(env)
    return lambda services: RetrievalMemory(embedder, options.k)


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
