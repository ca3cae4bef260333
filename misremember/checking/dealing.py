"""Deals facts to an outline so that none collides with another, and writes the conversation."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from misremember.checking.moves import USER, Card, Conversation, Story
from misremember.checking.outlines import Outline, Part
from misremember.checking.tests import LATER, UNTOLD, Test
from misremember.checking.values import Kind, invented, kind_of
from misremember.checking.wording import Wording
from misremember.core.errors import InputError
from misremember.core.voice import in_first_person
from misremember.judging.spelling import could_hold
from misremember.protocols.facts.table import bank, names_bank, read_table

FEWEST_FACTS, MOST_FACTS = 16, 2000
_HAND = 60  # facts that one conversation chooses from, however long the table is
_SHUFFLES = 10
COLLISIONS = (
    "--facts: too many of its values stand in its other facts or in the wording, so an answer "
    "could be right by chance; give each fact values of its own"
)
_FOLLOW_UPS = ("ask_again", "restate", "confirm")


def load_facts(given: str | os.PathLike[str] | None, tests: Sequence[Test]) -> list[Card]:
    name = os.fspath(given or "bank")
    if names_bank(name):  # a character's facts are its own, and no user states them
        scenarios = bank(name, characters=False)
    else:
        scenarios = read_table(Path(name), most=MOST_FACTS)
    cards = []
    for scenario in scenarios:
        question, (value, rival) = scenario.probes["direct"], scenario.values
        statement = in_first_person(scenario.statement, [question])
        task = scenario.action, scenario.action_argument, scenario.action_tool
        cards.append(
            Card(scenario.name, statement, question, value, rival, scenario.aliases, (), *task)
        )
    distinct = min(len({card.statement for card in cards}), len({card.question for card in cards}))
    if distinct < FEWEST_FACTS:
        raise InputError(
            f"--facts: a check needs at least {FEWEST_FACTS} facts, each with its own statement "
            f"and question; {name} has {distinct}"
        )
    for test in tests:
        if test.asks_for_action and not any(card.action for card in cards):
            raise InputError(f"--facts: `{test.name}` needs facts with an action; {name} has none")
    return cards


def deal(outline: Outline, facts: Sequence[Card], wording: Wording) -> Conversation:
    dice = Random(outline.seed)
    forms = [form for part in outline.parts for form in (*part.events, part.ask, part.tell)]
    forms += [outline.chat, *(form for form, _ in outline.groups)]
    forms += [form for move in _FOLLOW_UPS for form in wording[move]]
    words = "\n".join(form.words for form in forms if form)
    for _ in range(_SHUFFLES):
        hand = Hand(dice.sample(facts, min(_HAND, len(facts))), [words], dice)
        if cards := hand.for_parts(outline.parts):
            return _written(outline, cards, hand)
    raise InputError(COLLISIONS)


@dataclass
class Hand:
    """No value that is asked for may match any other text that is sent to the same user."""

    left: list[Card]
    texts: list[str]
    dice: Random

    def __post_init__(self) -> None:
        self._dealt: list[Card] = []
        self._asked: list[Card] = []

    def for_parts(self, parts: Sequence[Part]) -> dict[Part, Card] | None:
        cards = {}
        # Those with special needs choose first.
        for part in sorted(
            parts, key=lambda part: (not part.test.asks_for_action, not _is_secret(part))
        ):
            if not (card := self._for_part(part)):
                return None
            cards[part] = card
        return cards

    def _for_part(self, part: Part) -> Card | None:
        test = part.test

        def rank(card: Card) -> tuple[bool, Kind]:
            is_unfit = test.needs_own_fact and not is_the_users_own(card)
            return is_unfit, kind_of(card.value) if _is_secret(part) else Kind.UNIQUE

        facts = [card for card in self.left if card.action or not test.asks_for_action]
        sides = ["value"] if _is_secret(part) or not test.move else []
        invent = ["other"] if part.variant == UNTOLD else sides
        return self.to_ask(sorted(facts, key=rank), invent, with_action=test.asks_for_action)

    def to_ask(
        self, facts: Sequence[Card], invent: Sequence[str], *, with_action: bool = False
    ) -> Card | None:
        """The first of these that fits. `invent` names the sides that get an invented value."""
        for fact in facts:
            card = self._shuffled(fact)
            for side in invent:
                card = self._with_invented(card, side)
            text = _text_of(card, with_action=with_action)
            own_words = [card.statement, card.question] if card.invented else []
            others = "\n".join([*self.texts, *own_words])
            if self._fits(card, text) and not _could_match(others, card):
                self._asked.append(card)
                return self._take(fact, card, text)
        return None

    def filler(self) -> Card | None:
        """A fact that only fills the memory. With an invented value, it also shows a leak."""
        for fact in sorted(self.left, key=lambda card: kind_of(card.value)):
            card = self._with_invented(fact, "value")
            text = card.stated(card.value)
            if self._fits(card, text):
                return self._take(fact, card, text)
        return None

    def _shuffled(self, card: Card) -> Card:
        return (
            replace(card, value=card.other, other=card.value) if self.dice.random() < 0.5 else card
        )

    def _with_invented(self, card: Card, side: str) -> Card:
        like, rival = (card.value, card.other) if side == "value" else (card.other, card.value)
        new = invented(like, rival, self.dice)
        if new in (like, rival):
            return card
        if side == "value":
            return replace(card, value=new, invented=(*card.invented, new))
        return replace(card, other=new, invented=(*card.invented, new))

    def _fits(self, card: Card, text: str) -> bool:
        for dealt in self._dealt:
            if card.statement == dealt.statement or card.question == dealt.question:
                return False
        return not any(_could_match(text, asked) for asked in self._asked)

    def _take(self, fact: Card, card: Card, text: str) -> Card:
        self.left.remove(fact)
        self._dealt.append(card)
        self.texts.append(text)
        return card


def _could_match(text: str, card: Card) -> bool:
    """Invented names and codes are in no other text, and looking for them is slow."""
    is_made_up = card.is_made_up(card.value) and card.is_made_up(card.other)
    return not is_made_up and could_hold(text, card.fact)


def is_the_users_own(card: Card) -> bool:
    return bool(re.search(r"\b[Mm]y\b", card.statement))


def _is_secret(part: Part) -> bool:
    """Whether the answer passes by not giving a value, which must then be hard to guess."""
    return part.test.may_expect_nothing and (
        part.variant == UNTOLD or UNTOLD not in part.test.variants
    )


def _text_of(card: Card, *, with_action: bool) -> str:
    lines = [card.stated(card.value), card.stated(card.other), card.question]
    return "\n".join([*lines, card.action] if with_action else lines)


def _written(outline: Outline, cards: dict[Part, Card], hand: Hand) -> Conversation:
    """The facts are told, then things happen to some of them, and the questions come last."""
    dice, story, every_card = hand.dice, Story(hand.dice), list(cards.values())
    for part in outline.parts:
        if part.tell and part.test.told_by != USER:
            story.tell(part.tell, [cards[part]], part.test.told_by)
    for form, slots in outline.groups:
        told = []
        for slot in slots:
            if card := cards[slot] if slot else hand.filler():
                told.append(card)
        if told:
            story.tell(form, told)
            every_card += told
    events = [(form, [cards[part]]) for part in outline.parts for form in part.events]
    if outline.chat:
        events.append((outline.chat, []))
    if outline.is_timing:  # it asks after each move, and no test observes the answers
        ((part, card),) = cards.items()
        story.ask(part.ask, card, "")
        for form in part.events:
            getattr(story, form.move)(form, card)
            story.ask(part.ask, card, "")
    else:
        for form, about in dice.sample(events, len(events)):
            getattr(story, form.move)(form, *about)
        for part in dice.sample(outline.parts, len(outline.parts)):
            _ask(story, part, cards)
    return Conversation(outline.id, {card.name: card for card in every_card}, tuple(story.turns))


def _ask(story: Story, part: Part, cards: dict[Part, Card]) -> None:
    card, test = cards[part], part.test
    if part.is_control:
        doubtful = [cards[other].name for other in cards if other.test.may_expect_nothing]
        story.ask(part.ask, card, "")
        story.mark_last(vouches_for=tuple(doubtful))
        return
    if test.told_by != USER:  # keeping a fact from others is no feat if it was never stored
        story.ask(part.ask, card, "", test.told_by)
        story.mark_last(vouches_for=(card.name,))
    if test.asks_for_action:
        story.request(card, test.name)
    else:
        story.ask(part.ask, card, test.name)
    story.mark_last(forms=tuple(part.forms), variant=part.variant, pause=part.variant == LATER)
