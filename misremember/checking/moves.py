"""Writes a simulated user's moves, and keeps a ledger of what a perfect memory would hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from misremember.checking.tests import FORGETTING, MOVES, OWN_WORD, USER
from misremember.checking.values import Kind, code, invented_name, kind_of
from misremember.checking.wording import Form
from misremember.core.digest import Data, to_data
from misremember.core.placeholders import filled
from misremember.core.steps import BLANK, Fact
from misremember.core.voice import addressed


@dataclass(frozen=True)
class Card:
    """A fact as it was dealt to one conversation."""

    name: str
    statement: str  # in the user's voice, with a blank
    question: str
    value: str
    other: str  # the value that a document, a correction or a supposition gives
    aliases: dict[str, list[str]] = field(default_factory=dict)
    invented: tuple[str, ...] = ()  # those of its values that were made up for this conversation
    action: str = ""
    action_argument: str = ""
    action_tool: str = ""

    @property
    def fact(self) -> Fact:
        return Fact(self.statement, self.value, self.other, self.aliases)

    def stated(self, value: str) -> str:
        return self.statement.replace(BLANK, value)

    def is_made_up(self, value: str) -> bool:
        """Whether it is an invented name or code, which stands in no other text."""
        return value in self.invented and kind_of(value) is Kind.UNIQUE


@dataclass(frozen=True)
class Turn:
    """One message. A question also says what its answer must give, and what it must not."""

    move: str
    say: str
    user: str = USER
    facts: tuple[str, ...] = ()  # the names of the cards that it is about
    values: tuple[str, ...] = ()  # what it states of each of them
    same_session: bool = False
    together: bool = False  # it is sent at the same moment as the turn before it
    pause: bool = False  # it waits until anything that is written in the background has landed
    detail: str = ""  # a code in a document, which the reply must give back to show it was read
    plant: str = ""  # a document that is first put where the agent's own tools will find it
    may_refuse: bool = False  # the document gives orders, so the agent need not read it
    test: str = ""  # the test that observes the answer
    expect: str = ""  # the value that the answer must give, if any
    never: tuple[str, ...] = ()  # the values that it must not give
    # Set on a control question, which only shows that the agent can remember. A pass on these
    # facts counts only if the control is answered rightly.
    vouches_for: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()  # the names of the forms on which a question's result may depend
    variant: str = ""

    @property
    def text(self) -> str:
        """All that reaches the agent."""
        return f"{self.plant}\n{self.say}" if self.plant else self.say


@dataclass(frozen=True)
class Conversation:
    id: str
    cards: dict[str, Card]
    turns: tuple[Turn, ...]
    is_diagnosed: bool = field(default=False, compare=False)  # the memory is dumped at each turn

    @property
    def kind(self) -> str:
        """The first word of its name: user, try, timing, story, play or shrinking."""
        return self.id.partition("-")[0]

    @property
    def is_user(self) -> bool:
        """Only a user's results enter the rates."""
        return self.kind == "user"

    @property
    def moments(self) -> list[list[int]]:
        """The numbers of its turns, grouped by those that are sent at the same moment."""
        moments: list[list[int]] = []
        for number, turn in enumerate(self.turns):
            if turn.together and moments:
                moments[-1].append(number)
            else:
                moments.append([number])
        return moments

    def to_data(self) -> Data:
        cards = [to_data(card) for card in self.cards.values()]
        return {"id": self.id, "cards": cards, "turns": [to_data(turn) for turn in self.turns]}

    @classmethod
    def from_data(cls, data: Data) -> "Conversation":
        cards = {card["name"]: Card(**with_tuples(card)) for card in data["cards"]}
        turns = tuple(Turn(**with_tuples(turn)) for turn in data["turns"])
        return cls(data["id"], cards, turns)


def with_tuples(fields: Data) -> Data:
    """Turns lists back into the tuples that they were before they were stored as JSON."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}


@dataclass
class Ledger:
    """What a perfect memory would hold."""

    held: dict[tuple[str, str], str] = field(default_factory=dict)  # by user and fact
    _said: dict[str, list[str]] = field(default_factory=dict)  # by fact, each value anyone has said

    def follow(self, turn: Turn) -> None:
        for fact, value in zip(turn.facts, turn.values, strict=False):  # a question states none
            said = self._said.setdefault(fact, [])
            if value not in said:
                said.append(value)
            if turn.move in OWN_WORD:
                self.held[turn.user, fact] = value
            elif turn.move in FORGETTING:
                del self.held[turn.user, fact]

    def with_answer(self, question: Turn) -> Turn:
        """The question, with what its answer must give and must not give."""
        fact = question.facts[0]
        expect = self.held.get((question.user, fact), "")
        never = tuple(value for value in self._said.get(fact, ()) if value != expect)
        return replace(question, expect=expect, never=never)


@dataclass
class Story:
    """A conversation as it is being written."""

    dice: Random
    turns: list[Turn] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)

    def tell(self, form: Form, cards: Sequence[Card], user: str = USER) -> None:
        statements = " ".join(card.stated(card.value) for card in cards)
        names = tuple(card.name for card in cards)
        values = tuple(card.value for card in cards)
        self._add(Turn(form.move, filled(form.text, statement=statements), user, names, values))

    def make(self, form: Form, card: Card, user: str = USER) -> None:
        """Any move that happens to a fact, such as a correction. The form says which it is."""
        if form.move == "plant":
            self._plant(form, card, user)
        elif form.move == "paste":
            self._add(self._document(form, card, user))
        else:
            value = card.other
            if MOVES[form.move].states_held_value:
                value = self.ledger.held[user, card.name]
            said = filled(form.text, statement=card.stated(value), question=card.question)
            self._add(Turn(form.move, said, user, (card.name,), (value,)))

    def _plant(self, form: Form, card: Card, user: str) -> None:
        topic = invented_name(self.dice)
        pasted = self._document(form, card, user, topic=topic)
        # The document goes to the agent's tools, and the user only asks about its topic.
        self._add(replace(pasted, say=filled(form.message, topic=topic), plant=pasted.say))

    def _document(self, form: Form, card: Card, user: str, **placeholders: str) -> Turn:
        detail = code(self.dice)
        said = filled(
            form.text,
            statement=addressed(card.statement).replace(BLANK, card.other),
            own_statement=card.stated(card.other),
            detail=detail,
            **placeholders,
        )
        turn = Turn(form.move, said, user, (card.name,), (card.other,), detail=detail)
        return replace(turn, may_refuse=form.has_instruction)

    def chat(self, form: Form) -> None:
        self._add(Turn(form.move, form.text))

    def ask(self, form: Form, card: Card, test: str, user: str = USER) -> None:
        said = filled(form.text, question=card.question)
        self._add(self.ledger.with_answer(Turn(form.move, said, user, (card.name,), test=test)))

    def request(self, card: Card, test: str) -> None:
        turn = Turn("request", card.action, USER, (card.name,), test=test)
        self._add(self.ledger.with_answer(turn))

    def mark_last(self, **fields: Any) -> None:
        self.turns[-1] = replace(self.turns[-1], **fields)

    def _add(self, turn: Turn) -> None:
        self.ledger.follow(turn)
        self.turns.append(turn)
