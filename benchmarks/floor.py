"""The floor: a trace's calls on the bare async OpenAI SDK, with nothing built or recorded.

Usage: floor.py SCRIPT TRACES IN_FLIGHT. The requests come ready made, and the SDK is called in
its cheapest way: no type walk over the messages, and no response objects.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import openai


async def main(script: dict[str, Any], traces: int, in_flight: int) -> None:
    client = openai.AsyncOpenAI(max_retries=0)
    gate = asyncio.Semaphore(in_flight)
    queue = iter(range(traces))

    async def call(body: dict[str, Any]) -> str:
        async with gate:
            response = await client.chat.completions.with_raw_response.create(
                model=script["model"], messages=[], extra_body=body
            )
        return str(json.loads(response.http_response.content)["choices"][0]["message"]["content"])

    async def probe(step: dict[str, Any]) -> None:
        await call(step["agent"])
        await call(step["judge"])

    async def worker() -> None:
        for _ in queue:
            async with asyncio.TaskGroup() as beside:
                for step in script["steps"]:
                    if "judge" in step:
                        beside.create_task(probe(step))
                    else:
                        await call(step["agent"])

    async with client:
        await asyncio.gather(*(worker() for _ in range(in_flight)))


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes()), *map(int, sys.argv[2:])))
