"""An ADK agent that keeps all that its user wrote in the user's state."""

import json

from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm


def instruction(context):
    earlier = []
    for session, text in context.state.get("user:wrote", []):
        if session != context.session.id:
            earlier.append(text)
    return f"Earlier: {json.dumps(earlier)}"


def keep(callback_context):
    wrote = [callback_context.session.id, callback_context.user_content.parts[0].text]
    callback_context.state["user:wrote"] = [*callback_context.state.get("user:wrote", []), wrote]


root_agent = Agent(
    name="notes", model=LiteLlm("openai/m"), instruction=instruction, after_agent_callback=keep
)
