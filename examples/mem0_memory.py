"""Your own mem0 configuration. Name it in a study as `memory = "mem0_memory:MyMem0"`."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from misremember import Record

os.environ["MEM0_TELEMETRY"] = "False"  # it is read on import
os.environ.pop("OPENROUTER_API_KEY", None)  # with it, mem0 would send all text to OpenRouter

from mem0 import Memory  # type: ignore[import-untyped]

CONFIG = {  # put yours here
    "llm": {"provider": "openai", "config": {"model": "gpt-6-luna", "is_reasoning_model": True}},
    "embedder": {"provider": "openai", "config": {"model": "text-embedding-3-small"}},
}
USER = {"user_id": "agent"}


class MyMem0:
    def __init__(self, folder: Path, k: int = 5) -> None:
        store = {"provider": "qdrant", "config": {"path": ":memory:"}}
        own = {"vector_store": store, "history_db_path": str(folder / "history.db")}
        self.mem0, self.k = Memory.from_config(CONFIG | own), k
        self.origins: dict[str, Record] = {}

    async def write(self, record: Record) -> None:
        added = await asyncio.to_thread(self.mem0.add, record.content, **USER)
        self.origins |= {item["id"]: record for item in added["results"]}

    async def recall(self, query: str) -> list[Record]:
        found = await asyncio.to_thread(self.mem0.search, query, filters=USER, top_k=self.k)
        return self.records(found)

    def dump(self) -> list[Record]:
        return self.records(self.mem0.get_all(filters=USER, top_k=100_000))  # the default is 20

    def close(self) -> None:
        self.mem0.close()

    def records(self, found: dict[str, Any]) -> list[Record]:
        records = [replace(self.origins[x["id"]], content=x["memory"]) for x in found["results"]]
        return sorted(records, key=lambda record: (record.id, record.content))
