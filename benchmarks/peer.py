"""The peer: a trace's calls as an Inspect AI task, with probes answered and judged concurrently.

Usage: peer.py SCRIPT TRACES IN_FLIGHT, by a Python that has inspect-ai and openai.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    ResponseSchema,
    get_model,
)
from inspect_ai.solver import Generate, TaskState, solver


async def call(body: dict[str, Any]) -> str:
    system, user = (message["content"] for message in body["messages"])
    text = system if isinstance(system, str) else "".join(part["text"] for part in system)
    config = GenerateConfig(max_tokens=body["max_completion_tokens"])
    if wanted := body.get("response_format", {}).get("json_schema"):
        config.response_schema = ResponseSchema(
            name=wanted["name"], json_schema=wanted["schema"], strict=True
        )
    messages = [ChatMessageSystem(content=text), ChatMessageUser(content=user)]
    return str((await get_model().generate(messages, config=config)).completion)


def main(script: dict[str, Any], traces: int, in_flight: int) -> int:
    async def probe(step: dict[str, Any]) -> None:
        await call(step["agent"])
        await call(step["judge"])

    async def trace(state: TaskState, generate: Generate) -> TaskState:
        async with asyncio.TaskGroup() as beside:
            for step in script["steps"]:
                if "judge" in step:
                    beside.create_task(probe(step))
                else:
                    await call(step["agent"])
        return state

    samples = [Sample(input="trace", id=number + 1) for number in range(traces)]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(samples, solver=solver(name="trace")(lambda: trace)()),
        model=f"openai/{script['model']}",
        model_args={"responses_api": False},
        max_connections=in_flight,
        max_samples=in_flight,
        display="none",
    )
    if log.status != "success":
        print(log.error.message if log.error else log.status, file=sys.stderr)
    return int(log.status != "success")


if __name__ == "__main__":
    sys.exit(main(json.loads(Path(sys.argv[1]).read_bytes()), *map(int, sys.argv[2:])))
