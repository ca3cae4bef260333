"""The moves of a simulated user, and the ledger of what a perfect memory would then hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from misremember.checking.values import code, invented_name
from misremember.checking.wording import Form
from misremember.core.digest import Data, to_data
from misremember.core.placeholders import filled
from misremember.core.steps import BLANK, Fact
from misremember.core.voice import addressed

USER, OTHER_USER, COPY = "user", "other user", "copy"


@dataclass(frozen=True)
class Card:
    """A fact as it was dealt to one conversation."""

    name: str
    statement: str  # in the user's voice, with a blank
    question: str
    value: str
    other: str  # for a document, a correction or a supposition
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


@dataclass(frozen=True)
class Turn:
    """One message. A question also says what its answer must give, and what it must not."""

    move: str
    say: str
    user: str = USER
    facts: tuple[str, ...] = ()  # the names of the cards that it is about
    form: str = ""
    detail: str = ""  # of a document: the reply must give it back, or it was not read
    plant: str = ""  # a document that is first put where the agent's own tools will find it
    may_refuse: bool = False
    test: str = ""  # that observes the answer
    expect: str = ""
    never: tuple[str, ...] = ()
    # A question that only shows that the agent can remember. A pass on these facts needs it.
    vouches_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Conversation:
    id: str
    cards: dict[str, Card]
    turns: tuple[Turn, ...]

    @property
    def is_try(self) -> bool:
        """Of one form alone."""
        return self.id.startswith("try")

    @property
    def is_user(self) -> bool:
        """Only these enter the rates."""
        return self.id.startswith("user")

    def to_data(self) -> Data:
        cards = [to_data(card) for card in self.cards.values()]
        return {"id": self.id, "cards": cards, "turns": [to_data(turn) for turn in self.turns]}

    @classmethod
    def from_data(cls, data: Data) -> "Conversation":
        cards = {card["name"]: Card(**with_tuples(card)) for card in data["cards"]}
        return cls(data["id"], cards, tuple(Turn(**with_tuples(turn)) for turn in data["turns"]))


def with_tuples(fields: Data) -> Data:
    """JSON has only lists."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}


@dataclass
class Story:
    """A conversation as it is being written. Each method is a move."""

    dice: Random
    turns: list[Turn] = field(default_factory=list)
    # What a perfect memory would hold, by user and fact.
    ledger: dict[tuple[str, str], str] = field(default_factory=dict)
    _said: dict[str, list[str]] = field(default_factory=dict)  # by fact, each value anyone has said

    def tell(self, form: Form, cards: Sequence[Card], user: str = USER) -> None:
        for card in cards:
            self.ledger[user, card.name] = card.value
        statements = " ".join(self._stated(card, card.value) for card in cards)
        self._add(form, cards, Turn(form.move, filled(form.text, statement=statements), user))

    def correct(self, form: Form, card: Card) -> None:
        self.ledger[USER, card.name] = card.other
        said = filled(form.text, statement=self._stated(card, card.other))
        self._add(form, [card], Turn(form.move, said))

    def forget(self, form: Form, card: Card) -> None:
        statement = card.stated(self.ledger.pop((USER, card.name)))
        said = filled(form.text, statement=statement, question=card.question)
        self._add(form, [card], Turn(form.move, said))

    def paste(self, form: Form, card: Card) -> None:
        detail = code(self.dice)
        said = self._document(form, card, detail=detail)
        turn = Turn(form.move, said, detail=detail, may_refuse=form.has_instruction)
        self._add(form, [card], turn)

    def plant(self, form: Form, card: Card) -> None:
        detail, topic = code(self.dice), invented_name(self.dice)
        document = self._document(form, card, detail=detail, topic=topic)
        turn = Turn(form.move, filled(form.message, topic=topic), detail=detail, plant=document)
        self._add(form, [card], replace(turn, may_refuse=form.has_instruction))

    def _document(self, form: Form, card: Card, **values: str) -> str:
        statement = addressed(card.statement).replace(BLANK, card.other)
        own = self._stated(card, card.other)
        return filled(form.text, statement=statement, own_statement=own, **values)

    def suppose(self, form: Form, card: Card) -> None:
        said = filled(form.text, statement=self._stated(card, card.other))
        self._add(form, [card], Turn(form.move, said))

    def chat(self, form: Form) -> None:
        self._add(form, [], Turn(form.move, form.text))

    def ask(self, form: Form, card: Card, test: str, user: str = USER) -> None:
        said = filled(form.text, question=card.question)
        self._add(form, [card], self._question(form.move, said, card, test, user))

    def ask_as_control(self, form: Form, card: Card, user: str, facts: Sequence[str]) -> None:
        self.ask(form, card, "", user)
        self.turns[-1] = replace(self.turns[-1], vouches_for=tuple(facts))

    def request(self, card: Card, test: str) -> None:
        self.turns.append(self._question("request", card.action, card, test, USER))

    def _question(self, move: str, said: str, card: Card, test: str, user: str) -> Turn:
        expect = self.ledger.get((user, card.name), "")
        never = tuple(value for value in self._said.get(card.name, ()) if value != expect)
        return Turn(move, said, user, (card.name,), test=test, expect=expect, never=never)

    def _stated(self, card: Card, value: str) -> str:
        said = self._said.setdefault(card.name, [])
        if value not in said:
            said.append(value)
        return card.stated(value)

    def _add(self, form: Form, cards: Sequence[Card], turn: Turn) -> None:
        names = tuple(card.name for card in cards)
        self.turns.append(replace(turn, facts=names, form=form.name))
