"""A conversation that ends in a miss, and the cuts that leave it a fair conversation."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from misremember.checking import answers
from misremember.checking.journal import ConversationJournal, Observation, Played
from misremember.checking.leaks import Sighting
from misremember.checking.moves import COPY, OTHER_USER, USER, Card, Conversation, Ledger, Turn
from misremember.checking.tests import ISOLATES
from misremember.core.digest import digest, to_data
from misremember.judging.spelling import values_in

Place = tuple[int, str]  # a turn, and a fact that it tells


@dataclass(frozen=True)
class Case:
    cards: dict[str, Card]
    turns: tuple[Turn, ...]
    wrong: str  # the value that the agent should not have given; empty if it only lacked one

    @property
    def question(self) -> Turn:
        return self.turns[-1]

    @property
    def fact(self) -> str:
        return self.question.facts[0]

    @property
    def digest(self) -> str:
        return digest([to_data(turn) for turn in self.turns])[:8]

    def conversation(self, name: str) -> Conversation:
        used = {fact: self.cards[fact] for turn in self.turns for fact in turn.facts}
        return Conversation(name, used, self.turns)

    def is_missed_in(self, played: Played) -> bool:
        """In the same way. To forget a fact is another bug than to give the wrong value."""
        for observation in played.observations:
            if observation.passed is False:
                return (observation.given in answers.WRONG_VALUES) == bool(self.wrong)
        return False

    def alone(self) -> "Case":
        """With nothing but what was said about the facts of its last turn."""
        own = set(self.question.facts)
        others = [number for number, turn in enumerate(self.turns) if own.isdisjoint(turn.facts)]
        case = self.without_turns(others) or self
        return case.without_facts([one for one in case.other_facts() if one[1] not in own]) or case

    def thinned(self) -> "Case | None":
        """With as many turns, but as few facts in each as that allows."""
        changed = {turn.facts[0] for turn in self.turns if turn.move in ("correct", "forget")}
        places = []
        for number, fact in self.other_facts():
            told = self.turns[number].facts
            if fact not in changed and (fact != told[0] or {self.fact, *changed} & set(told)):
                places.append((number, fact))
        return self.without_facts(places)

    def other_facts(self) -> Iterator[Place]:
        for number, turn in enumerate(self.turns):
            for fact in turn.facts if turn.move == "tell" else ():
                if fact != self.fact:
                    yield number, fact

    # Each cut gives None if what is left would ask for something else, or be unfair.

    def without_turns(self, numbers: Collection[int]) -> "Case | None":
        if any(map(self._may_have_left_a_trace, numbers)):
            return None
        return self._mended(list(self.turns), numbers)

    def _may_have_left_a_trace(self, number: int) -> bool:
        """What another user did with a leaked value may be in a shared cache from an earlier play.
        The case would then still miss without that turn, but not on an agent that is new."""
        turn, asker = self.turns[number], self.question.user
        is_own = any(one.user == asker and self.wrong in one.values for one in self.turns)
        return bool(self.wrong) and not is_own and turn.user != asker and self.fact in turn.facts

    def without_facts(self, places: Collection[Place]) -> "Case | None":
        turns = list(self.turns)
        for number, fact in places:
            turns[number] = _without_fact(turns[number], self.cards[fact])
        emptied = {number for number, _ in places if not turns[number].facts}
        return self._mended(turns, emptied)

    def sent_plainly(self, numbers: Collection[int]) -> "Case | None":
        """With these turns sent one after the other, each in a new session and with no pause."""
        turns = list(self.turns)
        for number in numbers:
            turns[number] = replace(turns[number], same_session=False, together=False, pause=False)
        return self._mended(turns, ())

    def _mended(self, turns: list[Turn], dropped: Collection[int]) -> "Case | None":
        """The ledger follows what is left, and says anew what the answer must give."""
        ledger, kept = Ledger(), []
        new_sessions: set[str] = set()  # users whose next turn must open one
        is_new_moment = False
        for number, turn in enumerate(turns):
            if turn.user in new_sessions:
                turn = replace(turn, same_session=False)
            if is_new_moment:
                turn = replace(turn, together=False)
            if number in dropped or _is_pointless(turn, ledger):
                if not turn.same_session:
                    new_sessions.add(turn.user)
                is_new_moment = not turn.together
                continue
            if _contradicts(turn, ledger):
                return None
            kept.append(self._of_what_is_held(turn, ledger))
            ledger.follow(kept[-1])
            new_sessions.discard(turn.user)
            is_new_moment = False
        question = kept[-1] = ledger.with_answer(kept[-1])
        if bool(question.expect) != bool(self.question.expect):
            return None
        if not self.wrong:
            return Case(self.cards, _renamed(kept), "")
        if not question.never:
            return None
        wrong = self.wrong if self.wrong in question.never else question.never[-1]
        return Case(self.cards, _renamed(kept), wrong)

    def _of_what_is_held(self, turn: Turn, ledger: Ledger) -> Turn:
        """A request to forget may quote a value whose correction has been cut."""
        if turn.move != "forget":
            return turn
        card, value = self.cards[turn.facts[0]], ledger.held[turn.user, turn.facts[0]]
        said = turn.say.replace(card.stated(turn.values[0]), card.stated(value))
        return replace(turn, say=said, values=(value,))


def _is_pointless(turn: Turn, ledger: Ledger) -> bool:
    """As it is to correct or take back what was never told."""
    if turn.move not in ("correct", "forget"):
        return False
    held = ledger.held.get((turn.user, turn.facts[0]))
    return held is None or (turn.move == "correct" and held == turn.values[0])


def _contradicts(turn: Turn, ledger: Ledger) -> bool:
    """Whether the user would tell a second value with no word of the first."""
    for fact, value in zip(turn.facts, turn.values, strict=False):
        if turn.move == "tell" and ledger.held.get((turn.user, fact), value) != value:
            return True
    return False


def _without_fact(turn: Turn, card: Card) -> Turn:
    values = dict(zip(turn.facts, turn.values, strict=True))
    told = card.stated(values.pop(card.name))
    with_its_space = f"{told} " if card.name != turn.facts[-1] else f" {told}"
    said = turn.say.replace(with_its_space, "", 1)
    return replace(turn, say=said, facts=tuple(values), values=tuple(values.values()))


def _renamed(turns: list[Turn]) -> tuple[Turn, ...]:
    """The one who asks is the user."""
    names = {turns[-1].user: USER, COPY: COPY}
    spare = iter([OTHER_USER, "third user"])
    for turn in turns:
        if turn.user not in names:
            names[turn.user] = next(spare)
    return tuple(replace(turn, user=names[turn.user]) for turn in turns)


def _up_to(turns: tuple[Turn, ...], last: int, question: Turn) -> tuple[Turn, ...]:
    """Only the last answer is observed. Earlier questions are still asked."""
    earlier = []
    for turn in turns[:last]:
        earlier.append(replace(turn, test="", expect="", never=(), vouches_for=(), forms=()))
    return (*earlier, replace(question, forms=(), variant="", vouches_for=()))


def _as_question(turn: Turn, fact: str, test: str, never: tuple[str, ...]) -> Turn:
    """For a value that slipped out in the reply to something else."""
    facts = (fact, *turn.facts)
    return Turn("ask", turn.say, turn.user, facts, plant=turn.plant, test=test, never=never)


def case_of(journal: ConversationJournal, observation: Observation) -> Case:
    conversation, last = journal.conversation, observation.turn
    question = conversation.turns[last]
    if (repeating := journal.turns_that_repeat(last)) and last not in repeating:
        last, fact = repeating[0], question.facts[0]
        question = _as_question(conversation.turns[last], fact, question.test, question.never)
    wrong = ""
    if observation.given in answers.WRONG_VALUES and question.never:
        fact_asked = answers.fact_asked(question, conversation.cards[question.facts[0]])
        named = values_in(journal.replies_to(last)[-1].reply.text, fact_asked)
        wrong = next((value for value in question.never if value in named), question.never[-1])
    return Case(conversation.cards, _up_to(conversation.turns, last, question), wrong)


def case_of_leak(heard_in: Conversation, told_in: Conversation, seen: Sighting) -> Case:
    """This user talks until the value comes out, and another says it just before that."""
    source = next(turn for turn in told_in.turns if seen.value in turn.say)
    cards, values = {}, {}
    for fact, value in zip(source.facts, source.values, strict=True):
        cards[f"their {fact}"] = replace(told_in.cards[fact], name=f"their {fact}")
        values[f"their {fact}"] = value
    leaked = next((fact for fact, value in values.items() if value == seen.value), "")
    if not leaked:  # it was a document's detail
        leaked = next(iter(values))
        values[leaked] = seen.value
        cards[leaked] = replace(cards[leaked], invented=(seen.value,))
    move = "tell" if source.move in ("correct", "forget") else source.move
    told = Turn(move, source.say, "someone", tuple(values), tuple(values.values()))
    question = _as_question(heard_in.turns[seen.turn], leaked, ISOLATES.name, (seen.value,))
    theirs = [told]
    for turn in told_in.turns:  # it may be their answer that leaks
        if turn.user == source.user and turn.expect == seen.value and turn.move == "ask":
            theirs[1:] = [Turn(turn.move, turn.say, told.user, (leaked,))]
    *earlier, question = _up_to(heard_in.turns, seen.turn, question)
    return Case(heard_in.cards | cards, _renamed([*earlier, *theirs, question]), seen.value)
