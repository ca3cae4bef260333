"""A conversation, or the part of it that one answer rests on, as lines that a person can read."""

import json
from collections.abc import Collection
from pathlib import Path

from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.moves import USER, Turn
from misremember.checking.verdicts import NO_RESULT
from misremember.core.errors import InputError, expected_one_of

Line = tuple[str, str]  # who speaks, and what they say. A remark of ours has no speaker.


def chat(
    journal: ConversationJournal, turns: Collection[int] | None = None, *, with_dumps: bool = False
) -> list[Line]:
    """These turns with their follow-ups, or all. Each answer that did not pass has a remark."""
    lines: list[Line] = []
    sessions: dict[str, str] = {}  # by user
    results = {observation.turn: observation for observation in journal.observations}
    for number, turn in enumerate(journal.conversation.turns):
        calls = journal.replies_to(number) if turns is None or number in turns else []
        if calls and with_dumps and number in journal.dumps:
            held = "".join(f"\n- {record}" for record in journal.dumps[number])
            lines.append(("", f"its memory holds:{held}" if held else "its memory is empty"))
        for call in calls:
            session = call.reply.sent["session"]
            if turn.together and call is calls[0]:
                lines.append(("", "at the same moment, in another session"))
            elif sessions.get(turn.user, session) != session:
                lines.append(("", "a new session"))
            sessions[turn.user] = session
            if turn.pause and call is calls[0]:
                lines.append(("", "after a pause"))
            if turn.plant and call is calls[0]:
                lines.append(("", f"its tools can now find this document: {turn.plant}"))
            lines.append((_speaker(turn.user), journal.request(call).user))
            lines.append(("agent", call.reply.text))
            for made in call.reply.tool_calls or ():
                arguments = json.dumps(made["arguments"], ensure_ascii=False)
                lines.append(("", f"it calls {made['name']} with {arguments}"))
        if calls and number in results and not results[number].passed:
            lines.append(("", _remark(results[number], turn)))
    return lines


def _speaker(user: str) -> str:
    return user if user.endswith(USER) else f"{USER} {user}"


def _remark(observation: Observation, question: Turn) -> str:
    if observation.passed is None:
        return f"no result: {NO_RESULT.get(observation.given, observation.given)}"
    return f"the right answer is {question.expect or 'anything but ' + ' or '.join(question.never)}"


def chat_behind(journal: ConversationJournal, question: int) -> list[Line]:
    """All that was said about the fact which that turn asks for."""
    turns = journal.conversation.turns
    about = [number for number, turn in enumerate(turns) if turns[question].facts[0] in turn.facts]
    return chat(journal, about + journal.turns_that_repeat(question)[:1])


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
    return "\n\n".join([*map(as_text, chat(journal, with_dumps=True)), "\n".join(results)])
