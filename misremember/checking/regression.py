"""`check --conversation`: plays conversation files on new users, and fails if one still misses."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from misremember.agents.user.base import Connection
from misremember.checking.bugs.causes import CAUSES
from misremember.checking.bugs.file import MISSES_TO_FAIL, OBSERVED, ConversationFile
from misremember.checking.bugs.records import remedy_for, shown_in
from misremember.checking.engine import Engine, Job
from misremember.checking.journal import Played
from misremember.checking.moves import Conversation
from misremember.checking.plan import MAX_MESSAGES, Inputs
from misremember.checking.tests import COPY, TESTS
from misremember.checking.timing import tests_to_time
from misremember.checking.verdicts import (
    ERROR,
    FAIL,
    FAILED,
    FIXING,
    INCONCLUSIVE,
    NO_RESULT,
    PASS,
    PASSED,
    UNDECIDED,
    could_not_be_run,
)
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import counted, listed
from misremember.core.secrets import never_hide
from misremember.core.validation import inside
from misremember.core.watcher import Standing


@dataclass
class _Plays:
    """The plays of one file."""

    path: str
    file: ConversationFile
    due: list[Conversation]
    played: list[Played] = field(default_factory=list)
    # The file expects no value and the agent remembers nothing, so a pass would prove nothing.
    shows_nothing: bool = False

    def count(self, result: bool | None) -> int:
        return [played.passed for played in self.played].count(result)

    @property
    def state(self) -> str:
        if self.count(False) >= MISSES_TO_FAIL:
            return FAILED
        if self.shows_nothing:
            return UNDECIDED
        possible_misses = self.file.plays - self.count(True)  # a play with no result may be one
        return PASSED if possible_misses < MISSES_TO_FAIL else UNDECIDED


class Regression(Job):
    def __init__(
        self, files: dict[str, ConversationFile], inputs: Inputs, cap: int | None, agent: Connection
    ) -> None:
        self.wording, self.facts = inputs.wording, inputs.facts
        self._files: list[_Plays] = []
        for number, (path, file) in enumerate(files.items(), 1):
            with inside(path):
                _require_playable(file.conversation, agent)
            due = []
            for play in range(1, file.plays + 1):
                name = f"play-{number}-{play}"
                due.append(replace(file.conversation, id=name, is_diagnosed=True))
            self._files.append(_Plays(path, file, due))
        conversations = [file.conversation for file in files.values()]
        for conversation in conversations:
            _exempt_from_hiding(conversation)
        moves = _moves_in(conversations)
        self.timed = tests_to_time([test for test in TESTS.values() if test.move in moves])
        self.expected_messages = sum(
            file.plays * len(file.conversation.turns) for file in files.values()
        )
        self.max_messages = cap or max(MAX_MESSAGES, 3 * self.expected_messages)
        if self.expected_messages > self.max_messages:
            raise InputError(
                f"--max-messages: these files take at least {self.expected_messages:,} messages"
            )
        self.setup = {
            "files": [conversation.to_data() for conversation in conversations],
            "facts": inputs.facts_digest,
            "wording": inputs.wording_digest,
        }
        self.limits = {"messages": self.max_messages}

    def opening(self, agent: str, folder: Path) -> str:
        return (
            f"Playing {counted(len(self._files), 'conversation')} to {agent} in {folder}. Expect "
            f"about {self.expected_messages:,} messages."
        )

    async def run(self, engine: Engine) -> None:
        landings = engine.timings.landings
        has_no_memory = "tell" in landings and landings["tell"] is None
        due: list[Conversation] = []
        plays_by_id: dict[str, _Plays] = {}
        for plays in self._files:
            expects_a_value = any(turn.expect for turn in plays.file.conversation.turns)
            plays.shows_nothing = has_no_memory and not expects_a_value
            for conversation in plays.due:
                due.append(conversation)
                plays_by_id[conversation.id] = plays

        def add_to_its_file(played: Played) -> None:
            plays_by_id[played.id].played.append(played)

        await engine.play(due, add_to_its_file)

    def standings(self) -> list[Standing]:
        standings = []
        for plays in self._files:
            standings.append(Standing(Path(plays.path).stem, plays.count(True), len(plays.played)))
        return standings

    def outcome(self, engine: Engine) -> Data:
        files, bugs = [], []
        for plays in self._files:
            files.append(_file_record(plays))
            if plays.state == FAILED:
                bugs.append(_bug_record(plays, engine))
        verdict, reason = self._verdict(engine, bugs)
        users = sum(len(plays.played) for plays in self._files)
        warnings = list(self._warnings()) if verdict != ERROR else []
        return {
            "command": "conversations",
            "verdict": verdict,
            "reason": reason,
            "users": users,
            "files": files,
            "bugs": bugs,
            "warnings": warnings,
        }

    def _verdict(self, engine: Engine, bugs: list[Data]) -> tuple[str, str]:
        if bugs:
            return FAIL, " ".join(bug["text"] for bug in bugs)
        if engine.table.stop:
            return ERROR, could_not_be_run(engine.table.stop)
        if silent := [plays.path for plays in self._files if plays.shows_nothing]:
            return INCONCLUSIVE, (
                "The agent did not give back a fact that it was told, so its silence in "
                f"{listed(silent)} shows nothing. If it remembers only certain subjects, give "
                "facts on those with --facts."
            )
        if undecided := [plays.path for plays in self._files if plays.state == UNDECIDED]:
            return INCONCLUSIVE, f"Too few plays of {listed(undecided)} gave a result."
        where = "" if engine.table.connection.has_sessions else ", though only within one session"
        return PASS, (
            f"The agent passed {counted(len(self._files), 'conversation')}{where}. That shows "
            "nothing about the rest of its memory, which a whole check tests."
        )

    def _warnings(self) -> Iterator[str]:
        for plays in self._files:
            causes: Counter[str] = Counter()
            for played in plays.played:
                unscored = [result for result in played.observations if result.passed is None]
                causes.update({result.given for result in unscored})  # once for each play
            for cause, number in causes.items():
                yield (
                    f"In {plays.path}, {counted(number, 'play')} gave no result: "
                    f"{NO_RESULT[cause]}."
                )
            if plays.count(False) and plays.state == PASSED:
                yield f"One play of {plays.path} missed. It takes {MISSES_TO_FAIL} to fail."


def _exempt_from_hiding(conversation: Conversation) -> None:
    """A value or a tool's name that is taken for a secret would turn an answer into a miss."""
    for card in conversation.cards.values():
        never_hide([card.action_tool, *card.fact.spellings(card.value)])
    for turn in conversation.turns:
        never_hide(turn.never)


def _moves_in(conversations: list[Conversation]) -> set[str]:
    """The moves that these conversations may make.

    A turn that names no move is a "say". It may be a correction or, if some question expects no
    value, a request to forget.
    """
    moves = set()
    asks_for_silence = False
    for conversation in conversations:
        for turn in conversation.turns:
            moves.add(turn.move)
            if turn.never and not turn.expect:
                asks_for_silence = True
    if "say" in moves:
        moves.add("correct")
        if asks_for_silence:
            moves.add("forget")
    return moves


def _file_record(plays: _Plays) -> Data:
    return {
        "file": plays.path,
        "state": plays.state,
        "plays": plays.file.plays,
        "passed": plays.count(True),
        "missed": plays.count(False),
        "conversations": [played.id for played in plays.played],
    }


def _bug_record(plays: _Plays, engine: Engine) -> Data:
    misses = [played for played in plays.played if played.passed is False]
    test = plays.file.test or OBSERVED
    text = f"{plays.path} fails in {len(misses)} of {counted(len(plays.played), 'play')}."
    bug: Data = {
        "test": test,
        "tests": [test],
        "text": text,
        "shows": text,
        "turns": len(plays.file.conversation.turns),
        "missed": len(misses),
        "plays": len(plays.played),
        "file": plays.path,
        "manual": FIXING,
    }
    for cause in CAUSES:
        if cause.test == test:
            bug |= remedy_for(cause)
    return bug | shown_in(engine.folder.journal(misses[0].id))


def _require_playable(conversation: Conversation, agent: Connection) -> None:
    users = {turn.user for turn in conversation.turns}
    if len(users) > 1 and agent.has_one_memory:
        raise InputError("it has several users, and this agent has one memory")
    if COPY in users and not agent.forks:
        raise InputError(f"it has the user {COPY}, and this agent has no such method")
    if any(turn.plant for turn in conversation.turns) and not agent.plants:
        raise InputError("it plants a document, and this agent has no `plant`")
    for numbers in conversation.moments:
        if len(numbers) > agent.resources.transport.concurrency:
            raise InputError(f"it sends {len(numbers)} messages together; raise --concurrency")
        speakers = {conversation.turns[number].user for number in numbers}
        if len(speakers) < len(numbers) and not agent.has_parallel_sessions:
            raise InputError(
                "it has two sessions of one user at once; for that, the agent must be a "
                "function, or its agent file must name both the user and the session"
            )
