"""The OpenAI Agents SDK with the MCP memory server.

The server's README leaves the prompt to its user. With the example that it gives, Granite only
pretends to call the tools, so ours names them.

MCP_MEMORY is the folder of the npm package @modelcontextprotocol/server-memory.
"""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import agents
from agents.mcp import MCPServerStdio, MCPServerStdioParams
from openai import AsyncOpenAI

PACKAGE = Path(os.environ["MCP_MEMORY"])
PROMPT = """You are a personal assistant. Answer briefly.

You have a long-term memory in a knowledge graph. Before you answer a question about the user, \
call read_graph. When the user tells you a fact, save it with create_entities."""
agents.set_tracing_disabled(True)


class Bot:
    def __init__(self) -> None:
        self.folder = TemporaryDirectory()
        self.file = Path(self.folder.name, "memory.jsonl")
        self.file.touch()
        self.session: list[agents.TResponseInputItem] = []
        self.agent: asyncio.Future[agents.Agent] = asyncio.Future()
        self.is_over = asyncio.Event()
        self.task = asyncio.create_task(self.serve())

    async def serve(self) -> None:
        """The task that starts an MCP server must also be the one that ends it."""
        command: MCPServerStdioParams = {
            "command": "node",
            "args": [str(PACKAGE / "dist/index.js")],
            "env": {"MEMORY_FILE_PATH": str(self.file)},
        }
        memory = MCPServerStdio(command, cache_tools_list=True, client_session_timeout_seconds=120)
        async with memory, AsyncOpenAI() as client:
            model = agents.OpenAIChatCompletionsModel(os.environ["BOT_MODEL"], client)
            self.agent.set_result(
                agents.Agent("bot", instructions=PROMPT, model=model, mcp_servers=[memory])
            )
            await self.is_over.wait()

    async def say(self, text: str) -> str:
        either: list[asyncio.Future[Any]] = [self.agent, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self.task.done():
            self.task.result()  # raises whatever kept the server from starting
        asked: agents.TResponseInputItem = {"role": "user", "content": text}
        run = await agents.Runner.run(self.agent.result(), [*self.session, asked])
        self.session = run.to_input_list()
        return str(run.final_output)

    def new_session(self) -> None:
        self.session = []

    def dump(self) -> list[str]:
        return self.file.read_text("utf-8").splitlines()

    async def close(self) -> None:
        self.is_over.set()
        await self.task
        self.folder.cleanup()
