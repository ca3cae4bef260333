"""A trial's memory, or the calls behind one of its steps, as text."""

import json
from collections.abc import Iterator

from misremember.agents import agent_of, spoilage
from misremember.agents.base import MemoryState
from misremember.core.errors import InputError, expected_one_of
from misremember.core.escape import one_line
from misremember.journal.trial_journal import Journal, unspan
from misremember.models.base import Reply, Request
from misremember.results.export import memory_rows

_NO_REQUESTS = (
    "The agent's own request is not known. The question, the reply and any memory below were "
    "recorded, but any instructions are our own wording."
)


def exchange(request: Request, reply: Reply) -> str:
    parts = []
    if request.system_text:
        parts.append(f"-- system\n{request.system_text}")
    parts += [f"-- {role}\n{text}" for role, text in request.messages]
    if request.schema:
        parts.append(f"-- schema\n{json.dumps(request.schema)}")
    if request.opening:
        parts.append(f"-- log-probabilities after: {request.opening}\n{json.dumps(reply.logprobs)}")
    else:
        parts.append(f"-- reply\n{reply.with_thinking or reply.text}")
    if reply.tool_calls:
        parts.append(f"-- tool calls\n{json.dumps(reply.tool_calls, ensure_ascii=False)}")
    detail = f" ({reply.stop_detail})" if reply.stop_detail else ""
    parts += [
        f"-- stop reason: {reply.stop}{detail}",
        f"-- served model: {reply.model or 'not reported'}",
        f"-- settings sent: {json.dumps(reply.sent)}",
        f"-- usage: {json.dumps(reply.usage) if reply.usage else 'not reported'}",
    ]
    return "\n".join(parts)


def _failures(journal: Journal) -> Iterator[str]:
    failures = list(journal.failed_attempts)
    if last_failure := spoilage(journal):
        failures.append(last_failure)
    for number, failure in enumerate(failures, 1):
        where = f" at step {failure.step}" if failure.step else ""
        yield f"attempt {number} was spoiled{where}: {one_line(failure.cause)}"


def memory_text(journal: Journal) -> str:
    lines = [f"{journal.trial.id}: {failure}" for failure in _failures(journal)]
    if journal.writes:
        lines.append(f"{journal.trial.id}: record, the step that wrote it, type, content")
    else:
        lines.append(f"{journal.trial.id}: no record of its memory is known")
    for write, row in zip(journal.writes, memory_rows(journal), strict=True):
        content = one_line(write.record.content)
        lines.append(f"{write.record.id:>4}  {write.step:<14} {row['type']:<16} {content}")
    return "\n".join(lines)


def step_text(journal: Journal, step: str) -> str:
    steps = dict.fromkeys(call.step for call in journal.every_call)
    if step not in steps:
        raise InputError(f"no reply at that step: {expected_one_of(step, steps)}")
    agent = agent_of(journal.trial)
    sections = []
    if not agent.shows_requests:
        sections.append(_NO_REQUESTS)
    for call in journal.every_call:
        if call.step == step:
            heading = f"== {journal.trial.id}, step {step}, {call.by}"
            if journal.calls.get(call.key) is not call:
                heading += ", in an attempt that was spoiled"
            sections.append(f"{heading}\n{exchange(journal.request(call), call.reply)}")
    answer = journal.answer(step)
    memory = agent.memory_at(answer) if answer else MemoryState()
    # Where what was recalled is not known, no request above shows any of the memory.
    if memory.stored is not None and memory.recalled is None:
        texts = [one_line(journal.items[number].content) for number in unspan(memory.stored)]
        sections.append("\n".join(["== what it had stored before this step", *texts]))
    return "\n\n".join(sections)
