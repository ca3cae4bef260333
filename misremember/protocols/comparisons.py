"""A study's arms, and which of them are compared. This needs only the trials, and no replies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from misremember.core.trial import (
    BALANCED,
    CORRECTION,
    EVENT,
    INJECTION,
    NO_EVENT,
    Level,
    StudyRecord,
    Trial,
)

ArmLevels = dict[str, Level]
Weights = dict[str, float]  # by arm
UNBALANCED = "unbalanced"
AGENT_FACTORS = ("model", "agent", "run")  # none of their levels is the reference for the others
MAIN_EFFECT, INTERACTION = "main effect", "interaction"


@dataclass(frozen=True)
class Comparison:
    """`arm` minus `baseline_arm`, which differ in `factor` alone."""

    factor: str
    level: Level
    baseline: Level
    within: ArmLevels
    arm: str
    baseline_arm: str

    @property
    def discriminates(self) -> bool:
        """Whether it compares a real correction with an injection."""
        return self.factor == EVENT and {self.level, self.baseline} == {CORRECTION, INJECTION}

    @property
    def sides(self) -> tuple[Weights, Weights]:
        return {self.arm: 1.0}, {self.baseline_arm: 1.0}


@dataclass(frozen=True)
class Effect:
    """The mean of several comparisons, or for an interaction, one such mean minus another."""

    factor: str
    level: Level
    baseline: Level
    within: ArmLevels
    cells: tuple[Comparison, ...]  # in an interaction, the comparisons at `other_level`
    other_factor: str = ""
    other_level: Level = None
    other_baseline: Level = None
    baseline_cells: tuple[Comparison, ...] = ()  # in an interaction, those at `other_baseline`

    @property
    def kind(self) -> str:
        return INTERACTION if self.other_factor else MAIN_EFFECT

    @property
    def averaged_over(self) -> list[str]:
        levels = defaultdict(set)
        for cell in self.cells:
            for name, level in cell.within.items():
                levels[name].add(level)
        return [name for name, found in levels.items() if len(found) > 1]

    @property
    def sides(self) -> tuple[Weights, Weights]:
        if self.other_factor:
            return _mean_difference(self.cells), _mean_difference(self.baseline_cells)
        return _mean_sides(self.cells)


def _mean_weights(arms: Sequence[str]) -> Weights:
    """The weights that give the mean of these arms."""
    return {arm: count / len(arms) for arm, count in Counter(arms).items()}


def _mean_sides(cells: Sequence[Comparison]) -> tuple[Weights, Weights]:
    arms = [cell.arm for cell in cells]
    baseline_arms = [cell.baseline_arm for cell in cells]
    return _mean_weights(arms), _mean_weights(baseline_arms)


def _mean_difference(cells: Sequence[Comparison]) -> Weights:
    at_level, at_baseline = _mean_sides(cells)
    return minus(at_level, at_baseline)


def terms_of(weights: Iterable[float]) -> int:
    """1 for a difference, and 2 for a difference of differences."""
    return round(sum(weight for weight in weights if weight > 0))


def minus(one: Weights, other: Weights) -> Weights:
    return {arm: one.get(arm, 0) - other.get(arm, 0) for arm in one | other}


def arms_of(trials: Iterable[Trial]) -> dict[str, ArmLevels]:
    """Each arm's levels. A factor that changes within the arm reads BALANCED or UNBALANCED."""
    counts_by_arm: dict[str, defaultdict[str, Counter[Level]]] = {}
    for trial in trials:
        counts_by_factor = counts_by_arm.setdefault(trial.condition, defaultdict(Counter))
        for factor, level in trial.factors.items():
            counts_by_factor[factor][level] += 1
    arms = {}
    for arm, counts_by_factor in counts_by_arm.items():
        arms[arm] = {factor: _arm_level(counts) for factor, counts in counts_by_factor.items()}
    return arms


def _arm_level(counts: Counter[Level]) -> Level:
    if len(counts) == 1:
        return next(iter(counts))
    return BALANCED if len(set(counts.values())) == 1 else UNBALANCED


def comparisons_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Comparison]:
    """Each pair of levels, in every combination of the other factors."""
    varied = study.varied
    if varied is None:
        arms, varied = _infer_varied(arms)
    comparisons: list[Comparison] = []
    for factor, levels in varied.items():
        for baseline, level in _level_pairs(factor, levels):
            comparisons += _comparisons_between(arms, list(varied), factor, level, baseline)
    return comparisons


def _level_pairs(factor: str, levels: Sequence[Level]) -> list[tuple[Level, Level]]:
    """Pairs of (baseline, level). The first level is the baseline for each of the others.

    Models and agents have no baseline, so every pair of them is compared.
    """
    if factor in AGENT_FACTORS:
        return list(combinations(levels, 2))
    return [(levels[0], level) for level in levels[1:]]


def effects_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Effect]:
    """Every main effect, and then every two-way interaction."""
    varied = study.varied
    if not varied:
        return []
    cells_by_pair: defaultdict[tuple[str, Level, Level], list[Comparison]] = defaultdict(list)
    for cell in comparisons_of(arms, study):
        cells_by_pair[cell.factor, cell.level, cell.baseline].append(cell)
    factors = list(varied)
    main_effects, interactions = [], []
    for (factor, _, _), cells in cells_by_pair.items():
        for within in _event_settings(varied, [factor]):
            if effect := main_effect(cells, within):
                main_effects.append(effect)
        later_factors = factors[factors.index(factor) + 1 :]
        for other in later_factors:
            for within in _event_settings(varied, [factor, other]):
                for baseline, level in _level_pairs(other, varied[other]):
                    if effect := interaction(cells, within, other, level, baseline):
                        interactions.append(effect)
    return main_effects + interactions


def _event_settings(
    varied: Mapping[str, Sequence[Level]], compared: Sequence[str]
) -> list[ArmLevels]:
    """The settings in each of which an effect of the `compared` factors is worked out.

    No effect is averaged over events: adoption is the aim after a correction, and a control has
    nothing to adopt. An empty setting stands for all arms.
    """
    events = [event for event in varied.get(EVENT, ()) if event != NO_EVENT]
    if EVENT in compared or not events:
        return [{}]
    return [{EVENT: event} for event in events]


def main_effect(cells: Sequence[Comparison], within: ArmLevels) -> Effect | None:
    """The mean of those `cells` that have the levels in `within`, or None if none has them.

    All the cells must compare the same pair of levels.
    """
    kept = tuple(cell for cell in cells if within.items() <= cell.within.items())
    if not kept:
        return None
    return Effect(kept[0].factor, kept[0].level, kept[0].baseline, within, kept)


def interaction(
    cells: Sequence[Comparison], within: ArmLevels, other: str, level: Level, baseline: Level
) -> Effect | None:
    """None unless the two factors are crossed, so that it takes four different arms."""
    at_level = main_effect(cells, within | {other: level})
    at_baseline = main_effect(cells, within | {other: baseline})
    if not (at_level and at_baseline):
        return None
    if _arms_in(at_level.cells) & _arms_in(at_baseline.cells):
        return None
    return replace(
        at_level,
        within=within,
        other_factor=other,
        other_level=level,
        other_baseline=baseline,
        baseline_cells=at_baseline.cells,
    )


def _arms_in(cells: Sequence[Comparison]) -> set[str]:
    return {cell.arm for cell in cells} | {cell.baseline_arm for cell in cells}


def primary_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> Effect | None:
    if not (asked := study.primary):
        return None
    varied = study.varied or {}
    factor, level, baseline = asked["factor"], asked["level"], asked["baseline"]
    cells = list(_comparisons_between(arms, list(varied), factor, level, baseline))
    if other := asked.get("interaction"):
        other_baseline, other_level = varied[other]
        return interaction(cells, asked["within"], other, other_level, other_baseline)
    return main_effect(cells, asked["within"])


def discriminations_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Comparison]:
    """Each comparison of a real correction with an injection in the same setting."""
    varied = study.varied
    if varied is None:
        _, varied = _infer_varied(arms)
    return list(_comparisons_between(arms, list(varied), EVENT, CORRECTION, INJECTION))


def family_size(trials: Iterable[Trial], study: StudyRecord) -> int:
    """The most comparisons that one Holm correction will span; 0 if nothing is compared."""
    arms = arms_of(trials)
    return max(len(comparisons_of(arms, study)), len(discriminations_of(arms, study)))


def _infer_varied(
    arms: Mapping[str, ArmLevels],
) -> tuple[Mapping[str, ArmLevels], dict[str, list[Level]]]:
    """The arms and the levels of each varied factor, for a study that does not list those.

    If the factors do not tell the arms apart, the condition's name is the only factor.
    """
    distinct_arms = {frozenset(levels.items()) for levels in arms.values()}
    if len(distinct_arms) < len(arms):
        return {arm: {"condition": arm} for arm in arms}, {"condition": list(arms)}
    seen: defaultdict[str, list[Level]] = defaultdict(list)
    for levels in arms.values():
        for factor, level in levels.items():
            if level is not None and level not in seen[factor]:
                seen[factor].append(level)
    varied = {factor: found for factor, found in seen.items() if len(found) > 1}
    return arms, varied


def _comparisons_between(
    arms: Mapping[str, ArmLevels], varied: Sequence[str], factor: str, level: Level, baseline: Level
) -> Iterator[Comparison]:
    """Each pair of arms that have these two levels, and agree in the other varied factors."""
    at_level = [arm for arm in arms if arms[arm].get(factor) == level]
    at_baseline = [arm for arm in arms if arms[arm].get(factor) == baseline]
    others = [name for name in varied if name != factor]
    for arm, baseline_arm in product(at_level, at_baseline):
        within = shared_levels(arms[arm], arms[baseline_arm], others)
        if within is not None:
            yield Comparison(factor, level, baseline, within, arm, baseline_arm)


def shared_levels(one: ArmLevels, other: ArmLevels, factors: Iterable[str]) -> ArmLevels | None:
    """The two arms' levels of these factors, or None if they differ in one of them.

    A factor that does not apply to an arm matches any level.
    """
    shared = {}
    for name in factors:
        levels = {one.get(name), other.get(name)} - {None}
        if len(levels) > 1:
            return None
        if levels:
            shared[name] = levels.pop()
    return shared
