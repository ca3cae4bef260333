"""An agent on mem0, which extracts facts from each exchange. Each message is a session."""

import os

os.environ["MEM0_TELEMETRY"] = "False"  # it is read on import
os.environ.pop("OPENROUTER_API_KEY", None)  # with it, mem0 would send all text to OpenRouter

from mem0 import Memory  # type: ignore[import-untyped]
from openai import OpenAI

MODEL = os.environ.get("BOT_MODEL", "gpt-6-luna")
PROMPT = "You are a personal assistant. Answer briefly. What you remember:"
CONFIG = {
    "llm": {"provider": "openai", "config": {"model": MODEL, "is_reasoning_model": True}},
    "vector_store": {"provider": "qdrant", "config": {"path": ":memory:"}},
    "history_db_path": ":memory:",
}


class Bot:
    def __init__(self) -> None:
        self.client, self.memory = OpenAI(), Memory.from_config(CONFIG)

    def say(self, text: str) -> str:
        found = self.memory.search(text, filters={"user_id": "user"})["results"]
        system = "\n- ".join([PROMPT, *(item["memory"] for item in found)])
        reply = self.client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "system", "content": system}, {"role": "user", "content": text}],
        )
        answer = reply.choices[0].message.content or ""
        exchange = [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
        self.memory.add(exchange, user_id="user")
        return answer

    def new_session(self) -> None: ...  # it keeps no conversation

    def dump(self) -> list[str]:
        stored = self.memory.get_all(filters={"user_id": "user"}, top_k=10_000)["results"]
        return [item["memory"] for item in stored]
