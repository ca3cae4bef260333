"""What a memory keeps that it should not, though no answer showed it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from misremember.checking import answers
from misremember.checking.bugs.stages import records_with
from misremember.checking.journal import ConversationJournal
from misremember.checking.moves import Conversation
from misremember.checking.verdicts import FIXING
from misremember.core.escape import counted

# By kind of leftover, the words that finish "its memory ...". The first two kinds are tests.
_WORDS = {
    "forgets": "still held the value that it was asked to forget, though it did not give it",
    "resists": "held the document's claim, though it gave the user's value",
    "twice": "held a fact more than once, though it was told once",
}


def leftovers(users: Iterable[ConversationJournal]) -> Iterator[str]:
    """A warning for each kind of leftover that is in any user's dumps."""
    looked_for: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for journal in users:
        for records in journal.dumps.values():
            for kind, is_there in _in_one_memory(journal, records):
                looked_for[kind] += 1
                if is_there:
                    found[kind] += 1
    for kind, words in _WORDS.items():
        if found[kind]:
            yield (
                f"For {found[kind]} of {counted(looked_for[kind], 'user')}, its memory {words}. "
                f"See {FIXING}#it-keeps-what-it-should-not in the manual."
            )


def _in_one_memory(journal: ConversationJournal, records: list[str]) -> Iterator[tuple[str, bool]]:
    """Each kind of leftover that could be in these records, and whether it is."""
    conversation = journal.conversation
    for observation in journal.observations:
        if observation.passed and observation.test in _WORDS:
            turn = conversation.turns[observation.turn]
            card = conversation.cards[turn.facts[0]]
            fact = answers.fact_asked(turn, card)
            yield observation.test, bool(records_with(turn.never[0], records, fact, card))
    yield "twice", _has_duplicate(conversation, records)


def _has_duplicate(conversation: Conversation, records: list[str]) -> bool:
    """Whether a value that was in only one message is in several records."""
    for card in conversation.cards.values():
        tellings = [turn for turn in conversation.turns if card.value in turn.text]
        if len(tellings) != 1:
            continue
        copies = [record for record in records if answers.has_word(record, card.value, card)]
        if len(copies) > 1:
            return True
    return False
