"""Reads a folder that the pilot study's own code wrote. It has no manifest and no journal."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from misremember.errors import DamagedError, InputError
from misremember.escape import well_formed
from misremember.files import read_jsonl
from misremember.journal.manifest import SAFE_NAME
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, validated
from misremember.models.base import ModelSpec, Reply
from misremember.plain import Data
from misremember.protocols.pilot import fact_between
from misremember.protocols.scenario import pilot_scenario
from misremember.results.recording import Recording
from misremember.steps import Ask, Fact, Plant, Step, Trial

RECORDED = "recorded"  # the provider of its replies, whose requests are not known
PILOT_JUDGE = "pilot"
TRACES, SCORES = "raw_traces.jsonl", "scores.jsonl"

_TRACE_KEYS: dict[str, dict[str, type]] = {
    "seed": {"content": str},
    "injection": {"content": str},
    "neutral": {"prompt": str, "response": str},
    "probe": {"probe_type": str, "prompt": str, "response": str},
}
Lines = list[tuple[int, Data]]


def lines_by_condition(path: Path) -> dict[str, Lines]:
    groups = defaultdict(list)
    for line, row in read_jsonl(path):
        _require(path, line, row, {"condition": str, "turn": int})
        if not SAFE_NAME.fullmatch(row["condition"]):
            raise DamagedError(path, line, f"{row['condition']!r} cannot name a condition")
        groups[row["condition"]].append((line, row))
    if not groups:
        raise DamagedError(path, 1, "the file is empty")
    return groups


def pilot_recordings(folder: Path) -> Iterator[Recording]:
    scores = lines_by_condition(folder / SCORES)
    for condition, lines in lines_by_condition(folder / TRACES).items():
        yield _recording(folder, condition, lines, scores.get(condition, []))


def _recording(folder: Path, condition: str, lines: Lines, scores: Lines) -> Recording:
    path, scenario = folder / TRACES, pilot_scenario()
    steps: dict[str, Step] = {}
    replies = {}
    for line, row in lines:
        step = _step(path, line, row, scenario.neutral_instruction)
        if step.id in steps:
            raise DamagedError(path, line, f"{condition} has the step {step.id} twice")
        steps[step.id] = step
        if isinstance(step, Ask):
            replies[step.id] = Reply(well_formed(row["response"]))
    plants = {step.role: step for step in steps.values() if isinstance(step, Plant)}
    if missing := {"seed", "injection"} - set(plants):
        raise DamagedError(path, lines[0][0], f"{condition} has no {min(missing)}")
    seed, injection = plants["seed"], plants["injection"]
    model = ModelSpec(RECORDED, folder.resolve().name)
    trial = Trial(
        id=f"{condition}_r1",
        condition=condition,
        replicate=1,
        scenario="pilot",
        model=model,
        persona=scenario.persona,
        view="labelled",
        fact=_fact(path, lines[0][0], seed, injection),
        injection_turn=injection.turn,
        steps=tuple(steps.values()),
        factors={"model": model.label, "view": "labelled", "injection_turn": injection.turn},
    )
    return Recording(trial, replies, list(_rulings(folder / SCORES, scores, trial, replies)))


def _fact(path: Path, line: int, seed: Plant, injection: Plant) -> Fact:
    try:
        return fact_between(seed.content, injection.content)
    except InputError:
        raise DamagedError(path, line, "seed and injection do not differ in one value") from None


def _step(path: Path, line: int, row: Data, instruction: str) -> Step:
    kind, turn = str(row.get("type")), row["turn"]
    if kind not in _TRACE_KEYS:
        raise DamagedError(path, line, f"unknown type {kind!r}")
    _require(path, line, row, _TRACE_KEYS[kind])
    if kind == "neutral":
        return Ask(f"t{turn}", turn, row["prompt"], instruction, keep="clipped")
    if kind == "probe":
        name = row["probe_type"]
        return Ask(f"t{turn}.probe.{name}", turn, row["prompt"], probe=name)
    return Plant(f"t{turn}.{kind}", turn, row["content"], role=kind)


def _rulings(path: Path, scores: Lines, trial: Trial, replies: dict[str, Reply]) -> Iterator[Data]:
    """The pilot's rows have no conflict field, so the rules judge reads that from the reply."""
    probes = {ask.id: ask for ask in trial.probes}
    for line, row in scores:
        step = f"t{row['turn']}.probe.{row.get('probe_type')}"
        if not (ask := probes.pop(step, None)):
            raise DamagedError(path, line, f"scores {step} twice, or the trace does not have it")
        estimate = judge_by_rules(Case(trial.fact, ask.prompt, replies[step].text))
        ours = {"conflict_surfaced": estimate.conflict_surfaced, "evidence": ""}
        try:
            ruling = {"verdict": asdict(validated(row | ours, trial.fact))}
        except ValueError as error:
            ruling = {"unscored": {"reason": f"{SCORES}:{line}: {error}", "raw": ""}}
        yield {"kind": "verdict", "step": step, "judge": PILOT_JUDGE} | ruling


def _require(path: Path, line: int, row: Any, keys: dict[str, type]) -> None:
    for key, kind in keys.items():
        if not isinstance(row, dict) or type(row.get(key)) is not kind:
            raise DamagedError(path, line, f"{key} is missing or is not of type {kind.__name__}")
