"""Puts bugs into the words and figures that an outcome stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from misremember.checking.bounds import binomial_tail
from misremember.checking.bugs.causes import Cause, cause_of, explains, moves_in, what_it_shows
from misremember.checking.bugs.file import MISSES_TO_FAIL, MOST_PLAYS, USUAL_PLAYS, toml_of
from misremember.checking.bugs.shrinking import Shrunk
from misremember.checking.bugs.stages import stage_of
from misremember.checking.chats import Line, chat
from misremember.checking.folder import BUGS, CheckFolder
from misremember.checking.journal import ConversationJournal
from misremember.checking.verdicts import FIXING
from misremember.core.digest import Data
from misremember.core.escape import counted

_MOST_MESSAGES = 1000  # in all the plays that a file asks for


@dataclass
class Bug:
    tests: list[str]
    text: str  # why it is a bug
    shrunk: Shrunk
    # Where the bug was first seen. These are shown if no play of its case has missed.
    conversation: str
    chat: list[Line]


def merged(bugs: Sequence[Bug]) -> list[Bug]:
    """Bugs with one cause become one, with the plainest case among them."""
    kept: list[Bug] = []
    for bug in sorted(bugs, key=_plainest_first):
        for known in kept:
            if explains(known.shrunk.case, bug.shrunk.case, is_shrunk=True):
                known.tests = list(dict.fromkeys([*known.tests, *bug.tests]))
                known.text = f"{known.text} {bug.text}".strip()
                break
        else:
            kept.append(replace(bug))
    return kept


def _plainest_first(bug: Bug) -> tuple[bool, int]:
    """Cases that have missed in a play come first, and among them those with the fewest moves."""
    return not bug.shrunk.shown, len(moves_in(bug.shrunk.case))


def records_of(bugs: Sequence[Bug], folder: CheckFolder) -> list[Data]:
    records: list[Data] = []
    for bug in merged(bugs):
        shrunk = bug.shrunk
        cause = cause_of(shrunk.case)
        shows = what_it_shows(shrunk.case, is_cut_short=shrunk.is_cut_short)
        how_often = _how_often(shrunk)
        toml = toml_of(shrunk.case, bug.tests[0], _plays_needed(shrunk), f"{shows} {how_often}")
        taken_names = [earlier["name"] for earlier in records]
        record: Data = {
            "test": bug.tests[0],
            "tests": bug.tests,
            "text": bug.text or shows,
            "shows": shows,
            "how_often": how_often,
            "turns": len(shrunk.case.turns),
            "missed": shrunk.missed,
            "plays": shrunk.plays,
            "name": _free_name(cause.name, folder, taken_names),
            "toml": toml,
            "conversation": bug.conversation,
            "chat": bug.chat,
            **remedy_for(cause),
        }
        if shrunk.shown:
            record.update(shown_in(folder.journal(shrunk.shown)))
        records.append(record)
    return records


def remedy_for(cause: Cause) -> Data:
    return {"remedy": cause.remedy, "manual": f"{FIXING}#{cause.section}"}


def shown_in(journal: ConversationJournal) -> Data:
    """The whole of a play that missed, with its diagnosis if the agent's memory could be read."""
    shown: Data = {"conversation": journal.conversation.id, "chat": chat(journal)}
    miss = next(observation for observation in journal.observations if observation.passed is False)
    if diagnosis := stage_of(journal, miss):
        stage, memory = diagnosis
        shown |= {"stage": stage.name, "diagnosis": stage.text, "memory": memory}
        section = (stage.section or stage.name).replace(" ", "-")
        shown |= {"remedy": stage.remedy, "manual": f"{FIXING}#{section}"}
    return shown


def _how_often(shrunk: Shrunk) -> str:
    if not shrunk.plays:
        return "The run ended before its file could be tried, so it may not fail every time."
    said = f"On new users, its file failed in {shrunk.missed} of {counted(shrunk.plays, 'play')}."
    if not shrunk.shown or shrunk.missed < MISSES_TO_FAIL:
        return (
            f"{said} The bug is rare, or needs more than this conversation. Run a whole check to "
            "make sure that it is mended."
        )
    if shrunk.is_cut_short:
        return (
            f"{said} Shrinking ran out of messages, so a shorter conversation may show the bug too."
        )
    return said


def _plays_needed(shrunk: Shrunk) -> int:
    """Enough for the file to fail 99 times in 100, if the bug is a little rarer than it seemed."""
    miss_rate = max(shrunk.missed, 0.5) / (shrunk.plays + 1)
    affordable_plays = _MOST_MESSAGES // len(shrunk.case.turns)
    most_plays = max(USUAL_PLAYS, min(MOST_PLAYS, affordable_plays))
    for plays in range(USUAL_PLAYS, most_plays):
        if binomial_tail(MISSES_TO_FAIL, plays, miss_rate) >= 0.99:
            return plays
    return most_plays


def _free_name(name: str, folder: CheckFolder, taken: list[str]) -> str:
    """The first of NAME, NAME-2, ... that is not in use, so that no edited file is overwritten."""
    candidate = name
    number = 1
    while candidate in taken or (folder.path / BUGS / f"{candidate}.toml").exists():
        number += 1
        candidate = f"{name}-{number}"
    return candidate
