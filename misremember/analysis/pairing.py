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

_RUN = "run"  # the factor whose levels are the runs' numbers


@dataclass(frozen=True)
class Pairing:
    rows: list[Data]  # if the runs share a primary comparison, its rows come first
    contrasts: pd.DataFrame
    sentences: list[str]  # of the headline measures, and of any other that was detected
    unpaired: list[str]  # why two runs, or some of their arms, are not compared


def pair_runs(runs: Sequence[Run]) -> Pairing:
    """Numbers the runs from 1, and compares each with every earlier one."""
    numbered = dict(enumerate(runs, 1))
    comparisons, primaries, unpaired = [], [], []
    for before, after in combinations(numbered, 2):
        earlier, later = numbered[before], numbered[after]
        alike = _arms_alike(earlier, later)
        for arm in alike:
            within = _varied_levels(later, arm)
            later_arm, earlier_arm = _arm_in_run(after, arm), _arm_in_run(before, arm)
            comparisons.append(Comparison(_RUN, after, before, within, later_arm, earlier_arm))
        all_arms = {trial.condition for trial in earlier.trials + later.trials}
        unlike = all_arms - set(alike)
        if not alike:
            unpaired.append(
                f"Runs {before} and {after} are not paired: no arm has the same facts and steps "
                "in both."
            )
        elif unlike:
            names = earlier.names | later.names
            unpaired.append(
                f"Runs {before} and {after} do not have these arms with the same facts and steps, "
                f"so they are not paired: {'; '.join(sorted(names[arm] for arm in unlike))}."
            )
        elif primary := _primary_between(numbered, before, after):
            primaries.append(primary)
    rows = _rows(numbered, comparisons, primaries)
    sentences = [row["sentence"] for row in rows if row["is_headline"] or row["detected"]]
    columns = [*CONTRAST_COLUMNS, *RANGE_COLUMNS, *FEW_COLUMNS]
    return Pairing(rows, frame_of(rows, columns, LEVEL_COLUMNS), sentences, unpaired)


def _arm_in_run(number: int, arm: str) -> str:
    return f"{number}. {arm}"


def _arms_alike(one: Run, other: Run) -> list[str]:
    """The arms in which every trial that both runs have was given the same fact and steps."""
    if one.study.protocol != other.study.protocol:
        return []
    other_trials = {(t.condition, t.scenario, t.replicate): t for t in other.trials}
    is_alike: dict[str, bool] = {}
    for trial in one.trials:
        if counterpart := other_trials.get((trial.condition, trial.scenario, trial.replicate)):
            is_same = (trial.fact, trial.steps) == (counterpart.fact, counterpart.steps)
            is_alike[trial.condition] = is_same and is_alike.get(trial.condition, True)
    return [arm for arm in is_alike if is_alike[arm]]


def _varied_levels(run: Run, arm: str) -> Data:
    """The levels that tell this arm from the run's others."""
    by_arm = in_arms(run.played)
    if not run.study.varied:
        return {"condition": arm} if len(by_arm) > 1 else {}
    levels = by_arm[arm][0].trial.factors
    return {name: levels[name] for name in run.study.varied if levels[name] is not None}


def _primary_between(runs: dict[int, Run], before: int, after: int) -> tuple[str, Effect] | None:
    """How the primary effect changed between two runs, as its measure and an interaction.

    None unless both runs name the same primary comparison, and it is not an interaction itself.
    """
    asked = runs[after].study.primary
    effect = primary_of(arms_of(runs[after].trials), runs[after].study)
    if not asked or not effect:
        return None
    if asked != runs[before].study.primary or effect.other_factor:
        return None

    def cells_in(number: int) -> tuple[Comparison, ...]:
        cells = []
        for cell in effect.cells:
            arm = _arm_in_run(number, cell.arm)
            baseline_arm = _arm_in_run(number, cell.baseline_arm)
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
    all_arms = _all_arms(runs)

    primary_rows, other_rows = [], []
    for name, measure in measures.items():
        arms_with_measure = {}
        for (number, arm), results in all_arms.items():
            if name in protocol_of(runs[number].study).measures:
                arms_with_measure[_arm_in_run(number, arm)] = results
        measured = Measured.of(name, measure, arms_with_measure, judge, unit)

        effects, twin_effects = [], []
        for primary_measure, effect in primaries:
            if primary_measure == name:
                effects.append(effect)
            if measures[primary_measure].twin == name:
                twin_effects.append(effect)
        # One primary comparison is tested alone. Several, from more than two runs, are a family.
        for row in family(measured, effects, PRIMARY if len(effects) == 1 else ""):
            primary_rows.append(row | {"is_headline": True})
        for row in family(measured, twin_effects, BESIDE_PRIMARY if len(twin_effects) == 1 else ""):
            primary_rows.append(row | {"is_headline": False})
        if measured.is_compared(_RUN):
            for row in family(measured, comparisons):
                other_rows.append(row | {"is_headline": measure.headline})
    return with_twins(primary_rows + other_rows, measures)


def _all_arms(runs: dict[int, Run]) -> dict[tuple[int, str], list[TrialResult]]:
    """The results, by the run's number and the arm.

    Runs that share a judge are checked together for older verdicts, so that two versions of that
    judge cannot pass for a difference between the runs.
    """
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
