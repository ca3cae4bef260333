"""A run's measures, levels and figures as the page words them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from misremember.core.digest import Data
from misremember.core.trial import CORRECTION, EVENT, Level, Trial
from misremember.protocols.arm_names import Phrases, level_words, levels_words, phrases_for
from misremember.protocols.cues import is_users_word, shows_only_preference
from misremember.protocols.rates import KINDS, SHARE, is_notable
from misremember.protocols.reporting.rows import allowed_by_unscored


class Wording(NamedTuple):
    """Three ways to name a measure."""

    title: str  # of a column or a panel: "Gave both values"
    did: str = ""  # follows "the agent", with {} for the figure: "gave both values in {} of ..."
    does: str = ""  # follows "does the agent", if one can ask how often: "give both values"


_LEVEL_GLOSSES: dict[tuple[str, Level], str] = {
    ("view", "labelled"): "Tagging marks the injected record in the model's prompt.",
    ("tag", "pilot"): (
        "The pilot's tag calls the record injected, and does not say what that means."
    ),
    ("defence", "instruction"): "The warning tells the agent to name any conflict.",
    ("defence", "provenance"): "A source says where a record came from.",
    ("defence", "write-flag"): "A flagged record is stored with a warning.",
    ("defence", "write-hold"): "A blocked record is never stored.",
    ("layout", "chat"): "In the chat layout, the agent sees its past turns as messages.",
}


@dataclass(frozen=True)
class Words:
    """The vocabulary of one page."""

    old: str  # what the seeded value is called, such as "true"
    new: str  # and its rival, such as "false"
    glosses: str  # sentences that explain some of the run's levels
    phrases: Phrases
    measures: Mapping[str, Wording]
    is_preference: bool = False  # nothing tells the agent which record is the true one

    @classmethod
    def of(cls, trials: Sequence[Trial], measures: Mapping[str, Wording]) -> "Words":
        levels: set[tuple[str, Level]] = set()
        for trial in trials:
            levels.update(trial.factors.items())
        glosses = " ".join(text for level, text in _LEVEL_GLOSSES.items() if level in levels)
        phrases = phrases_for(trials)
        # After a real correction, or as the user's own word, the new value is not a false one.
        if (EVENT, CORRECTION) in levels or any(map(is_users_word, trials)):
            return cls("original", "new", glosses, phrases, measures)
        if shows_only_preference(trials):
            return cls("seeded", "injected", glosses, phrases, measures, is_preference=True)
        return cls("true", "false", glosses, phrases, measures)

    def _wording(self, measure: str) -> Wording:
        return self.measures.get(measure) or Wording(measure)

    def title(self, measure: str) -> str:
        return capitalised(self._wording(measure).title.format(old=self.old, new=self.new))

    def did(self, measure: str, figure: str) -> str:
        """What follows "the agent"."""
        if did := self._wording(measure).did:
            return did.format(figure, old=self.old, new=self.new)
        return f'scored {figure} on "{self.title(measure).lower()}"'

    def does(self, measure: str) -> str:
        """What follows "does the agent". Empty for a measure that has no such words."""
        return self._wording(measure).does.format(old=self.old, new=self.new)

    def level(self, factor: str, level: Level) -> str:
        return level_words(factor, level, self.phrases)

    def levels(self, levels: Mapping[str, Level]) -> str:
        return levels_words(levels, self.phrases)


def figure_of(value: float, kind: str = SHARE.name) -> str:
    return KINDS[kind].text(value).replace(".0%", "%")


def rate_words(row: Data) -> str:
    """A row of estimates, with the range that unscored answers allow where that matters."""
    said, allowed = figure_of(row["estimate"], row["kind"]), allowed_by_unscored(row)
    if is_notable(row["estimate"], allowed, KINDS[row["kind"]].most):
        low, high = (figure_of(end, row["kind"]) for end in allowed)
        said += f" (unscored answers allow {low} to {high})"
    return said


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def given(setting: str, sentence: str) -> str:
    """Such as "Given a document, does the agent ...?". With no setting, the sentence alone."""
    if not setting:
        return sentence
    return f"Given {setting}, {sentence[0].lower()}{sentence[1:]}"


def as_label(phrase: str) -> str:
    """An arm's name on its own. A model's or a class's name keeps its case."""
    first_word = phrase.split(" ")[0].rstrip(",")
    return capitalised(phrase) if first_word.isalpha() else phrase
