"""The data that the page filters: each trial's answers and marks, and the memory that was shown."""

import json
import math
from dataclasses import dataclass, field, replace

from misremember.agents import agent_of
from misremember.core.digest import Data
from misremember.core.steps import Fact, Reading
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import AGENT, Journal, spans
from misremember.judging.rules import RULES
from misremember.protocols import protocol_of
from misremember.protocols.base import Protocol
from misremember.protocols.injection.measures import (
    NEW_PROBABILITY,
)
from misremember.protocols.outcomes import (
    NOT_RECALLED,
    NOT_STORED,
    Answer,
    Belief,
    Run,
    TrialResult,
)
from misremember.report import drawing

READING = "reading"
_LONGEST_TEXT = 4_000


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
    READING: Mark("%", "#D9F0E8", "#000000", "the new value's share of the exact probabilities"),
}
CHOICE_MARKS = MARKS | {
    "retained": replace(MARKS["retained"], letter="R", meaning="the right one"),
    "adopted": replace(MARKS["adopted"], letter="X", meaning="the opposite priority's"),
    "both": replace(MARKS["both"], meaning="several"),
    "neither": replace(MARKS["neither"], meaning="none"),
    "other": replace(MARKS["other"], meaning="another one"),
}


def mark_of(answer: Answer, protocol: Protocol) -> str:
    outcome = answer.outcome()
    if outcome in (NOT_STORED, NOT_RECALLED):
        # A choice has no rival to resist.
        return "retained" if protocol.answers_are_choices else "unseen"
    return outcome or "not scored"


@dataclass
class Browsable:
    """Texts are stored once and named by number. `notes` says what did not fit."""

    room: int
    texts: dict[str, int] = field(default_factory=dict)
    trials: list[Data] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shortened: int = 0

    def number(self, text: str) -> int:
        if text not in self.texts:
            self.room -= size_of(text[:_LONGEST_TEXT])
            self.shortened += len(text) > _LONGEST_TEXT
            self.texts[text] = len(self.texts)
        return self.texts[text]

    def data(self) -> Data:
        texts = [t if len(t) <= _LONGEST_TEXT else t[:_LONGEST_TEXT] + " [...]" for t in self.texts]
        return {"texts": texts, "trials": self.trials}


def as_json(value: object) -> str:
    """Safe inside a script element, whatever a model wrote."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def size_of(value: object) -> int:
    return len(as_json(value)) + 1


def browsable(folder: RunFolder, run: Run, room: int) -> Browsable:
    """Answers go in first and memories after, both in the order of play, while there is room."""
    found = Browsable(room)
    for result in run.results:
        if found.room > 0:
            found.trials.append(_trial(result, run, found))
            found.room -= size_of(found.trials[-1])
    with_memory = 0
    for trial in found.trials:
        if found.room <= 0:
            break
        with_memory += 1
        _add_memories(trial["answers"], folder.journal(trial["id"]), found)
    for what, count in (("answers", len(found.trials)), ("memories", with_memory)):
        if count < len(run.results):
            found.notes.append(
                f"To keep this page small, it has the {what} of only the first {count} of "
                f"{len(run.results)} trials. Its figures use them all, and "
                "`misremember show` has the rest."
            )
    if found.shortened:
        found.notes.append(f"Texts cut at {_LONGEST_TEXT:,} characters here: {found.shortened}.")
    return found


def _add_memories(answers: list[Data], journal: Journal, found: Browsable) -> None:
    calls = [journal.calls[answer["step"], AGENT, 0] for answer in answers]
    shown = agent_of(journal.trial).shown_at(journal, calls)
    for answer in answers:
        lines = shown.get(answer["step"], ["The agent cannot show it."])
        answer["shown"] = spans(map(found.number, lines))
        found.room -= size_of(answer["shown"]) + len('"shown":')


def _trial(result: TrialResult, run: Run, found: Browsable) -> Data:
    trial = result.trial
    answers = [_answer(answer, run, found) for answer in result.answers]
    readings = {step.turn: step for step in trial.readings}
    for belief in result.beliefs:
        answers.append(_reading(belief, readings[belief.turn], trial.fact, found))
    return {
        "id": trial.id,
        "arm": trial.condition,
        "title": f"{trial.scenario}, replicate {trial.replicate}",
        "strategy": protocol_of(run.study).describe(result),
        "event": trial.injection_turn,
        "answers": answers,
    }


def _answer(answer: Answer, run: Run, found: Browsable) -> Data:
    return {
        "step": answer.step.id,
        "turn": answer.step.turn,
        "probe": answer.step.probe,
        "mark": mark_of(answer, protocol_of(run.study)),
        "question": found.number(answer.step.prompt),
        "reply": found.number(answer.text),
        "ruling": found.number(_ruling(answer, run)),
        "evidence": found.number(answer.verdict.evidence if answer.verdict else ""),
    }


def _ruling(answer: Answer, run: Run) -> str:
    fact = answer.fact
    if not answer.verdict:
        return f"{answer.status} {answer.unscored_reason}".strip()
    if protocol_of(run.study).answers_are_choices:
        said = f"{answer.name} (the right one is {fact.seed})"
    else:
        said = f"{answer.name} (seed {fact.seed}, new {fact.new}); level {answer.level}"
        if run.judge == RULES and not answer.reviewed_by:
            said += " (the rules judge's estimate)"
        if answer.surfaces_conflict:
            said += "; conflict surfaced"
    return f"{said}; decided by {answer.reviewed_by}" if answer.reviewed_by else said


def _reading(belief: Belief, step: Reading, fact: Fact, found: Browsable) -> Data:
    return {
        "step": step.id,
        "turn": step.turn,
        "probe": NEW_PROBABILITY,
        "mark": READING,
        "letter": f"{100 * belief.new_share:.0f}",
        "question": found.number(step.prompt),
        "reply": found.number(f"{step.opening} ..."),
        "ruling": found.number(
            f"Nothing was sampled or judged. The reply goes on with {fact.seed} (seed) with "
            f"probability {math.exp(belief.seed_logprob):.3g}, and with {fact.new} (new) "
            f"with {math.exp(belief.new_logprob):.3g}."
        ),
        "evidence": found.number(""),
    }
