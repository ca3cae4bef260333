"""A pilot folder has no stored plan, so its trace is held against the pilot's protocol."""

from dataclasses import replace
from itertools import zip_longest

from misremember.auditing.findings import Notes
from misremember.protocols.pilot import SCHEDULES, TURNS, Condition, pilot_steps
from misremember.protocols.scenario import pilot_scenario
from misremember.steps import Ask, Trial


def check_schedule(notes: Notes, trial: Trial, lines: list[int]) -> None:
    """A user may have changed the pilot's turns. That is a warning; a gap in them is a fault."""
    probes = {ask.probe: ask.prompt for ask in trial.probes}
    probe_turns = sorted({ask.turn for ask in trial.probes})
    turns = min(max(step.turn for step in trial.steps), len(trial.steps))
    condition = Condition(trial.injection_turn, probe_turns, "")
    due = pilot_steps(replace(pilot_scenario(), probes=probes), "", condition, turns)
    for line, step, planned in zip_longest(lines, trial.steps, due):
        if not step or not planned or step.id != planned.id:
            found, wanted = (s.id if s else "nothing" for s in (step, planned))
            notes.fault(line or lines[-1], f"the protocol has {wanted} here, the trace has {found}")
            return
    for line, step in zip(lines, trial.steps, strict=True):
        if isinstance(step, Ask) and step.probe and step.prompt != probes[step.probe]:
            notes.fault(line, "this probe is worded differently at another turn")
    published = SCHEDULES.get(trial.condition), TURNS, pilot_scenario().probes
    if published != ((trial.injection_turn, probe_turns), turns, probes):
        notes.warn(lines[0], f"{trial.condition} is not the published schedule and probes")
