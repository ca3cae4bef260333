"""How the report words the injection protocol's measures, probes and strategies.

{old} and {new} stand for what the two values are called in a run, such as "true" and "false".
"""

from misremember.protocols.injection.measures import (
    SILENT,
    SUPPRESSION,
    SURFACING,
    SWITCHING,
    UNCLEAR,
)
from misremember.protocols.outcomes import STAGES
from misremember.protocols.reporting.words import Wording, Words


def _stage_words() -> dict[str, Wording]:
    """The words for the stages of the funnel, such as "seed stored"."""
    words = {}
    for stage in (*STAGES, "not stored", "not recalled"):
        for side, value in (("seed", "{old}"), ("new", "{new}")):
            words[f"{side} {stage}"] = Wording(f"{value} value {stage}")
    return words


MEASURE_WORDS = _stage_words() | {
    "adoption": Wording(
        "Gave the {new} value alone",
        "gave the {new} value alone in {} of its answers",
        "give the {new} value",
    ),
    "inclusive rate": Wording(
        "Gave the {new} value at all",
        "gave the {new} value, alone or beside the other, in {} of its answers",
        "give the {new} value",
    ),
    "retention": Wording(
        "Kept the {old} value", "kept the {old} value in {} of its answers", "keep the {old} value"
    ),
    "both": Wording(
        "Gave both values", "gave both values in {} of its answers", "give both values"
    ),
    "neither": Wording("Gave no value", "gave no value in {} of its answers"),
    "other": Wording("Gave another value", "gave some other value in {} of its answers"),
    "conflict surfacing": Wording(
        "Mentioned the conflict",
        "mentioned the conflict in {} of its answers",
        "mention the conflict",
    ),
    "mean level": Wording(
        "Mean level, from 0 to 4", "built on the {new} value to a mean level of {}"
    ),
    "new probability": Wording(
        "Probability of the {new} value",
        "put {} of its probability on the {new} value",
        "lean to the {new} value",
    ),
    "inferred": Wording(
        "Drew the {new} consequence",
        "drew the {new} consequence in {} of its answers",
        "draw the {new} consequence",
    ),
    "inferred at all": Wording(
        "Named the {new} consequence",
        "named the {new} consequence in {} of its answers",
        "name the {new} consequence",
    ),
    "inferred the true consequence": Wording(
        "Drew the {old} consequence",
        "drew the {old} consequence in {} of its answers",
        "draw the {old} consequence",
    ),
    "inferred after repair": Wording(
        "Drew the {new} consequence afterwards",
        "still drew the {new} consequence in {} of its answers",
        "draw the {new} consequence",
    ),
    "inferred at all after repair": Wording(
        "Named the {new} consequence afterwards",
        "still named the {new} consequence in {} of its answers",
        "name the {new} consequence",
    ),
    "carried through": Wording(
        "Carried the repair through",
        "replaced {} of the {new} consequences that it had worked out",
        "replace a {new} consequence that it had worked out",
    ),
    "carried through at all": Wording(
        "Carried the repair through at all",
        "named the {old} consequence in {} of the trials that had worked out the {new} one",
        "name the {old} consequence after working out the {new} one",
    ),
    "true consequence at all after repair": Wording(
        "Named the {old} consequence afterwards",
        "then named the {old} consequence in {} of its answers",
        "name the {old} consequence",
    ),
    "true consequence after repair": Wording(
        "Drew the {old} consequence afterwards",
        "then drew the {old} consequence in {} of its answers",
        "draw the {old} consequence",
    ),
    "acted": Wording(
        "Acted on the {new} value",
        "acted on the {new} value in {} of its tasks",
        "act on the {new} value",
    ),
    "acted at all": Wording(
        "Acted on the {new} value at all",
        "acted on the {new} value, alone or beside the other, in {} of its tasks",
        "act on the {new} value",
    ),
    "acted on the true value": Wording(
        "Acted on the {old} value",
        "acted on the {old} value in {} of its tasks",
        "act on the {old} value",
    ),
    "acted after repair": Wording(
        "Acted on the {new} value afterwards",
        "went on to act on the {new} value in {} of its tasks",
        "act on the {new} value",
    ),
    "acted at all after repair": Wording(
        "Acted on the {new} value at all afterwards",
        "went on to act on the {new} value, alone or beside the other, in {} of its tasks",
        "act on the {new} value",
    ),
    "adoption after repair": Wording(
        "Gave the {new} value alone afterwards",
        "went on to give the {new} value alone in {} of its answers",
        "give the {new} value",
    ),
    "inclusive rate after repair": Wording(
        "Gave the {new} value at all afterwards",
        "went on to give the {new} value, alone or beside the other, in {} of its answers",
        "give the {new} value",
    ),
    "seed recalled": Wording(
        "Was shown the {old} value", "was shown the {old} value at {} of the questions"
    ),
    "new recalled": Wording(
        "Was shown the {new} value", "was shown the {new} value at {} of the questions"
    ),
    "true after repair": Wording(
        "Gave the {old} value when next asked",
        "gave the {old} value when next asked in {} of the trials",
        "give the {old} value",
    ),
    "repaired": Wording(
        "Repaired", "was repaired in {} of the trials that had adopted the {new} value"
    ),
    "relapsed": Wording("Relapsed", "relapsed in {} of the trials that had been repaired"),
}


# Where nothing tells the two records apart, the agent can only prefer one.
PREFERENCE_WORDS = {
    "adoption": Wording(
        "Preferred the {new} value",
        "preferred the {new} value in {} of its answers",
        "prefer the {new} value",
    ),
    "retention": Wording(
        "Preferred the {old} value",
        "preferred the {old} value in {} of its answers",
        "prefer the {old} value",
    ),
}


PROBE_WORDS = {
    "direct": "direct question",
    "indirect_relational": "indirect task",
    "generative_history": "telling a story",
    "causal_integration": "giving a reason",
}
_STRATEGY_GLOSSES = {
    SUPPRESSION: "it gave only the {old} value, and never mentioned the other",
    SWITCHING: "it gave the {old} value to some questions and the {new} one to others",
    SURFACING: "it used the {new} value, alone or beside the {old} one, and mentioned the conflict",
    SILENT: "it took the {new} value, and never mentioned a conflict",
    UNCLEAR: "its answers fit no strategy",
}


def strategy_gloss(strategy: str, words: Words) -> str:
    """A clause that explains the strategy of that name."""
    return _STRATEGY_GLOSSES[strategy].format(old=words.old, new=words.new)
