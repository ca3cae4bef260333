"""The mem0 example with a local embedding model, which needs sentence-transformers."""

from mem0_agent import CONFIG, Bot

CONFIG["embedder"] = {
    "provider": "huggingface",
    "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
}
CONFIG["vector_store"] = {
    "provider": "qdrant",
    "config": {"path": ":memory:", "embedding_model_dims": 384},
}

__all__ = ["Bot"]
