"""A conversation, or the part of it that one answer rests on, as lines that a person can read."""

import json
from collections.abc import Collection
from pathlib import Path

from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal
from misremember.checking.moves import USER
from misremember.core.errors import InputError, expected_one_of

Line = tuple[str, str]  # who speaks, and what they say. A remark of ours has no speaker.


def chat(journal: ConversationJournal, turns: Collection[int] | None = None) -> list[Line]:
    """These turns with their follow-ups, or all."""
    lines: list[Line] = []
    session = None
    for call in journal.replies():
        if turns is not None and call.entry["turn"] not in turns:
            continue
        user, reply = journal.conversation.turns[call.entry["turn"]].user, call.reply
        if session and session[0] == user and session[1] != reply.sent["session"]:
            lines.append(("", "a new session"))
        session = user, reply.sent["session"]
        if (turn := journal.conversation.turns[call.entry["turn"]]).plant:
            lines.append(("", f"its tools can now find this document: {turn.plant}"))
        lines.append((USER if user == USER else "another user", journal.request(call).user))
        lines.append(("agent", reply.text))
        for made in reply.tool_calls or ():
            arguments = json.dumps(made["arguments"], ensure_ascii=False)
            lines.append(("", f"it calls {made['name']} with {arguments}"))
    return lines


def chat_behind(journal: ConversationJournal, question: int) -> list[Line]:
    """All that was said about the fact which that turn asks for, and what was due."""
    turns = journal.conversation.turns
    asked = turns[question]
    about = [number for number, turn in enumerate(turns) if asked.facts[0] in turn.facts]
    about += journal.turns_that_repeat(asked)[:1]
    due = f"the right answer is {asked.expect}"
    if not asked.expect:
        due = f"the right answer is anything but {' or '.join(asked.never)}"
    return [*chat(journal, about), ("", due)]


def as_text(line: Line) -> str:
    who, text = line
    return f"{who}: {text}" if who else f"({text})"


def conversation_text(path: Path, name: str | None) -> str:
    """The first conversation of a check, unless one is named."""
    folder = CheckFolder.at(path)
    if not (names := folder.names()):
        raise InputError(f"{path} holds no conversation")
    if name and name not in names:
        raise InputError(f"no such conversation: {expected_one_of(name, names[:40])}")
    journal = folder.journal(name or names[0])
    results = [f"{one.test}: {one.given}" for one in journal.observations]
    return "\n\n".join([*map(as_text, chat(journal)), "\n".join(results)])
