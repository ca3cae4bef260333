"""Texts as unit vectors, from a local ONNX model or an OpenAI-compatible endpoint."""

import asyncio
import json
import os
from array import array
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from math import hypot, isfinite
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from misremember.core.errors import InputError, TrialError
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.models.providers import Environment

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
_BATCH = 32
_CACHED_NUMBERS = 8_000_000  # 64 MB, or about 20,000 MiniLM vectors
Compute = Callable[[Sequence[str]], Awaitable[list[list[float]]]]
# Not the quantised model: its scores depend on the batch, and it reorders near ties.
_FILES = ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json")
_MOST_TOKENS = 512


class Embedder:
    """Trials share one. It holds nothing that needs closing."""

    def __init__(self, name: str, compute: Compute) -> None:
        self.name, self._compute = name, compute
        self._cache: OrderedDict[str, array[float]] = OrderedDict()
        self._width = 0
        self._locks: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        # Trials write the same background side by side. One computes, and the rest wait for it.
        key = (asyncio.get_running_loop(), *texts)  # a lock serves one loop only
        async with self._locks.setdefault(key, asyncio.Lock()):
            return await self._embedded(texts)

    async def _embedded(self, texts: Sequence[str]) -> list[list[float]]:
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
            raise TrialError(f"{self.name} gave an embedding that is empty, zero or not finite")
        self._width = self._width or len(vector)
        if len(vector) != self._width:
            lengths = f"{self._width}, then {len(vector)} long"
            raise TrialError(f"{self.name} gave embeddings of {lengths}")
        return array("d", (number / length for number in vector))


def open_embedder(
    name: str, base_url: str | None, api_key_env: str | None, env: Environment
) -> Embedder:
    """Raises ImportError without the `embeddings` extra, and InputError for a bad name or key."""
    if name.startswith("openai/"):
        from misremember.agents.memory.embeddings_api import Endpoint

        return Embedder(
            name, Endpoint(name.removeprefix("openai/"), base_url, api_key_env, env).compute
        )
    if base_url or api_key_env:
        raise InputError(f'base_url and api_key_env need embeddings = "openai/NAME"; got {name!r}')

    return Embedder(name, OnnxModel(name).compute)


def quiet_import(module: str) -> Any:
    """These libraries read their telemetry switches once, on import."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    return import_module(module)


class OnnxModel:
    def __init__(self, name: str) -> None:
        runtime, tokenizers, hub = map(
            quiet_import, ("onnxruntime", "tokenizers", "huggingface_hub")
        )
        runtime.disable_telemetry_events()  # Windows ignores the variable
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = 1  # the same sums whatever the number of cores
        try:
            model, tokenizer, config = (_fetched(hub, name, file) for file in _FILES)
            self._session = runtime.InferenceSession(model, settings, ["CPUExecutionProvider"])
            self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer)
            most = json.loads(Path(config).read_bytes()).get("model_max_length", _MOST_TOKENS)
        except Exception as error:  # the three libraries share no narrower class
            raise InputError(
                f"embeddings {name!r} cannot be loaded; expected openai/NAME, or a hub name or "
                f"folder with {', '.join(_FILES)} ({quoted(error, 200)})"
            ) from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._window = int(min(most, _MOST_TOKENS)) - self._tokenizer.num_special_tokens_to_add(
            False
        )
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        # Its own thread: callers that wait in a shared pool could otherwise fill that pool.
        self._thread = ThreadPoolExecutor(1, "embeddings")

    async def compute(self, texts: Sequence[str]) -> list[list[float]]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, lambda: [*map(self._vector, texts)])

    def _vector(self, text: str) -> list[float]:
        """One text a run, so no batch can change it. A long text is pooled over all its windows."""
        whole = self._tokenizer.encode(text, add_special_tokens=False)
        whole.truncate(self._window)
        first = self._tokenizer.post_process(whole)
        states = np.concatenate([self._states(part) for part in (first, *first.overflowing)])
        vector: list[float] = states.mean(axis=0, dtype=np.float64).tolist()
        return vector

    def _states(self, part: Any) -> Any:
        known = {
            "input_ids": part.ids,
            "attention_mask": part.attention_mask,
            "token_type_ids": part.type_ids,
        }
        feed = {name: np.array([known[name]], dtype=np.int64) for name in self._inputs}
        return self._session.run(None, feed)[0][0]


def _fetched(hub: Any, name: str, file: str) -> str:
    """The cached copy comes first, so that a resumed run does not meet a newer revision."""
    if Path(name).is_dir():
        return str(Path(name, file))
    cached = hub.try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else str(hub.hf_hub_download(name, file))
