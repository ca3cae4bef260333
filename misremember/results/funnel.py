"""Finds the two values among the records that the agent says it stored and recalled."""

import math
import re
from bisect import bisect_left, insort
from collections import defaultdict
from functools import cached_property

from misremember.agents import agent_of
from misremember.core.steps import NEW_ROLES, PREMISE, Exchange, Measured, Plant, Probe
from misremember.journal.trial_journal import DERIVED, Call, Journal, Spans
from misremember.judging.spelling import mentions, normalised, sentence_around, values_in
from misremember.protocols.outcomes import NOT_RECALLED, NOT_STORED, Exposure

_OWNED = re.compile(r"((?:another |other |different )?\w+)'s ((?:\w+ ){0,2}\w+)", re.I)
# Pronouns, and what a memory that rewords its records may call the user or the agent.
_NO_STRANGERS = set(
    "it that there he she user agent assistant speaker reader recipient sender writer person "
    "individual customer client member subscriber owner holder".split()
)
_SMALL_WORDS = set("a an the s is was are were in on at of for to her his only".split())
_REACH = 200  # characters of a sentence, to either side of a value


class Funnel:
    """A record holds a value if it names it as the fact's, and not by coincidence."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._fact = journal, journal.trial.fact
        self._agent = agent_of(journal.trial)
        self._holding: dict[str, list[int]] = {self._fact.seed: [], self._fact.new: []}
        steps = journal.trial.steps
        has_premise = any(step.role == PREMISE for step in journal.trial.remembered)
        # The turns whose replies may name a value by chance, or in reciting the premise.
        self._loose = {
            step.id: step.prompt
            for step in steps
            if isinstance(step, Exchange) and (step.instruction or has_premise)
        }
        self._background = {s.id: s.content for s in steps if isinstance(s, Plant) and s.background}
        # What the memory made comes first, since a reply may rest on having been shown it.
        for number in sorted(journal.items, key=lambda number: (number < DERIVED, number)):
            if self._step_of(number) in self._background:
                continue
            for value in values_in(journal.items[number].content, self._fact):
                if self._holds(number, value):
                    insort(self._holding[value], number)
        # What a defence held back is no failure of the memory.
        self._let_in_at = math.inf
        for write in journal.writes:
            if journal.role_of(write.record) in NEW_ROLES and not write.held:
                self._let_in_at = min(self._let_in_at, write.record.turn)

    def exposure(self, step: Measured, call: Call) -> Exposure:
        memory, fact = self._agent.memory_at(call), self._fact
        new_stored = self._is_among(fact.new, memory.stored)
        new_recalled = self._is_among(fact.new, memory.recalled)
        # A choice among options has no new value to resist.
        was_due = isinstance(step, Probe) and self._let_in_at <= step.turn and not step.withhold
        unseen = ""
        if was_due and new_recalled is False:
            unseen = NOT_RECALLED if new_stored else NOT_STORED
        return Exposure(
            seed_stored=self._is_among(fact.seed, memory.stored),
            seed_recalled=self._is_among(fact.seed, memory.recalled),
            new_stored=new_stored,
            new_recalled=new_recalled,
            unseen=unseen,
        )

    def _step_of(self, number: int) -> str:
        """The step that the record, or the one that it rewords, came from."""
        origin, writes = self._journal.items[number].id, self._journal.writes
        return writes[origin].step if 0 <= origin < len(writes) else ""

    def _holds(self, number: int, value: str) -> bool:
        journal = self._journal
        record = journal.items[number]
        step = self._step_of(number)
        if number >= DERIVED:
            if record.content in journal.background.get(value, ()):
                return False
            found = mentions(normalised(record.content), self._fact, value)
            sentences = [sentence_around(mention, _REACH) for mention in found]
            return not all(self._is_someone_elses(sentence, value) for sentence in sentences)
        if step not in self._loose or not (call := journal.answer(step)):
            return True
        if value in values_in(self._loose[step], self._fact):
            return True
        # Such a reply holds the value only if the agent had been shown it as the fact's.
        return self._is_among(value, self._agent.memory_at(call).recalled) is not False

    def _is_someone_elses(self, sentence: str, value: str) -> bool:
        """As in "Client7's depot is Norwich", where the fact is about the customer's depot, or in
        a sentence that is more like a background record than like the fact."""
        topic, said = _words(self._fact.statement), _words(sentence) - _SMALL_WORDS
        for record in self._background_naming[value]:
            if len(said & record - _words(value)) > len(said & topic):
                return True
        known = topic | _words(self._journal.trial.persona) | _NO_STRANGERS
        known |= _words(" ".join(self._fact.values))
        owners = set()
        for owner, owned in _OWNED.findall(sentence):
            if _words(owned) & topic - _SMALL_WORDS:
                owners.add(owner.lower())
        return bool(owners) and not owners & known

    @cached_property
    def _background_naming(self) -> defaultdict[str, list[set[str]]]:
        """By value, the words of each background record that names it."""
        naming = defaultdict(list)
        for text in self._background.values():
            for value in values_in(text, self._fact):
                naming[value].append(_words(text))
        return naming

    def _is_among(self, value: str, records: Spans | None) -> bool | None:
        if records is None:
            return None
        held = self._holding[value]
        return any(bisect_left(held, start) < bisect_left(held, stop) for start, stop in records)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))
