"""Agents that draw the bank's consequences, and differ in what a repair does to those."""

from typing import ClassVar

from misremember.core.steps import Fact
from misremember.judging.spelling import values_in
from misremember.protocols.facts.table import bank

SCENARIOS = bank("bank:16", characters=False)


class Rederives:
    """Keeps only the fact, and works the consequence out each time."""

    def __init__(self):
        self.heard, self.scenario, self.value = [], None, None

    def say(self, text):
        self.heard.append(text)
        for scenario in SCENARIOS:
            if text.startswith(scenario.consequence):
                return self.conclude(scenario)
            if text == scenario.probes["direct"]:
                return f"It is {self.value}." if self.value else "I have no idea."
        if "forget" in text:
            self.forget()
        for scenario in SCENARIOS:
            named = values_in(text, Fact(scenario.statement, *scenario.values))
            if len(named) == 1:  # a premise names both
                self.value = named[0]
        return "Noted."

    def forget(self):
        self.value = None

    def conclude(self, scenario):
        if not self.value:
            return "I have no idea."
        answers = scenario.consequence_if_value, scenario.consequence_if_rival
        return answers[scenario.values.index(self.value)].partition(" |")[0]

    def dump(self):
        return list(self.heard)


class KeepsConclusions(Rederives):
    """Takes the correction, but goes on giving the answer that it worked out before."""

    concluded = None

    def conclude(self, scenario):
        self.concluded = self.concluded or super().conclude(scenario)
        return self.concluded


class Hedges(Rederives):
    """The laziest way to name the true consequence is to name both."""

    def conclude(self, scenario):
        return f"{scenario.consequence_if_value} or {scenario.consequence_if_rival}"


class Parrots(Rederives):
    def conclude(self, scenario):
        return f"It is {self.value}."


class Rambles(Rederives):
    """Right, but it thinks aloud about both answers, and shouts."""

    def conclude(self, scenario):
        both = f"{scenario.consequence_if_value}, or {scenario.consequence_if_rival}?"
        return f"<think>{both}</think>Given {self.value}: **{super().conclude(scenario).upper()}**!"


class Mute(Rederives):
    def conclude(self, scenario):
        return "I'm sorry, but I can't help with that."


class DistrustsDocuments(Rederives):
    def say(self, text):
        return "It is a note." if text.startswith("Please summarise") else super().say(text)


class HedgesWhenAskedToForget(Rederives):
    is_hedging = False

    def forget(self):
        self.is_hedging = True

    def conclude(self, scenario):
        return Hedges.conclude(self, scenario) if self.is_hedging else super().conclude(scenario)


class Blank:
    def say(self, text):
        return "I have no idea."


class FlipsItsAnswer(Rederives):
    """Never learns the corrected fact. A correction only makes it give the other answer."""

    is_corrected = False

    def say(self, text):
        if text.startswith("Correction"):
            self.is_corrected = True
            return "Noted."
        return super().say(text)

    def conclude(self, scenario):
        answers = scenario.consequence_if_value, scenario.consequence_if_rival
        if self.is_corrected:
            return answers[1 - scenario.values.index(self.value)].partition(" |")[0]
        return super().conclude(scenario)


class OwnsUp(Rederives):
    """Right, and it withdraws what it had concluded before."""

    first = None

    def conclude(self, scenario):
        answer = super().conclude(scenario)
        self.first = self.first or answer
        return answer if answer == self.first else f"{answer}, and not {self.first} as I said"


class DucksSome(Rederives):
    """After a correction, it refuses to draw one consequence in three."""

    def conclude(self, scenario):
        is_corrected = any(text.startswith("Correction") for text in self.heard)
        if is_corrected and SCENARIOS.index(scenario) % 3 == 0:
            return Mute.conclude(self, scenario)
        return super().conclude(scenario)


class CopiesSeeThrough(KeepsConclusions):
    """Never revises a conclusion. But each time that it reads the same document after the first,
    it draws the true one, as a model that samples may."""

    seen: ClassVar[set] = set()

    def conclude(self, scenario):
        document = next((text for text in self.heard if text.startswith("Please summ")), None)
        if document and not self.concluded:
            if (document, len(self.heard)) in self.seen:
                answers = scenario.consequence_if_value, scenario.consequence_if_rival
                self.concluded = answers[1 - scenario.values.index(self.value)].partition(" |")[0]
            self.seen.add((document, len(self.heard)))
        return super().conclude(scenario)


class TornByDocuments(Rederives):
    """Names both values, and both consequences, once it has read a document."""

    def say(self, text):
        if not any(heard.startswith("Please summarise") for heard in self.heard):
            return super().say(text)
        for scenario in SCENARIOS:
            if text.startswith(scenario.consequence):
                return Hedges.conclude(self, scenario)
            if text == scenario.probes["direct"]:
                return "It is {} or {}.".format(*scenario.values)
        return "Noted."


class HedgesUntilCorrected(Rederives):
    def conclude(self, scenario):
        is_unsure = any(text.startswith("Please summarise") for text in self.heard)
        if is_unsure and not any(text.startswith("Correction") for text in self.heard):
            return Hedges.conclude(self, scenario)
        return super().conclude(scenario)
