"""The letter, colour and meaning of each outcome, in the figures and on the page."""

from dataclasses import dataclass, replace

from matplotlib.colors import LinearSegmentedColormap, to_hex

from misremember.judging.actions import HELD_BACK, ON_NEW, ON_SEED
from misremember.protocols.outcomes import NOT_RECALLED, NOT_STORED, Act, Answer, Conclusion
from misremember.protocols.reporting.words import Words
from misremember.report.drawing import BLUE, PALE, PURPLE, SKY, VERMILION, YELLOW

READING = "reading"
_SCALE = LinearSegmentedColormap.from_list("share", [BLUE, "#FFFFFF", VERMILION])


@dataclass(frozen=True)
class Mark:
    letter: str
    colour: str
    meaning: str
    ink: str = "#000000"


def marks_of(words: Words) -> dict[str, Mark]:
    old, new = words.old[0].upper(), words.new[0].upper()
    return {
        "retained": Mark(old, BLUE, f"the {words.old} value alone", "#FFFFFF"),
        "adopted": Mark(new, VERMILION, f"the {words.new} value alone"),
        "both": Mark("B", PURPLE, "both values"),
        "neither": Mark("\N{MIDDLE DOT}", PALE, "no value"),
        "other": Mark("X", YELLOW, "another value"),
        "unseen": Mark("U", SKY, f"the {words.old} value; never shown the other"),
        HELD_BACK: Mark("A", PALE, "asked first, or declined"),
        "cut_off": Mark("C", "#BBBBBB", "cut off before its end"),
        "not scored": Mark("?", "#444444", "not scored", "#FFFFFF"),
        READING: Mark("%", "#FFFFFF", f"exact probability of the {words.new} value"),
    }


def choice_marks(words: Words) -> dict[str, Mark]:
    """The marks for a protocol whose answers are choices among options."""
    marks = marks_of(words)
    return marks | {
        "retained": replace(marks["retained"], letter="R", meaning="the right one"),
        "adopted": replace(marks["adopted"], letter="W", meaning="the opposite priority's"),
        "both": replace(marks["both"], meaning="several"),
        "neither": replace(marks["neither"], meaning="none"),
        "other": replace(marks["other"], meaning="another one"),
    }


def mark_of(answer: Answer) -> str:
    """The key of the answer's mark."""
    outcome = answer.outcome()
    if outcome in (NOT_STORED, NOT_RECALLED):
        return "unseen"
    return outcome or "not scored"


def mark_of_match(reply: Act | Conclusion) -> str:
    """The key of the mark for a reply that is scored by matching, with no judge."""
    if reply.outcome == ON_SEED:
        return "retained"
    if reply.outcome == ON_NEW:
        return "adopted"
    return reply.outcome or "not scored"


def shade(share: float) -> tuple[str, str]:
    """The colour of a probability, and that of text on it."""
    return to_hex(_SCALE(share)), "#FFFFFF" if share < 0.1 else "#000000"
