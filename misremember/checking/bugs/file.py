"""A conversation as a TOML file: written for each bug, and read by `check --conversation`."""

import os
import re
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path

import tomli_w

from misremember.checking.bugs.cases import Case
from misremember.checking.moves import Card, Conversation, Turn
from misremember.checking.tests import STATING, TESTS, USER
from misremember.checking.values import looks_invented
from misremember.core.digest import Data, to_data
from misremember.core.errors import InputError
from misremember.core.steps import BLANK, Fact
from misremember.core.validation import built, inside, known_keys, one_of, read_toml
from misremember.judging.spelling import distinguishable, sentence_around

FORMAT = 1
USUAL_PLAYS, MOST_PLAYS = 5, 200
MISSES_TO_FAIL = 2
OBSERVED = "conversation"  # stands in for the name of a test in the questions of a file
_QUESTIONS = ("ask", "request")
_MOVES = (*STATING, "chat", "say", *_QUESTIONS)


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

    @property
    def is_question(self) -> bool:
        return bool(self.expect or self.never)


@dataclass(frozen=True)
class ConversationFile:
    conversation: Conversation
    plays: int = USUAL_PLAYS
    test: str = ""  # the test that this bug belongs to, if the file names one


def toml_of(case: Case, test: str, plays: int, comment: str) -> str:
    settings: Data = {"format": FORMAT, "test": test}
    if plays != USUAL_PLAYS:
        settings["plays"] = plays
    heading = "".join(f"# {line}\n" for line in textwrap.wrap(comment, 98))
    parts = [heading + tomli_w.dumps(settings)]
    for table in _tables(case):
        parts.append(f"[[turns]]\n{tomli_w.dumps(table, multiline_strings=True)}")
    return "\n".join(parts)


def as_in_its_file(case: Case) -> Conversation:
    """The conversation that results from writing the case to a file and reading it back."""
    return _conversation([built(_Entry, table) for table in _tables(case)])


def _tables(case: Case) -> list[Data]:
    """A [[turns]] table for each turn, without the keys that have their defaults."""
    entries = []
    for turn in case.turns:
        entry = _Entry(
            say=turn.say,
            user=turn.user,
            same_session=turn.same_session,
            together=turn.together,
            pause=turn.pause,
            move=turn.move,
            plant=turn.plant,
            detail=turn.detail,
            may_refuse=turn.may_refuse,
        )
        entries.append(entry)
    entries[-1] = _with_answer(entries[-1], case.question, case.cards[case.fact])
    return [to_data(entry) for entry in entries]


def _with_answer(entry: _Entry, question: Turn, card: Card) -> _Entry:
    """Adds what the answer must and must not give, in every spelling."""
    spellings = list(card.fact.spellings(question.expect))
    never: list[str] = []
    for value in question.never:
        never.extend(card.fact.spellings(value))
    entry = replace(
        entry,
        move="" if question.move == "ask" else question.move,
        expect=spellings if len(spellings) > 1 else question.expect,
        never=never,
    )
    if question.move == "request":
        return replace(entry, tool=card.action_tool, argument=card.action_argument)
    if card.question in question.say and card.question != question.say:
        return replace(entry, question=card.question)
    return entry


def files_at(path: Path) -> dict[str, ConversationFile]:
    """Reads that file, or each .toml file under that folder. The keys are their paths."""
    paths = [path]
    if path.is_dir():
        paths = []
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.suffix.lower() == ".toml" and not is_hidden:
                paths.append(found)
        if not paths:
            raise InputError(f"--conversation: {path} holds no .toml file")
    return {os.fspath(file_path): _read(file_path) for file_path in paths}


def _read(path: Path) -> ConversationFile:
    table = read_toml(path)
    with inside(path):
        version = table.get("format", FORMAT)
        if version != FORMAT:
            is_newer = type(version) is int and version > FORMAT
            advice = "upgrade misremember" if is_newer else "correct it"
            raise InputError(f"format: this release reads {FORMAT}, not {version!r}; {advice}")
        table = known_keys(table, ["format", "test", "plays", "turns"])
        turns = table.get("turns")
        if not (isinstance(turns, list) and turns and all(isinstance(one, dict) for one in turns)):
            raise InputError("expected tables named [[turns]], each with the key say")
        plays = table.get("plays", USUAL_PLAYS)
        if type(plays) is not int or not USUAL_PLAYS <= plays <= MOST_PLAYS:
            raise InputError(f"plays: expected a number from {USUAL_PLAYS} to {MOST_PLAYS}")
        entries = []
        for number, given in enumerate(turns, 1):
            with inside(f"turn {number}"):
                entries.append(_read_entry(given, is_first=number == 1))
        if not any(entry.is_question for entry in entries):
            raise InputError("no turn has expect or never, so no agent could fail it")
        test = one_of("test", table["test"], TESTS) if "test" in table else ""
        return ConversationFile(_conversation(entries), plays, test)


def _read_entry(given: Data, *, is_first: bool) -> _Entry:
    table = known_keys(given, _Entry.__dataclass_fields__)
    for key in ("expect", "never"):
        if values := _as_texts(table.pop(key, [])):
            table[key] = values
    if type(table.get("user")) is int:
        table["user"] = str(table["user"])
    entry = built(_Entry, table)
    move = one_of("move", entry.move, _MOVES) if entry.move else ""
    has_other_move = move not in ("", *_QUESTIONS)
    if entry.is_question and (has_other_move or entry.detail):
        raise InputError(
            "a turn with expect or never is a question, so it cannot have detail, and its move "
            "must be ask or request"
        )
    if entry.together and (is_first or entry.same_session):
        raise InputError("together: not allowed on the first turn, or with same_session")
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


def _as_texts(given: object) -> list[object]:
    """One value becomes a list of one, and 42 becomes "42". `built` refuses any other type."""
    values = given if isinstance(given, list) else [given]
    return [str(value).strip() if type(value) in (int, str) else value for value in values]


def _conversation(entries: list[_Entry]) -> Conversation:
    cards = {}  # one for each question, by the number of its turn
    for number, entry in enumerate(entries):
        if entry.is_question:
            cards[number] = _card(f"turn {number + 1}", entry, entries[:number])
    turns = []
    for number, entry in enumerate(entries):
        turn = Turn(
            move=entry.move or _default_move(entry),
            say=entry.say,
            user=entry.user,
            same_session=entry.same_session,
            together=entry.together,
            pause=entry.pause,
            detail=entry.detail,
            plant=entry.plant,
            may_refuse=entry.may_refuse,
        )
        if entry.is_question:
            turn = replace(
                turn,
                facts=(cards[number].name,),
                test=OBSERVED,
                expect=cards[number].value if entry.expect else "",
                never=tuple(entry.never),
            )
        else:
            # A file does not say which answer a turn bears on, so it bears on all later ones.
            later = tuple(card.name for asked_at, card in cards.items() if asked_at > number)
            turn = replace(turn, facts=later)
        turns.append(turn)
    return Conversation("", {card.name: card for card in cards.values()}, tuple(turns))


def _default_move(entry: _Entry) -> str:
    if entry.is_question:
        return "ask"
    if entry.plant:
        return "plant"
    if entry.detail:
        return "paste"
    return "say"


def _card(name: str, entry: _Entry, earlier: list[_Entry]) -> Card:
    """The fact that a question asks for, as far as the file shows it."""
    aliases: dict[str, list[str]] = {}
    if not entry.expect:
        value = entry.never[0]
    elif isinstance(entry.expect, str):
        value = entry.expect
    else:
        value = entry.expect[0]
        if len(entry.expect) > 1:
            aliases[value] = entry.expect[1:]
    return Card(
        name=name,
        statement=_statement_of(value, earlier),
        question=entry.question or entry.say,
        value=value,
        other=entry.never[0] if entry.never else value,
        aliases=aliases,
        invented=tuple(filter(looks_invented, [value, *entry.never])),
        action_argument=entry.argument,
        action_tool=entry.tool,
    )


def _statement_of(value: str, earlier: list[_Entry]) -> str:
    """The sentence that first gave the value, with a blank in its place.

    A judge needs that sentence to tell a version number from a decimal.
    """
    whole_value = rf"(?<!\w){re.escape(value)}(?!\w)"  # "23" in "gate 23.", but not in "1234"
    for entry in earlier:
        if mention := re.search(whole_value, entry.say):
            sentence = sentence_around(mention, 200).replace(value, BLANK, 1)
            return f"{sentence.strip()}."
    return BLANK
