"""A sentence encoder in ONNX form, mean-pooled, on the CPU."""

import asyncio
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from misremember.errors import InputError
from misremember.escape import one_line

# Not the quantised model: its scores depend on the batch, and it reorders near ties.
_FILES = ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json")
_MOST_TOKENS = 512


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
                f"folder with {', '.join(_FILES)} ({one_line(str(error))[:200]})"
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
