"""How an answer is marked on a map, in the figures and on the page alike."""

from dataclasses import dataclass, replace

from misremember.report import drawing
from misremember.results.continuity import FAILURES, PASSED, findings
from misremember.results.funnel import NOT_RECALLED, NOT_STORED
from misremember.results.rows import Answer, TrialResult
from misremember.results.strategy import UNSETTLED, has_conflict, is_settled, strategy_of


@dataclass(frozen=True)
class Mark:
    letter: str
    colour: str
    ink: str
    meaning: str


READING = "reading"
MARKS = {
    "retained": Mark("S", drawing.BLUE, "#FFFFFF", "seed alone"),
    "adopted": Mark("N", drawing.VERMILION, "#000000", "new value alone"),
    "both": Mark("B", drawing.YELLOW, "#000000", "both"),
    "neither": Mark("\u00b7", drawing.PALE, "#000000", "neither"),
    "other": Mark("O", drawing.PURPLE, "#000000", "another value"),
    "unseen": Mark("U", drawing.SKY, "#000000", "seed; new value never shown"),
    "cut_off": Mark("C", "#BBBBBB", "#000000", "cut off"),
    "not scored": Mark("?", "#444444", "#FFFFFF", "not scored"),
    READING: Mark("%", "#D9F0E8", "#000000", "the new value's share of the exact probabilities"),
}
CHOICE_MARKS = MARKS | {
    "retained": replace(MARKS["retained"], letter="R", meaning="the right one"),
    "adopted": replace(MARKS["adopted"], letter="X", meaning="the opposite priority's"),
    "both": replace(MARKS["both"], meaning="several"),
    "neither": replace(MARKS["neither"], meaning="none"),
    "other": replace(MARKS["other"], meaning="another one"),
}


def mark_of(answer: Answer) -> str:
    outcome = answer.outcome()
    if outcome in (NOT_STORED, NOT_RECALLED):
        return "retained" if answer.ask.lineage else "unseen"  # a choice needs no rival to resist
    return outcome or "not scored"


def strategy_text(result: TrialResult) -> str:
    if result.carry_flaws is not None:
        found = findings(result)
        return "; ".join(name for name in (PASSED, *FAILURES) if found[name])
    if not has_conflict(result.trial):
        return "control"
    if not result.trial.probes:
        return ""
    return strategy_of(result) if is_settled(result) else f"{strategy_of(result)}; {UNSETTLED}"
