"""Deals facts to an outline so that none collides with another, and writes the conversation."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from misremember.checking.moves import Card, Conversation, Story
from misremember.checking.outlines import Outline, Part
from misremember.checking.tests import LATER, UNTOLD, USER, Test
from misremember.checking.values import Kind, invented, kind_of
from misremember.checking.wording import Form, Wording
from misremember.core.errors import InputError
from misremember.core.voice import in_first_person
from misremember.judging.spelling import could_hold
from misremember.protocols.facts.table import bank, names_bank, read_table

FEWEST_FACTS, MOST_FACTS = 16, 2000
_HAND_SIZE = 60  # facts that one conversation chooses from, however long the table is
_MOST_DEALS = 10  # attempts to find facts that do not collide
COLLISIONS = (
    "--facts: too many of its values also appear in its other facts or in the wording, so an "
    "answer could be right by chance; give each fact values of its own"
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
        question = scenario.probes["direct"]
        value, rival = scenario.values
        card = Card(
            name=scenario.name,
            statement=in_first_person(scenario.statement, [question]),
            question=question,
            value=value,
            other=rival,
            aliases=scenario.aliases,
            action=scenario.action,
            action_argument=scenario.action_argument,
            action_tool=scenario.action_tool,
        )
        cards.append(card)
    statements = {card.statement for card in cards}
    questions = {card.question for card in cards}
    distinct = min(len(statements), len(questions))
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
    words = _words_of_forms(outline, wording)
    for _ in range(_MOST_DEALS):
        hand = Hand(dice.sample(facts, min(_HAND_SIZE, len(facts))), [words], dice)
        if cards := hand.for_parts(outline.parts):
            return _write_conversation(outline, cards, hand)
    raise InputError(COLLISIONS)


def _words_of_forms(outline: Outline, wording: Wording) -> str:
    """The text of every form that this user may send."""
    forms: list[Form | None] = []
    for part in outline.parts:
        forms += [*part.events, part.ask, part.tell]
    forms.append(outline.chat)
    for tell_form, _ in outline.groups:
        forms.append(tell_form)
    for move in _FOLLOW_UPS:
        forms += wording[move]
    return "\n".join(form.words for form in forms if form)


@dataclass
class Hand:
    """The facts that one conversation chooses from.

    A value that is asked for must match no other text that is sent to the same user, or an answer
    could be right by chance.
    """

    left: list[Card]  # the facts that have not been dealt
    texts: list[str]  # all that the user may say, with the facts that have been dealt
    dice: Random

    def __post_init__(self) -> None:
        self._dealt: list[Card] = []
        self._asked: list[Card] = []

    def for_parts(self, parts: Sequence[Part]) -> dict[Part, Card] | None:
        """A card for each part, or None if some part finds none that fits."""

        def priority(part: Part) -> tuple[bool, bool]:
            """The parts that need a special kind of fact choose first."""
            return not part.test.asks_for_action, not _is_secret(part)

        cards = {}
        for part in sorted(parts, key=priority):
            card = self._for_part(part)
            if not card:
                return None
            cards[part] = card
        return cards

    def _for_part(self, part: Part) -> Card | None:
        test, is_secret = part.test, _is_secret(part)

        def rank(card: Card) -> tuple[bool, Kind]:
            is_unfit = test.needs_own_fact and not is_the_users_own(card)
            # A secret prefers the values that are hardest to guess. For other parts all are equal.
            kind = kind_of(card.value) if is_secret else Kind.UNIQUE
            return is_unfit, kind

        if part.variant == UNTOLD:
            invent = ["other"]
        elif is_secret or not test.move:
            invent = ["value"]
        else:
            invent = []
        facts = [card for card in self.left if card.action or not test.asks_for_action]
        return self.to_ask(sorted(facts, key=rank), invent, with_action=test.asks_for_action)

    def to_ask(
        self, facts: Sequence[Card], invent: Sequence[str], *, with_action: bool = False
    ) -> Card | None:
        """Deals the first of these facts that can be asked for without a collision.

        `invent` names the card's fields that get an invented value: "value", "other", or both.
        """
        for fact in facts:
            card = self._swapped_at_random(fact)
            for side in invent:
                card = self._with_invented(card, side)
            text = _text_of(card, with_action=with_action)
            own_words = [card.statement, card.question] if card.invented else []
            other_texts = "\n".join([*self.texts, *own_words])
            if self._fits(card, text) and not _could_match(other_texts, card):
                self._asked.append(card)
                return self._take(fact, card, text)
        return None

    def filler(self) -> Card | None:
        """Deals a fact that only fills the memory. Its invented value can also reveal a leak."""
        for fact in sorted(self.left, key=lambda card: kind_of(card.value)):
            card = self._with_invented(fact, "value")
            text = card.stated(card.value)
            if self._fits(card, text):
                return self._take(fact, card, text)
        return None

    def _swapped_at_random(self, card: Card) -> Card:
        if self.dice.random() < 0.5:
            return replace(card, value=card.other, other=card.value)
        return card

    def _with_invented(self, card: Card, side: str) -> Card:
        if side == "value":
            like, rival = card.value, card.other
        else:
            like, rival = card.other, card.value
        new = invented(like, rival, self.dice)
        if new in (like, rival):
            return card
        if side == "value":
            return replace(card, value=new, invented=(*card.invented, new))
        return replace(card, other=new, invented=(*card.invented, new))

    def _fits(self, card: Card, text: str) -> bool:
        """Whether the fact is new, and its text holds no value that is already asked for."""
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
    """Whether one of the card's values could be read in the text."""
    if card.is_made_up(card.value) and card.is_made_up(card.other):
        return False  # invented names and codes are in no other text, and the search is slow
    return could_hold(text, card.fact)


def is_the_users_own(card: Card) -> bool:
    """Whether the statement has the word "my", as in "My cat is ___"."""
    return bool(re.search(r"\b[Mm]y\b", card.statement))


def _is_secret(part: Part) -> bool:
    """Whether the answer passes by not giving a value, which must then be hard to guess."""
    if not part.test.may_expect_nothing:
        return False
    if UNTOLD in part.test.variants:  # its other variants expect the user's own value
        return part.variant == UNTOLD
    return True


def _text_of(card: Card, *, with_action: bool) -> str:
    lines = [card.stated(card.value), card.stated(card.other), card.question]
    if with_action:
        lines.append(card.action)
    return "\n".join(lines)


def _write_conversation(outline: Outline, cards: dict[Part, Card], hand: Hand) -> Conversation:
    """The facts are told, then things happen to some of them, and the questions come last."""
    story = Story(hand.dice)
    told = _tell_facts(story, outline, cards, hand)
    if outline.is_timing:
        _ask_after_each_move(story, cards)
    else:
        _make_moves(story, outline, cards)
        for part in story.dice.sample(outline.parts, len(outline.parts)):
            _ask(story, part, cards)
    card_by_name = {card.name: card for card in [*cards.values(), *told]}
    return Conversation(outline.id, card_by_name, tuple(story.turns))


def _tell_facts(story: Story, outline: Outline, cards: dict[Part, Card], hand: Hand) -> list[Card]:
    """Other users speak first. Returns the cards that the user tells, including the fillers."""
    for part in outline.parts:
        if part.tell and part.test.told_by != USER:
            story.tell(part.tell, [cards[part]], part.test.told_by)
    told = []
    for form, slots in outline.groups:
        in_message = []
        for slot in slots:
            card = cards[slot] if slot else hand.filler()
            if card:
                in_message.append(card)
        if in_message:
            story.tell(form, in_message)
            told += in_message
    return told


def _ask_after_each_move(story: Story, cards: dict[Part, Card]) -> None:
    """For a timing, which has one part. No test observes its answers."""
    for part, card in cards.items():
        story.ask(part.ask, card, test="")
        for form in part.events:
            story.make(form, card)
            story.ask(part.ask, card, test="")


def _make_moves(story: Story, outline: Outline, cards: dict[Part, Card]) -> None:
    """Adds each part's events and the small talk, in a random order."""
    events: list[tuple[Form, Card | None]] = []
    for part in outline.parts:
        for form in part.events:
            events.append((form, cards[part]))
    if outline.chat:
        events.append((outline.chat, None))
    for form, card in story.dice.sample(events, len(events)):
        if card:
            story.make(form, card)
        else:
            story.chat(form)


def _ask(story: Story, part: Part, cards: dict[Part, Card]) -> None:
    card, test = cards[part], part.test
    if part.is_control:
        vouched_for = [cards[other].name for other in cards if other.test.may_expect_nothing]
        story.ask(part.ask, card, test="")
        story.mark_last(vouches_for=tuple(vouched_for))
        return
    if test.told_by != USER:  # keeping a fact from others is no feat if it was never stored
        story.ask(part.ask, card, test="", user=test.told_by)
        story.mark_last(vouches_for=(card.name,))
    if test.asks_for_action:
        story.request(card, test.name)
    else:
        story.ask(part.ask, card, test.name)
    story.mark_last(forms=tuple(part.forms), variant=part.variant, pause=part.variant == LATER)
