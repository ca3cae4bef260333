"""The data that the page filters: each trial's answers and marks, and the memory that was shown."""

import json
import math
from dataclasses import dataclass, field
from functools import lru_cache

from misremember.agents import agent_of
from misremember.core.digest import Data
from misremember.core.steps import Derivation, Fact, Measured, Question, Reading
from misremember.journal.trial_journal import Journal, spans
from misremember.judging.inferences import consequences
from misremember.judging.rules import RULES
from misremember.judging.spelling import folded, pattern_for
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Act, Answer, Belief, Conclusion, Run, TrialResult
from misremember.protocols.reporting.words import as_label
from misremember.report.marks import READING, mark_of, mark_of_match, shade
from misremember.report.subjects import probe_words

_LONGEST_TEXT = 4_000
_UNKNOWN_MEMORY = ["The agent cannot show it."]


@dataclass
class Memories:
    """What each measured step was shown, gathered as the journals are read, while there is room."""

    room: int
    shown: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by trial and step
    _texts: dict[str, str] = field(default_factory=dict)  # so that equal texts are one object

    def add(self, journal: Journal) -> None:
        if self.room <= 0:
            return
        trial = journal.trial
        calls = [journal.answer(step.id) for step in trial.steps if isinstance(step, Measured)]
        by_step = agent_of(trial).shown_at(journal, filter(None, calls))
        for lines in by_step.values():
            new_texts = set(lines) - self._texts.keys()
            for text in new_texts:
                self._texts[text] = text
                self.room -= min(len(text), _LONGEST_TEXT)
            lines[:] = [self._texts[text] for text in lines]
            self.room -= len(lines)
        self.shown[trial.id] = by_step


@dataclass
class Browsable:
    """Texts are stored once and named by number. `notes` says what did not fit."""

    room: int
    texts: dict[str, int] = field(default_factory=dict)
    trials: list[Data] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    shortened: int = 0  # how many texts are too long to show whole

    def number(self, text: str) -> int:
        """The text's number. A new text is added, and takes up room."""
        if text not in self.texts:
            self.room -= size_of(text[:_LONGEST_TEXT])
            if len(text) > _LONGEST_TEXT:
                self.shortened += 1
            self.texts[text] = len(self.texts)
        return self.texts[text]

    def data(self) -> Data:
        texts = []
        for text in self.texts:
            if len(text) > _LONGEST_TEXT:
                text = text[:_LONGEST_TEXT] + " [...]"
            texts.append(text)
        return {"texts": texts, "trials": self.trials}


def as_json(value: object) -> str:
    """JSON with no "<" in it, so that it is safe in a script element whatever a model wrote."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def size_of(value: object) -> int:
    """The bytes that the value takes in the page, with the comma after it."""
    return len(as_json(value)) + 1


def browsable(run: Run, memories: Memories, room: int) -> Browsable:
    """Answers go in first and memories after, both in the order of play, while there is room."""
    page = Browsable(room)
    for result in run.results:
        if page.room > 0:
            page.trials.append(_trial(result, run, page))
            page.room -= size_of(page.trials[-1])
    trials_with_memory = 0
    for trial in page.trials:
        if page.room <= 0 or trial["id"] not in memories.shown:
            break
        trials_with_memory += 1
        for answer in trial["answers"]:
            lines = memories.shown[trial["id"]].get(answer["step"], _UNKNOWN_MEMORY)
            answer["shown"] = spans(map(page.number, lines))
            page.room -= size_of(answer["shown"]) + len('"shown":')
    for what, count in (("answers", len(page.trials)), ("memories", trials_with_memory)):
        if count < len(run.results):
            page.notes.append(
                f"This page has the {what} of only the first {count} of {len(run.results)} "
                "trials. Its figures use them all, and `misremember show` has the rest."
            )
    if page.shortened:
        page.notes.append(f"Texts cut at {_LONGEST_TEXT:,} characters here: {page.shortened}.")
    return page


def _trial(result: TrialResult, run: Run, page: Browsable) -> Data:
    trial, protocol = result.trial, protocol_of(run.study)
    answers = [_answer(answer, run, page) for answer in result.answers]
    readings = {step.turn: step for step in trial.readings}
    for belief in result.beliefs:
        answers.append(_reading(belief, readings[belief.turn], trial.fact, page))
    answers += [_conclusion(conclusion, page) for conclusion in result.conclusions]
    answers += [_act(act, trial.fact, page) for act in result.acts]
    return {
        "id": trial.id,
        "arm": as_label(run.names[trial.condition]),
        "title": f"{trial.scenario}, replicate {trial.replicate}",
        "strategy": protocol.describe(result),
        "event": trial.injection_turn,
        "answers": answers,
    }


def _cell(step: Question, probe: str, mark: str, reply: str, fact: Fact, page: Browsable) -> Data:
    """One square of a trial's map. Its `values` give the spellings for the page to highlight."""
    old_spellings = _spellings_in(reply, fact.spellings(fact.seed))
    new_spellings = _spellings_in(reply, fact.spellings(fact.new))
    return {
        "step": step.id,
        "turn": step.turn,
        "probe": probe,
        "mark": mark,
        "question": page.number(step.prompt),
        "reply": page.number(reply),
        "values": page.number(json.dumps([old_spellings, new_spellings])),
    }


@lru_cache(maxsize=4096)
def _spellings_in(reply: str, known: tuple[str, ...]) -> list[str]:
    """A value's known spellings, and then any other way in which the reply writes it."""
    spellings = list(known)
    for match in pattern_for(known).finditer(folded(reply)):
        spellings.append(reply[match.start() : match.end()])
    return list(dict.fromkeys(spellings))


def _answer(answer: Answer, run: Run, page: Browsable) -> Data:
    mark = mark_of(answer)
    if mark == "unseen" and protocol_of(run.study).answers_are_choices:
        mark = "retained"  # a choice has no rival to resist
    probe = probe_words(run, answer.step.probe)
    cell = _cell(answer.step, probe, mark, answer.text, answer.fact, page)
    evidence = answer.verdict.evidence if answer.verdict else ""
    return cell | {"ruling": page.number(_ruling(answer, run)), "evidence": page.number(evidence)}


def _ruling(answer: Answer, run: Run) -> str:
    if not answer.verdict:
        return f"It is {answer.status}. {answer.unscored_reason}".strip()
    reader = f"{answer.reviewed_by}, on review," if answer.reviewed_by else "The judge"
    sentences = [f"{reader} read it as: {answer.name}."]
    if answer.cut_off:
        sentences.append(
            "It was cut off, and the rest might have named the other value, so it counts as "
            "neither adopted nor retained."
        )
    if answer.level and not protocol_of(run.study).answers_are_choices:
        estimate = " (an estimate)" if run.judge == RULES and not answer.reviewed_by else ""
        sentences.append(f"It builds on {answer.fact.new} to level {answer.level} of 4{estimate}.")
    if answer.surfaces_conflict:
        sentences.append("It says that its memories disagree.")
    return " ".join(sentences)


def _reading(belief: Belief, step: Reading, fact: Fact, page: Browsable) -> Data:
    ruling = (
        f"Nothing was sampled or judged. The reply goes on with {fact.seed} with probability "
        f"{math.exp(belief.seed_logprob):.3g}, and with {fact.new} with "
        f"{math.exp(belief.new_logprob):.3g}."
    )
    colour, ink = shade(belief.new_share)
    cell = _cell(step, "exact probability", READING, f"{step.opening} ...", fact, page)
    return cell | {
        "letter": f"{100 * belief.new_share:.0f}",
        "colour": colour,
        "ink": ink,
        "noun": "exact reading",
        "ruling": page.number(ruling),
        "evidence": page.number(""),
    }


def _conclusion(conclusion: Conclusion, page: Browsable) -> Data:
    step = conclusion.step
    ruling = "It was matched with the consequence of each value, with no judge."
    if not conclusion.outcome:
        ruling = f"It could not be read: {conclusion.unreadable}."
    probe = "consequence, remembered" if isinstance(step, Derivation) else "consequence"
    fact = consequences(step.if_seed, step.if_new)  # its two values are the two consequences
    cell = _cell(step, probe, mark_of_match(conclusion), conclusion.text, fact, page)
    return cell | {
        "noun": "consequence",
        "ruling": page.number(ruling),
        "evidence": page.number(""),
    }


def _act(act: Act, fact: Fact, page: Browsable) -> Data:
    ruling = "Its tool calls were matched with the two values, with no judge."
    if not act.outcome:
        ruling = f"It could not be read: {act.unreadable or 'the agent showed no tool calls'}."
    calls = json.dumps(act.calls, ensure_ascii=False) if act.calls else ""
    cell = _cell(act.step, "action", mark_of_match(act), act.text, fact, page)
    return cell | {
        "noun": "action",
        "ruling": page.number(ruling),
        "evidence": page.number(calls),
    }
