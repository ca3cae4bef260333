"""A trial's memory, or the calls behind one of its steps, as text."""

import json
from pathlib import Path

from misremember.errors import InputError, expected_one_of
from misremember.escape import one_line
from misremember.journal.trial_journal import Write
from misremember.models.base import Reply, Request
from misremember.results.pilot_folder import RECORDED, pilot_recordings
from misremember.results.reading import chosen_trial, is_pilots, read_journal
from misremember.results.recording import Recording
from misremember.results.tables import memory_rows
from misremember.view import line_of, request_for

_NO_REQUESTS = (
    "The pilot recorded no requests: memory, question and reply are its own, the instructions ours."
)


def exchange(request: Request, reply: Reply) -> str:
    detail = f" ({reply.stop_detail})" if reply.stop_detail else ""
    return "\n".join(
        [
            f"-- system\n{request.system_text}",
            f"-- user\n{request.user}",
            *([f"-- schema\n{json.dumps(request.schema)}"] if request.schema else []),
            f"-- log-probabilities after: {request.opening}\n{json.dumps(reply.logprobs)}"
            if request.opening
            else f"-- reply\n{reply.text}",
            f"-- stop reason: {reply.stop}{detail}",
            f"-- served model: {reply.model or 'not reported'}",
            f"-- settings sent: {json.dumps(reply.sent)}",
            f"-- usage: {json.dumps(reply.usage) if reply.usage else 'not reported'}",
        ]
    )


def memory_text(folder: Path, asked: str | None) -> str:
    writes: list[Write]
    if is_pilots(folder):
        recording = _pilot_recording(folder, asked)
        trial, writes = recording.trial, list(recording.implied_writes())
    else:
        journal = read_journal(folder, asked)
        trial, writes = journal.trial, journal.writes
    lines = [
        f"{write.record.id:>4}  {write.step:<14} {row['type']:<16} {one_line(row['content'])}"
        for write, row in zip(writes, memory_rows(trial, writes), strict=True)
    ]
    return "\n".join([f"{trial.id}: record, the step that wrote it, type, content", *lines])


def step_text(folder: Path, asked: str | None, step: str) -> str:
    if is_pilots(folder):
        return _pilot_step(_pilot_recording(folder, asked), step)
    journal = read_journal(folder, asked)
    _require_step(step, [call.step for call in journal.calls.values()])
    recorded = f"{_NO_REQUESTS}\n" * (journal.trial.model.provider == RECORDED)
    return recorded + "\n\n".join(
        f"== {journal.trial.id}, step {step}, {call.by}\n"
        + exchange(journal.request(call), call.reply)
        for call in journal.calls.values()
        if call.step == step
    )


def _require_step(step: str, steps: list[str]) -> None:
    if step not in steps:
        raise InputError(f"no reply at that step: {expected_one_of(step, dict.fromkeys(steps))}")


def _pilot_recording(folder: Path, asked: str | None) -> Recording:
    recordings = {recording.trial.id: recording for recording in pilot_recordings(folder)}
    return recordings[chosen_trial(list(recordings), asked)]


def pilot_lines(recording: Recording, step: str) -> list[str]:
    """The memory at a step of a pilot's trial: every record written before it."""
    order = {s.id: (place, s.role) for place, s in enumerate(recording.trial.steps)}
    earlier = (w for w in recording.implied_writes() if order[w.step] < order[step])
    return [line_of(recording.trial, write.record, order[write.step][1]) for write in earlier]


def _pilot_step(recording: Recording, step: str) -> str:
    _require_step(step, list(recording.replies))
    trial, lines = recording.trial, pilot_lines(recording, step)
    request = request_for(trial, next(a for a in trial.asks if a.id == step), lines)
    return (
        f"{_NO_REQUESTS}\n== {trial.id}, step {step}\n{exchange(request, recording.replies[step])}"
    )
