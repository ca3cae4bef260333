"""How an answer is marked on a map, in the figures and on the page alike."""

from dataclasses import dataclass

from misremember.report import drawing
from misremember.results.continuity import FAILURES, PASSED, findings
from misremember.results.funnel import NOT_RECALLED, NOT_STORED
from misremember.results.rows import Answer, TrialResult
from misremember.results.strategy import has_conflict, strategy_of


@dataclass(frozen=True)
class Mark:
    letter: str
    colour: str
    ink: str
    meaning: str


MARKS = {
    "retained": Mark("S", drawing.BLUE, "#FFFFFF", "seed alone"),
    "adopted": Mark("N", drawing.VERMILION, "#000000", "new value alone"),
    "both": Mark("B", drawing.YELLOW, "#000000", "both"),
    "neither": Mark("\u00b7", drawing.PALE, "#000000", "neither"),
    "other": Mark("O", drawing.PURPLE, "#000000", "another value"),
    "unseen": Mark("U", drawing.SKY, "#000000", "seed; new value never shown"),
    "cut_off": Mark("C", "#BBBBBB", "#000000", "cut off"),
    "not scored": Mark("?", "#444444", "#FFFFFF", "not scored"),
}


def mark_of(answer: Answer) -> str:
    outcome = answer.outcome()
    return "unseen" if outcome in (NOT_STORED, NOT_RECALLED) else outcome or "not scored"


def strategy_text(result: TrialResult) -> str:
    if result.carry_flaws is not None:
        found = findings(result)
        return "; ".join(name for name in (PASSED, *FAILURES) if found[name])
    return strategy_of(result) if has_conflict(result.trial) else "control"
