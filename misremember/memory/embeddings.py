"""Texts as unit vectors, from a local ONNX model or an OpenAI-compatible endpoint."""

from array import array
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from math import hypot, isfinite

from misremember.errors import InputError, RunError
from misremember.escape import well_formed
from misremember.models.access import Environment

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
_BATCH = 32
_CACHED_NUMBERS = 8_000_000  # 64 MB, or about 20,000 MiniLM vectors

Compute = Callable[[Sequence[str]], Awaitable[list[list[float]]]]


class Embedder:
    """Trials share one. It holds nothing that needs closing."""

    def __init__(self, name: str, compute: Compute) -> None:
        self.name, self._compute = name, compute
        self._cache: OrderedDict[str, array[float]] = OrderedDict()
        self._width = 0

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        found = {text: self._cache[text] for text in texts if text in self._cache}
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            # Endpoints refuse an empty text, and tokenizers a lone surrogate.
            vectors = await self._compute([well_formed(text) or " " for text in batch])
            found.update(zip(batch, map(self._unit, vectors), strict=True))
        for text, vector in found.items():
            self._cache[text] = vector
            self._cache.move_to_end(text)
        while len(self._cache) * self._width > _CACHED_NUMBERS:
            self._cache.popitem(last=False)
        return [found[text].tolist() for text in texts]

    def _unit(self, vector: list[float]) -> "array[float]":
        length = hypot(*vector)
        if not (length and isfinite(length)):
            raise RunError(f"{self.name} gave an embedding that is empty, zero or not finite")
        self._width = self._width or len(vector)
        if len(vector) != self._width:
            raise RunError(f"{self.name} gave embeddings of {self._width}, then {len(vector)} long")
        return array("d", (number / length for number in vector))


def open_embedder(
    name: str, base_url: str | None, api_key_env: str | None, env: Environment
) -> Embedder:
    """Raises ImportError without the `embeddings` extra, and InputError for a bad name or key."""
    if name.startswith("openai/"):
        from misremember.memory.embeddings_api import endpoint

        return Embedder(name, endpoint(name.removeprefix("openai/"), base_url, api_key_env, env))
    if base_url or api_key_env:
        raise InputError(f'base_url and api_key_env need embeddings = "openai/NAME"; got {name!r}')
    from misremember.memory.embeddings_onnx import OnnxModel

    return Embedder(name, OnnxModel(name).compute)
