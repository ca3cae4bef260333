"""Google ADK with its InMemoryMemoryService, after its guide to memory.

Each session is added to the memory, and the events that share most words with a message are put in
the prompt.
"""

import os
from uuid import uuid4

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.preload_memory_tool import PreloadMemoryTool
from google.genai.types import Content, Part


async def remember(callback_context: CallbackContext) -> None:
    await callback_context.add_session_to_memory()


agent = LlmAgent(
    name="assistant",
    model=LiteLlm(model=f"openai/{os.environ['BOT_MODEL']}"),
    instruction="You are a personal assistant. Answer briefly.",
    tools=[PreloadMemoryTool()],
    after_agent_callback=remember,
)
runner = InMemoryRunner(agent)  # one for all users, who are kept apart by their ids
sessions = runner.session_service


class Bot:
    def __init__(self) -> None:
        self.user, self.session = uuid4().hex, ""

    async def say(self, text: str) -> str:
        if not self.session:
            opened = await sessions.create_session(app_name=runner.app_name, user_id=self.user)
            self.session = opened.id
        message, reply = Content(role="user", parts=[Part(text=text)]), ""
        events = runner.run_async(user_id=self.user, session_id=self.session, new_message=message)
        async for event in events:
            if event.is_final_response() and event.content and event.content.parts:
                reply = event.content.parts[0].text or ""
        return reply

    def new_session(self) -> None:
        self.session = ""
