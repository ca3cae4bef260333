"""LangGraph with LangMem, after its background quick start.

A memory manager reads each exchange and updates the store. The quick start only writes memories, so
we add what its sibling does: those nearest to a message are put in the prompt.
"""

import os

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.store.memory import InMemoryStore
from langmem import create_memory_store_manager

PLACE = ("memories",)
PROMPT = "You are a personal assistant. Answer briefly. What you remember:"
model = ChatOpenAI(model=os.environ["BOT_MODEL"])
embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)


class Bot:
    def __init__(self) -> None:
        self.store = InMemoryStore(index={"dims": 1536, "embed": embeddings})
        self.manager = create_memory_store_manager(model, namespace=PLACE, store=self.store)
        self.session: list[AnyMessage] = []

    def say(self, text: str) -> str:
        found = [str(item.value["content"]) for item in self.store.search(PLACE, query=text)]
        asked = HumanMessage(text)
        reply = model.invoke([SystemMessage("\n- ".join([PROMPT, *found])), *self.session, asked])
        self.manager.invoke({"messages": [asked, reply]})
        self.session += [asked, reply]
        return str(reply.text)

    def new_session(self) -> None:
        self.session = []

    def dump(self) -> list[str]:
        return [str(item.value["content"]) for item in self.store.search(PLACE, limit=10_000)]
