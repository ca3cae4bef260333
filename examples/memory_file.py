"""An agent whose memory is a MEMORY.md, which its model rewrites after each message."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from openai import OpenAI

ANSWER = "You are a personal assistant. Answer briefly. Your MEMORY.md:\n"
REWRITE = "Reply with only this MEMORY.md, updated with any lasting fact in the user's message:\n"


class Bot:
    def __init__(self) -> None:
        self.client, self.folder = OpenAI(), TemporaryDirectory()  # each user has their own file
        self.file = Path(self.folder.name, "MEMORY.md")
        self.file.write_text("# Memory\n", "utf-8")

    def say(self, text: str) -> str:
        memory = self.file.read_text("utf-8")
        self.file.write_text(self.ask(REWRITE + memory, text), "utf-8")
        return self.ask(ANSWER + memory, text)

    def ask(self, system: str, text: str) -> str:
        reply = self.client.chat.completions.create(
            model=os.environ.get("BOT_MODEL", "gpt-6-luna"),
            messages=[{"role": "system", "content": system}, {"role": "user", "content": text}],
        )
        return reply.choices[0].message.content or ""

    def new_session(self) -> None: ...  # it keeps no conversation

    def fork(self) -> "Bot":
        copy = Bot()
        copy.file.write_bytes(self.file.read_bytes())
        return copy

    def close(self) -> None:
        self.folder.cleanup()
