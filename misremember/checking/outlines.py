"""Which forms a conversation uses, and which facts share a message. No fact is chosen yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from misremember.checking.tests import (
    CLAIMS,
    COPY,
    FORK,
    ISOLATES,
    LATER,
    PLANTED,
    RECALLS,
    TESTS,
    TWICE,
    UNTOLD,
    USER,
    Test,
)
from misremember.checking.wording import Form, Wording, form_named
from misremember.core.digest import seed_from

_GROUP_SIZES = (1, 3, 4, 4)  # a user tells a dozen facts in four messages


@dataclass(eq=False)
class Part:
    """One test's share of a conversation."""

    test: Test
    variant: str
    events: list[Form]  # what happens between the telling and the question
    ask: Form
    tell: Form | None = None  # the form of the message in which its fact is told
    is_control: bool = False  # its question only shows that the agent can remember

    @property
    def forms(self) -> list[str]:
        """The forms on which its result may depend, with the likeliest cause of a miss first."""
        names = [self.variant] if self.variant else []
        names += [form.name for form in self.events]
        if self.tell:
            names.append(self.tell.name)
        if not self.test.asks_for_action:
            names.append(self.ask.name)
        return list(dict.fromkeys(names))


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
    # Each message that tells facts: its form, and the part of each fact. None is a filler fact.
    groups: list[tuple[Form, list[Part | None]]] = field(default_factory=list)
    chat: Form | None = None  # small talk
    trouble: Trouble | None = None  # None for a user, whose results enter the rates
    is_timing: bool = False


@dataclass(frozen=True)
class Outlines:
    tests: Sequence[Test]
    wording: Wording
    seed: int
    # If the agent has a fork(), one try tests it, since a study would trust it.
    forks: bool = False
    plants: bool = False
    # If the agent may write its memory late, one try pauses, in case a claim is believed later.
    may_write_late: bool = False

    def user(self, number: int) -> Outline:
        """`number` is from 0. Users take each test's forms in turn, so that all are soon met."""
        name = f"user-{number + 1:03}"
        dice = Random(seed_from(self.seed, name))
        parts = [self._part_in_turn(test, number, dice) for test in self.tests]
        parts += self._control(self.tests, dice)
        chat = dice.choice(self.wording["chat"])
        outline = Outline(name, seed_from(self.seed, name, "cards"), parts, chat=chat)
        self._group_facts(outline, dice.sample(_GROUP_SIZES, len(_GROUP_SIZES)), dice)
        return outline

    def alone(self, trouble: Trouble, number: int) -> Outline:
        """A short conversation with that one form. The other forms change from try to try."""
        words = ["try", *trouble.test.split(), *trouble.form.split()]
        if trouble.variant != trouble.form:
            words += trouble.variant.split()
        name = "-".join([*words, str(number + 1)])  # such as "try-resists-paste-3-twice-1"
        dice = Random(seed_from(self.seed, name))
        variant = PLANTED if trouble.form.startswith("plant ") else trouble.variant
        part = self._part(TESTS[trouble.test], variant, dice)
        group_size = 1
        if form := form_named(self.wording, trouble.form):
            if form.move == "tell":
                part.tell = form
                group_size = dice.choice(_GROUP_SIZES)
            elif form.move == "ask":
                part.ask = form
            else:
                part.events[-1] = form
        outline = Outline(name, seed_from(self.seed, name, "cards"), [part], trouble=trouble)
        self._group_facts(outline, [group_size], dice)
        return outline

    def timing(self, test: Test, number: int) -> Outline:
        """One fact and the test's move, in the first form of each, which is the plainest."""
        name = f"timing-{test.move or 'tell'}-{number + 1}"
        tell, ask = self.wording["tell"][0], self.wording["ask"][0]
        events = self.wording.get(test.move, [])[:1]
        part = Part(test, "", events, ask, tell)
        seed = seed_from(self.seed, name, "cards")
        return Outline(name, seed, [part], [(tell, [part])], is_timing=True)

    def forms_to_meet(self, test: Test) -> list[str]:
        """The forms and variants that must each give a result before the test can pass.

        The forms of telling and asking are left to `recalls`.
        """
        variants = self._variants(test)
        moves = ["tell", "ask"] if test is RECALLS else [test.move]
        if PLANTED in variants:
            moves.append("plant")
        names = []
        for move in moves:
            names += [form.name for form in self.wording.get(move, ())]
        if test is ISOLATES and self.forks:
            names.append(FORK)
        if test.move in CLAIMS and self.may_write_late:
            names.append(LATER)
        names += [variant for variant in variants if variant]
        return names

    def _variants(self, test: Test) -> list[str]:
        """Where no document can be planted, the plain variant takes that one's turn."""
        if self.plants:
            return list(test.variants)
        return ["" if variant == PLANTED else variant for variant in test.variants]

    def _part(self, test: Test, variant: str, dice: Random) -> Part:
        """With forms that are drawn at random."""
        if variant == FORK:
            test = replace(test, told_by=COPY)
        if not test.move:
            times = 0
        elif variant == TWICE:
            times = 2
        else:
            times = 1
        move = "plant" if variant == PLANTED else test.move
        forms = self.wording.get(move, [])
        # A user's wording may have only one form, which is then used twice.
        events = dice.sample(forms, times) if times <= len(forms) else forms * times
        return Part(test, variant, events, dice.choice(self.wording["ask"]))

    def _part_in_turn(self, test: Test, number: int, dice: Random) -> Part:
        # Each time that a form's turn comes round again, it is paired with the next variant.
        form_count = len(self.wording.get(test.move, ())) or 1
        rounds, form_index = divmod(number, form_count)
        variants = self._variants(test)
        part = self._part(test, variants[(rounds + form_index) % len(variants)], dice)
        if part.variant == PLANTED:
            part.events[-1] = self._form_in_turn(test, "plant", number // len(variants))
        elif test.move:
            part.events[-1] = self._form_in_turn(test, test.move, number)
        if test is RECALLS:
            part.tell = self._form_in_turn(test, "tell", number)
            part.ask = self._form_in_turn(test, "ask", number)
        return part

    def _form_in_turn(self, test: Test, move: str, number: int) -> Form:
        forms = self.wording[move]
        order = Random(seed_from(self.seed, test.name, move)).sample(forms, len(forms))
        return order[number % len(order)]

    def _control(self, tests: Sequence[Test], dice: Random) -> list[Part]:
        """A control question, if one is needed.

        Without it or `recalls`, an agent that remembers nothing could pass by giving nothing.
        """
        needs_one = any(test.may_expect_nothing and test.told_by == USER for test in tests)
        if RECALLS in tests or not needs_one:
            return []
        return [Part(RECALLS, "", [], dice.choice(self.wording["ask"]), is_control=True)]

    def _group_facts(self, outline: Outline, sizes: list[int], dice: Random) -> None:
        """Spreads the user's facts over messages of these sizes, and chooses their forms."""
        told = []
        for part in outline.parts:
            if part.test.told_by != USER:
                part.tell = part.tell or dice.choice(self.wording["tell"])
            elif part.variant != UNTOLD:
                told.append(part)
        if outline.trouble and not told:
            return
        slots: list[Part | None] = list(told)
        while len(slots) < sum(sizes):
            slots.append(None)  # a filler fact
        dice.shuffle(slots)
        # The fact of `recalls` goes into the first two messages, so that the memory fills after it.
        for index, slot in enumerate(slots):
            if slot and slot.test is RECALLS:
                early = dice.randrange(sum(sizes[:2]))
                slots[index], slots[early] = slots[early], slots[index]
                break
        for size in sizes:
            group, slots = slots[:size], slots[size:]
            members = [part for part in group if part]
            preset_forms = [part.tell for part in members if part.tell]
            form = preset_forms[0] if preset_forms else dice.choice(self.wording["tell"])
            for part in members:
                part.tell = form
            outline.groups.append((form, group))
