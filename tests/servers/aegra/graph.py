"""A graph that keeps all that its user wrote in the server's store."""

import json
import time

from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(model="m", max_retries=0)


async def answer(state, config):
    store, thread = get_store(), config["configurable"]["thread_id"]
    place = ("memories", config["configurable"]["user_id"])
    items = sorted(await store.asearch(place, limit=1000), key=lambda item: item.key)
    earlier = [item.value["text"] for item in items if item.value["thread"] != thread]
    reply = await model.ainvoke([("system", f"Earlier: {json.dumps(earlier)}"), *state["messages"]])
    note = {"thread": thread, "text": state["messages"][-1].text}
    await store.aput(place, str(time.time_ns()), note)
    return {"messages": [reply]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
