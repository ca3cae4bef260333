"""Checks that a memory keeps the promises on which a measurement rests."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

from misremember.memory.base import Maker, Memory, Record, Services
from misremember.models.base import Model

_QUESTIONS = ("Where is the spare key?", "What colour is the boat?")
_TEXTS = (
    "The spare key is under the blue flowerpot.",
    "The spare key is behind the shed door.",
    *(f"Boat number {number} is painted green." for number in range(24)),
)


async def broken_promises(make: Maker, model: Model, folder: Path) -> list[str]:
    problems = []
    try:
        async with AsyncExitStack() as stack:
            async for problem in _problems(make, model, folder, stack):
                problems.append(problem)
    except Exception as error:  # whatever the class under test raises is a finding
        problems.append(f"it raised {error!r}")
    return list(dict.fromkeys(problems))


async def _problems(
    make: Maker, model: Model, folder: Path, stack: AsyncExitStack
) -> AsyncIterator[str]:
    """Two instances get the same writes, and only one is asked questions in between."""
    probed, twin = (make(Services(model, folder / name)) for name in ("probed", "twin"))
    stack.push_async_callback(probed.close)
    stack.push_async_callback(twin.close)
    if await probed.dump():
        yield "a new instance is not empty"
    for number, text in enumerate(_TEXTS):
        record = Record(number, number, "fact", text, "the user")
        untouched = list(await twin.dump())
        await probed.write(record)
        if list(await twin.dump()) != untouched:
            yield "a write to one instance reached another, so trials would not be isolated"
        await twin.write(record)
        if number == 0 and not await probed.dump():
            yield "dump is empty after a write"
        for question in _QUESTIONS if number % 5 == 0 else ():
            before = list(await probed.dump())
            await probed.recall(question)
            if list(await probed.dump()) != before:
                yield "recall changed what dump returns, so probes would leave a trace"
    answers = await _answers(probed)
    if not any(answers):
        yield "recall returned nothing"
    if answers != await _answers(twin):
        yield "recall differs from that of a twin that was never asked, so probes leave a trace"


async def _answers(memory: Memory) -> list[list[Record]]:
    return [list(await memory.recall(question)) for question in _QUESTIONS]
