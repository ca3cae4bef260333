"""Agents that draw the bank's consequences, and differ in what a repair does to those."""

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
