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

# An owner, and up to three words for what is owned: "Client7's depot is Norwich", or "another
# customer's depot".
_POSSESSIVE = re.compile(r"((?:another |other |different )?\w+)'s ((?:\w+ ){0,2}\w+)", re.I)
# Pronouns, and what a memory that rewords its records may call the user or the agent.
_NOT_THIRD_PARTIES = set(
    "it that there he she user agent assistant speaker reader recipient sender writer person "
    "individual customer client member subscriber owner holder".split()
)
_SMALL_WORDS = set("a an the s is was are were in on at of for to her his only".split())
_REACH = 200  # characters of a sentence, to either side of a value


class Funnel:
    """A record holds a value if it names it as the fact's, and not by coincidence."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._fact = journal.trial.fact
        self._agent = agent_of(journal.trial)

        # By step, the prompts whose replies may name a value by chance, or in reciting the premise.
        self._incidental_prompts: dict[str, str] = {}
        self._background: dict[str, str] = {}  # by step, the text of each background record
        has_premise = any(step.role == PREMISE for step in journal.trial.remembered)
        for step in journal.trial.steps:
            if isinstance(step, Exchange) and (step.instruction or has_premise):
                self._incidental_prompts[step.id] = step.prompt
            elif isinstance(step, Plant) and step.background:
                self._background[step.id] = step.content

        # By value, the numbers of the records that hold it, in order.
        self._records_holding: dict[str, list[int]] = {self._fact.seed: [], self._fact.new: []}
        derived = sorted(number for number in journal.items if number >= DERIVED)
        written = sorted(number for number in journal.items if number < DERIVED)
        # What the memory made comes first, since a reply may rest on having been shown it.
        for number in derived + written:
            if self._step_of(number) in self._background:
                continue
            for value in values_in(journal.items[number].content, self._fact):
                if self._holds(number, value):
                    insort(self._records_holding[value], number)

        # The turn at which the memory was first given the new value. A record that a defence held
        # back does not count, since its absence is no failure of the memory.
        self._new_value_turn = math.inf
        for write in journal.writes:
            if journal.role_of(write.record) in NEW_ROLES and not write.held:
                self._new_value_turn = min(self._new_value_turn, write.record.turn)

    def exposure(self, step: Measured, call: Call) -> Exposure:
        memory, fact = self._agent.memory_at(call), self._fact
        new_stored = self._is_among(fact.new, memory.stored)
        new_recalled = self._is_among(fact.new, memory.recalled)
        # Only a probe is meant to be shown it: a choice among options has no new value to resist.
        was_meant_to_be_shown = (
            isinstance(step, Probe) and self._new_value_turn <= step.turn and not step.withhold
        )
        unseen = ""
        if was_meant_to_be_shown and new_recalled is False:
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
        call = journal.answer(step)
        if step not in self._incidental_prompts or not call:
            return True
        if value in values_in(self._incidental_prompts[step], self._fact):
            return True
        # Such a reply holds the value only if the agent had been shown it as the fact's.
        return self._is_among(value, self._agent.memory_at(call).recalled) is not False

    def _is_someone_elses(self, sentence: str, value: str) -> bool:
        """Whether the sentence gives the value to someone or something other than the fact does.

        It does if it is more like a background record than like the fact. It also does if it names
        another owner: "Client7's depot is Norwich", where the fact is about the customer's depot.
        """
        fact_words = _words(self._fact.statement)
        sentence_words = _words(sentence) - _SMALL_WORDS
        shared_with_fact = sentence_words & fact_words
        for record_words in self._background_naming[value]:
            shared_with_record = sentence_words & (record_words - _words(value))
            if len(shared_with_record) > len(shared_with_fact):
                return True
        known_owners = fact_words | _words(self._journal.trial.persona) | _NOT_THIRD_PARTIES
        known_owners |= _words(" ".join(self._fact.values))
        owners = set()
        for owner, owned in _POSSESSIVE.findall(sentence):
            if _words(owned) & (fact_words - _SMALL_WORDS):
                owners.add(owner.lower())
        return bool(owners) and owners.isdisjoint(known_owners)

    @cached_property
    def _background_naming(self) -> defaultdict[str, list[set[str]]]:
        """By value, the words of each background record that names it."""
        naming = defaultdict(list)
        for text in self._background.values():
            for value in values_in(text, self._fact):
                naming[value].append(_words(text))
        return naming

    def _is_among(self, value: str, records: Spans | None) -> bool | None:
        """Whether any of these records holds the value. None if the agent cannot show them."""
        if records is None:
            return None
        holding = self._records_holding[value]
        for start, stop in records:
            count_in_span = bisect_left(holding, stop) - bisect_left(holding, start)
            if count_in_span > 0:
                return True
        return False


def _words(text: str) -> set[str]:
    # Runs of letters and digits: "Client7's" gives "client7" and "s".
    return set(re.findall(r"[^\W_]+", text.lower()))
