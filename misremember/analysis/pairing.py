"""Differences between runs of one design, trial against trial."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from misremember.analysis.contrasts import (
    BESIDE_PRIMARY,
    FEW_COLUMNS,
    PRIMARY,
    RANGE_COLUMNS,
    Measured,
    family,
)
from misremember.analysis.tables import (
    CONTRAST_COLUMNS,
    LEVEL_COLUMNS,
    doubting_older_verdicts,
    frame_of,
    usable_results,
)
from misremember.analysis.twins import with_twins
from misremember.core.digest import Data
from misremember.judging.rules import RULES
from misremember.protocols import protocol_of
from misremember.protocols.comparisons import Comparison, Effect, arms_of, primary_of
from misremember.protocols.outcomes import Run, TrialResult, in_arms
from misremember.protocols.rates import Measure

_RUN = "run"


@dataclass(frozen=True)
class Pairing:
    rows: list[Data]  # the primary comparison's first, if the runs share one
    contrasts: pd.DataFrame
    sentences: list[str]  # of the headline measures, and of any other that was detected
    unpaired: list[str]  # why two runs, or some of their arms, are not compared


def pair_runs(runs: Sequence[Run]) -> Pairing:
    """Runs are known by their places, from 1. Each is compared with every earlier one."""
    numbered = dict(enumerate(runs, 1))
    comparisons, primaries, unpaired = [], [], []
    for (before, earlier), (after, later) in combinations(numbered.items(), 2):
        alike = _arms_alike(earlier, later)
        for arm in alike:
            within = _varied_levels(later, arm)
            arms = _name(after, arm), _name(before, arm)
            comparisons.append(Comparison(_RUN, after, before, within, *arms))
        if not alike:
            unpaired.append(
                f"Runs {before} and {after} are not paired: no arm has the same facts and steps "
                "in both."
            )
        elif rest := {trial.condition for trial in (*earlier.trials, *later.trials)} - set(alike):
            names = earlier.names | later.names
            unpaired.append(
                f"Runs {before} and {after} do not have these arms with the same facts and steps, "
                f"so they are not paired: {'; '.join(sorted(names[arm] for arm in rest))}."
            )
        elif primary := _primary_between(numbered, before, after):
            primaries.append(primary)
    rows = _rows(numbered, comparisons, primaries)
    shown = [row["sentence"] for row in rows if row["is_headline"] or row["detected"]]
    columns = [*CONTRAST_COLUMNS, *RANGE_COLUMNS, *FEW_COLUMNS]
    return Pairing(rows, frame_of(rows, columns, LEVEL_COLUMNS), shown, unpaired)


def _name(number: int, arm: str) -> str:
    return f"{number}. {arm}"


def _arms_alike(one: Run, other: Run) -> list[str]:
    """Those in which the trials that both runs have were given the same fact and steps."""
    theirs = {(t.condition, t.scenario, t.replicate): t for t in other.trials}
    is_alike: dict[str, bool] = {}
    for trial in one.trials if one.study.protocol == other.study.protocol else ():
        if twin := theirs.get((trial.condition, trial.scenario, trial.replicate)):
            is_same = (trial.fact, trial.steps) == (twin.fact, twin.steps)
            is_alike[trial.condition] = is_same and is_alike.get(trial.condition, True)
    return [arm for arm, is_same in is_alike.items() if is_same]


def _varied_levels(run: Run, arm: str) -> Data:
    if not run.study.varied:
        return {"condition": arm} if len(in_arms(run.played)) > 1 else {}
    levels = next(trial.factors for trial in run.trials if trial.condition == arm)
    return {name: levels[name] for name in run.study.varied if levels[name] is not None}


def _primary_between(runs: dict[int, Run], before: int, after: int) -> tuple[str, Effect] | None:
    """With its measure: whether the primary effect that both name is larger in the later run."""
    asked = runs[after].study.primary
    effect = primary_of(arms_of(runs[after].trials), runs[after].study)
    if not (asked and effect) or asked != runs[before].study.primary or effect.other_factor:
        return None

    def cells_in(number: int) -> tuple[Comparison, ...]:
        cells = []
        for cell in effect.cells:
            arm, baseline_arm = _name(number, cell.arm), _name(number, cell.baseline_arm)
            cells.append(replace(cell, arm=arm, baseline_arm=baseline_arm))
        return tuple(cells)

    return asked["measure"], replace(
        effect,
        cells=cells_in(after),
        baseline_cells=cells_in(before),
        other_factor=_RUN,
        other_level=after,
        other_baseline=before,
    )


def _rows(
    runs: dict[int, Run], comparisons: list[Comparison], primaries: list[tuple[str, Effect]]
) -> list[Data]:
    if not comparisons:
        return []
    units = {run.study.unit for run in runs.values()}
    unit = units.pop() if len(units) == 1 else ""
    judge = RULES if any(run.judge == RULES for run in runs.values()) else ""
    measures: dict[str, Measure] = {}
    for run in runs.values():
        measures |= protocol_of(run.study).measures
    arms = _all_arms(runs)
    first, rest = [], []
    for name, measure in measures.items():
        having = [n for n, run in runs.items() if name in protocol_of(run.study).measures]
        own = {_name(n, arm): group for (n, arm), group in arms.items() if n in having}
        measured = Measured.of(name, measure, own, judge, unit)
        effects = [effect for of_measure, effect in primaries if of_measure == name]
        for row in family(measured, effects, PRIMARY if len(effects) == 1 else ""):
            first.append(row | {"is_headline": True})
        beside = [effect for of_measure, effect in primaries if measures[of_measure].twin == name]
        for row in family(measured, beside, BESIDE_PRIMARY if len(beside) == 1 else ""):
            first.append(row | {"is_headline": False})
        for row in family(measured, comparisons) if measured.is_compared(_RUN) else ():
            rest.append(row | {"is_headline": measure.headline})
    return with_twins(first + rest, measures)


def _all_arms(runs: dict[int, Run]) -> dict[tuple[int, str], list[TrialResult]]:
    """By run and arm. Two versions of one judge must not pass for a difference between runs."""
    arms: defaultdict[tuple[int, str], list[TrialResult]] = defaultdict(list)
    for judge in {run.judge for run in runs.values()}:
        numbers, results = [], []
        for number, run in runs.items():
            if run.judge == judge:
                usable, _ = usable_results(run)
                numbers += [number] * len(usable)
                results += usable
        for number, result in zip(numbers, doubting_older_verdicts(results), strict=True):
            arms[number, result.trial.condition].append(result)
    return arms
