"""`hunt` finds two known bugs of real libraries. The model is scripted, and never errs."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest
from bots import serving
from remembering import Careful
from test_servers import ENV, START, Model, text_of

import misremember

pytestmark = pytest.mark.usefixtures("heard")
# With HUNT_MESSAGES=2000, these run at the default settings.
MESSAGES = int(os.environ.get("HUNT_MESSAGES", 700))


def on_langgraph(url, **search):
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.store.memory import InMemoryStore

    model, store = ChatOpenAI(model="m", base_url=url, api_key="none"), InMemoryStore()

    def reply(state, config):
        place = ("memories", config["configurable"]["user_id"])
        earlier = [item.value["text"] for item in store.search(place, **search)]
        store.put(place, str(uuid4()), {"text": state["messages"][-1].text})
        system = SystemMessage(f"Earlier: {json.dumps(earlier)}")
        return {"messages": [model.invoke([system, *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(store=store)

    def say(text, user_id, session_id):
        said = {"messages": [HumanMessage(text)]}
        return graph.invoke(said, {"configurable": {"user_id": user_id}})["messages"][-1].text

    return say


@pytest.mark.slow
def test_langgraphs_store_ignores_an_eleventh_memory():
    with serving(Model()) as url:
        bug = misremember.hunt(on_langgraph(url), max_messages=MESSAGES).bugs[0]
        assert "10 messages about something else" in bug["shows"] and bug["missed"] == bug["plays"]
        assert not misremember.check(on_langgraph(url), conversation=bug["file"])
        assert misremember.check(on_langgraph(url, limit=1000), conversation=bug["file"])


class GraphModel(Model):
    """It reads the graph, deletes what must go, and then saves each new fact with its own call."""

    calls_at_once = 100

    def message(self, messages):
        turn = messages[max(n for n, said in enumerate(messages) if said["role"] == "user") :]
        results = [text_of(said) for said in turn if said["role"] == "tool"]
        if not results:
            return self.calling([("read_graph", {})])
        graph = json.loads(results[0])
        graph = json.loads(graph["text"]) if "text" in graph else graph
        held = {entity["name"]: entity["observations"][0] for entity in graph["entities"]}
        agent = Careful()
        agent.notes = dict(held)
        reply = agent.hear(text_of(turn[0]))
        gone = [name for name, value in held.items() if agent.notes.get(name) != value]
        if gone and len(results) == 1:
            return self.calling([("delete_entities", {"entityNames": gone})])
        calls = []
        for name, value in agent.notes.items():
            if held.get(name) != value:
                entity = {"name": name, "entityType": "fact", "observations": [value]}
                calls.append(("create_entities", {"entities": [entity]}))
        left = calls[len(results) - 1 - bool(gone) :][: self.calls_at_once]
        return self.calling(left) if left else {"content": reply}

    def calling(self, calls):
        made = []
        for name, arguments in calls:
            function = {"name": name, "arguments": json.dumps(arguments)}
            made.append({"id": str(uuid4()), "type": "function", "function": function})
        return {"content": "", "tool_calls": made}


def on_mcp(url, place):
    import agents
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    script = f"{place}/node_modules/@modelcontextprotocol/server-memory/dist/index.js"

    class Bot:
        def __init__(self):
            self.agent, self.is_over = asyncio.Future(), asyncio.Event()
            self.task = asyncio.create_task(self.serve())

        async def serve(self):
            """The task that starts a server must also end it."""
            env = {"MEMORY_FILE_PATH": str(Path(f"{uuid4()}.jsonl").resolve())}
            command = {"command": f"{place}/conda/bin/node", "args": [script], "env": env}
            memory = MCPServerStdio(
                command, cache_tools_list=True, client_session_timeout_seconds=60
            )
            async with memory, AsyncOpenAI(base_url=url, api_key="none") as client:
                model = agents.OpenAIChatCompletionsModel("m", client)
                self.agent.set_result(agents.Agent("bot", model=model, mcp_servers=[memory]))
                await self.is_over.wait()

        async def say(self, text):
            return (await agents.Runner.run(await self.agent, text, max_turns=40)).final_output

        def new_session(self):
            pass

        async def close(self):
            self.is_over.set()
            await self.task

    return Bot


@pytest.mark.servers
def test_the_mcp_memory_server_loses_a_parallel_write():
    place, model = (
        subprocess.check_output([*START, "mcp"], env=ENV, text=True).strip(),
        GraphModel(),
    )
    with serving(model) as url:
        bug = misremember.hunt(on_mcp(url, place), max_messages=MESSAGES).bugs[0]
        assert bug["turns"] == 2 and "several facts in one message" in bug["shows"]
        # The race is chance, and the file's own number of plays would miss it now and then.
        file = Path(bug["file"])
        file.write_text("plays = 30\n" + re.sub(r"(?m)^plays = .*\n", "", file.read_text()))
        assert not misremember.check(on_mcp(url, place), conversation=bug["file"])
        model.calls_at_once = 1
        assert misremember.check(on_mcp(url, place), conversation=bug["file"])
