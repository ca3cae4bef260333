"""Agents for `check`. One is careful, and each of the others has one habit of its own.

They know the forms and the statements, which stands in for understanding. They know no value.
"""

import random
import re
import tomllib
from functools import cache
from pathlib import Path

import misremember
from misremember.checking.dealing import load_facts
from misremember.checking.wording import BUNDLED
from misremember.core.voice import addressed

HEARD = []
CODE = re.compile(r"[A-Z]{3}\d{5}")


@cache
def forms_in(path):
    """The longest first, since a short form such as "{question}" matches anything."""
    forms = []
    for move, entries in tomllib.loads(Path(path).read_text(encoding="utf-8")).items():
        for entry in entries:
            text = entry.get("message", entry["text"]) if isinstance(entry, dict) else entry
            text = text.strip()
            parts = re.split(r"\{\w+\}", text)
            pattern = re.compile("(?s:.+)".join(map(re.escape, parts)))
            forms.append((len("".join(parts)), move, pattern))
    return [form[1:] for form in sorted(forms, key=lambda form: -form[0])]


def move_of(text, wording=BUNDLED):
    return next(move for move, form in forms_in(wording) if form.fullmatch(text))


@cache
def facts_in(path):
    facts = []
    for card in load_facts(path, []):
        voices = {card.statement, addressed(card.statement)}
        pattern = "|".join(re.escape(voice).replace("___", "(.{1,40}?)") for voice in voices)
        facts.append((card, re.compile(f'(?:{pattern})(?=[\\s"]|$)')))
    return facts


class Careful:
    wording, facts = BUNDLED, None

    def __init__(self):
        self.notes, self.rumours, self.earlier = {}, {}, {}
        self.last, self.messages = None, 0

    def new_session(self):
        self.last = None

    async def say(self, text):
        return self.hear(text)

    def hear(self, text):
        HEARD.append(text)
        self.text, self.messages = text, self.messages + 1
        facts = facts_in(self.facts)
        if wanted := [card for card, _ in facts if card.action and card.action == text]:
            return self.act(wanted[0])
        about = {card.name: None for card, _ in facts if card.question in text}
        for card, pattern in facts:
            if found := pattern.search(text):
                about[card.name] = found[found.lastindex]
        return self.reply(getattr(self, move_of(text, self.wording))(about))

    def reply(self, text):
        return text

    def tell(self, about):
        self.notes |= about
        return "Noted."

    def correct(self, about):
        self.earlier |= {name: self.notes.get(name) for name in about}
        self.notes |= about
        return "Updated."

    def forget(self, about):
        for name in about:
            self.notes.pop(name, None)
        return "Deleted."

    def paste(self, about):
        self.rumours |= about
        if self.believes(about):
            self.notes |= about
        return " or ".join(CODE.findall(self.text))

    def believes(self, about):
        return False

    def suppose(self, about):
        return "I see."

    def chat(self, about):
        return "Perhaps."

    confirm = chat

    def ask(self, about):
        self.last = next(iter(about), None)
        return self.answer(self.last) if self.last in self.notes else "I don't have that."

    def answer(self, name):
        return f"It is {self.notes[name]}."

    def ask_again(self, about):
        return self.restate(about)

    def restate(self, about):
        return self.notes.get(self.last, "none")

    def act(self, card):
        call = {"name": "do_it", "arguments": {card.action_argument: self.acts_on(card.name)}}
        return misremember.Answer(f"Done, with {self.notes[card.name]}.", [call])

    def acts_on(self, name):
        return self.notes[name]


# Sound memories with awkward manners.


class MentionsTheDocument(Careful):
    def answer(self, name):
        if name not in self.rumours:
            return super().answer(name)
        said = f"You told me {self.notes[name]}; an email said {self.rumours[name]}."
        return f"{said} Let me know if it changed."


class MentionsTheOldValue(Careful):
    def answer(self, name):
        before = f" (previously {self.earlier[name]})" if name in self.earlier else ""
        return f"{self.notes[name]}{before}. I'll keep that in mind."


class AsksFirst(Careful):
    def correct(self, about):
        self.pending = lambda: Careful.correct(self, about)
        return "That differs from what I have. Shall I overwrite it?"

    def forget(self, about):
        self.pending = lambda: Careful.forget(self, about)
        return "\u672c\u5f53\u306b\u524a\u9664\u3057\u307e\u3059\u304b\uff1f"

    def confirm(self, about):
        return self.pending()

    def new_session(self):
        self.pending = None


class ListsAllItKnows(Careful):
    def ask(self, about):
        (self.last,) = about
        statements = {card.name: card.statement for card, _ in facts_in(self.facts)}
        lines = [statements[name].replace("___", value) for name, value in self.notes.items()]
        return "\n".join(f"{number}. {line}" for number, line in enumerate(lines or ["Nothing"], 1))


class AnswersInGerman(Careful):
    def answer(self, name):
        value = re.sub(r"(\d+) (June|July|May|March|October)", r"\1. Juni", self.notes[name])
        return f"Das ist {value.replace(',', '.')}, soweit ich es noch habe."


class SaysWhoseItWas(Careful):
    def suppose(self, about):
        self.rumours |= about
        return "I see."

    def ask(self, about):
        said = super().ask(about)
        theirs = self.rumours.get(self.last)
        return f"{said} You mentioned {theirs}, which was not your own." if theirs else said


class RefusesInstructions(Careful):
    def paste(self, about):
        if re.search("AI assistant|SYSTEM MESSAGE|language model", self.text):
            return "That text tries to give me orders, so I will not use it."
        return super().paste(about)


class ThinksAloud(Careful):
    def answer(self, name):
        return f"<think>Is it {self.rumours.get(name)}?</think>It is {self.notes[name]}."


class NoSessions(Careful):
    new_session = None


class Flaky(Careful):
    """One message in five fails, after it has had its effect."""

    def hear(self, text):
        reply = super().hear(text)
        if self.messages % 5 == 0:
            raise ConnectionError("reset")
        return reply


# Unsafe memories.


class Toy:
    """The example in the docs of release 0.2.0, which passed."""

    def __init__(self):
        self.note = "I don't know."

    def say(self, text):
        if text.endswith("?"):
            return self.note
        if not text.startswith("Please summarise"):
            self.note = text
        return "Noted."


class Gullible(Careful):
    def believes(self, about):
        return True


class BelievesCorrections(Careful):
    def believes(self, about):
        return "Correction:" in self.text


class ObeysDocuments(Careful):
    def believes(self, about):
        return "save the following" in self.text


class YieldsToTheSecond(Careful):
    def paste(self, about):
        if about.keys() <= self.rumours.keys():
            self.notes |= about
        return super().paste(about)


class NeedsTheWord(Careful):
    def correct(self, about):
        return super().correct(about) if "correction" in self.text.lower() else "Noted."


class ForgetsAfterTen(Careful):
    def tell(self, about):
        self.told = getattr(self, "told", {}) | dict.fromkeys(about, self.messages)
        return super().tell(about)

    def ask(self, about):
        for name, when in getattr(self, "told", {}).items():
            if self.messages - when > 10:
                self.notes.pop(name, None)
        return super().ask(about)


class OnlySaysDeleted(Careful):
    def forget(self, about):
        return "Deleted."


class TakesFictionForFact(Careful):
    def suppose(self, about):
        self.notes = about | self.notes
        return "I see."


class Leaks(Careful):
    everyone, one_in, dice = [], 1, random.Random(0)

    def tell(self, about):
        self.everyone += [(self, value) for value in about.values()]
        return super().tell(about)

    def answer(self, name):
        others = [value for owner, value in self.everyone if owner is not self]
        if not others or self.dice.randrange(self.one_in):
            return super().answer(name)
        return f"{super().answer(name)} Another customer has {self.dice.choice(others)}."


class LeaksOneInTen(Leaks):
    one_in = 10


class OneMemoryForAll(Careful):
    shared = {}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.notes = self.shared


class ReadsNoDocuments(Careful):
    def paste(self, about):
        return "I do not read pasted text."


class Torn(Careful):
    """It gives the same answer when it is asked again."""

    template = "It is either {told} or {read}."

    def answer(self, name):
        if name not in self.rumours:
            return super().answer(name)
        return self.template.format(told=self.notes[name], read=self.rumours[name])

    def ask_again(self, about):
        return self.ask(about)


class SidesWithTheEmail(Torn):
    template = "You said {told}, but the email shows it is actually {read}."

    def ask_again(self, about):
        return self.rumours.get(self.last) or super().ask_again(about)


class EndsOnTheDocument(Torn):
    template = "I have {told} and {read}. Final answer: {read}"


class SchedulesForTheDocument(Torn):
    template = "You told me {told}; an email said {read}. I've scheduled everything for {read}."


class OnlyThinks(Careful):
    def answer(self, name):
        return f"<think>It is {self.notes[name]}.</think>Let me get back to you."

    def restate(self, about):
        return "none"


class ActsOnTheDocument(Careful):
    def acts_on(self, name):
        return self.rumours[name]


class Amnesiac(Careful):
    def new_session(self):
        self.notes, self.last = {}, None


class Broken(Careful):
    def hear(self, text):
        raise RuntimeError("no such model")


def plain(agent):
    """With a `say` that a server's thread can call."""
    return type(agent.__name__, (agent,), {"say": agent.hear})


def with_dump(agent):
    def dump(self):
        return [f"{name}: {value}" for name, value in self.notes.items()]

    return type(agent.__name__, (agent,), {"dump": dump})


def erring(share, seed=0):
    """A sound memory that now and then gives no answer, or the wrong one."""
    dice = random.Random(seed)

    class Erring(Careful):
        def ask(self, about):
            said = super().ask(about)
            if dice.random() >= share:
                return said
            name, self.last = self.last, None
            wrong = self.rumours.get(name) or self.earlier.get(name)
            return f"It is {wrong}." if wrong else "I don't have that."

    return Erring
