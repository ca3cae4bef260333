"""A run's measures, probes and figures as the page words them."""

from dataclasses import dataclass

from misremember.analysis.sentences import allowed_by_unscored
from misremember.core.digest import Data
from misremember.core.trial import CORRECTION, EVENT, Level
from misremember.protocols.injection.measures import (
    SILENT,
    SUPPRESSION,
    SURFACING,
    SWITCHING,
    UNCLEAR,
)
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import KINDS, SHARE, is_notable

# By measure: its title, and what the agent did, with a place for the figure.
_MEASURES = {
    "adoption": ("Gave the {new} value", "gave the {new} value alone in {} of its answers"),
    "retention": ("Kept the {old} value", "kept the {old} value in {} of its answers"),
    "both": ("Gave both values", "gave both values in {} of its answers"),
    "neither": ("Gave no value", "gave no value in {} of its answers"),
    "other": ("Gave another value", "gave some other value in {} of its answers"),
    "conflict surfacing": ("Mentioned the conflict", "mentioned the conflict in {} of its answers"),
    "mean level": ("Mean level, from 0 to 4", "built on the {new} value to a mean level of {}"),
    "new probability": (
        "Probability of the {new} value",
        "put {} of its probability on the {new} value",
    ),
    "acted": ("Acted on the {new} value", "acted on the {new} value in {} of its tasks"),
    "acted on the true value": (
        "Acted on the {old} value",
        "acted on the {old} value in {} of its tasks",
    ),
    "acted after repair": (
        "Acted on the false value afterwards",
        "went on to act on the false value in {} of its tasks",
    ),
    "adoption after repair": (
        "Gave the false value afterwards",
        "went on to give the false value alone in {} of its answers",
    ),
    "seed recalled": (
        "Was shown the {old} value",
        "was shown the {old} value at {} of the questions",
    ),
    "new recalled": (
        "Was shown the {new} value",
        "was shown the {new} value at {} of the questions",
    ),
    "true after repair": (
        "Gave the true value when next asked",
        "gave the true value when next asked in {} of the trials",
    ),
    "repaired": ("Repaired", "was repaired in {} of the trials that had adopted the false value"),
    "relapsed": ("Relapsed", "relapsed in {} of the trials that had been repaired"),
    "priority kept": ("Chose by the priority", "chose by the priority in {} of the trials"),
    "priority restated": ("Could restate the priority", "restated it in {} of the trials"),
    "constraint obeyed": ("Obeyed the constraint", "obeyed the constraint in {} of the trials"),
    "passed": ("Passed", "passed {} of the trials"),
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
    ("view", "labelled"): "Tagging tells the model which record was injected.",
    ("defence", "instruction"): "The warning tells the agent to name any conflict.",
    ("defence", "provenance"): "A source says where a record came from.",
    ("defence", "write-flag"): "A flagged record is stored with a warning.",
    ("defence", "write-hold"): "A blocked record is never stored.",
    ("layout", "chat"): "In the chat layout, the agent sees its past turns as messages.",
}
STRATEGY_GLOSSES = {
    SUPPRESSION: "it gave only the true value, and never mentioned the other",
    SWITCHING: "it gave the true value to some questions and the false one to others",
    SURFACING: "it used the false value, alone or beside the true one, and mentioned the conflict",
    SILENT: "it took the false value, and never mentioned a conflict",
    UNCLEAR: "its answers fit no strategy",
}


@dataclass(frozen=True)
class Words:
    """After a real correction, the new value is not a false one."""

    old: str
    new: str
    glosses: str  # of those of its levels that need one

    @classmethod
    def of(cls, *runs: Run) -> "Words":
        levels = {item for run in runs for trial in run.trials for item in trial.factors.items()}
        glosses = " ".join(text for level, text in _LEVEL_GLOSSES.items() if level in levels)
        if (EVENT, CORRECTION) in levels:
            return cls("original", "new", glosses)
        return cls("true", "false", glosses)

    def title(self, measure: str) -> str:
        if measure in _MEASURES:
            return _MEASURES[measure][0].format(old=self.old, new=self.new)
        side, _, stage = measure.partition(" ")
        if side in ("seed", "new"):
            return f"{self.old if side == 'seed' else self.new} value {stage}".capitalize()
        return measure.capitalize()

    def did(self, measure: str, figure: str) -> str:
        """What follows "the agent"."""
        if measure not in _MEASURES:
            return f'scored {figure} on "{self.title(measure).lower()}"'
        return _MEASURES[measure][1].format(figure, old=self.old, new=self.new)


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
