"""An agent on the A2A SDK. It answers with a message, an artifact and a status, in turn."""

import json
from collections import defaultdict
from itertools import cycle

from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from openai import AsyncOpenAI
from starlette.applications import Starlette

client, ways = AsyncOpenAI(max_retries=0), cycle(["message", "artifact", "status"])
users = defaultdict(lambda: defaultdict(list))  # by user and context, the messages


async def reply_to(context):
    sessions, earlier = users[context.message.metadata["user_id"]], []
    for name, messages in sessions.items():
        if name != context.context_id:
            earlier += [said["content"] for said in messages if said["role"] == "user"]
    session = sessions[context.context_id]
    session.append({"role": "user", "content": context.get_user_input()})
    system = {"role": "system", "content": f"Earlier: {json.dumps(earlier)}"}
    done = await client.chat.completions.create(model="m", messages=[system, *session])
    session.append({"role": "assistant", "content": done.choices[0].message.content})
    return session[-1]["content"]


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        if (way := next(ways)) == "message":
            reply = new_text_message(await reply_to(context), context_id=context.context_id)
            await event_queue.enqueue_event(reply)
            return
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        parts = [new_text_part(await reply_to(context))]
        if way == "artifact":
            for start in range(0, len(parts[0].text), 4):  # as from a model that streams
                chunk = [new_text_part(parts[0].text[start : start + 4])]
                await updater.add_artifact(chunk, artifact_id="reply", append=start > 0)
        await updater.complete(updater.new_agent_message(parts) if way == "status" else None)

    async def cancel(self, context, event_queue):
        raise NotImplementedError


handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), AgentCard(name="notes"))
app = Starlette(routes=create_jsonrpc_routes(handler, "/"))
