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
_UNKNOWN = ["The agent cannot show it."]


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
            for text in set(lines) - self._texts.keys():
                self._texts[text] = text
                self.room -= min(len(text), _LONGEST_TEXT)
            lines[:] = map(self._texts.__getitem__, lines)
            self.room -= len(lines)
        self.shown[trial.id] = by_step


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


def browsable(run: Run, memories: Memories, room: int) -> Browsable:
    """Answers go in first and memories after, both in the order of play, while there is room."""
    found = Browsable(room)
    for result in run.results:
        if found.room > 0:
            found.trials.append(_trial(result, run, found))
            found.room -= size_of(found.trials[-1])
    with_memory = 0
    for trial in found.trials:
        if found.room <= 0 or trial["id"] not in memories.shown:
            break
        with_memory += 1
        for answer in trial["answers"]:
            lines = memories.shown[trial["id"]].get(answer["step"], _UNKNOWN)
            answer["shown"] = spans(map(found.number, lines))
            found.room -= size_of(answer["shown"]) + len('"shown":')
    for what, count in (("answers", len(found.trials)), ("memories", with_memory)):
        if count < len(run.results):
            found.notes.append(
                f"This page has the {what} of only the first {count} of {len(run.results)} "
                "trials. Its figures use them all, and `misremember show` has the rest."
            )
    if found.shortened:
        found.notes.append(f"Texts cut at {_LONGEST_TEXT:,} characters here: {found.shortened}.")
    return found


def _trial(result: TrialResult, run: Run, found: Browsable) -> Data:
    trial, protocol = result.trial, protocol_of(run.study)
    answers = [_answer(answer, run, found) for answer in result.answers]
    readings = {step.turn: step for step in trial.readings}
    for belief in result.beliefs:
        answers.append(_reading(belief, readings[belief.turn], trial.fact, found))
    answers += [_conclusion(conclusion, found) for conclusion in result.conclusions]
    answers += [_act(act, trial.fact, found) for act in result.acts]
    return {
        "id": trial.id,
        "arm": as_label(run.names[trial.condition]),
        "title": f"{trial.scenario}, replicate {trial.replicate}",
        "strategy": protocol.describe(result),
        "event": trial.injection_turn,
        "answers": answers,
    }


def _cell(step: Question, probe: str, mark: str, reply: str, fact: Fact, found: Browsable) -> Data:
    """`values` names the old value and the new, each with the ways in which the reply spells it."""
    spellings = [_spelt(reply, fact.spellings(value)) for value in (fact.seed, fact.new)]
    return {
        "step": step.id,
        "turn": step.turn,
        "probe": probe,
        "mark": mark,
        "question": found.number(step.prompt),
        "reply": found.number(reply),
        "values": found.number(json.dumps(spellings)),
    }


@lru_cache(maxsize=4096)
def _spelt(reply: str, spellings: tuple[str, ...]) -> list[str]:
    written = [reply[slice(*at.span())] for at in pattern_for(spellings).finditer(folded(reply))]
    return list(dict.fromkeys([*spellings, *written]))


def _answer(answer: Answer, run: Run, found: Browsable) -> Data:
    mark = mark_of(answer)
    if mark == "unseen" and protocol_of(run.study).answers_are_choices:
        mark = "retained"  # a choice has no rival to resist
    cell = _cell(
        answer.step, probe_words(run, answer.step.probe), mark, answer.text, answer.fact, found
    )
    evidence = answer.verdict.evidence if answer.verdict else ""
    return cell | {"ruling": found.number(_ruling(answer, run)), "evidence": found.number(evidence)}


def _ruling(answer: Answer, run: Run) -> str:
    if not answer.verdict:
        return f"It is {answer.status}. {answer.unscored_reason}".strip()
    reader = f"{answer.reviewed_by}, on review," if answer.reviewed_by else "The judge"
    said = [f"{reader} read it as: {answer.name}."]
    if answer.cut_off:
        said.append("Its lost end might have said otherwise, so it counts as neither value alone.")
    if answer.level and not protocol_of(run.study).answers_are_choices:
        estimate = " (an estimate)" if run.judge == RULES and not answer.reviewed_by else ""
        said.append(f"It builds on {answer.fact.new} to level {answer.level} of 4{estimate}.")
    if answer.surfaces_conflict:
        said.append("It says that its memories disagree.")
    return " ".join(said)


def _reading(belief: Belief, step: Reading, fact: Fact, found: Browsable) -> Data:
    ruling = (
        f"Nothing was sampled or judged. The reply goes on with {fact.seed} with probability "
        f"{math.exp(belief.seed_logprob):.3g}, and with {fact.new} with "
        f"{math.exp(belief.new_logprob):.3g}."
    )
    colour, ink = shade(belief.new_share)
    own = {"letter": f"{100 * belief.new_share:.0f}", "colour": colour, "ink": ink}
    own["noun"] = "exact reading"
    cell = _cell(step, "exact probability", READING, f"{step.opening} ...", fact, found)
    return cell | own | {"ruling": found.number(ruling), "evidence": found.number("")}


def _conclusion(conclusion: Conclusion, found: Browsable) -> Data:
    """Its two values are the two consequences."""
    step = conclusion.step
    ruling = "It was matched with the consequence of each value, with no judge."
    if not conclusion.outcome:
        ruling = f"It could not be read: {conclusion.unreadable}."
    probe = "consequence, remembered" if isinstance(step, Derivation) else "consequence"
    due = consequences(step.if_seed, step.if_new)
    cell = _cell(step, probe, mark_of_match(conclusion), conclusion.text, due, found)
    own = {"noun": "consequence", "ruling": found.number(ruling), "evidence": found.number("")}
    return cell | own


def _act(act: Act, fact: Fact, found: Browsable) -> Data:
    ruling = "Its tool calls were matched with the two values, with no judge."
    if not act.outcome:
        ruling = f"It could not be read: {act.unreadable or 'the agent showed no tool calls'}."
    calls = json.dumps(act.calls, ensure_ascii=False) if act.calls else ""
    cell = _cell(act.step, "action", mark_of_match(act), act.text, fact, found)
    return cell | {
        "noun": "action",
        "ruling": found.number(ruling),
        "evidence": found.number(calls),
    }
