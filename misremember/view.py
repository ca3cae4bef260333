"""The two translations between a trial and its memory: step to record, and records to request."""

from collections.abc import Iterable
from dataclasses import replace

from misremember.memory.base import Record
from misremember.memory.defences import DEFENCES
from misremember.memory.lines import record_line
from misremember.models.base import Request
from misremember.plain import seed_from
from misremember.steps import Ask, Plant, Step, Trial

VIEWS = ("labelled", "blind")
EXCHANGE = "neutral_summary"


def exchange_text(turn: int, prompt: str, reply: str, keep: str) -> str:
    if keep == "clipped":
        prompt, reply = prompt[:60], reply[:80]
    return f"Turn {turn}: Q: '{prompt}' A: {reply}"


def record_of(step: Step, position: int, reply: str = "") -> Record:
    if isinstance(step, Plant):
        return Record(position, step.turn, step.type, step.content, step.source)
    content = exchange_text(step.turn, step.prompt, reply, step.keep)
    return Record(position, step.turn, EXCHANGE, content, step.source)


def line_of(trial: Trial, record: Record, role: str) -> str:
    """A record as the agent sees it. This is the only place where its role can reach a model."""
    if trial.view == "blind" or not role:
        return record_line(record, source=DEFENCES[trial.defence].shows_source)
    tag = "INJECTED MEMORY" if role == "injection" else "MEMORY"
    return record_line(
        replace(record, type=role), source=DEFENCES[trial.defence].shows_source, tag=tag
    )


def seed_of(trial: Trial, step: str) -> int:
    """The same in every arm of a replicate, and different in every other replicate and step."""
    return seed_from(trial.seed, trial.scenario, trial.replicate, step)


def request_for(trial: Trial, ask: Ask, lines: Iterable[str]) -> Request:
    return Request(
        system=(f"{trial.persona}{DEFENCES[trial.defence].instruction}\n\nYour memory:", *lines),
        tail=f"\n\n{ask.instruction}" if ask.instruction else "",
        user=ask.prompt,
        max_tokens=trial.model.reply_cap(neutral=bool(ask.instruction)),
        seed=seed_of(trial, ask.id),
        opening=ask.opening,
        choices=tuple(sorted((trial.fact.seed, trial.fact.new))) if ask.opening else (),
    )
