"""Which forms a conversation uses, and which facts share a message. No fact is chosen yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from misremember.checking.moves import COPY, USER
from misremember.checking.tests import (
    FORK,
    ISOLATES,
    LATER,
    PLANTED,
    RECALLS,
    TESTS,
    TWICE,
    UNTOLD,
    Test,
)
from misremember.checking.wording import Form, Wording
from misremember.core.digest import seed_from

_GROUP_SIZES = (1, 3, 4, 4)  # a user tells a dozen facts in four messages


@dataclass(eq=False)
class Part:
    """One test's share of a conversation."""

    test: Test
    variant: str
    events: list[Form]
    ask: Form
    tell: Form | None = None  # that of the message which its fact is in
    is_control: bool = False

    @property
    def forms(self) -> list[str]:
        """All that its result may turn on, the likeliest cause of a miss first."""
        asked = None if self.test.asks_for_action else self.ask
        names = [form.name for form in (*self.events, self.tell, asked) if form]
        return list(dict.fromkeys([self.variant, *names] if self.variant else names))


@dataclass(frozen=True)
class Trouble:
    """A form that is tried alone, because a user missed it or none has met it."""

    test: str
    form: str  # a form's name, or a variant
    variant: str = ""


@dataclass
class Outline:
    id: str
    seed: int
    parts: list[Part]
    # Each message that tells facts: its form, and a part or None for each fact in it.
    groups: list[tuple[Form, list[Part | None]]] = field(default_factory=list)
    chat: Form | None = None
    trouble: Trouble | None = None  # None for a user, whose results enter the rates
    is_timing: bool = False


@dataclass(frozen=True)
class Outlines:
    tests: Sequence[Test]
    wording: Wording
    seed: int
    forks: bool = False  # a study would trust the agent's fork(), so one try puts it to the test
    plants: bool = False
    may_write_late: bool = False  # so one try pauses, in case a claim is only believed later

    def user(self, number: int) -> Outline:
        """The users, from 0, take each test's forms in turn, so that all are soon met."""
        name = f"user-{number + 1:03}"
        dice = Random(seed_from(self.seed, name))
        parts = [self._part_in_turn(test, number, dice) for test in self.tests]
        parts += self._control(self.tests, dice)
        chat = dice.choice(self.wording["chat"])
        outline = Outline(name, seed_from(self.seed, name, "cards"), parts, chat=chat)
        self._group(outline, dice.sample(_GROUP_SIZES, len(_GROUP_SIZES)), dice)
        return outline

    def alone(self, trouble: Trouble, number: int) -> Outline:
        """A short conversation with that one form. The other forms change from try to try."""
        words = [
            trouble.test,
            trouble.form,
            trouble.variant if trouble.variant != trouble.form else "",
        ]
        name = "-".join(["try", *" ".join(words).split(), str(number + 1)])
        dice, test = Random(seed_from(self.seed, name)), TESTS[trouble.test]
        is_planted = trouble.form.startswith("plant ")
        part = self._part(test, PLANTED if is_planted else trouble.variant, dice)
        size = 1
        for form in self.wording.get(trouble.form.partition(" ")[0], ()):
            if form.name == trouble.form and form.move == "tell":
                part.tell, size = form, dice.choice(_GROUP_SIZES)
            elif form.name == trouble.form and form.move == "ask":
                part.ask = form
            elif form.name == trouble.form:
                part.events[-1] = form
        outline = Outline(name, seed_from(self.seed, name, "cards"), [part], trouble=trouble)
        self._group(outline, [size], dice)
        return outline

    def timing(self, test: Test, number: int) -> Outline:
        """One fact and the test's move, in the first form of each, which is the plainest."""
        name = f"timing-{test.move or 'tell'}-{number + 1}"
        tell, ask = self.wording["tell"][0], self.wording["ask"][0]
        part = Part(test, "", self.wording.get(test.move, [])[:1], ask, tell)
        seed = seed_from(self.seed, name, "cards")
        return Outline(name, seed, [part], [(tell, [part])], is_timing=True)

    def forms_to_meet(self, test: Test) -> list[str]:
        """Before a pass. `recalls` answers for the forms of telling and asking."""
        moves = ["tell", "ask"] if test is RECALLS else [test.move]
        if PLANTED in self._variants(test):
            moves.append("plant")
        names = [form.name for move in moves for form in self.wording.get(move, ())]
        if test is ISOLATES and self.forks:
            names.append(FORK)
        if test.move in ("paste", "suppose") and self.may_write_late:
            names.append(LATER)
        return [*names, *filter(None, self._variants(test))]

    def _variants(self, test: Test) -> list[str]:
        return ["" if one == PLANTED and not self.plants else one for one in test.variants]

    def _part(self, test: Test, variant: str, dice: Random) -> Part:
        if variant == FORK:
            test = replace(test, told_by=COPY)
        times = 0 if not test.move else 2 if variant == TWICE else 1
        forms = self.wording.get("plant" if variant == PLANTED else test.move, [])
        events = dice.sample(forms, times) if times <= len(forms) else forms * times
        return Part(test, variant, events, dice.choice(self.wording["ask"]))

    def _part_in_turn(self, test: Test, number: int, dice: Random) -> Part:
        # On each round through the forms, a form comes with the next variant.
        rounds, place = divmod(number, len(self.wording.get(test.move, ())) or 1)
        variants = self._variants(test)
        part = self._part(test, variants[(rounds + place) % len(variants)], dice)
        if part.variant == PLANTED:
            part.events[-1] = self._in_turn(test, "plant", number // len(variants))
        elif test.move:
            part.events[-1] = self._in_turn(test, test.move, number)
        if test is RECALLS:
            part.tell = self._in_turn(test, "tell", number)
            part.ask = self._in_turn(test, "ask", number)
        return part

    def _in_turn(self, test: Test, move: str, number: int) -> Form:
        forms = self.wording[move]
        order = Random(seed_from(self.seed, test.name, move)).sample(forms, len(forms))
        return order[number % len(order)]

    def _control(self, tests: Sequence[Test], dice: Random) -> list[Part]:
        """Without `recalls`, an agent that remembers nothing could pass by giving nothing."""
        needs_one = any(test.may_expect_nothing and test.told_by == USER for test in tests)
        if RECALLS in tests or not needs_one:
            return []
        return [Part(RECALLS, "", [], dice.choice(self.wording["ask"]), is_control=True)]

    def _group(self, outline: Outline, sizes: list[int], dice: Random) -> None:
        told = []
        for part in outline.parts:
            if part.test.told_by != USER:
                part.tell = part.tell or dice.choice(self.wording["tell"])
            elif part.variant != UNTOLD:
                told.append(part)
        if outline.trouble and not told:
            return
        slots: list[Part | None] = [*told, *[None] * (sum(sizes) - len(told))]
        dice.shuffle(slots)
        for place, slot in enumerate(slots):
            if slot and slot.test is RECALLS:  # it is told early, so that the memory fills after it
                early = dice.randrange(sum(sizes[:2]))
                slots[place], slots[early] = slots[early], slot
                break
        for size in sizes:
            group, slots = slots[:size], slots[size:]
            members = [part for part in group if part]
            chosen = [part.tell for part in members if part.tell]
            form = chosen[0] if chosen else dice.choice(self.wording["tell"])
            for part in members:
                part.tell = form
            outline.groups.append((form, group))
