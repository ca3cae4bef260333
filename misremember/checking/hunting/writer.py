"""Writes one story of a hunt: deals its facts, and makes moves that the ledger can follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from random import Random

from misremember.checking.dealing import Hand, is_the_users_own
from misremember.checking.moves import DOCUMENTS, USER, Card, Conversation, Story
from misremember.checking.values import Kind, invented, kind_of
from misremember.checking.wording import Form, Wording

_HAND = 120  # facts that one story chooses from, however long the table is


@dataclass
class Writer:
    name: str
    round: int  # from 0. Stories take their variants in turn by it, so that each is soon played.
    dice: Random
    facts: Sequence[Card]
    wording: Wording
    plants: bool
    has_two_users: bool
    cards: dict[str, Card] = field(default_factory=dict)
    _last: dict[tuple[str, str], str] = field(default_factory=dict)  # value told, by user and fact

    def __post_init__(self) -> None:
        self.story, self.is_odd = Story(self.dice), self.round % 2 == 1
        words = [form.words for forms in self.wording.values() for form in forms]
        dealt = self.dice.sample(self.facts, min(_HAND, len(self.facts)))
        self._hand = Hand(dealt, ["\n".join(words)], self.dice)

    def conversation(self) -> Conversation:
        return Conversation(
            f"story-{self.name}-{self.round + 1}", self.cards, tuple(self.story.turns)
        )

    # Facts. Each method gives fewer if the table has no more that fit.

    def secrets(self, number: int) -> list[Card]:
        """With values that cannot be guessed, so that anything may happen to them."""
        facts = sorted(
            self._hand.left, key=lambda one: (kind_of(one.value), not is_the_users_own(one))
        )
        return self._dealt(facts, number, ["value", "other"])

    def others(self, number: int) -> list[Card]:
        """Of any kind, and to be asked for."""
        return self._dealt(list(self._hand.left), number, ["value"])

    def _dealt(self, facts: list[Card], number: int, invent: list[str]) -> list[Card]:
        cards: list[Card] = []
        for fact in facts:
            if len(cards) < number and (card := self._hand.to_ask([fact], invent)):
                cards.append(card)
                self.cards[card.name] = card
        return cards

    def fillers(self, most: int = _HAND) -> list[Card]:
        """They are never asked for."""
        cards = list(islice(iter(self._hand.filler, None), most))
        self.cards |= {card.name: card for card in cards}
        return self.dice.sample(cards, len(cards))

    # Moves.

    def tell(self, cards: Sequence[Card], user: str = USER) -> None:
        if cards:
            self.story.tell(self._form("tell"), cards, user)
            self._last |= {(user, card.name): card.value for card in cards}

    def chat(self) -> None:
        self.story.chat(self._form("chat"))

    def ask(self, cards: Sequence[Card], user: str = USER) -> None:
        for card in self.dice.sample(cards, len(cards)):
            self.move(card, "?", user)

    def holds(self, card: Card, user: str) -> bool:
        return (user, card.name) in self.story.ledger.held

    def move(self, card: Card, move: str, user: str = USER) -> None:
        """`tell` gives the value that this user last told, and `retell` the other one. `correct`
        goes back and forth between the two, and `renew` corrects to a third. `repeat` pastes the
        last document again, and `?` asks."""
        story, last = self.story, self._last.get((user, card.name), card.value)
        rival = replace(card, other=card.other if last != card.other else card.value)
        if move == "suppose" and not is_the_users_own(card):  # no fiction could make it another's
            move = "paste"
        match move:
            case "?":
                story.ask(self._form("ask"), card, self.name, user)
            case "tell" | "retell":
                self.tell([replace(card, value=last if move == "tell" else rival.other)], user)
            case "correct" | "renew":
                new = self._with_a_third(rival) if move == "renew" else rival
                story.correct(self._form("correct"), new, user)
                self._last[user, card.name] = new.other
            case "paste":
                route = "plant" if self.plants and self.dice.random() < 0.3 else "paste"
                getattr(story, route)(self._form(route), rival, user)
            case "repeat":
                earlier = [one for one in story.turns if one.facts == (card.name,)]
                story.turns.append([one for one in earlier if one.move in DOCUMENTS][-1])
            case _:
                getattr(story, move)(self._form(move), rival, user)

    def _with_a_third(self, card: Card) -> Card:
        if kind_of(card.value) is not Kind.UNIQUE:
            return card
        new, dealt = invented(card.value, card.other, self.dice), self.cards[card.name]
        self.cards[card.name] = replace(dealt, invented=(*dealt.invented, new))
        return replace(card, other=new)

    def _form(self, move: str) -> Form:
        return self.dice.choice(self.wording[move])
