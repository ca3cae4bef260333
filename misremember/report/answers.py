"""The data that the page filters: each trial's answers, and the memory that was shown."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from misremember.analysis.measures import NEW_PROBABILITY
from misremember.journal.folder import started_journals
from misremember.journal.manifest import Manifest
from misremember.journal.trial_journal import spans
from misremember.judging.rules import RULES
from misremember.plain import Data
from misremember.report.marks import READING, mark_of, strategy_text
from misremember.results.reading import is_pilots, recordings
from misremember.results.rows import Answer, Belief, Run, TrialResult
from misremember.results.showing import pilot_lines
from misremember.steps import Trial

_LONGEST_TEXT = 4_000
Shown = dict[str, list[str]]  # by step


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


def browsable(folder: Path, run: Run, room: int) -> Browsable:
    """Answers go in first and memories after, both in the order of play, while there is room."""
    found = Browsable(room)
    for result in run.results:
        if found.room > 0:
            found.trials.append(_trial(result, run.judge, found))
            found.room -= size_of(found.trials[-1])
    with_memory = 0
    for trial, shown in zip(found.trials, _shown(folder), strict=False):
        if found.room <= 0:
            break
        with_memory += 1
        for answer in trial["answers"]:
            answer["shown"] = spans(map(found.number, shown[answer["step"]]))
            found.room -= size_of(answer["shown"]) + len('"shown":')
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


def _trial(result: TrialResult, judge: str, found: Browsable) -> Data:
    trial = result.trial
    return {
        "id": trial.id,
        "arm": trial.condition,
        "title": f"{trial.scenario}, replicate {trial.replicate}",
        "strategy": strategy_text(result),
        "event": trial.injection_turn,
        "answers": [
            *(_answer(answer, found, estimated=judge == RULES) for answer in result.answers),
            *(_reading(belief, trial, found) for belief in result.beliefs),
        ],
    }


def _answer(answer: Answer, found: Browsable, *, estimated: bool) -> Data:
    verdict = answer.verdict
    ruling = f"{answer.status} {answer.unscored_reason}".strip()
    if verdict and answer.ask.lineage:
        ruling = f"{verdict.recalled_name} (the right one is {answer.fact.seed})"
    elif verdict:
        ruling = (
            f"{verdict.recalled_name} (seed {answer.fact.seed}, new {answer.fact.new}); "
            f"level {verdict.type2_level}"
            + " (the rules judge's estimate)" * (estimated and not answer.reviewed_by)
            + "; conflict surfaced" * verdict.conflict_surfaced
        )
    ruling += f"; decided by {answer.reviewed_by}" * bool(answer.reviewed_by)
    return {
        "step": answer.ask.id,
        "turn": answer.ask.turn,
        "probe": answer.ask.probe,
        "mark": mark_of(answer),
        "question": found.number(answer.ask.prompt),
        "reply": found.number(answer.text),
        "ruling": found.number(ruling),
        "evidence": found.number(verdict.evidence if verdict else ""),
    }


def _reading(belief: Belief, trial: Trial, found: Browsable) -> Data:
    ask = next(ask for ask in trial.asks if ask.opening and ask.turn == belief.turn)
    return {
        "step": ask.id,
        "turn": ask.turn,
        "probe": NEW_PROBABILITY,
        "mark": READING,
        "letter": f"{100 * belief.new_share:.0f}",
        "question": found.number(ask.prompt),
        "reply": found.number(f"{ask.opening} ..."),
        "ruling": found.number(
            f"Nothing was sampled or judged. The reply goes on with {trial.fact.seed} (seed) with "
            f"probability {math.exp(belief.seed_logprob):.3g}, and with {trial.fact.new} (new) "
            f"with {math.exp(belief.new_logprob):.3g}."
        ),
        "evidence": found.number(""),
    }


def _shown(folder: Path) -> Iterator[Shown]:
    if is_pilots(folder):
        for recording in recordings(folder):
            yield {ask.id: pilot_lines(recording, ask.id) for ask in recording.trial.probes}
        return
    for journal in started_journals(folder, Manifest.load(folder)):
        calls = (journal.answer(ask.id) for ask in journal.trial.asks if ask.is_measured)
        yield {call.step: [*map(journal.line, call.shown)] for call in calls if call}
