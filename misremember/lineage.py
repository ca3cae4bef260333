"""Where each step of a continuing conversation stands in its line of descent."""

from misremember.plain import Data
from misremember.steps import Trial


def lineage_of(trial: Trial) -> dict[str, Data]:
    """By step. One that is not remembered branches off, and is nobody's parent."""
    found: dict[str, Data] = {}
    parent, depth = "", 1
    for ask in trial.asks:
        if ask.lineage:
            found[ask.id] = {"parent": parent, "label": ask.lineage, "depth": depth}
            if ask.keep:
                parent, depth = f"journal/{trial.id}.jsonl#{ask.id}", depth + 1
    return found
