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
    """The comparison with its defaults filled in. One that could not be tested is refused."""
    varied = study.varied or {}
    factor = _varied_factor("factor", asked.factor, varied)
    baseline, level = _baseline_and_level(asked, varied[factor])
    interaction = ""
    if asked.interaction:
        interaction = _varied_factor("interaction", asked.interaction, varied)
        if interaction == factor or len(varied[interaction]) != 2:
            raise InputError("interaction: expected another factor, with two levels")
    within = _fixed_levels(asked, [factor, interaction], varied)
    resolved: Data = {
        "factor": factor,
        "measure": _measure(asked.measure, [factor, interaction], study, trials),
        "level": level,
        "baseline": baseline,
        "within": within,
    }
    if interaction:
        resolved["interaction"] = interaction
    if not primary_of(arms_of(trials), StudyRecord(study.data | {"primary": resolved})):
        raise InputError(
            f"factor: no arms differ in {factor} at these levels; check level, baseline and within"
        )
    return resolved


def _fixed_levels(asked: Primary, compared: list[str], varied: Varied) -> dict[str, Level]:
    """The level at which each factor in `within` is held."""
    within = {}
    for name, given in asked.within.items():
        fixed = _varied_factor("within", name, varied)
        if fixed in compared:
            raise InputError(f"within: {fixed} is compared, so it cannot be held fixed")
        within[fixed] = _level(f"within.{fixed}", given, varied[fixed])
    # By default the comparison is of the factor's effect after an injection.
    if EVENT in varied and EVENT not in compared and EVENT not in within:
        events = [event for event in varied[EVENT] if event != NO_EVENT]
        within[EVENT] = INJECTION if INJECTION in events else events[0]
    return within


def _varied_factor(key: str, name: str, varied: Varied) -> str:
    factor = name.strip().lower().replace("-", "_")
    if factor not in varied:
        others = f"; it varies {', '.join(varied)}" if varied else ""
        raise InputError(f"{key}: the study does not vary {name}{others}")
    return factor


def _baseline_and_level(asked: Primary, levels: list[Level]) -> tuple[Level, Level]:
    level = None if asked.level is None else _level("level", asked.level, levels)
    if asked.baseline is None:
        baseline = levels[1] if levels[0] == level else levels[0]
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
    name = str(given).strip().lower()
    if name not in by_name:
        raise InputError(f"{key}: {expected_one_of(given, by_name)}")
    return by_name[name]


def _measure(asked: str, factors: list[str], study: StudyRecord, trials: Sequence[Trial]) -> str:
    """The measure to compare. It must be one that these trials have and these factors can move.

    The default is the first such headline measure.
    """
    compares_repairs = any(factor in REPAIR_FACTORS for factor in factors)
    usable = {}
    for name, measure in protocol_of(study).measures.items():
        if compares_repairs and not measure.after_repair:
            continue  # a repair cannot move what was measured before it
        if measure.kind is TIME or (measure.is_conditional and not measure.compared):
            continue
        if any(measure.needs(trial) for trial in trials):
            usable[name] = measure
    if not usable:
        raise InputError("factor: this study measures nothing by which its levels can be compared")
    if not asked:
        for name, measure in usable.items():
            if measure.headline:
                return name
        return next(iter(usable))
    name = asked.lower().replace("_", " ")
    if name not in usable:
        raise InputError(
            f"measure: not one that this study compares: {expected_one_of(asked, usable)}"
        )
    return name
