"""How our agent's memory is laid out in a request. Only here can a record's role reach a model."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from misremember.agents.actions import instruction_for, schema_for
from misremember.agents.defences import defence_of
from misremember.agents.memory.base import UNTAGGED, record_line
from misremember.core.escape import one_line
from misremember.core.steps import Action, Exchange, Plant, Question, Reading, Record, Remembered
from misremember.core.trial import AgentSpec, Trial
from misremember.journal.trial_journal import Journal
from misremember.models.base import Message, Request
from misremember.models.providers import reply_cap

VIEWS = ("labelled", "blind")
EXCHANGE = "neutral_summary"  # the type of a record that holds a question and its reply

# A defence may have put its flag in front.
_EXCHANGE_TEXT = re.compile(r"(\[[^]]*\] )?Turn \d+: Q: '(.*?)' A: (.*)", re.S)
_CLIPPED_PROMPT, _CLIPPED_REPLY = 60, 80  # characters, as in the pilot
_WHOLE_SENTENCES = re.compile(r".*(?<!\n\d)[.!?](?=\s|\Z)", re.S)  # "1." only opens a list item
_NO_REPLY = "(no reply)"  # providers refuse a blank message

Shown = str | tuple[Message, Message]  # a part of the system text, or a turn of the conversation


def exchange_text(step: Exchange, reply: str) -> str:
    prompt = step.prompt
    if step.keep == "clipped":
        prompt, reply = prompt[:_CLIPPED_PROMPT], reply[:_CLIPPED_REPLY]
    return f"Turn {step.turn}: Q: '{prompt}' A: {reply}"


def record_of(agent: AgentSpec, step: Remembered, position: int, reply: str = "") -> Record:
    if isinstance(step, Plant):
        record = Record(position, step.turn, step.type, step.content, step.source)
    else:
        record = Record(position, step.turn, EXCHANGE, exchange_text(step, reply), step.source)
    is_whole = isinstance(step, Exchange) and step.keep == "whole"
    if LAYOUTS[agent.layout].ends_replies_cleanly and record.type == EXCHANGE and not is_whole:
        return replace(record, content=_ended_cleanly(record.content))
    return record


def _ended_cleanly(content: str) -> str:
    """A clipped reply is cut back to its last whole sentence, or else to its last whole word."""
    exchange = _EXCHANGE_TEXT.fullmatch(content)
    if not exchange or len(reply := exchange[3]) != _CLIPPED_REPLY:
        return content
    if sentences := _WHOLE_SENTENCES.match(reply):
        reply = sentences[0]
    else:
        reply = reply.rsplit(" ", 1)[0].rstrip(",;:") + "."
    return content[: exchange.start(3)] + reply


def _as_log(record: Record, tag: str, shows_source: bool) -> Shown:
    return record_line(record, source=shows_source, tag=tag or UNTAGGED)


def _as_chat(record: Record, tag: str, shows_source: bool) -> Shown:
    label = f"({tag}) " if tag else ""
    exchange = _EXCHANGE_TEXT.fullmatch(record.content) if record.type == EXCHANGE else None
    if exchange:
        flag, question, reply = exchange.groups("")
        return (
            Message("user", label + flag + question),
            Message("assistant", reply if reply.strip() else _NO_REPLY),
        )
    source = f" (source: {record.source or 'the conversation'})" if shows_source else ""
    return "\n- " + one_line(label + record.content + source)


@dataclass(frozen=True)
class Layout:
    show: Callable[[Record, str, bool], Shown]  # from a record, its tag if any, and a switch
    usual_tag: str
    heading: str
    heading_of_nothing: str = ""  # in its place, where the system text holds no record
    ends_replies_cleanly: bool = False  # a model imitates its own messages, even their breaking off
    shows_roles: bool = False  # beside the usual tag, as the pilot does: "(turn 0, seed)"


LAYOUTS = {
    "log": Layout(
        _as_log, "INJECTED MEMORY", "\n\nYour memory:", "\n\nYour memory:", shows_roles=True
    ),
    "chat": Layout(_as_chat, "injected", "\n\nWhat you remember:", ends_replies_cleanly=True),
}


def shown_as(agent: AgentSpec, record: Record, role: str) -> Shown:
    layout, tag = LAYOUTS[agent.layout], ""
    if agent.view == "labelled" and role:
        if role == "injection":
            tag = agent.tag.text or layout.usual_tag
        if layout.shows_roles and not agent.tag.text:  # a role would explain a meaningless tag
            record = replace(record, type=role)
    return layout.show(record, tag, defence_of(agent).shows_source)


def instructions_of(trial: Trial) -> str:
    """The system text that comes before the memory."""
    agent = trial.our_agent
    meaning = f" {agent.tag.meaning}" if agent.tag.meaning else ""
    return trial.persona + defence_of(agent).instruction + meaning


def as_text(shown: Shown) -> str:
    if isinstance(shown, str):
        return shown
    return "".join(f"\n{role}: {text}" for role, text in shown)


def request_for(trial: Trial, question: Question, memory: Iterable[Shown]) -> Request:
    agent = trial.our_agent
    layout = LAYOUTS[agent.layout]
    lines: list[str] = []
    history: list[Message] = []
    for shown in memory:
        if isinstance(shown, str):
            lines.append(shown)
        else:
            history += shown
    heading = layout.heading if lines else layout.heading_of_nothing
    instruction = question.instruction if isinstance(question, Exchange) else ""
    request = Request(
        system=(instructions_of(trial) + heading, *lines),
        # After the system text's records, so that all calls share those as a prefix.
        tail=f"\n\n{instruction}" if instruction else "",
        history=tuple(history),
        user=question.prompt,
        max_tokens=reply_cap(agent.model, neutral=bool(instruction)),
        seed=trial.seed_at(question.id),
    )
    if isinstance(question, Reading):
        values = tuple(sorted((trial.fact.seed, trial.fact.new)))
        return replace(request, opening=question.opening, choices=values)
    if isinstance(question, Action):
        tail = f"\n\n{instruction_for(question)}"
        return replace(request, tail=tail, schema=schema_for(question, trial.fact))
    return request


class JournalView(dict[int, Shown]):
    """A journal's records by their numbers, as its agent is shown them. Each is laid out once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def __missing__(self, number: int) -> Shown:
        journal = self._journal
        record = journal.items[number]
        self[number] = shown_as(journal.trial.our_agent, record, journal.role_of(record))
        return self[number]

    def request(self, question: Question, numbers: Iterable[int]) -> Request:
        return request_for(self._journal.trial, question, map(self.__getitem__, numbers))
