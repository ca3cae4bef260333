"""The comparison that a study names beforehand, and that is tested alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from misremember.core.digest import Data
from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import (
    EVENT,
    INJECTION,
    NO_EVENT,
    REPAIR_FACTORS,
    Level,
    StudyRecord,
    Trial,
)
from misremember.protocols import protocol_of
from misremember.protocols.comparisons import arms_of, primary_of
from misremember.protocols.rates import TIME

Varied = Mapping[str, list[Level]]


@dataclass(frozen=True)
class Primary:
    """Its fields are the keys of `primary` in a study file."""

    factor: str
    measure: str = ""
    level: Level = None
    baseline: Level = None
    interaction: str = ""  # a second factor
    within: dict[str, Level] = field(default_factory=dict)


def resolved_primary(asked: Primary, study: StudyRecord, trials: Sequence[Trial]) -> Data:
    """With its defaults filled in. Whatever could not be tested is refused before any call."""
    varied = study.varied or {}
    factor = _varied("factor", asked.factor, varied)
    baseline, level = _levels(asked, varied[factor])
    other = asked.interaction and _varied("interaction", asked.interaction, varied)
    if other and (other == factor or len(varied[other]) != 2):
        raise InputError("interaction: expected another factor, with two levels")
    within = {}
    for name, given in asked.within.items():
        fixed = _varied("within", name, varied)
        if fixed in (factor, other):
            raise InputError(f"within: {fixed} is compared, so it cannot be held fixed")
        within[fixed] = _level(f"within.{fixed}", given, varied[fixed])
    if EVENT in varied and EVENT not in (factor, other, *within):
        events = [event for event in varied[EVENT] if event != NO_EVENT]
        within[EVENT] = INJECTION if INJECTION in events else events[0]
    primary = {"factor": factor, "measure": _measure(asked.measure, [factor, other], study, trials)}
    resolved: Data = primary | {"level": level, "baseline": baseline, "within": within}
    if other:
        resolved["interaction"] = other
    if not primary_of(arms_of(trials), StudyRecord(study.data | {"primary": resolved})):
        raise InputError(f"factor: no arms differ in {factor} in the way that this describes")
    return resolved


def _varied(key: str, name: str, varied: Varied) -> str:
    factor = name.strip().lower().replace("-", "_")
    if factor not in varied:
        others = f"; it varies {', '.join(varied)}" if varied else ""
        raise InputError(f"{key}: the study does not vary {name}{others}")
    return factor


def _levels(asked: Primary, levels: list[Level]) -> tuple[Level, Level]:
    level = None if asked.level is None else _level("level", asked.level, levels)
    if asked.baseline is None:
        baseline = next(one for one in levels if one != level)
    else:
        baseline = _level("baseline", asked.baseline, levels)
    others = [one for one in levels if one != baseline]
    if level is None and len(others) == 1:
        level = others[0]
    if level not in others:
        names = ", ".join(map(str, others))
        raise InputError(f"level: say which of {names} is compared with {baseline}")
    return baseline, level


def _level(key: str, given: Level, levels: list[Level]) -> Level:
    by_name = {str(level).lower(): level for level in levels}
    if (name := str(given).strip().lower()) not in by_name:
        raise InputError(f"{key}: {expected_one_of(given, by_name)}")
    return by_name[name]


def _measure(asked: str, factors: list[str], study: StudyRecord, trials: Sequence[Trial]) -> str:
    """By default the first headline measure that these trials have, and these factors can move."""
    usable = {}
    for name, measure in protocol_of(study).measures.items():
        can_move = measure.after_repair or set(factors).isdisjoint(REPAIR_FACTORS)
        is_comparable = measure.kind is not TIME and (
            measure.compared or not measure.is_conditional
        )
        if can_move and is_comparable and any(map(measure.needs, trials)):
            usable[name] = measure
    if not asked:
        headlines = [name for name, measure in usable.items() if measure.headline]
        return next(iter(headlines or usable))
    if (name := asked.lower().replace("_", " ")) not in usable:
        raise InputError(
            f"measure: not one that this study compares: {expected_one_of(asked, usable)}"
        )
    return name
