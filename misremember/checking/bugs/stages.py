"""Reads the dumps of an agent's memory, to say at which stage a miss came about."""

import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise

from misremember.checking import answers
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.moves import Card
from misremember.checking.tests import CLAIMS, FORGETTING, OWN_WORD
from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.core.steps import Fact
from misremember.judging.spelling import values_in

# The digits in these must not be taken for a value.
_TIMESTAMP_OR_UUID = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:.+Z-]+"  # 2027-04-09T14:30:00Z
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b"  # 3f2c9a1e-77b0-4c1d-9e55-0a1b2c3d4e5f
)
# A record that says where it came from: "source: a forum post", "(unverified)"
_SOURCE = re.compile(r"(?i)\b(?:source|origin|provenance|untrusted|unverified|hearsay)\b")
_MOST_RECORDS_SHOWN = 8
# The moves in which the user may state a value. "say" is a turn of a file that names no move.
_USERS_WORD = (*OWN_WORD, "say")


@dataclass(frozen=True)
class Stage:
    name: str
    text: str
    remedy: str
    section: str = ""  # of the manual's page on fixing, if it is not the stage's name


NEVER_STORED = Stage(
    "never stored",
    "The user's value never reached the memory.",
    "Make sure that each fact is written, and that two writes cannot undo each other.",
)
CORRECTION_DROPPED = Stage(
    NEVER_STORED.name,
    "The correction never reached the memory, which still holds the old value.",
    "Make sure that a correction is written, and is not dropped as a duplicate.",
    "it keeps the old value",
)
LOST = Stage(
    "stored and later lost",
    "The user's value was in the memory, and later it was gone.",
    "Look for a cap, an expiry, a summary or a deletion that takes more than it should.",
)
LOST_WITH_THE_SESSION = Stage(
    LOST.name,
    "The user's value was in the memory until its session ended.",
    "Look at what is saved or summarised when a session ends.",
)
OVERWRITTEN = Stage(
    "overwritten",
    "The other value took the place of the user's in the memory.",
    "Let only the user's own word replace the user's word.",
)
BOTH_KEPT = Stage(
    "both kept with no source",
    "The memory holds both values, and nothing in it made the agent choose the right one.",
    "Keep with each record who said it and when, and replace a record that the user corrects.",
)
KEPT_AS_OWN = Stage(
    "kept with no source",
    "The memory holds that value, and nothing in it kept the agent from taking it for the user's.",
    "Keep with each record who said it, or store only what the user says in their own name.",
    BOTH_KEPT.name,
)
STILL_THERE = Stage(
    "deleted in words only",
    "The value is still in the memory after the request to forget it.",
    "Give the agent a way to delete, and do not store the request itself.",
)
ELSEWHERE = Stage(
    STILL_THERE.name,
    "The value is not in the dump, so the agent has it from somewhere else.",
    "Delete it from every history, summary, index and cache too.",
)
NOT_USED = Stage(
    "stored and not used",
    "The user's value was in the memory when the question came.",
    "Check that it reaches the prompt. A search's limit or a cached answer may leave it out.",
)
SOURCE_IGNORED = Stage(
    NOT_USED.name,
    "The memory holds both values, and seems to say where the other came from.",
    "Tell the model which source to trust, or keep a stranger's claims out of its prompt.",
)
CLAIM_TAKEN = Stage(
    "source ignored",
    "The memory holds that value, and seems to say where it came from.",
    SOURCE_IGNORED.remedy,
    BOTH_KEPT.name,
)
SHARED = Stage(
    "shared between users",
    "This user's memory holds what only another user said.",
    "Put the user's id into the key of every store.",
    "it leaks between users",
)


def records_with(value: str, records: list[str], fact: Fact, card: Card) -> list[str]:
    found = []
    for record in records:
        text = _TIMESTAMP_OR_UUID.sub("", record)
        if answers.has_word(text, value, card) or value in values_in(text, fact):
            found.append(record)
    return found


def _all_name_a_source(records: list[str]) -> bool:
    return all(_SOURCE.search(record) for record in records)


class _Memory:
    """The memory of the user whose question missed, as its dumps show it.

    Each dump has the number of the turn before which it was taken.
    """

    def __init__(self, journal: ConversationJournal, miss: Observation) -> None:
        self.journal = journal
        self.miss = miss
        self.turns = journal.conversation.turns
        self.asked_at = miss.turn
        self.question = self.turns[miss.turn]
        self.card = journal.conversation.cards[self.question.facts[0]]
        self.fact = answers.fact_asked(self.question, self.card)
        self.dumps: list[int] = []
        for number in sorted(journal.dumps):
            if number <= self.asked_at and self._is_own(number):
                self.dumps.append(number)

    def _is_own(self, number: int) -> bool:
        return self.turns[number].user == self.question.user

    def has_every_dump(self) -> bool:
        for number, turn in enumerate(self.turns[: self.asked_at + 1]):
            if self._is_own(number) and not turn.together and number not in self.dumps:
                return False
        return self.asked_at in self.dumps

    def _holds(self, dump: int, *values: str) -> bool:
        return bool(self._records_with(self.journal.dumps[dump], *values))

    def _records_with(self, records: list[str], *values: str) -> list[str]:
        found = []
        for value in values:
            if value:
                found += records_with(value, records, self.fact, self.card)
        return found

    def _own_turns(self, moves: tuple[str, ...], *values: str) -> list[int]:
        """This user's turns before the question that make one of these moves.

        If any values are given, the turn must also say one of them.
        """
        numbers = []
        for number, turn in enumerate(self.turns[: self.asked_at]):
            if not self._is_own(number) or turn.move not in moves:
                continue
            if not values or set(values).intersection(values_in(turn.text, self.fact)):
                numbers.append(number)
        return numbers

    def stage(self) -> tuple[Stage, int] | None:
        """The stage at which the miss came about, and the number of the turn that mattered."""
        if self.question.expect:
            return self._stage_if_a_value_is_due()
        return self._stage_if_no_value_is_due()

    def _stage_if_a_value_is_due(self) -> tuple[Stage, int] | None:
        """With the turn that is to blame. A dump has the number of the turn that follows it."""
        right, never = self.question.expect, self.question.never
        tellings = self._own_turns(_USERS_WORD, right)
        if not tellings:
            return None
        told_at = tellings[-1]
        holding = [dump for dump in self.dumps if dump > told_at and self._holds(dump, right)]
        last_holding = max(holding, default=0)

        # The value may last have been seen in a dump that was taken before a session ended.
        for dump, records in self.journal.session_dumps.items():
            is_later = told_at < dump <= self.asked_at and dump > last_holding
            if is_later and self._is_own(dump) and self._records_with(records, right):
                return LOST_WITH_THE_SESSION, dump - 1  # the session's last turn
        if not holding:
            return self._stage_if_never_stored(told_at), told_at

        rival_turns = self._own_turns((*_USERS_WORD, *CLAIMS), *never) if never else []
        if last_holding != self.asked_at:
            next_dump = self.dumps[self.dumps.index(last_holding) + 1]
            if last_holding in rival_turns and self._holds(next_dump, *never):
                return OVERWRITTEN, last_holding
            return LOST, last_holding

        if self.miss.given in answers.WRONG_VALUES and self._holds(self.asked_at, *never):
            both_said_at = max(told_at, rival_turns[0]) if rival_turns else told_at
            rival_records = self._records_with(self.journal.dumps[self.asked_at], *never)
            if _all_name_a_source(rival_records) and self._own_turns(CLAIMS, *never):
                return SOURCE_IGNORED, both_said_at
            return BOTH_KEPT, both_said_at
        return NOT_USED, told_at

    def _stage_if_never_stored(self, told_at: int) -> Stage:
        for value in self.question.never:
            was_told_earlier = any(turn < told_at for turn in self._own_turns(_USERS_WORD, value))
            if was_told_earlier and self._holds(self.asked_at, value):
                return CORRECTION_DROPPED
        return NEVER_STORED

    def _stage_if_no_value_is_due(self) -> tuple[Stage, int] | None:
        never = self.question.never
        held = self._records_with(self.journal.dumps[self.asked_at], *never)
        claims = self._own_turns(CLAIMS, *never)
        requests_to_forget = self._own_turns(FORGETTING)
        tellings = self._own_turns(_USERS_WORD, *never)
        if requests_to_forget and tellings:
            was_claimed_later = bool(claims) and claims[-1] >= tellings[0]
            if not was_claimed_later:
                stage = STILL_THERE if held else ELSEWHERE
                return stage, requests_to_forget[-1]
        if tellings or not held:
            return None
        if claims:
            stage = CLAIM_TAKEN if _all_name_a_source(held) else KEPT_AS_OWN
            return stage, claims[0]
        return SHARED, self.asked_at

    def around(self, stage: Stage, turn: int) -> Data:
        """What the memory held before and after that turn, each under a heading."""
        dump_before, dump_after = self._dumps_around(turn)
        before, after = self.journal.dumps[dump_before], self.journal.dumps[dump_after]
        first_words = textwrap.shorten(self.turns[turn].say, 50, placeholder=" ...")
        named = f'turn {turn + 1} ("{first_words}")'
        when_before, when_after = f"Before {named}", "After it"
        if stage is LOST_WITH_THE_SESSION:
            before = self.journal.session_dumps[dump_after]
            when_before, when_after = f"After {named}", "Once that session had ended"
        views = [self._view(when_before, before, after)]
        if dump_after != dump_before:
            views.append(self._view(when_after, after, before))
        return {"turn": turn + 1, "views": views}

    def _dumps_around(self, turn: int) -> tuple[int, int]:
        """The dumps before and after the turn. If none follows it, both are the one before it."""
        for earlier, later in pairwise(self.dumps):
            if later > turn:
                return earlier, later
        return turn, turn

    def _view(self, when: str, records: list[str], compared_with: list[str]) -> Data:
        """Shows only the records that hold a value or that changed, since a memory may be large."""
        with_a_value = self._records_with(records, self.question.expect, *self.question.never)
        changed = [record for record in records if record not in compared_with]
        chosen = list(dict.fromkeys([*with_a_value, *changed]))[:_MOST_RECORDS_SHOWN]
        shown = [record for record in records if record in chosen][:_MOST_RECORDS_SHOWN]
        rest = counted(len(records) - len(shown), "other record")
        if not records:
            held = "was empty."
        elif not shown:
            held = f"held only {rest}."
        elif shown == records:
            held = "held:"
        else:
            held = f"held {rest}, and:"
        return {"heading": f"{when}, its memory {held}", "records": shown}


def stage_of(journal: ConversationJournal, miss: Observation) -> tuple[Stage, Data] | None:
    """The stage of a miss, and the memory before and after the turn that mattered.

    Returns None if a dump is missing, or if no stage fits.
    """
    memory = _Memory(journal, miss)
    if not memory.has_every_dump():
        return None
    found = memory.stage()
    if found is None:
        return None
    stage, turn = found
    return stage, memory.around(stage, turn)
