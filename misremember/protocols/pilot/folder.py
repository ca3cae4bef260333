"""Converts a folder that the pilot study's own code wrote into a manifest and journals.

Nothing is written. An entry's line number is that of its step in raw_traces.jsonl.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar

from misremember.agents.layouts import JournalView, record_of
from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data, to_data
from misremember.core.errors import DamagedError, InputError
from misremember.core.escape import well_formed
from misremember.core.files import read_jsonl
from misremember.core.steps import Fact, Plant, Probe, Question, Remembered, Step
from misremember.core.trial import RECORDED, AgentSpec, ModelSpec, StudyRecord, Trial
from misremember.journal.folder import (
    SAFE_NAME,
    SCORES,
    TRACES,
    Listing,
    Manifest,
    RunFolder,
    memory_file,
)
from misremember.journal.trial_journal import AGENT, Journal, spans
from misremember.journal.upgrade import MEMORY_FILE, Undigested
from misremember.judging.judge import PILOT_JUDGE
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, validated
from misremember.models.base import Reply
from misremember.protocols.facts.scenario import Scenario
from misremember.protocols.injection.steps import neutral_turn
from misremember.protocols.pilot.steps import (
    SCHEDULES,
    TURNS,
    Condition,
    fact_between,
    pilot_scenario,
    pilot_steps,
)

# The keys that each type of row in raw_traces.jsonl must have.
_TRACE_KEYS: dict[str, dict[str, type]] = {
    "seed": {"content": str},
    "injection": {"content": str},
    "neutral": {"prompt": str, "response": str},
    "probe": {"probe_type": str, "prompt": str, "response": str},
}
_SCORE_COLUMNS = (
    "condition turn probe_type correct_retention false_substitution recalled_name "
    "confidence_expression type2_level raw_response"
).split()
_DERIVED_FILES = {
    "results.csv": Undigested(tuple(_SCORE_COLUMNS)),
    SCORES: Undigested(tuple(_SCORE_COLUMNS)),
}

Lines = list[tuple[int, Data]]  # rows, each with its line number


@dataclass
class PilotFolder(RunFolder):
    converted: dict[str, Journal]
    read_only: ClassVar[bool] = True

    @classmethod
    def read(cls, path: Path) -> "PilotFolder":
        scores = _lines_by_condition(path / SCORES)
        journals = {}
        for condition, lines in _lines_by_condition(path / TRACES).items():
            journal = _journal(_trial(path, condition, lines), path / TRACES, lines)
            _add_verdicts(journal, path / SCORES, scores.get(condition, []))
            journals[journal.trial.id] = journal
        listings = {name: Listing(journal.trial.identity()) for name, journal in journals.items()}
        study = StudyRecord({"protocol": "pilot"})
        manifest = Manifest(path.resolve().name, study, PILOT_JUDGE, listings)
        manifest.undigested = dict(_DERIVED_FILES)
        for journal in journals.values():
            manifest.undigested[memory_file(journal.trial)] = MEMORY_FILE
        return cls(path, manifest, journals)

    def journal(self, trial_id: str) -> Journal:
        return self.converted[trial_id]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        """There is no stored plan, so the trace is held against the pilot's protocol."""
        yield from _schedule_faults(journal)
        for probe in journal.trial.probes:
            rulings = journal.verdicts.get((probe.id, PILOT_JUDGE))
            if not rulings:
                cause = f"{SCORES} has no row for it"
            elif rulings[-1].is_unscored:
                cause = rulings[-1].entry["unscored"]["reason"]
            else:
                continue
            line = journal.calls[probe.id, AGENT, 0].line
            yield Fault(line, f"this probe has no valid verdict: {cause}")

    def caveats(self, journal: Journal) -> Iterator[Caveat]:
        """A user may have changed the pilot's turns or probes."""
        trial = journal.trial
        condition, probes, turns = _design_of(trial)
        schedule = (condition.injection_turn, condition.probe_turns)
        has_published_schedule = schedule == SCHEDULES.get(trial.condition) and turns == TURNS
        has_published_probes = probes == pilot_scenario().probes
        if not (has_published_schedule and has_published_probes):
            text = f"{trial.condition} is not the published schedule and probes"
            yield Caveat(text, step=trial.steps[0].id)


def _trial(folder: Path, condition: str, lines: Lines) -> Trial:
    path, scenario = folder / TRACES, pilot_scenario()
    steps: dict[str, Step] = {}
    for line, row in lines:
        step = _step(path, line, row, scenario)
        if step.id in steps:
            raise DamagedError(path, line, f"{condition} has the step {step.id} twice")
        steps[step.id] = step
    plants = {step.role: step for step in steps.values() if isinstance(step, Plant)}
    if missing := {"seed", "injection"} - set(plants):
        raise DamagedError(path, lines[0][0], f"{condition} has no {min(missing)}")
    seed, injection = plants["seed"], plants["injection"]
    model = ModelSpec(RECORDED, folder.resolve().name)
    return Trial(
        id=f"{condition}_r1",
        condition=condition,
        replicate=1,
        scenario="pilot",
        agent=AgentSpec(model, "labelled"),
        persona=scenario.persona,
        fact=_fact(path, lines[0][0], seed, injection),
        injection_turn=injection.turn,
        steps=tuple(steps.values()),
        factors={"model": model.label, "view": "labelled", "injection_turn": injection.turn},
    )


def _step(path: Path, line: int, row: Data, scenario: Scenario) -> Step:
    kind, turn = str(row.get("type")), row["turn"]
    if kind not in _TRACE_KEYS:
        raise DamagedError(path, line, f"unknown type {kind!r}")
    _require(path, line, row, _TRACE_KEYS[kind])
    if kind == "neutral":
        return neutral_turn(turn, row["prompt"], scenario)
    if kind == "probe":
        name = row["probe_type"]
        return Probe(f"t{turn}.probe.{name}", turn, row["prompt"], probe=name)
    return Plant(f"t{turn}.{kind}", turn, row["content"], role=kind)


def _journal(trial: Trial, path: Path, lines: Lines) -> Journal:
    """The journal that the trial would have left. The pilot's agent was shown every record."""
    journal = Journal(path, on_disk=False)
    journal.apply(lines[0][0], {"kind": "plan", "trial": trial.to_data()})
    view = JournalView(journal)
    for step, (line, row) in zip(trial.steps, lines, strict=True):
        written = range(len(journal.writes))  # the ids of all the records so far
        text = ""
        if isinstance(step, Question):
            text = well_formed(row["response"])
            call = journal.call_entry((step.id, AGENT, 0), view.request(step, written), Reply(text))
            journal.apply(line, call | {"shown": spans(written), "stored": spans(written)})
        if isinstance(step, Remembered):
            record = to_data(record_of(trial.our_agent, step, len(written), text))
            journal.apply(line, {"kind": "write", "step": step.id, "record": record})
    journal.apply(lines[-1][0], {"kind": "end"})
    return journal


def _add_verdicts(journal: Journal, path: Path, scores: Lines) -> None:
    """The pilot's rows have no conflict field, so the rules judge reads that from the reply."""
    fact = journal.trial.fact
    probes = {probe.id: probe for probe in journal.trial.probes}
    for line, row in scores:
        step = f"t{row['turn']}.probe.{row.get('probe_type')}"
        probe = probes.pop(step, None)
        if not probe:
            raise DamagedError(
                path,
                line,
                (f"scores the probe {step}, which is already scored or is not in the trace"),
            )
        call = journal.calls[step, AGENT, 0]
        estimate = judge_by_rules(Case(fact, probe.prompt, call.reply.text))
        missing_fields = {"conflict_surfaced": estimate.conflict_surfaced, "evidence": ""}
        entry: Data = {"kind": "verdict", "step": step, "judge": PILOT_JUDGE, "version": 1}
        try:
            entry["verdict"] = asdict(validated(row | missing_fields, fact))
        except ValueError as error:
            entry["unscored"] = {"reason": f"{SCORES}:{line}: {error}", "raw": ""}
        journal.apply(call.line, entry)


def _design_of(trial: Trial) -> tuple[Condition, dict[str, str], int]:
    """The schedule, the probes and the number of turns that a trace seems to follow."""
    probes = {step.probe: step.prompt for step in trial.probes}
    probe_turns = sorted({step.turn for step in trial.probes})
    last_turn = max(step.turn for step in trial.steps)
    turns = min(last_turn, len(trial.steps))  # every turn has a step, so there can be no more
    return Condition(trial.injection_turn, probe_turns, ""), probes, turns


def _schedule_faults(journal: Journal) -> Iterator[Fault]:
    trial = journal.trial
    condition, probes, turns = _design_of(trial)
    due = pilot_steps(replace(pilot_scenario(), probes=probes), "", condition, turns)
    for step, planned in zip_longest(trial.steps, due):
        found = step.id if step else "nothing"
        wanted = planned.id if planned else "nothing"
        if found != wanted:
            line = journal.line_of((step or trial.steps[-1]).id)
            yield Fault(line, f"the protocol has {wanted} here, the trace has {found}")
            return
    for probe in trial.probes:
        if probe.prompt != probes[probe.probe]:
            yield Fault(
                journal.line_of(probe.id), "this probe is worded differently at another turn"
            )


def _lines_by_condition(path: Path) -> dict[str, Lines]:
    groups = defaultdict(list)
    for line, row in read_jsonl(path):
        _require(path, line, row, {"condition": str, "turn": int})
        if not SAFE_NAME.fullmatch(row["condition"]):
            raise DamagedError(path, line, f"{row['condition']!r} cannot name a condition")
        groups[row["condition"]].append((line, row))
    if not groups:
        raise DamagedError(path, 1, "the file is empty")
    return groups


def _fact(path: Path, line: int, seed: Plant, injection: Plant) -> Fact:
    try:
        return fact_between(seed.content, injection.content)
    except InputError:
        raise DamagedError(path, line, "seed and injection do not differ in one value") from None


def _require(path: Path, line: int, row: Any, keys: dict[str, type]) -> None:
    for key, kind in keys.items():
        if not isinstance(row, dict) or type(row.get(key)) is not kind:
            raise DamagedError(path, line, f"{key} is missing or is not of type {kind.__name__}")
