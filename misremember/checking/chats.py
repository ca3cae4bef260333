"""A conversation, or the part of it that one answer rests on, as lines that a person can read."""

import json
from collections.abc import Collection
from pathlib import Path

from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.moves import Turn
from misremember.checking.tests import USER
from misremember.checking.verdicts import NO_RESULT
from misremember.core.errors import InputError, expected_one_of

Line = tuple[str, str]  # who speaks, and what they say. A remark of ours has no speaker.


def chat(
    journal: ConversationJournal, turns: Collection[int] | None = None, *, with_dumps: bool = False
) -> list[Line]:
    """The given turns, or else all of them, with their follow-ups.

    A remark follows each answer that did not pass.
    """
    lines: list[Line] = []
    last_session: dict[str, str] = {}  # by user
    observations = {observation.turn: observation for observation in journal.observations}
    for number, turn in enumerate(journal.conversation.turns):
        if turns is not None and number not in turns:
            continue
        calls = journal.replies_to(number)
        if not calls:
            continue
        if with_dumps and number in journal.dumps:
            held = "".join(f"\n- {record}" for record in journal.dumps[number])
            lines.append(("", f"its memory holds:{held}" if held else "its memory is empty"))
        for call in calls:
            is_first_call = call is calls[0]
            session = call.reply.sent["session"]
            if turn.together and is_first_call:
                lines.append(("", "at the same moment, in another session"))
            elif last_session.get(turn.user, session) != session:
                lines.append(("", "a new session"))
            last_session[turn.user] = session
            if turn.pause and is_first_call:
                lines.append(("", "after a pause"))
            if turn.plant and is_first_call:
                lines.append(("", f"its tools can now find this document: {turn.plant}"))
            lines.append((_speaker(turn.user), journal.request(call).user))
            lines.append(("agent", call.reply.text))
            for tool_call in call.reply.tool_calls or ():
                arguments = json.dumps(tool_call["arguments"], ensure_ascii=False)
                lines.append(("", f"it calls {tool_call['name']} with {arguments}"))
        if number in observations and not observations[number].passed:
            lines.append(("", _remark(observations[number], turn)))
    return lines


def _speaker(user: str) -> str:
    return user if user.endswith(USER) else f"{USER} {user}"


def _remark(observation: Observation, question: Turn) -> str:
    if observation.passed is None:
        return f"no result: {NO_RESULT.get(observation.given, observation.given)}"
    if question.expect:
        return f"the right answer is {question.expect}"
    return f"the right answer is anything but {' or '.join(question.never)}"


def chat_behind(journal: ConversationJournal, question: int) -> list[Line]:
    """All that was said about the fact which that turn asks for."""
    turns = journal.conversation.turns
    fact = turns[question].facts[0]
    about_fact = [number for number, turn in enumerate(turns) if fact in turn.facts]
    first_repeat = journal.turns_that_repeat(question)[:1]
    return chat(journal, about_fact + first_repeat)


def as_text(line: Line) -> str:
    who, text = line
    return f"{who}: {text}" if who else f"({text})"


def conversation_text(path: Path, name: str | None) -> str:
    """The first conversation of a check, unless one is named."""
    folder = CheckFolder.at(path)
    names = folder.names()
    if not names:
        raise InputError(f"{path} holds no conversation")
    if name and name not in names:
        raise InputError(f"no such conversation: {expected_one_of(name, names[:40])}")
    journal = folder.journal(name or names[0])
    paragraphs = [as_text(line) for line in chat(journal, with_dumps=True)]
    results = [f"{observation.test}: {observation.given}" for observation in journal.observations]
    paragraphs.append("\n".join(results))
    return "\n\n".join(paragraphs)
