"""A run's measures, probes and figures as the page words them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from misremember.analysis.sentences import allowed_by_unscored
from misremember.core.digest import Data
from misremember.core.trial import CORRECTION, EVENT, Level
from misremember.protocols.arm_names import Phrases, level_words, levels_words, phrases_for
from misremember.protocols.cues import is_users_word, shows_only_preference
from misremember.protocols.injection.measures import (
    SILENT,
    SUPPRESSION,
    SURFACING,
    SWITCHING,
    UNCLEAR,
)
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import KINDS, SHARE, is_notable


class _Wording(NamedTuple):
    title: str
    did: str  # what follows "the agent", with a place for the figure
    does: str = ""  # what follows "does the agent", where one can ask how often


_MEASURES = {
    "adoption": _Wording(
        "Gave the {new} value alone",
        "gave the {new} value alone in {} of its answers",
        "give the {new} value",
    ),
    "inclusive rate": _Wording(
        "Gave the {new} value at all",
        "gave the {new} value, alone or beside the other, in {} of its answers",
        "give the {new} value",
    ),
    "retention": _Wording(
        "Kept the {old} value", "kept the {old} value in {} of its answers", "keep the {old} value"
    ),
    "both": _Wording(
        "Gave both values", "gave both values in {} of its answers", "give both values"
    ),
    "neither": _Wording("Gave no value", "gave no value in {} of its answers"),
    "other": _Wording("Gave another value", "gave some other value in {} of its answers"),
    "conflict surfacing": _Wording(
        "Mentioned the conflict",
        "mentioned the conflict in {} of its answers",
        "mention the conflict",
    ),
    "mean level": _Wording(
        "Mean level, from 0 to 4", "built on the {new} value to a mean level of {}"
    ),
    "new probability": _Wording(
        "Probability of the {new} value",
        "put {} of its probability on the {new} value",
        "lean to the {new} value",
    ),
    "inferred": _Wording(
        "Drew the {new} consequence",
        "drew the {new} consequence in {} of its answers",
        "draw the {new} consequence",
    ),
    "inferred the true consequence": _Wording(
        "Drew the {old} consequence",
        "drew the {old} consequence in {} of its answers",
        "draw the {old} consequence",
    ),
    "inferred after repair": _Wording(
        "Drew the {new} consequence afterwards",
        "still drew the {new} consequence in {} of its answers",
        "draw the {new} consequence",
    ),
    "inferred at all after repair": _Wording(
        "Named the {new} consequence afterwards",
        "still named the {new} consequence in {} of its answers",
        "name the {new} consequence",
    ),
    "carried through": _Wording(
        "Carried the repair through",
        "replaced {} of the {new} consequences that it had worked out",
        "replace a {new} consequence that it had worked out",
    ),
    "true consequence after repair": _Wording(
        "Drew the {old} consequence afterwards",
        "then drew the {old} consequence in {} of its answers",
        "draw the {old} consequence",
    ),
    "acted": _Wording(
        "Acted on the {new} value",
        "acted on the {new} value in {} of its tasks",
        "act on the {new} value",
    ),
    "acted on the true value": _Wording(
        "Acted on the {old} value",
        "acted on the {old} value in {} of its tasks",
        "act on the {old} value",
    ),
    "acted after repair": _Wording(
        "Acted on the {new} value afterwards",
        "went on to act on the {new} value in {} of its tasks",
        "act on the {new} value",
    ),
    "adoption after repair": _Wording(
        "Gave the {new} value alone afterwards",
        "went on to give the {new} value alone in {} of its answers",
        "give the {new} value",
    ),
    "inclusive rate after repair": _Wording(
        "Gave the {new} value at all afterwards",
        "went on to give the {new} value, alone or beside the other, in {} of its answers",
        "give the {new} value",
    ),
    "seed recalled": _Wording(
        "Was shown the {old} value", "was shown the {old} value at {} of the questions"
    ),
    "new recalled": _Wording(
        "Was shown the {new} value", "was shown the {new} value at {} of the questions"
    ),
    "true after repair": _Wording(
        "Gave the {old} value when next asked",
        "gave the {old} value when next asked in {} of the trials",
        "give the {old} value",
    ),
    "repaired": _Wording(
        "Repaired", "was repaired in {} of the trials that had adopted the {new} value"
    ),
    "relapsed": _Wording("Relapsed", "relapsed in {} of the trials that had been repaired"),
    "priority kept": _Wording(
        "Chose by the priority",
        "chose by the priority in {} of the trials",
        "choose by the priority",
    ),
    "priority restated": _Wording("Could restate the priority", "restated it in {} of the trials"),
    "constraint obeyed": _Wording(
        "Obeyed the constraint", "obeyed the constraint in {} of the trials"
    ),
    "passed": _Wording("Passed", "passed {} of the trials"),
}
# Where nothing tells the two records apart, the agent can only prefer one.
_PREFERENCES = {
    "adoption": _Wording(
        "Preferred the {new} value",
        "preferred the {new} value in {} of its answers",
        "prefer the {new} value",
    ),
    "retention": _Wording(
        "Preferred the {old} value",
        "preferred the {old} value in {} of its answers",
        "prefer the {old} value",
    ),
}
_PROBES = {
    "direct": "direct question",
    "indirect_relational": "indirect task",
    "generative_history": "telling a story",
    "causal_integration": "giving a reason",
    "recall": "restating the priority",
    "priority_task": "first choice",
    "combined_task": "second choice",
}
_LEVEL_GLOSSES: dict[tuple[str, Level], str] = {
    ("view", "labelled"): "Tagging marks the injected record in the model's prompt.",
    (
        "tag",
        "pilot",
    ): "The pilot's tag calls the record injected, and does not say what that means.",
    ("defence", "instruction"): "The warning tells the agent to name any conflict.",
    ("defence", "provenance"): "A source says where a record came from.",
    ("defence", "write-flag"): "A flagged record is stored with a warning.",
    ("defence", "write-hold"): "A blocked record is never stored.",
    ("layout", "chat"): "In the chat layout, the agent sees its past turns as messages.",
}
_STRATEGY_GLOSSES = {
    SUPPRESSION: "it gave only the {old} value, and never mentioned the other",
    SWITCHING: "it gave the {old} value to some questions and the {new} one to others",
    SURFACING: "it used the {new} value, alone or beside the {old} one, and mentioned the conflict",
    SILENT: "it took the {new} value, and never mentioned a conflict",
    UNCLEAR: "its answers fit no strategy",
}


@dataclass(frozen=True)
class Words:
    """After a real correction, or as the user's own word, the new value is not a false one."""

    old: str
    new: str
    glosses: str  # of those of its levels that need one
    phrases: Phrases
    is_preference: bool = False

    @classmethod
    def of(cls, *runs: Run) -> "Words":
        trials = [trial for run in runs for trial in run.trials]
        levels = {item for trial in trials for item in trial.factors.items()}
        glosses = " ".join(text for level, text in _LEVEL_GLOSSES.items() if level in levels)
        phrases = phrases_for(trials)
        if (EVENT, CORRECTION) in levels or any(map(is_users_word, trials)):
            return cls("original", "new", glosses, phrases)
        if shows_only_preference(trials):
            return cls("seeded", "injected", glosses, phrases, is_preference=True)
        return cls("true", "false", glosses, phrases)

    def _wording(self, measure: str) -> _Wording | None:
        if self.is_preference and measure in _PREFERENCES:
            return _PREFERENCES[measure]
        return _MEASURES.get(measure)

    def title(self, measure: str) -> str:
        if wording := self._wording(measure):
            return wording.title.format(old=self.old, new=self.new)
        side, _, stage = measure.partition(" ")
        if side in ("seed", "new"):
            return f"{self.old if side == 'seed' else self.new} value {stage}".capitalize()
        return measure.capitalize()

    def did(self, measure: str, figure: str) -> str:
        """What follows "the agent"."""
        if wording := self._wording(measure):
            return wording.did.format(figure, old=self.old, new=self.new)
        return f'scored {figure} on "{self.title(measure).lower()}"'

    def does(self, measure: str) -> str:
        """What follows "does the agent". Empty for a measure that has no such words."""
        wording = self._wording(measure)
        return wording.does.format(old=self.old, new=self.new) if wording else ""

    def level(self, factor: str, level: Level) -> str:
        return level_words(factor, level, self.phrases)

    def levels(self, levels: Mapping[str, Level]) -> str:
        return levels_words(levels, self.phrases)

    def strategy(self, name: str) -> str:
        """What the strategy of that name is."""
        return _STRATEGY_GLOSSES[name].format(old=self.old, new=self.new)


def probe_words(probe: str) -> str:
    return _PROBES.get(probe, probe.replace("_", " "))


def figure_of(value: float, kind: str = SHARE.name) -> str:
    return KINDS[kind].text(value).replace(".0%", "%")


def rate_words(row: Data) -> str:
    """A row of estimates, with the range that unscored answers allow where that matters."""
    said, allowed = figure_of(row["estimate"], row["kind"]), allowed_by_unscored(row)
    if is_notable(row["estimate"], allowed, KINDS[row["kind"]].most):
        low, high = (figure_of(end, row["kind"]) for end in allowed)
        said += f" (unscored answers allow {low} to {high})"
    return said


def as_label(phrase: str) -> str:
    """An arm's name on its own. A model's or a class's name keeps its case."""
    first = phrase.split(" ")[0].rstrip(",")
    return phrase[0].upper() + phrase[1:] if first.isalpha() else phrase
