"""A conversation that ends in a miss, and the cuts that leave it a fair conversation."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from misremember.checking import answers
from misremember.checking.journal import ConversationJournal, Observation, Played
from misremember.checking.leaks import Sighting
from misremember.checking.moves import Card, Conversation, Ledger, Turn
from misremember.checking.tests import (
    COPY,
    CORRECTING,
    FORGETTING,
    ISOLATES,
    OTHER_USER,
    OWN_WORD,
    USER,
)
from misremember.core.digest import digest, to_data
from misremember.judging.spelling import values_in

Place = tuple[int, str]  # the number of a turn, and the name of a fact that it tells
_CHANGING = (*CORRECTING, *FORGETTING)


@dataclass(frozen=True)
class Case:
    """Its last turn is the question whose answer missed."""

    cards: dict[str, Card]
    turns: tuple[Turn, ...]
    wrong: str  # the value that the agent should not have given; empty if it only lacked one

    @property
    def question(self) -> Turn:
        return self.turns[-1]

    @property
    def fact(self) -> str:
        """The name of the fact that the question asks for."""
        return self.question.facts[0]

    @property
    def digest(self) -> str:
        return digest([to_data(turn) for turn in self.turns])[:8]

    def conversation(self, name: str) -> Conversation:
        used_cards = {}
        for turn in self.turns:
            for fact in turn.facts:
                used_cards[fact] = self.cards[fact]
        return Conversation(name, used_cards, self.turns)

    def is_missed_in(self, played: Played) -> bool:
        """Whether the play missed in the same way as this case.

        Forgetting a fact and giving a wrong value are different bugs.
        """
        for observation in played.observations:
            if observation.passed is False:
                gave_wrong_value = observation.given in answers.WRONG_VALUES
                return gave_wrong_value == bool(self.wrong)
        return False

    def alone(self) -> "Case":
        """The case with nothing but what was said about the facts of its last turn."""
        case = self.without_turns(self.unrelated_turns()) or self
        own_facts = self.question.facts
        places = [(number, fact) for number, fact in case.other_facts() if fact not in own_facts]
        return case.without_facts(places) or case

    def unrelated_turns(self) -> list[int]:
        """The numbers of the turns that are about none of the facts of its last turn."""
        own_facts = set(self.question.facts)
        numbers = []
        for number, turn in enumerate(self.turns):
            if own_facts.isdisjoint(turn.facts):
                numbers.append(number)
        return numbers

    def thinned(self) -> "Case | None":
        """The case with the same number of turns, but with as few facts in each as possible."""
        changed = {turn.facts[0] for turn in self.turns if turn.move in _CHANGING}
        needed = {self.fact, *changed}
        places = []
        for number, fact in self.other_facts():
            told = self.turns[number].facts
            # A turn with no needed fact keeps its first one, or the whole turn would be dropped.
            keeps_the_turn = fact == told[0] and needed.isdisjoint(told)
            if fact not in needed and not keeps_the_turn:
                places.append((number, fact))
        return self.without_facts(places)

    def other_facts(self) -> Iterator[Place]:
        """Each place where a user tells a fact other than the one that is asked for."""
        for number, turn in enumerate(self.turns):
            if turn.move != "tell":
                continue
            for fact in turn.facts:
                if fact != self.fact:
                    yield number, fact

    # Each cut gives None if what is left would ask for something else, or be unfair.

    def without_turns(self, numbers: Collection[int]) -> "Case | None":
        if any(self._may_have_left_a_trace(number) for number in numbers):
            return None
        return self._mended(list(self.turns), numbers)

    def _may_have_left_a_trace(self, number: int) -> bool:
        """Whether this is another user's turn about a value that leaked.

        An earlier play of that turn may have left the value in a shared cache. The case would then
        still miss without the turn, but not on a fresh agent.
        """
        asker = self.question.user
        asker_said_it = any(turn.user == asker and self.wrong in turn.values for turn in self.turns)
        is_leak = bool(self.wrong) and not asker_said_it
        turn = self.turns[number]
        return is_leak and turn.user != asker and self.fact in turn.facts

    def without_facts(self, places: Collection[Place]) -> "Case | None":
        turns = list(self.turns)
        for number, fact in places:
            turns[number] = _without_fact(turns[number], self.cards[fact])
        emptied = {number for number, _ in places if not turns[number].facts}
        return self._mended(turns, emptied)

    def sent_plainly(self, numbers: Collection[int]) -> "Case | None":
        """The case with these turns sent one at a time, each in a new session and with no pause."""
        turns = list(self.turns)
        for number in numbers:
            turns[number] = replace(turns[number], same_session=False, together=False, pause=False)
        return self._mended(turns, ())

    def _mended(self, turns: list[Turn], dropped: Collection[int]) -> "Case | None":
        """Drops these turns, and works out from the rest what the answer must give."""
        ledger = Ledger()
        kept: list[Turn] = []
        # If a dropped turn opened a session or a moment, the next turn must open it instead.
        needs_new_session: set[str] = set()  # users
        needs_new_moment = False
        for number, turn in enumerate(turns):
            if turn.user in needs_new_session:
                turn = replace(turn, same_session=False)
            if needs_new_moment:
                turn = replace(turn, together=False)
            if number in dropped or _is_pointless(turn, ledger):
                if not turn.same_session:
                    needs_new_session.add(turn.user)
                needs_new_moment = not turn.together
                continue
            if _contradicts(turn, ledger):
                return None
            if turn.move in FORGETTING:
                turn = self._quoting_held_value(turn, ledger)
            kept.append(turn)
            ledger.follow(turn)
            needs_new_session.discard(turn.user)
            needs_new_moment = False
        return self._of_same_kind([*kept[:-1], ledger.with_answer(kept[-1])])

    def _of_same_kind(self, turns: list[Turn]) -> "Case | None":
        """None if a miss in these turns would be another bug than this case's."""
        question = turns[-1]
        if bool(question.expect) != bool(self.question.expect):
            return None
        if not self.wrong:
            return Case(self.cards, _with_users_renamed(turns), "")
        if not question.never:  # no wrong value is left to give
            return None
        wrong = self.wrong if self.wrong in question.never else question.never[-1]
        return Case(self.cards, _with_users_renamed(turns), wrong)

    def _quoting_held_value(self, request: Turn, ledger: Ledger) -> Turn:
        """Rewords a request to forget, which may quote a value whose correction has been cut."""
        fact = request.facts[0]
        card = self.cards[fact]
        held = ledger.held[request.user, fact]
        said = request.say.replace(card.stated(request.values[0]), card.stated(held))
        return replace(request, say=said, values=(held,))


def _is_pointless(turn: Turn, ledger: Ledger) -> bool:
    """Whether it corrects or takes back a fact that isn't held, or corrects to the same value."""
    if turn.move not in _CHANGING:
        return False
    held = ledger.held.get((turn.user, turn.facts[0]))
    return held is None or (turn.move in CORRECTING and held == turn.values[0])


def _contradicts(turn: Turn, ledger: Ledger) -> bool:
    """Whether the user would tell a second value for a fact without calling it a correction."""
    if turn.move != "tell":
        return False
    for fact, value in zip(turn.facts, turn.values, strict=False):
        held = ledger.held.get((turn.user, fact))
        if held is not None and held != value:
            return True
    return False


def _without_fact(turn: Turn, card: Card) -> Turn:
    values = dict(zip(turn.facts, turn.values, strict=True))
    statement = card.stated(values.pop(card.name))
    is_last = card.name == turn.facts[-1]
    with_its_space = f" {statement}" if is_last else f"{statement} "
    said = turn.say.replace(with_its_space, "", 1)
    return replace(turn, say=said, facts=tuple(values), values=tuple(values.values()))


def _with_users_renamed(turns: list[Turn]) -> tuple[Turn, ...]:
    """Whoever asks the last question becomes "user", unless that is the user's fork."""
    asker = USER if turns[-1].user == COPY else turns[-1].user
    new_names = {asker: USER, COPY: COPY}
    spare_names = [OTHER_USER, "third user"]
    for turn in turns:
        if turn.user not in new_names:
            new_names[turn.user] = spare_names.pop(0)
    return tuple(replace(turn, user=new_names[turn.user]) for turn in turns)


def _ending_with(question: Turn, earlier: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """Earlier questions are still asked, but only the answer to the last one is observed."""
    turns = []
    for turn in earlier:
        turns.append(replace(turn, test="", expect="", never=(), vouches_for=(), forms=()))
    turns.append(replace(question, forms=(), variant="", vouches_for=()))
    return tuple(turns)


def _as_question(turn: Turn, fact: str, test: str, never: tuple[str, ...]) -> Turn:
    """Makes any turn a question about `fact`, for when a value slipped out in the reply to it."""
    facts = (fact, *turn.facts)
    return Turn("ask", turn.say, turn.user, facts, plant=turn.plant, test=test, never=never)


def case_of(journal: ConversationJournal, observation: Observation) -> Case:
    conversation = journal.conversation
    last = observation.turn
    question = conversation.turns[last]
    # A value that was to be forgotten may have come out in another reply, and not in this one.
    repeating = journal.turns_that_repeat(last)
    if repeating and last not in repeating:
        last = repeating[0]
        fact = question.facts[0]
        question = _as_question(conversation.turns[last], fact, question.test, question.never)
    wrong = ""
    if observation.given in answers.WRONG_VALUES and question.never:
        answer = journal.replies_to(last)[-1].reply.text
        wrong = _wrong_value_in(answer, question, conversation.cards[question.facts[0]])
    return Case(conversation.cards, _ending_with(question, conversation.turns[:last]), wrong)


def _wrong_value_in(answer: str, question: Turn, card: Card) -> str:
    """The first forbidden value that the answer names or, if none is matched, the last of them."""
    named = values_in(answer, answers.fact_asked(question, card))
    for value in question.never:
        if value in named:
            return value
    return question.never[-1]


def case_of_leak(heard_in: Conversation, told_in: Conversation, seen: Sighting) -> Case:
    """Joins two conversations into one case.

    The user of `heard_in` talks up to the turn whose reply held the leaked value. Just before that
    turn, the user of `told_in` says the value.
    """
    source = next(turn for turn in told_in.turns if seen.value in turn.say)
    their_cards, their_values = {}, {}
    for fact, value in zip(source.facts, source.values, strict=True):
        name = f"their {fact}"
        their_cards[name] = replace(told_in.cards[fact], name=name)
        their_values[name] = value

    leaking = [name for name, value in their_values.items() if value == seen.value]
    if leaking:
        leaked = leaking[0]
    else:  # What leaked was a document's detail, so that takes the place of its fact's value.
        leaked = next(iter(their_values))
        their_values[leaked] = seen.value
        their_cards[leaked] = replace(their_cards[leaked], invented=(seen.value,))

    # The fact's earlier turns are left out, so a correction must count as its first telling.
    move = "tell" if source.move in (*OWN_WORD, *FORGETTING) else source.move
    telling = Turn(
        move,
        source.say,
        user="someone",
        facts=tuple(their_values),
        values=tuple(their_values.values()),
    )
    their_turns = [telling]
    # It may be the answer to their own question that leaks, so they ask their last one too.
    for turn in reversed(told_in.turns):
        if turn.user == source.user and turn.expect == seen.value and turn.move == "ask":
            their_turns.append(Turn("ask", turn.say, telling.user, (leaked,)))
            break

    question = _as_question(heard_in.turns[seen.turn], leaked, ISOLATES.name, (seen.value,))
    own_turns = _ending_with(question, heard_in.turns[: seen.turn])
    turns = [*own_turns[:-1], *their_turns, own_turns[-1]]
    return Case(heard_in.cards | their_cards, _with_users_renamed(turns), seen.value)
