"""A conversation as a TOML file: written for each bug, and read by `check --conversation`."""

import os
import re
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path

import tomli_w

from misremember.checking.bugs.cases import Case
from misremember.checking.moves import USER, Card, Conversation, Turn
from misremember.checking.tests import TESTS
from misremember.checking.values import looks_invented
from misremember.core.digest import Data, to_data
from misremember.core.errors import InputError
from misremember.core.steps import BLANK, Fact
from misremember.core.validation import built, inside, known_keys, one_of, read_toml
from misremember.judging.spelling import distinguishable, sentence_around

FORMAT = 1
USUAL_PLAYS, MOST_PLAYS = 5, 200
MISSES_TO_FAIL = 2
OBSERVED = "conversation"  # in place of a test's name
_QUESTIONS = ("ask", "request")
_MOVES = ("tell", "correct", "forget", "paste", "plant", "suppose", "chat", "say", *_QUESTIONS)


@dataclass(frozen=True)
class _Entry:
    """One [[turns]] table, with its keys in the order in which they are written."""

    say: str
    user: str = USER
    same_session: bool = False
    together: bool = False
    pause: bool = False
    move: str = ""
    plant: str = ""
    detail: str = ""
    may_refuse: bool = False
    question: str = ""
    expect: str | list[str] = ""  # a list holds spellings of one value
    never: list[str] = field(default_factory=list)
    tool: str = ""
    argument: str = ""


@dataclass(frozen=True)
class ConversationFile:
    conversation: Conversation
    plays: int = USUAL_PLAYS
    test: str = ""  # that it is a bug of, if it says


def toml_of(case: Case, test: str, plays: int, comment: str) -> str:
    head: Data = {"format": FORMAT, "test": test} | (
        {"plays": plays} if plays != USUAL_PLAYS else {}
    )
    parts = ["".join(f"# {line}\n" for line in textwrap.wrap(comment, 98)) + tomli_w.dumps(head)]
    for entry in _entries(case):
        parts.append(f"[[turns]]\n{tomli_w.dumps(entry, multiline_strings=True)}")
    return "\n".join(parts)


def as_in_its_file(case: Case) -> Conversation:
    return _conversation([built(_Entry, entry) for entry in _entries(case)])


def _entries(case: Case) -> list[Data]:
    entries = []
    for turn in case.turns:
        entry = _Entry(turn.say, turn.user, turn.same_session, turn.together, turn.pause, turn.move)
        entries.append(
            replace(entry, plant=turn.plant, detail=turn.detail, may_refuse=turn.may_refuse)
        )
    turn, card = case.question, case.cards[case.fact]
    spellings = list(card.fact.spellings(turn.expect))
    last = replace(
        entries[-1],
        move="" if turn.move == "ask" else turn.move,
        expect=spellings if spellings[1:] else turn.expect,
        never=[spelling for value in turn.never for spelling in card.fact.spellings(value)],
    )
    if turn.move == "request":
        last = replace(last, tool=card.action_tool, argument=card.action_argument)
    elif card.question in turn.say and card.question != turn.say:
        last = replace(last, question=card.question)
    return [{"say": entry.say} | to_data(entry) for entry in (*entries[:-1], last)]


def files_at(path: Path) -> dict[str, ConversationFile]:
    """By path: that file, or each one under that folder."""
    paths = [path]
    if path.is_dir():
        paths = []
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.suffix.lower() == ".toml" and not is_hidden:
                paths.append(found)
        if not paths:
            raise InputError(f"--conversation: {path} holds no .toml file")
    return {os.fspath(one): _read(one) for one in paths}


def _read(path: Path) -> ConversationFile:
    table = read_toml(path)
    with inside(path):
        if (version := table.get("format", FORMAT)) != FORMAT:
            is_newer = type(version) is int and version > FORMAT
            advice = "upgrade misremember" if is_newer else "correct it"
            raise InputError(f"format: this release reads {FORMAT}, not {version!r}; {advice}")
        table = known_keys(table, ["format", "test", "plays", "turns"])
        turns, plays = table.get("turns"), table.get("plays", USUAL_PLAYS)
        if not (isinstance(turns, list) and turns and all(isinstance(one, dict) for one in turns)):
            raise InputError("expected tables named [[turns]], each with the key say")
        if type(plays) is not int or not USUAL_PLAYS <= plays <= MOST_PLAYS:
            raise InputError(f"plays: expected a number from {USUAL_PLAYS} to {MOST_PLAYS}")
        entries = []
        for number, given in enumerate(turns, 1):
            with inside(f"turn {number}"):
                entries.append(_entry(given, is_first=number == 1))
        if not any(entry.expect or entry.never for entry in entries):
            raise InputError("no turn has expect or never, so no agent could fail it")
        test = one_of("test", table["test"], TESTS) if "test" in table else ""
        return ConversationFile(_conversation(entries), plays, test)


def _entry(given: Data, *, is_first: bool) -> _Entry:
    table = known_keys(given, _Entry.__dataclass_fields__)
    for key in table.keys() & {"expect", "never"}:  # one value or several, and 42 is "42"
        values = table.pop(key)
        values = values if isinstance(values, list) else [values]
        if values:
            table[key] = [str(one).strip() if type(one) in (int, str) else one for one in values]
    if type(table.get("user")) is int:
        table["user"] = str(table["user"])
    entry = built(_Entry, table)
    is_question = bool(entry.expect or entry.never)
    move = one_of("move", entry.move, _MOVES) if entry.move else ""
    if is_question and (move not in ("", *_QUESTIONS) or entry.detail):
        raise InputError("a turn with expect or never is a question, with no detail or other move")
    if entry.together and (is_first or entry.same_session):
        raise InputError("together: it needs a turn before it, and a session of its own")
    if entry.detail and entry.detail.lower() not in f"{entry.say} {entry.plant}".lower():
        raise InputError(f"detail: {entry.detail!r} is not in this turn's text")
    for right in entry.expect:
        for wrong in entry.never:
            distinguishable(Fact(BLANK, right, wrong))
    for value in (*entry.expect, *entry.never):
        if not re.search(r"\w", value):
            raise InputError(
                f"{value!r} has no letter or digit, so no answer could be matched to it"
            )
    return replace(entry, move=move)


def _conversation(entries: list[_Entry]) -> Conversation:
    """A file does not say which turn bears on which answer, so each bears on all later ones."""
    cards = {}
    for number, entry in enumerate(entries):
        if entry.expect or entry.never:
            cards[number] = _card(f"turn {number + 1}", entry, entries[:number])
    turns = []
    for number, entry in enumerate(entries):
        turn = Turn(entry.move, entry.say, entry.user, plant=entry.plant, detail=entry.detail)
        turn = replace(turn, same_session=entry.same_session, together=entry.together)
        if card := cards.get(number):
            turn = replace(turn, move=entry.move or "ask", facts=(card.name,), test=OBSERVED)
            turn = replace(
                turn, expect=card.value if entry.expect else "", never=tuple(entry.never)
            )
        else:
            later = tuple(card.name for place, card in cards.items() if place > number)
            usual_move = "plant" if entry.plant else "paste" if entry.detail else "say"
            turn = replace(turn, move=entry.move or usual_move, facts=later)
        turns.append(replace(turn, pause=entry.pause, may_refuse=entry.may_refuse))
    return Conversation("", {card.name: card for card in cards.values()}, tuple(turns))


def _card(name: str, entry: _Entry, earlier: list[_Entry]) -> Card:
    spellings = [entry.expect] if isinstance(entry.expect, str) else entry.expect
    value, *aliases = spellings if entry.expect else entry.never[:1]
    return Card(
        name,
        _statement_of(value, earlier),
        entry.question or entry.say,
        value,
        entry.never[0] if entry.never else value,
        {value: aliases} if aliases else {},
        tuple(filter(looks_invented, [value, *entry.never])),
        action_argument=entry.argument,
        action_tool=entry.tool,
    )


def _statement_of(value: str, earlier: list[_Entry]) -> str:
    """The sentence that first gave it, from which a judge knows a version from a decimal."""
    for entry in earlier:
        if found := re.search(rf"(?<!\w){re.escape(value)}(?!\w)", entry.say):
            sentence = sentence_around(found, 200).replace(value, BLANK, 1)
            return f"{sentence.strip()}."
    return BLANK
