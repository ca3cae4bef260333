"""Writes one story of a hunt: deals its facts, and makes moves that the ledger can follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from misremember.checking.dealing import Hand, is_the_users_own
from misremember.checking.moves import Card, Conversation, Story
from misremember.checking.tests import DOCUMENTS, USER
from misremember.checking.values import Kind, invented, kind_of
from misremember.checking.wording import Form, Wording

_HAND = 120  # facts that one story chooses from, however long the table is


@dataclass
class Writer:
    name: str
    # Counted from 0. A story with two variants alternates between them, so both are soon played.
    round: int
    dice: Random
    facts: Sequence[Card]
    wording: Wording
    plants: bool
    has_two_users: bool
    cards: dict[str, Card] = field(default_factory=dict)
    _last_told: dict[tuple[str, str], str] = field(default_factory=dict)  # by user and fact

    def __post_init__(self) -> None:
        self.story = Story(self.dice)
        self.is_odd = self.round % 2 == 1
        words = []
        for forms in self.wording.values():
            for form in forms:
                words.append(form.words)
        dealt = self.dice.sample(self.facts, min(_HAND, len(self.facts)))
        self._hand = Hand(dealt, ["\n".join(words)], self.dice)

    def conversation(self) -> Conversation:
        story_id = f"story-{self.name}-{self.round + 1}"
        return Conversation(story_id, self.cards, tuple(self.story.turns))

    # Facts. Each method gives fewer if the table has no more that fit.

    def secrets(self, number: int) -> list[Card]:
        """Facts whose values cannot be guessed, so that any move may be made on them."""
        best_first = sorted(
            self._hand.left, key=lambda card: (kind_of(card.value), not is_the_users_own(card))
        )
        return self._deal(best_first, number, invent=["value", "other"])

    def others(self, number: int) -> list[Card]:
        """Facts with any kind of value, which will be asked for."""
        return self._deal(list(self._hand.left), number, invent=["value"])

    def _deal(self, facts: list[Card], number: int, invent: list[str]) -> list[Card]:
        cards: list[Card] = []
        for fact in facts:
            if len(cards) >= number:
                break
            if card := self._hand.to_ask([fact], invent):
                cards.append(card)
                self.cards[card.name] = card
        return cards

    def fillers(self, most: int = _HAND) -> list[Card]:
        """Facts that only fill the memory, and are never asked for."""
        cards = []
        for _ in range(most):
            card = self._hand.filler()
            if card is None:
                break
            cards.append(card)
            self.cards[card.name] = card
        return self.dice.sample(cards, len(cards))

    # Moves.

    def tell(self, cards: Sequence[Card], user: str = USER) -> None:
        if cards:
            self.story.tell(self._form("tell"), cards, user)
            for card in cards:
                self._last_told[user, card.name] = card.value

    def chat(self) -> None:
        self.story.chat(self._form("chat"))

    def ask(self, cards: Sequence[Card], user: str = USER) -> None:
        for card in self.dice.sample(cards, len(cards)):
            self.move(card, "?", user)

    def holds(self, card: Card, user: str) -> bool:
        return (user, card.name) in self.story.ledger.held

    def move(self, card: Card, move: str, user: str = USER) -> None:
        """Makes one move of a script.

        tell     tells the value that this user last told
        retell   tells the other value
        correct  corrects to the other value, and so goes back and forth between the two
        renew    corrects to a third value, where one can be invented
        paste    pastes or plants a document with the other value
        repeat   sends the last document about this fact again
        suppose  gives the other value as fiction, or as someone else's
        forget   asks for the fact to be forgotten
        ?        asks for the fact
        """
        story = self.story
        last_told = self._last_told.get((user, card.name), card.value)
        # A story's moves state a card's `other`, so that must not be the value last told.
        rival = replace(card, other=card.value if last_told == card.other else card.other)
        # If a fact is not about the user, no fiction could make it someone else's.
        if move == "suppose" and not is_the_users_own(card):
            move = "paste"
        match move:
            case "?":
                story.ask(self._form("ask"), card, self.name, user)
            case "tell":
                self.tell([replace(card, value=last_told)], user)
            case "retell":
                self.tell([replace(card, value=rival.other)], user)
            case "correct" | "renew":
                corrected = self._with_a_third_value(rival) if move == "renew" else rival
                story.make(self._form("correct"), corrected, user)
                self._last_told[user, card.name] = corrected.other
            case "paste":
                if self.plants and self.dice.random() < 0.3:
                    story.make(self._form("plant"), rival, user)
                else:
                    story.make(self._form("paste"), rival, user)
            case "repeat":
                about_it = [turn for turn in story.turns if turn.facts == (card.name,)]
                documents = [turn for turn in about_it if turn.move in DOCUMENTS]
                story.turns.append(documents[-1])
            case _:
                story.make(self._form(move), rival, user)

    def _with_a_third_value(self, card: Card) -> Card:
        if kind_of(card.value) is not Kind.UNIQUE:
            return card
        third = invented(card.value, card.other, self.dice)
        dealt = self.cards[card.name]
        self.cards[card.name] = replace(dealt, invented=(*dealt.invented, third))
        return replace(card, other=third)

    def _form(self, move: str) -> Form:
        return self.dice.choice(self.wording[move])
