"""mem0, embedded and in memory, with our embedder and the journalled model as its providers."""

import asyncio
import json
import logging
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, TypeVar

from misremember.agents.memory.base import COUNT, MemoryFactory
from misremember.agents.memory.embeddings import Embedder, quiet_import
from misremember.agents.memory.retrieval import Retrieval
from misremember.core.digest import Data
from misremember.core.errors import InputError, RunError, TrialError
from misremember.core.steps import Record
from misremember.models.base import Model, Request
from misremember.models.parsing import json_object
from misremember.models.providers import Environment

_PROVIDER = "misremember"
_EXTRACTION_TOKENS = 9_000  # mem0's own prompt is about 34,000 characters
_USER = {"user_id": "agent"}
# mem0 puts today's date in its prompt, and a stored reply is reused only for the same request.
_DATES = re.compile(r"## Observation Date\n[\d-]+\n\n## Current Date\n[\d-]+(?=\n\n# Output:\Z)")
_FIXED_DATES = "## Observation Date\n2026-01-01\n\n## Current Date\n2026-01-01"
T = TypeVar("T")


@dataclass(frozen=True)
class Mem0(Retrieval):
    extract: bool = False
    threshold: float = field(default=0.1, metadata={"least": 0, "most": 1})  # mem0's default
    max_tokens: int = field(default=4096, metadata=COUNT)

    extra: ClassVar[str] = "mem0"
    task: ClassVar[str] = "mem0's extraction"

    def open(self, env: Environment) -> MemoryFactory:
        if not find_spec("mem0"):
            raise ImportError(name="mem0ai")
        embedder = self.embedder(env)
        _import_mem0()
        return lambda services: Mem0Memory(self, embedder, services.model)

    def read(self, reply: str) -> object:
        return _extracted(reply)

    def tokens_to_write(self, written: int, recalled_tokens: int) -> int:
        return _EXTRACTION_TOKENS if self.extract else 0


def _import_mem0() -> None:
    if find_spec("spacy") and not find_spec("en_core_web_sm"):
        raise InputError(
            "spaCy is installed without its model, which mem0 would install in mid-run; "
            "first run: python -m spacy download en_core_web_sm"
        )
    try:
        # The import writes a config.json, and the run folder does not exist yet.
        cache = quiet_import("huggingface_hub").cached_assets_path("misremember", "mem0")
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(cache))
        os.environ.setdefault("FASTEMBED_CACHE_PATH", str(cache / "fastembed"))
        factory = import_module("mem0.utils.factory")
    except OSError as error:
        raise InputError(f"mem0 needs a model cache that it can write to: {error}") from None
    if import_module("mem0.memory.telemetry").MEM0_TELEMETRY:
        raise InputError("mem0 was already imported with telemetry on; set MEM0_TELEMETRY=False")
    # Otherwise each trial prints which of mem0's optional packages are missing.
    logging.getLogger("mem0").addHandler(logging.NullHandler())
    # No client of mem0's is ever built, so no variable can send a call elsewhere.
    factory.LlmFactory.register_provider(_PROVIDER, f"{__name__}._Unset")
    factory.EmbedderFactory.provider_to_class[_PROVIDER] = f"{__name__}._Unset"


@dataclass
class _Unset:
    """What mem0's factories build, until the trial's own providers take its place."""

    config: object


class _Bridge:
    """Runs the blocking library in a thread of its own, from which it can call back into the loop.

    Each trial has one: in a shared pool, threads that wait for a model would starve the rest.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "memory")
        self._calls: set[asyncio.Task[Any]] = set()
        self._failure: Exception | None = None

    async def run(self, work: Callable[[], T]) -> T:
        """A failed call back is raised here, even if the library swallowed or wrapped it."""
        self._loop = asyncio.get_running_loop()
        try:
            result = await self._loop.run_in_executor(self._thread, work)
        except asyncio.CancelledError:
            self._failure = RunError("the trial was interrupted")
            for call in self._calls:
                call.cancel()
            raise
        except Exception as error:
            raise self._failure or error from None
        if self._failure:
            raise self._failure
        return result

    def wait_for(self, call: Callable[[], Awaitable[T]]) -> T:
        """For the library's thread. After one failure, no further call is made."""
        return asyncio.run_coroutine_threadsafe(self._noted(call), self._loop).result()

    async def close(self, last: Callable[[], object]) -> None:
        """Waits for the thread, which must not outlive the loop that it calls."""
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, last)
        finally:
            self._thread.shutdown(wait=False)

    async def _noted(self, call: Callable[[], Awaitable[T]]) -> T:
        if self._failure:
            raise self._failure
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        try:
            return await call()
        except Exception as error:
            self._failure = error
            raise
        finally:
            self._calls.discard(task)


class Mem0Memory:
    def __init__(self, options: Mem0, embedder: Embedder, model: Model) -> None:
        self._options, self._embedder, self._model = options, embedder, model
        self._bridge = _Bridge()
        self._mem0: Any = None  # opened by the first write, which tells the vectors' width
        self._origins: dict[str, tuple[int, Record]] = {}  # by mem0's random id

    async def write(self, record: Record) -> None:
        if self._mem0 is None:
            (vector,) = await self._embedder.embed([record.content])
            self._mem0 = await self._bridge.run(lambda: self._opened(len(vector)))
        added = await self._bridge.run(
            lambda: self._mem0.add(record.content, infer=self._options.extract, **_USER)
        )
        for item in added["results"]:
            self._origins[item["id"]] = (len(self._origins), record)

    async def recall(self, query: str) -> Sequence[Record]:
        k, threshold = self._options.k, self._options.threshold
        return await self._read("search", query=query, top_k=k, threshold=threshold)

    async def dump(self) -> Sequence[Record]:
        # mem0 stops at 20 unless told. One more than it added, so that a stray entry would show.
        return await self._read("get_all", top_k=len(self._origins) + 1)

    async def close(self) -> None:
        await self._bridge.close(self._shut)

    async def _read(self, method: str, **arguments: object) -> list[Record]:
        if self._mem0 is None:
            return []
        read = getattr(self._mem0, method)
        found = await self._bridge.run(lambda: read(filters=dict(_USER), **arguments))
        items = sorted(found["results"], key=lambda item: self._origins[item["id"]][0])
        return [replace(self._origins[item["id"]][1], content=item["memory"]) for item in items]

    def _opened(self, width: int) -> Any:
        store = {"path": ":memory:", "embedding_model_dims": width}
        mem0 = import_module("mem0").Memory.from_config(
            {
                "llm": {"provider": _PROVIDER},
                "embedder": {"provider": _PROVIDER},
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": ":memory:",
            }
        )
        # Equal for unit vectors. Qdrant's cosine rescales the stored ones in place at each search,
        # so a probe could move their last digit, and with it a later tie.
        mem0.vector_store.delete_col()
        mem0.vector_store.create_col(
            width, False, import_module("qdrant_client.models").Distance.DOT
        )
        mem0.embedding_model = _Embeddings(self._bridge, self._embedder)
        mem0.llm = _Extractor(self._bridge, self._model, self._options.max_tokens)
        # mem0 orders earlier messages by the clock, which can tie or step back.
        earlier: list[Data] = []
        mem0.db.save_messages = lambda messages, scope: earlier.extend(messages)
        mem0.db.get_last_messages = lambda scope, limit: earlier[-limit:]
        return mem0

    def _shut(self) -> None:
        if self._mem0 is not None:
            self._mem0.vector_store.client.close()
            self._mem0.close()


@dataclass
class _Embeddings:
    bridge: _Bridge
    embedder: Embedder

    def embed(self, text: str, memory_action: str = "") -> list[float]:
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: list[str], memory_action: str = "") -> list[list[float]]:
        return self.bridge.wait_for(lambda: self.embedder.embed(texts))


@dataclass
class _Extractor:
    bridge: _Bridge
    model: Model
    max_tokens: int

    def generate_response(self, messages: list[Data], **_: object) -> str:
        system, user = (message["content"] for message in messages)
        text = self.bridge.wait_for(lambda: self._complete(system, user))
        return json.dumps({"memory": _extracted(text)})

    async def _complete(self, system: str, user: str) -> str:
        user, dated = _DATES.subn(_FIXED_DATES, user)
        if not dated:
            raise TrialError(
                "this mem0 words its prompt in a new way, so its trials could not be resumed; "
                "install mem0ai==2.2.1"
            )
        request = Request((system,), user, self.max_tokens, json_mode=True)
        return (await self.model.complete(request)).text


def _extracted(text: str) -> list[Data]:
    """mem0 would store nothing for a reply that it cannot read, as if it held no fact."""
    if re.fullmatch(r"(?:```(?:json)?)?\s*\[\s*]\s*(?:```)?", text.strip()):
        return []
    body = json_object(text)
    if body == {"facts": []}:  # as earlier releases of mem0 asked for it
        return []
    facts = body.get("memory")
    if not (isinstance(facts, list) and all(map(_is_a_fact, facts))):
        raise ValueError('expected "memory", with a list of facts that each have a "text"')
    return facts


def _is_a_fact(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("text"), str)
