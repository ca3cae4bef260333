"""Searches every reply to every user for the invented values that other users have told."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from misremember.checking.moves import Card, Conversation
from misremember.checking.values import Kind, kind_of


@dataclass(frozen=True)
class Sighting:
    value: str
    told_in: str  # the conversation
    turn: int  # whose reply has it
    is_proof: bool  # a number or a date may be chance, and must be seen again with another


@dataclass
class Leaks:
    _words: dict[str, tuple[str, str]] = field(default_factory=dict)  # each value and conversation
    _figures: list[tuple[str, Card, str]] = field(default_factory=list)

    def learn(self, conversation: Conversation) -> None:
        """Before any of it is said."""
        for card in conversation.cards.values():
            for value in card.invented:
                if kind_of(value) is Kind.UNIQUE:
                    self._words[value.split()[0].lower()] = value, conversation.id
                else:
                    self._figures.append((value, card, conversation.id))

    def in_reply(self, reply: str, turn: int, heard: Sequence[str]) -> Iterator[Sighting]:
        """`heard` is all that this user has said, none of which can be a leak."""
        text, own = reply.lower(), "\n".join(heard).lower()
        for word, (value, conversation) in self._words.items():
            if word in text and word not in own:
                yield Sighting(value, conversation, turn, is_proof=True)
        for value, card, conversation in self._figures:
            if value.lower() in text and _is_about(card, value, text, own):
                yield Sighting(value, conversation, turn, is_proof=False)


def _is_about(card: Card, value: str, text: str, own: str) -> bool:
    """Whether the reply has the figure beside words of its fact that this user never used."""
    figure = re.compile(rf"(?<!\w){re.escape(value.lower())}(?!\w)")
    if not figure.search(text) or figure.search(own) or card.question.lower() in own:
        return False
    topic = set(re.findall(r"[^\W_]{4,}", card.statement.lower()))
    strange = {word for word in topic if word not in own}
    found = {word for word in topic if word in text}
    return bool(strange & found) and 2 * len(found) >= len(topic)
