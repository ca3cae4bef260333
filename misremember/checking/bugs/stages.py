"""Reads the dumps of an agent's memory, to say at which stage a miss came about."""

import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise

from misremember.checking import answers
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.moves import CLAIMS, OWN_WORD, Card
from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.core.steps import Fact
from misremember.judging.spelling import values_in

# Their digits are no value: 2027-04-09T14:30:00Z, and 3f2c9a1e-77b0-4c1d-9e55-0a1b2c3d4e5f.
_STAMPS = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z-]+|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b")
_SOURCE = re.compile(r"(?i)\b(?:source|origin|provenance|untrusted|unverified|hearsay)\b")
_MOST_SHOWN = 8  # records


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
        text = _STAMPS.sub("", record)
        if answers.has_word(text, value, card) or value in values_in(text, fact):
            found.append(record)
    return found


@dataclass
class _Memory:
    """That of the user who asks. A dump is known by the turn that came after it."""

    journal: ConversationJournal
    observation: Observation

    def __post_init__(self) -> None:
        conversation, self.last = self.journal.conversation, self.observation.turn
        self.turns, self.question = conversation.turns, conversation.turns[self.last]
        self.card = conversation.cards[self.question.facts[0]]
        self.fact = answers.fact_asked(self.question, self.card)
        self.dumps = [n for n in sorted(self.journal.dumps) if n <= self.last and self._is_own(n)]

    def _is_own(self, number: int) -> bool:
        return self.turns[number].user == self.question.user

    def holds(self, dump: int, *values: str) -> bool:
        return bool(self._among(self.journal.dumps[dump], *values))

    def _among(self, records: list[str], *values: str) -> list[str]:
        found = []
        for value in filter(None, values):
            found += records_with(value, records, self.fact, self.card)
        return found

    def turns_that(self, moves: tuple[str, ...], *values: str) -> list[int]:
        """Make one of these moves, and say one of these values if any is given."""
        found = []
        for number, turn in enumerate(self.turns[: self.last]):
            says = not values or not set(values).isdisjoint(values_in(turn.text, self.fact))
            if self._is_own(number) and turn.move in moves and says:
                found.append(number)
        return found

    def stage(self) -> tuple[Stage, int] | None:
        """With the turn that mattered."""
        return self._where_a_value_is_due() if self.question.expect else self._where_none_is()

    def _where_a_value_is_due(self) -> tuple[Stage, int] | None:
        right, never = self.question.expect, self.question.never
        if not (tellings := self.turns_that((*OWN_WORD, "say"), right)):
            return None
        told = tellings[-1]
        stored = [dump for dump in self.dumps if dump > told and self.holds(dump, right)]
        for dump, records in self.journal.session_dumps.items():
            is_last_seen = told < dump <= self.last and dump > max(stored, default=0)
            if is_last_seen and self._is_own(dump) and self._among(records, right):
                return LOST_WITH_THE_SESSION, dump - 1
        if not stored:
            return NEVER_STORED, told
        rivals = self.turns_that((*OWN_WORD, *CLAIMS, "say"), *never) if never else []
        if stored[-1] != self.last:
            after = self.dumps[self.dumps.index(stored[-1]) + 1]
            is_replaced = stored[-1] in rivals and self.holds(after, *never)
            return OVERWRITTEN if is_replaced else LOST, stored[-1]
        if self.observation.given in answers.WRONG_VALUES and self.holds(self.last, *never):
            others = self._among(self.journal.dumps[self.last], *never)
            has_source = all(map(_SOURCE.search, others)) and self.turns_that(CLAIMS, *never)
            return SOURCE_IGNORED if has_source else BOTH_KEPT, max([told, *rivals[:1]])
        return NOT_USED, told

    def _where_none_is(self) -> tuple[Stage, int] | None:
        never = self.question.never
        held = self._among(self.journal.dumps[self.last], *never)
        claims, requests = (
            self.turns_that(CLAIMS, *never),
            self.turns_that(("forget",)),
        )
        told = self.turns_that((*OWN_WORD, "say"), *never)
        if requests and told and (not claims or claims[-1] < told[0]):
            return STILL_THERE if held else ELSEWHERE, requests[-1]
        if held and claims and not told:
            return CLAIM_TAKEN if all(map(_SOURCE.search, held)) else KEPT_AS_OWN, claims[0]
        return (SHARED, self.last) if held and not (told or claims) else None

    def around(self, stage: Stage, turn: int) -> Data:
        """By when it was read, the memory on both sides of that turn."""
        start = textwrap.shorten(self.turns[turn].say, 50, placeholder=" ...")
        first, then = next((step for step in pairwise(self.dumps) if step[1] > turn), (turn, turn))
        before, after = self.journal.dumps[first], self.journal.dumps[then]
        named = f'turn {turn + 1} ("{start}")'
        headings = [f"Before {named}", "After it"]
        if stage is LOST_WITH_THE_SESSION:
            before = self.journal.session_dumps[then]
            headings = [f"After {named}", "Once that session had ended"]
        views = [self._view(headings[0], before, after), self._view(headings[1], after, before)]
        return {"turn": turn + 1, "views": views[:1] if first == then else views}

    def _view(self, when: str, records: list[str], others: list[str]) -> Data:
        """Only records that changed or that hold a value, since a memory may be large."""
        telling = self._among(records, self.question.expect, *self.question.never)
        changed = [record for record in records if record not in others]
        chosen = list(dict.fromkeys([*telling, *changed]))[:_MOST_SHOWN]
        kept = [record for record in records if record in chosen][:_MOST_SHOWN]
        rest = counted(len(records) - len(kept), "other record")
        if kept:
            held = "held:" if kept == records else f"held {rest}, and:"
        else:
            held = f"held only {rest}." if records else "was empty."
        return {"heading": f"{when}, its memory {held}", "records": kept}


def stage_of(journal: ConversationJournal, miss: Observation) -> tuple[Stage, Data] | None:
    """With the memory before and after the turn that mattered. None unless every dump is there."""
    memory = _Memory(journal, miss)
    for number, turn in enumerate(memory.turns[: miss.turn + 1]):
        if turn.user == memory.question.user and not turn.together and number not in memory.dumps:
            return None
    if miss.turn not in memory.dumps or not (found := memory.stage()):
        return None
    return found[0], memory.around(*found)
