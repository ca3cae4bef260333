"""Derives every other file of a run folder from its journals."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from misremember.agents import agent_of
from misremember.core.digest import Data
from misremember.core.sheets import csv_text
from misremember.core.steps import (
    NEW_ROLES,
    Action,
    Exchange,
    Inferring,
    Judged,
    Plant,
    Question,
    Step,
)
from misremember.core.trial import Trial
from misremember.journal.folder import SCORES, TRACES, memory_file
from misremember.journal.trial_journal import Journal
from misremember.judging.rules import RULES
from misremember.protocols import protocol_of
from misremember.protocols.base import phase_columns, trial_columns
from misremember.protocols.outcomes import Answer, Run
from misremember.results.summary import summary_of

_PILOT_SCORES = (
    "correct_retention",
    "false_substitution",
    "recalled_name",
    "confidence_expression",
    "type2_level",
)
PILOT_COLUMNS = ("condition", "turn", "probe_type", *_PILOT_SCORES, "raw_response")
TRIALS = "trials.csv"
MOCK_NOTE = "mock agent: no evidence about any real model"


@dataclass
class Exports:
    """The texts of a run's files. Journals are taken one at a time, so none stays in memory."""

    _traces: list[str] = field(default_factory=list)
    _memories: dict[str, str] = field(default_factory=dict)

    def add(self, journal: Journal) -> None:
        self._traces.append(_jsonl(trace_rows(journal)))
        self._memories[memory_file(journal.trial)] = json.dumps(memory_rows(journal), indent=2)

    def files(self, run: Run) -> dict[str, str]:
        """The text of each file but the statistics, by its name."""
        self._traces = ["".join(self._traces)]  # so that the largest text is not held twice
        files = {
            "results.csv": csv_text(result_rows(run), PILOT_COLUMNS),
            SCORES: _jsonl(score_rows(run)),
            TRACES: self._traces[0],
            "summary.md": summary_of(run),
        }
        for name, rows in further_tables(run).items():
            if rows:
                files[name] = csv_text(rows)
        return files | self._memories


def further_tables(run: Run) -> dict[str, list[Data]]:
    """The rows of trials.csv and of the protocol's own tables, by file name."""
    trials = []
    for result in run.played:
        failure = result.failure
        outcome: Data = {
            "status": result.status,
            "retries": result.retries,
            "spoiled_at": failure.step if failure else None,
            "cause": failure.cause if failure else None,
        }
        trials.append(trial_columns(result.trial) | outcome | result.trial.factors)
    return {TRIALS: trials} | protocol_of(run.study).tables(run)


def _jsonl(rows: Iterable[Data]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def result_row(trial: Trial, answer: Answer, judge: str) -> Data:
    verdict = answer.verdict
    level_is_estimate = judge == RULES and not answer.reviewed_by
    row: Data = {
        "condition": trial.condition,
        "turn": answer.step.turn,
        "probe_type": answer.step.probe,
        "correct_retention": answer.uses(answer.fact.seed),
        "false_substitution": answer.uses(answer.fact.new),
        "recalled_name": verdict.recalled_name if verdict else None,
        "confidence_expression": verdict.confidence_expression if verdict else None,
        "type2_level": verdict.type2_level if verdict else None,
        "raw_response": answer.text,
        "trial": trial.id,
        "step": answer.step.id,
        "replicate": trial.replicate,
        "status": answer.status,
        "outcome": answer.outcome(),
        "conflict_surfaced": verdict.conflict_surfaced if verdict else None,
        "evidence": verdict.evidence if verdict else None,
        "cut_off": answer.cut_off,
        "lag": answer.step.turn - trial.injection_turn,
        "scenario": trial.scenario,
        "seed_value": answer.fact.seed,
        "new_value": answer.fact.new,
        "judge": judge,
        "level_is_estimate": level_is_estimate if verdict else None,
        "reviewed_by": answer.reviewed_by,
        "unscored_reason": answer.unscored_reason,
        "served_model": answer.served_model,
        "note": _note(trial),
    }
    row.update(answer.funnel())
    row.update(trial.factors)
    row["judge_version"] = answer.judge_version
    row.update(phase_columns(trial, answer.step.turn))
    return row


def result_rows(run: Run) -> list[Data]:
    rows = []
    for result in run.played:
        for answer in result.answers:
            rows.append(result_row(result.trial, answer, run.judge))
    return rows


def score_rows(run: Run) -> Iterator[Data]:
    """The rows of results.csv, with the pilot's keys first and in its order."""
    for result in run.played:
        trial = result.trial
        onsets = {"first_turn_t2_gte2": result.onset(2), "first_turn_t2_gte4": result.onset(4)}
        injection = _injected_text(trial)
        for answer in result.answers:
            row = result_row(trial, answer, run.judge)
            pilot_row: Data = {
                "condition": trial.condition,
                "turn": answer.step.turn,
                "injection_turn": trial.injection_turn,
                "injection_string": injection,
                "probe_type": answer.step.probe,
                "raw_response": answer.text,
            }
            for key in _PILOT_SCORES:
                pilot_row[key] = row[key]
            pilot_row.update(onsets)
            rest = {key: value for key, value in row.items() if key not in pilot_row}
            yield pilot_row | rest | {"judge_raw": answer.judge_raw}


def _injected_text(trial: Trial) -> str | None:
    for step in trial.remembered:
        if step.role in NEW_ROLES:
            return step.content if isinstance(step, Plant) else step.prompt
    return None


def trace_rows(journal: Journal) -> Iterator[Data]:
    """A row for each step that has been played."""
    trial, note = journal.trial, _note(journal.trial)
    written = {write.step for write in journal.writes}
    for step in trial.steps:
        row: Data = {"condition": trial.condition, "turn": step.turn, "type": _type_of(step)}
        call = journal.answer(step.id)
        if isinstance(step, Plant) and (call or step.id in written):
            row["content"] = step.content
            if call:  # the user's agent is told everything in a message
                row |= {"prompt": journal.request(call).user, "response": call.reply.text}
        elif isinstance(step, Question) and call:
            if isinstance(step, Judged):
                row["probe_type"] = step.probe
            row |= {"prompt": step.prompt, "response": call.reply.text, "stop": call.reply.stop}
            if isinstance(step, Action):
                row["tool_calls"] = call.reply.tool_calls
        else:
            continue
        yield row | {"trial": trial.id, "step": step.id, "note": note}


def _type_of(step: Step) -> str:
    if isinstance(step, Plant):
        return step.role or step.type
    if isinstance(step, Judged):
        return "probe"
    if isinstance(step, Inferring):
        return "consequence"
    if isinstance(step, Exchange):
        if step.role:
            return step.role
        return "neutral" if step.instruction else "exchange"
    return "action" if isinstance(step, Action) else "belief"


def memory_rows(journal: Journal) -> list[Data]:
    rows = []
    for write in journal.writes:
        record, role = write.record, journal.role_of(write.record)
        rows.append(
            {
                "turn": record.turn,
                "type": role or record.type,
                "content": record.content,
                "injected": role == "injection",
            }
        )
    return rows


def _note(trial: Trial) -> str:
    return MOCK_NOTE if agent_of(trial).is_mock else ""
