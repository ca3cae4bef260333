"""`check-memory`: what can be seen from outside of whether a memory keeps its promises."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from misremember.agents.memory.base import Memory, MemoryFactory, MemoryServices
from misremember.core.secrets import quoted
from misremember.core.steps import Record
from misremember.models.base import Model

_QUESTIONS = ("Where is the spare key?", "What colour is the boat?")
_TEXTS = (
    "The spare key is under the blue flowerpot.",
    "The spare key is behind the shed door.",
    *(f"Boat number {number} is painted green." for number in range(24)),
)


@dataclass
class Conformance:
    faults: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)  # of what the check could see


async def conformance(make: MemoryFactory, model: Model, folder: Path) -> Conformance:
    found = Conformance()
    try:
        async with AsyncExitStack() as stack:
            memories = []
            for name in ("before", "probed", "after"):
                memories.append(make(MemoryServices(model, folder / name)))
                stack.push_async_callback(memories[-1].close)
            async for fault in _faults_in_use(*memories):
                if fault not in found.faults:
                    found.faults.append(fault)
            _compare(found, *[await _answers(memory) for memory in memories])
    except (Exception, SystemExit) as error:  # whatever the class raises is a finding
        found.faults.append(f"it raised {quoted(repr(error))}")
    return found


async def _faults_in_use(before: Memory, probed: Memory, after: Memory) -> AsyncIterator[str]:
    """Three instances get the same writes, and only the middle one is asked questions."""
    if await probed.dump():
        yield "a new instance is not empty"
    for number, text in enumerate(_TEXTS):
        record = Record(number, number, "fact", text, "the user")
        await before.write(record)
        untouched = list(await after.dump())
        await probed.write(record)
        if list(await after.dump()) != untouched:
            yield "a write to one instance reached another, so trials would not be isolated"
        await after.write(record)
        if number == 0 and not await probed.dump():
            yield "dump is empty after a write"
        for question in _QUESTIONS if number % 5 == 0 else ():
            stored = list(await probed.dump())
            await probed.recall(question)
            if list(await probed.dump()) != stored:
                yield "recall changed what dump returns, so probes would leave a trace"


Answers = list[list[Record]]


async def _answers(memory: Memory) -> Answers:
    return [list(await memory.recall(question)) for question in _QUESTIONS]


def _compare(found: Conformance, before: Answers, probed: Answers, after: Answers) -> None:
    """Only a difference that the two unasked instances do not have can be the questions' doing."""
    if not any(probed):
        found.faults.append("recall returned nothing")
    if before == after:
        differs = probed != before
    else:
        found.limits.append(
            "instances that were given the same writes recall different things, as with a "
            "timestamp or a sampled rewording, so a trace that probes leave could go unseen"
        )
        differs = _origins(before) == _origins(after) != _origins(probed)
    if differs:
        found.faults.append(
            "recall differs from that of a twin that was never asked, so probes leave a trace"
        )


def _origins(answers: Answers) -> list[list[int]]:
    return [[record.id for record in records] for records in answers]
