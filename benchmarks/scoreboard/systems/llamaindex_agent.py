"""LlamaIndex's Memory with a block that extracts facts, after its example of long-term memory.

As there, the recent messages get only 600 tokens, so that older ones are turned into facts. With
the default of 21,000, a check would never reach the block, and this would be the plain agent.
"""

import os

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import FactExtractionMemoryBlock, Memory
from llama_index.llms.openai_like import OpenAILike


class Bot:
    def __init__(self) -> None:
        llm = OpenAILike(
            model=os.environ["BOT_MODEL"],
            api_base=os.environ.get("OPENAI_BASE_URL"),
            is_chat_model=True,
            is_function_calling_model=True,
            timeout=float(os.environ["REQUEST_TIMEOUT"]),
        )
        self.facts = FactExtractionMemoryBlock(llm=llm, max_facts=50)
        self.memory = Memory.from_defaults(
            token_limit=30_000,
            chat_history_token_ratio=0.02,
            token_flush_size=500,
            memory_blocks=[self.facts],
        )
        prompt = "You are a personal assistant. Answer briefly."
        self.agent = FunctionAgent(llm=llm, tools=[], system_prompt=prompt, streaming=False)

    async def say(self, text: str) -> str:
        return str(await self.agent.run(text, memory=self.memory))

    def new_session(self) -> None: ...  # one Memory lasts for all of a user's runs

    async def dump(self) -> list[str]:
        return [str(message.content) for message in await self.memory.aget()]
