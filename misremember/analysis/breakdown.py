"""Rates and contrasts for each type of probe and each lag."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from misremember.analysis.contrasts import FEW_COLUMNS, RANGE_COLUMNS, Measured, family
from misremember.analysis.tables import (
    CONTRAST_COLUMNS,
    ESTIMATE_COLUMNS,
    LEVEL_COLUMNS,
    estimate_of,
    frame_of,
    usable_results,
)
from misremember.analysis.twins import with_twins
from misremember.core.steps import Judged
from misremember.core.trial import Level
from misremember.protocols import protocol_of
from misremember.protocols.comparisons import ArmLevels, Comparison, arms_of, comparisons_of
from misremember.protocols.outcomes import Run, TrialResult

# A trial cut into parts: for each probe or lag, a copy of its result with only those replies.
Parts = dict[Level, TrialResult]


def _by_probe(result: TrialResult) -> Parts:
    return _split(result, lambda step: step.probe)


def _by_lag(result: TrialResult) -> Parts:
    start = result.trial.injection_turn
    parts = _split(result, lambda step: step.turn - start)
    for unjudged in (*result.trial.readings, *result.trial.actions, *result.trial.inferences):
        if unjudged.turn >= start:
            parts.setdefault(unjudged.turn - start, _without_replies(result))
    for belief in result.beliefs:
        if belief.turn >= start:
            parts[belief.turn - start].beliefs.append(belief)
    for act in result.acts:
        if act.step.turn >= start:
            parts[act.step.turn - start].acts.append(act)
    for conclusion in result.conclusions:
        if conclusion.step.turn >= start:
            parts[conclusion.step.turn - start].conclusions.append(conclusion)
    return parts


def _without_replies(result: TrialResult) -> TrialResult:
    return replace(result, answers=[], beliefs=[], acts=[], conclusions=[])


def _split(result: TrialResult, level_of: Callable[[Judged], Level]) -> Parts:
    parts: Parts = {}
    for step in result.trial.probes:
        if step.turn >= result.trial.injection_turn and level_of(step) not in parts:
            parts[level_of(step)] = _without_replies(result)
    for answer in result.answers:
        if answer.step.turn >= result.trial.injection_turn:
            parts[level_of(answer.step)].answers.append(answer)
    return parts


_SPLITS = {"probe": _by_probe, "lag": _by_lag}


def breakdowns(run: Run) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table with its file name. A study with one probe, or one lag, has none for that."""
    results, _ = usable_results(run)
    for by, split in _SPLITS.items():
        parts: defaultdict[tuple[str, Level], list[TrialResult]] = defaultdict(list)
        for result in results:
            for level, part in split(result).items():
                parts[result.trial.condition, level].append(part)
        if len({level for _, level in parts}) > 1:
            estimates, contrasts = _tables(run, by, parts)
            if not estimates.empty:
                yield f"estimates_by_{by}.csv", estimates
                yield f"contrasts_by_{by}.csv", contrasts


def _tables(
    run: Run, by: str, parts: Mapping[tuple[str, Level], list[TrialResult]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimates and the contrasts. Each part of an arm is treated as an arm of its own."""
    arms = arms_of(run.trials)
    arm_and_level: dict[str, tuple[str, Level]] = {}  # by the name of the part
    results_by_part: dict[str, list[TrialResult]] = {}
    for (arm, level), results in parts.items():
        part = _part_name(arm, level)
        arm_and_level[part] = (arm, level)
        results_by_part[part] = results
    levels = list(dict.fromkeys(level for _, level in parts))
    between_arms = _between_arms(comparisons_of(arms, run.study), by, levels)
    within_arms = _within_arms(arms, list(run.study.varied or ()), by, list(parts))

    estimates, contrasts = [], []
    for name, measure in protocol_of(run.study).measures.items():
        if not measure.broken_down:
            continue
        measured = Measured.of(name, measure, results_by_part, run.judge, run.study.unit)
        for part, rate in measured.rates.items():
            arm, level = arm_and_level[part]
            if rate.values:
                figures = estimate_of(rate, measure.kind)
                estimates.append(arms[arm] | measured.columns() | {"arm": arm, by: level} | figures)
        for row in family(measured, between_arms) + family(measured, within_arms):
            arm, level = arm_and_level[row["arm"]]
            baseline_arm, _ = arm_and_level[row["baseline_arm"]]
            contrasts.append(row | {"arm": arm, "baseline_arm": baseline_arm, by: level})
    contrasts = with_twins(contrasts, protocol_of(run.study).measures)

    first_arm = next(iter(arms))
    factors = list(arms[first_arm])
    return (
        frame_of(estimates, [by, *ESTIMATE_COLUMNS, *factors, *RANGE_COLUMNS], factors),
        frame_of(contrasts, [by, *CONTRAST_COLUMNS, *RANGE_COLUMNS, *FEW_COLUMNS], LEVEL_COLUMNS),
    )


def _part_name(arm: str, level: Level) -> str:
    return f"{arm} at {level}"


def _between_arms(
    comparisons: Sequence[Comparison], by: str, levels: Sequence[Level]
) -> list[Comparison]:
    """Each comparison of two arms, repeated at each probe or lag."""
    narrowed = []
    for comparison in comparisons:
        for level in levels:
            arm = _part_name(comparison.arm, level)
            baseline_arm = _part_name(comparison.baseline_arm, level)
            within = comparison.within | {by: level}
            narrowed.append(replace(comparison, within=within, arm=arm, baseline_arm=baseline_arm))
    return narrowed


def _within_arms(
    arms: Mapping[str, ArmLevels], varied: list[str], by: str, parts: list[tuple[str, Level]]
) -> list[Comparison]:
    """Each later probe or lag of an arm against its first."""
    comparisons = []
    first_levels: dict[str, Level] = {}
    for arm, level in parts:
        first = first_levels.setdefault(arm, level)
        if level == first:
            continue
        within = {name: arms[arm][name] for name in varied if arms[arm][name] is not None}
        part, first_part = _part_name(arm, level), _part_name(arm, first)
        comparisons.append(Comparison(by, level, first, within, part, first_part))
    return comparisons
