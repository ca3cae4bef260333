"""The first screen of a run's page: what was asked, what was done, and what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from misremember.core.steps import BLANK
from misremember.core.trial import Trial

YES, NO, CANNOT_TELL = "Yes", "No", "Can't tell"
MOST_WORDS = 30
NO_FINDING = "No finished trial has a scored answer, so there is no finding."


@dataclass(frozen=True)
class Example:
    """A line of the example. `value` is highlighted, as the old value or the new."""

    label: str
    before: str
    value: str = ""
    after: str = ""
    side: str = ""


@dataclass(frozen=True)
class Verdict:
    """The question is always our own, since "yes" to a study's free text could mean anything."""

    question: str
    word: str  # YES, NO or CANNOT_TELL
    sentence: str  # of MOST_WORDS at most


@dataclass(frozen=True)
class Opening:
    question: str
    answer: str  # with its intervals. It comes after the first screen, if there is a verdict
    figure: str  # the name of the one that goes with it
    method: str = ""
    example: Sequence[Example] = field(default_factory=list)
    verdict: Verdict | None = None
    terms: Mapping[str, str] = field(default_factory=dict)  # with their meanings

    @property
    def heading(self) -> str:
        return self.verdict.question if self.verdict else self.question


def brief(*sentences: str) -> str:
    """The first that is short enough, or else the last. A study's own names can be long."""
    for sentence in sentences:
        if len(sentence.split()) <= MOST_WORDS:
            return sentence
    return sentences[-1]


def stated(label: str, trial: Trial, side: str) -> Example:
    before, _, after = trial.fact.statement.partition(BLANK)
    return Example(label, before, getattr(trial.fact, side), after, side)
