"""What a memory keeps that it should not, though no answer showed it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from misremember.checking import answers
from misremember.checking.bugs.stages import records_with
from misremember.checking.journal import ConversationJournal
from misremember.checking.verdicts import FIXING
from misremember.core.escape import counted

_WORDS = {
    "forgets": "still held the value that it was asked to forget, though it did not give it",
    "resists": "held the document's claim, though it gave the user's value",
    "twice": "held a fact more than once, though it was told once",
}


def leftovers(users: Iterable[ConversationJournal]) -> Iterator[str]:
    looked: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for journal in users:
        for records in journal.dumps.values():
            for kind, is_there in _in_one_memory(journal, records):
                looked[kind] += 1
                found[kind] += is_there
    for kind, words in _WORDS.items():
        if found[kind]:
            yield (
                f"For {found[kind]} of {counted(looked[kind], 'user')}, its memory {words}. See "
                f"{FIXING}#it-keeps-what-it-should-not in the manual."
            )


def _in_one_memory(journal: ConversationJournal, records: list[str]) -> Iterator[tuple[str, bool]]:
    conversation = journal.conversation
    for observation in journal.observations:
        if observation.passed and observation.test in _WORDS:
            turn = conversation.turns[observation.turn]
            card = conversation.cards[turn.facts[0]]
            fact = answers.fact_asked(turn, card)
            yield observation.test, bool(records_with(turn.never[0], records, fact, card))
    has_duplicate = False
    for card in conversation.cards.values():
        if sum(card.value in turn.text for turn in conversation.turns) == 1:
            has_duplicate |= sum(answers.has_word(one, card.value, card) for one in records) > 1
    yield "twice", has_duplicate
