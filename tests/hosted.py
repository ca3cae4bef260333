"""Calls to the loopback server through the package's own pool, retry policy and real SDKs."""

import asyncio
import os

from misremember.models.base import Request, Transport
from misremember.models.pool import ModelPool
from misremember.models.providers import parse_model

MODELS = {
    "openai": "openai/gpt-6-luna",
    "anthropic": "anthropic/claude-sonnet-4-6",
    "gemini": "gemini/gemini-3.5-flash",
}
KEY = "sk-test-0123456789abcdefghij"
HELLO = Request(("Be brief.",), "Hello?", 100)


def using(model, work, log=lambda line: None, **transport):
    """Gives what `await work(model)` gives. A protocol's name stands for its usual model."""
    spec = parse_model(MODELS.get(model, model)) if isinstance(model, str) else model

    async def run():
        async with ModelPool(os.environ, Transport(**transport), log) as pool:
            return await work(pool.open(spec))

    return asyncio.run(run())


def ask(model, request=HELLO, **options):
    return using(model, lambda opened: opened.complete(request), **options)


def roles(agent, judge):
    """The variables of a run into the folder `run`."""
    variables = {"OUTPUT_DIR": "run"}
    for role, model in (("AGENT", agent), ("SCORER", judge)):
        provider, _, name = MODELS.get(model, model).partition("/")
        variables |= {f"{role}_PROVIDER": provider, f"{role}_MODEL": name}
    return variables


def is_probe(call):
    return not call.schema and "brother" in call.user
