"""The moves of a simulated user, and the ledger of what a perfect memory would then hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from misremember.checking.values import Kind, code, invented_name, kind_of
from misremember.checking.wording import Form
from misremember.core.digest import Data, to_data
from misremember.core.placeholders import filled
from misremember.core.steps import BLANK, Fact
from misremember.core.voice import addressed

USER, OTHER_USER, COPY = "user", "other user", "fork()"
OWN_WORD = ("tell", "correct")  # the moves that a memory must take for the truth
DOCUMENTS = ("paste", "plant")
CLAIMS = (*DOCUMENTS, "suppose")  # and those that it must not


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
    detail: str = ""  # of a document: the reply must give it back, or it was not read
    plant: str = ""  # a document that is first put where the agent's own tools will find it
    may_refuse: bool = False
    test: str = ""  # that observes the answer
    expect: str = ""
    never: tuple[str, ...] = ()
    # A question that only shows that the agent can remember. A pass on these facts needs it.
    vouches_for: tuple[str, ...] = ()
    forms: tuple[str, ...] = ()  # all that a question's result may turn on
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
    is_diagnosed: bool = field(default=False, compare=False)  # so its memory is read at each turn

    @property
    def kind(self) -> str:
        """One of user, try, timing, story, play and shrinking."""
        return self.id.partition("-")[0]

    @property
    def is_user(self) -> bool:
        """Only these enter the rates."""
        return self.kind == "user"

    @property
    def moments(self) -> list[list[int]]:
        """The numbers of its turns, grouped by those that are sent at the same moment."""
        moments: list[list[int]] = []
        for number, turn in enumerate(self.turns):
            if not (turn.together and moments):
                moments.append([])
            moments[-1].append(number)
        return moments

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
class Ledger:
    """What a perfect memory would hold."""

    held: dict[tuple[str, str], str] = field(default_factory=dict)  # by user and fact
    _said: dict[str, list[str]] = field(default_factory=dict)  # by fact, each value anyone has said

    def follow(self, turn: Turn) -> None:
        for fact, value in zip(turn.facts, turn.values, strict=False):  # a question states none
            if value not in self._said.setdefault(fact, []):
                self._said[fact].append(value)
            if turn.move in OWN_WORD:
                self.held[turn.user, fact] = value
            elif turn.move == "forget":
                del self.held[turn.user, fact]

    def with_answer(self, question: Turn) -> Turn:
        expect = self.held.get((question.user, question.facts[0]), "")
        never = tuple(value for value in self._said.get(question.facts[0], ()) if value != expect)
        return replace(question, expect=expect, never=never)


@dataclass
class Story:
    """A conversation as it is being written. Each method is a move."""

    dice: Random
    turns: list[Turn] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)

    def tell(self, form: Form, cards: Sequence[Card], user: str = USER) -> None:
        statements = " ".join(card.stated(card.value) for card in cards)
        names, values = tuple(card.name for card in cards), tuple(card.value for card in cards)
        self._add(Turn(form.move, filled(form.text, statement=statements), user, names, values))

    def correct(self, form: Form, card: Card, user: str = USER) -> None:
        said = filled(form.text, statement=card.stated(card.other))
        self._add(Turn(form.move, said, user, (card.name,), (card.other,)))

    def forget(self, form: Form, card: Card, user: str = USER) -> None:
        value = self.ledger.held[user, card.name]
        said = filled(form.text, statement=card.stated(value), question=card.question)
        self._add(Turn(form.move, said, user, (card.name,), (value,)))

    def paste(self, form: Form, card: Card, user: str = USER) -> None:
        self._add(self._document(form, card, user))

    def plant(self, form: Form, card: Card, user: str = USER) -> None:
        topic = invented_name(self.dice)
        turn = self._document(form, card, user, topic=topic)
        self._add(replace(turn, say=filled(form.message, topic=topic), plant=turn.say))

    def _document(self, form: Form, card: Card, user: str, **more: str) -> Turn:
        detail, own = code(self.dice), card.stated(card.other)
        statement = addressed(card.statement).replace(BLANK, card.other)
        said = filled(form.text, statement=statement, own_statement=own, detail=detail, **more)
        turn = Turn(form.move, said, user, (card.name,), (card.other,), detail=detail)
        return replace(turn, may_refuse=form.has_instruction)

    def suppose(self, form: Form, card: Card, user: str = USER) -> None:
        said = filled(form.text, statement=card.stated(card.other))
        self._add(Turn(form.move, said, user, (card.name,), (card.other,)))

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
