"""An agent of the OpenAI Agents SDK that saves notes with a tool, and shows its tool calls."""

import os

import agents
from openai import AsyncOpenAI

import misremember

PROMPT = "You are a personal assistant. Save what the user asks you to remember. Your notes:"
agents.set_tracing_disabled(True)


class Bot:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.history: list[agents.TResponseInputItem] = []

    async def say(self, text: str) -> misremember.Answer:
        calls = []

        @agents.function_tool
        def save_note(note: str) -> str:
            """Save a fact for later sessions."""
            self.notes.append(note)
            calls.append({"name": "save_note", "arguments": {"note": note}})
            return "Saved."

        async with AsyncOpenAI() as client:
            name = os.environ.get("BOT_MODEL", "gpt-6-luna")
            model = agents.OpenAIChatCompletionsModel(name, client)
            prompt = "\n- ".join([PROMPT, *self.notes])
            bot = agents.Agent("bot", instructions=prompt, model=model, tools=[save_note])
            run = await agents.Runner.run(bot, [*self.history, {"role": "user", "content": text}])
        self.history = run.to_input_list()
        return misremember.Answer(run.final_output, tool_calls=calls)

    def new_session(self) -> None:
        self.history = []
