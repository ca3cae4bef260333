"""The study options of the memories that need a library. Reading them imports none."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RetrievalOptions:
    k: int = field(default=5, metadata={"least": 1, "most": 100_000})
    embeddings: str = "Xenova/all-MiniLM-L6-v2"  # a hub name or folder, or openai/NAME
    base_url: str | None = None
    api_key_env: str | None = None


@dataclass(frozen=True)
class LangGraphOptions(RetrievalOptions):
    pass


@dataclass(frozen=True)
class Mem0Options(RetrievalOptions):
    extract: bool = False
