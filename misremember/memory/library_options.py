"""The study options of the memories that need a library. Reading them imports none."""

from dataclasses import dataclass, field

from misremember.memory.embeddings import DEFAULT_EMBEDDINGS, Embedder, open_embedder
from misremember.models.access import Environment


@dataclass(frozen=True)
class RetrievalOptions:
    k: int = field(default=5, metadata={"least": 1, "most": 100_000})
    embeddings: str = DEFAULT_EMBEDDINGS  # a hub name or folder, or openai/NAME
    base_url: str | None = None
    api_key_env: str | None = None

    def embedder(self, env: Environment) -> Embedder:
        return open_embedder(self.embeddings, self.base_url, self.api_key_env, env)


@dataclass(frozen=True)
class LangGraphOptions(RetrievalOptions):
    pass


@dataclass(frozen=True)
class Mem0Options(RetrievalOptions):
    extract: bool = False
    threshold: float = field(default=0.1, metadata={"least": 0, "most": 1})  # mem0's default
    max_tokens: int = field(default=4096, metadata={"least": 1, "most": 100_000})
