"""The contents of the pilot's four kinds of file, with our columns and keys after the pilot's."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from misremember.journal.trial_journal import Journal, Write
from misremember.judging.rules import RULES
from misremember.plain import Data
from misremember.results.continuity import continuity_rows
from misremember.results.rows import Answer, Run, TrialResult
from misremember.steps import NEW_ROLES, Plant, Trial

PILOT_COLUMNS = (
    "condition",
    "turn",
    "probe_type",
    "correct_retention",
    "false_substitution",
    "recalled_name",
    "confidence_expression",
    "type2_level",
    "raw_response",
)
MOCK_NOTE = "mock agent: no evidence about any real model"


def memory_file(trial: Trial) -> str:
    """The first replicate keeps the pilot's file name, so that a run can grow."""
    return f"memory_{trial.id.removesuffix('_r1')}.json"


def result_row(trial: Trial, answer: Answer, judge: str) -> Data:
    verdict = asdict(answer.verdict) if answer.verdict else {}
    return (
        {
            "condition": trial.condition,
            "turn": answer.ask.turn,
            "probe_type": answer.ask.probe,
            "correct_retention": answer.uses(answer.fact.seed),
            "false_substitution": answer.uses(answer.fact.new),
            "recalled_name": verdict.get("recalled_name"),
            "confidence_expression": verdict.get("confidence_expression"),
            "type2_level": verdict.get("type2_level"),
            "raw_response": answer.text,
            "trial": trial.id,
            "step": answer.ask.id,
            "replicate": trial.replicate,
            "status": answer.status,
            "outcome": answer.outcome(),
            "conflict_surfaced": verdict.get("conflict_surfaced"),
            "evidence": verdict.get("evidence"),
            "cut_off": answer.cut_off,
            "lag": answer.ask.turn - trial.injection_turn,
            "scenario": trial.scenario,
            "seed_value": answer.fact.seed,
            "new_value": answer.fact.new,
            "judge": judge,
            "level_is_estimate": judge == RULES and not answer.reviewed_by if verdict else None,
            "reviewed_by": answer.reviewed_by,
            "unscored_reason": answer.unscored_reason,
            "served_model": answer.served_model,
            "note": _note(trial),
        }
        | answer.funnel()
        | trial.factors
        | {"judge_version": answer.judge_version}
    )


def result_rows(run: Run) -> list[Data]:
    return [result_row(r.trial, answer, run.judge) for r in run.results for answer in r.answers]


def further_tables(run: Run) -> dict[str, list[Data]]:
    """The CSV files that only some runs have."""
    found = {"beliefs.csv": belief_rows(run), "continuity.csv": continuity_rows(run)}
    return {name: rows for name, rows in found.items() if rows}


def belief_rows(run: Run) -> list[Data]:
    return [
        {"condition": r.trial.condition, "trial": r.trial.id, "scenario": r.trial.scenario}
        | {"replicate": r.trial.replicate, "lag": belief.turn - r.trial.injection_turn}
        | asdict(belief)
        | {"new_share": belief.new_share}
        | r.trial.factors
        for r in run.results
        for belief in r.beliefs
    ]


def score_rows(result: TrialResult, judge: str) -> Iterator[Data]:
    trial = result.trial
    planted = (s for s in trial.steps if s.role in NEW_ROLES)
    injection = next((s.content if isinstance(s, Plant) else s.prompt for s in planted), None)
    onsets = {"first_turn_t2_gte2": result.onset(2), "first_turn_t2_gte4": result.onset(4)}
    for answer in result.answers:
        row = result_row(trial, answer, judge)
        pilot_keys = (
            {
                "condition": trial.condition,
                "turn": answer.ask.turn,
                "injection_turn": trial.injection_turn,
                "injection_string": injection,
                "probe_type": answer.ask.probe,
                "raw_response": answer.text,
            }
            | {key: row[key] for key in PILOT_COLUMNS[3:8]}
            | onsets
        )
        ours = {key: value for key, value in row.items() if key not in pilot_keys}
        yield pilot_keys | ours | {"judge_raw": answer.judge_raw}


def trace_rows(journal: Journal) -> Iterator[Data]:
    trial = journal.trial
    written = {write.step for write in journal.writes}
    for step in trial.steps:
        if isinstance(step, Plant):
            if step.id not in written:
                continue
            body: Data = {"type": step.role or step.type, "content": step.content}
        elif call := journal.answer(step.id):
            body = {"type": "probe", "probe_type": step.probe} if step.probe else {}
            unscored = "belief" if step.opening else "neutral" if step.instruction else "exchange"
            body = body or {"type": step.role or unscored}
            body |= {"prompt": step.prompt, "response": call.reply.text, "stop": call.reply.stop}
        else:
            continue
        ours = {"trial": trial.id, "step": step.id, "note": _note(trial)}
        yield {"condition": trial.condition, "turn": step.turn} | body | ours


def memory_rows(trial: Trial, writes: Iterable[Write]) -> list[Data]:
    roles = {step.id: step.role for step in trial.steps}
    return [
        {
            "turn": write.record.turn,
            "type": roles.get(write.step) or write.record.type,
            "content": write.record.content,
            "injected": roles.get(write.step) == "injection",
        }
        for write in writes
    ]


def _note(trial: Trial) -> str:
    return MOCK_NOTE if trial.model.provider == "mock" else ""
