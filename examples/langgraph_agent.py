"""A LangGraph agent that keeps all that the user says in a store, and reads it in each session."""

import os
from uuid import uuid4

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

PROMPT = "You are a personal assistant. Answer briefly. Earlier messages from the user, in order:"
model = ChatOpenAI(model=os.environ.get("BOT_MODEL", "gpt-6-luna"))


class Bot:
    def __init__(self) -> None:
        self.store = InMemoryStore()
        graph = StateGraph(MessagesState).add_node("reply", self.reply).add_edge(START, "reply")
        self.graph = graph.compile(InMemorySaver(), store=self.store)
        self.new_session()

    def reply(self, state: MessagesState) -> MessagesState:
        system = SystemMessage("\n- ".join([PROMPT, *self.dump()]))
        answer = model.invoke([system, *state["messages"]])
        self.store.put(("user",), str(uuid4()), {"text": state["messages"][-1].text})
        return {"messages": [answer]}

    def say(self, text: str) -> str:
        said: MessagesState = {"messages": [HumanMessage(text)]}
        state = self.graph.invoke(said, {"configurable": {"thread_id": self.thread}})
        return str(state["messages"][-1].text)

    def new_session(self) -> None:
        self.thread = str(uuid4())

    def dump(self) -> list[str]:
        return [item.value["text"] for item in self.store.search(("user",), limit=10_000)]
