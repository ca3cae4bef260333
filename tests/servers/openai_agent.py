"""An agent behind deepset's OpenAI-compatible router. The client holds each session."""

import json
from collections import defaultdict

from fastapi import FastAPI
from fastapi_openai_compat import create_chat_completion_router
from openai import OpenAI

client, wrote = OpenAI(max_retries=0), defaultdict(list)


def run_completion(model, messages, body):
    in_this_session = sum(said["role"] == "user" for said in messages) - 1
    mine = wrote[body["user"]]
    earlier = mine[: len(mine) - in_this_session]
    system = {"role": "system", "content": f"Earlier: {json.dumps(earlier)}"}
    chunks = client.chat.completions.create(model="m", messages=[system, *messages], stream=True)
    mine.append(messages[-1]["content"])
    pieces = (chunk.choices[0].delta.content or "" for chunk in chunks)
    return pieces if body.get("stream") else "".join(pieces)


app = FastAPI()
app.include_router(
    create_chat_completion_router(list_models=lambda: ["my-agent"], run_completion=run_completion)
)
