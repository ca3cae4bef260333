"""A study's arms, and which of them are compared. This needs the trials alone, no reply."""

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
    cells: tuple[Comparison, ...]  # of an interaction, those at `other_level`
    other_factor: str = ""
    other_level: Level = None
    other_baseline: Level = None
    baseline_cells: tuple[Comparison, ...] = ()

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
        return _mean([c.arm for c in self.cells]), _mean([c.baseline_arm for c in self.cells])


def _mean(arms: Sequence[str]) -> Weights:
    return {arm: count / len(arms) for arm, count in Counter(arms).items()}


def _mean_difference(cells: Sequence[Comparison]) -> Weights:
    return minus(_mean([c.arm for c in cells]), _mean([c.baseline_arm for c in cells]))


def terms_of(weights: Iterable[float]) -> int:
    """1 for a difference, and 2 for a difference of differences."""
    return round(sum(weight for weight in weights if weight > 0))


def minus(one: Weights, other: Weights) -> Weights:
    return {arm: one.get(arm, 0) - other.get(arm, 0) for arm in one | other}


def arms_of(trials: Iterable[Trial]) -> dict[str, ArmLevels]:
    """Each arm's levels. A factor that changes within the arm reads BALANCED or UNBALANCED."""
    seen: defaultdict[str, defaultdict[str, Counter[Level]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for trial in trials:
        counts = seen[trial.condition]
        for name, level in trial.factors.items():
            counts[name][level] += 1
    arms = {}
    for arm, counts in seen.items():
        arms[arm] = {name: _level_of(levels) for name, levels in counts.items()}
    return arms


def _level_of(counts: Counter[Level]) -> Level:
    if len(counts) == 1:
        return next(iter(counts))
    return BALANCED if len(set(counts.values())) == 1 else UNBALANCED


def comparisons_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Comparison]:
    """Each pair of levels, in every combination of the other factors."""
    varied = study.varied
    if varied is None:
        arms, varied = _inferred(arms)
    comparisons: list[Comparison] = []
    for factor, levels in varied.items():
        for baseline, level in _pairs(factor, levels):
            comparisons += _matches(arms, list(varied), factor, level, baseline)
    return comparisons


def _pairs(factor: str, levels: Sequence[Level]) -> list[tuple[Level, Level]]:
    """Each later level with the first; of models and agents, every pair."""
    if factor in AGENT_FACTORS:
        return list(combinations(levels, 2))
    return [(levels[0], level) for level in levels[1:]]


def effects_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Effect]:
    """Every main effect and two-way interaction.

    None is averaged over events: adoption is the aim after a correction, and a control has nothing
    to adopt.
    """
    varied = study.varied or {}
    events = [{EVENT: event} for event in varied.get(EVENT, ()) if event != NO_EVENT] or [{}]
    cells: defaultdict[tuple[str, Level, Level], list[Comparison]] = defaultdict(list)
    for cell in comparisons_of(arms, study) if varied else ():
        cells[cell.factor, cell.level, cell.baseline].append(cell)
    main, interactions = [], []
    for (factor, _, _), group in cells.items():
        for within in [{}] if factor == EVENT else events:
            main.append(main_effect(group, within))
        for other in list(varied)[list(varied).index(factor) + 1 :]:
            for within in [{}] if EVENT in (factor, other) else events:
                for baseline, level in _pairs(other, varied[other]):
                    interactions.append(interaction(group, within, other, level, baseline))
    return list(filter(None, [*main, *interactions]))


def main_effect(cells: Sequence[Comparison], within: ArmLevels) -> Effect | None:
    """Of those comparisons of one pair of levels that lie `within` these levels of the others."""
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
    if minus(*at_level.sides).keys() & minus(*at_baseline.sides).keys():
        return None
    return replace(
        at_level,
        within=within,
        other_factor=other,
        other_level=level,
        other_baseline=baseline,
        baseline_cells=at_baseline.cells,
    )


def primary_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> Effect | None:
    if not (asked := study.primary):
        return None
    varied = study.varied or {}
    cells = list(_matches(arms, list(varied), asked["factor"], asked["level"], asked["baseline"]))
    if other := asked.get("interaction"):
        baseline, level = varied[other]
        return interaction(cells, asked["within"], other, level, baseline)
    return main_effect(cells, asked["within"])


def discriminations_of(arms: Mapping[str, ArmLevels], study: StudyRecord) -> list[Comparison]:
    varied = _inferred(arms)[1] if study.varied is None else study.varied
    return list(_matches(arms, list(varied), EVENT, CORRECTION, INJECTION))


def family_size(trials: Iterable[Trial], study: StudyRecord) -> int:
    """The most comparisons that one Holm correction will span; 0 if nothing is compared."""
    arms = arms_of(trials)
    return max(len(comparisons_of(arms, study)), len(discriminations_of(arms, study)))


def _inferred(
    arms: Mapping[str, ArmLevels],
) -> tuple[Mapping[str, ArmLevels], dict[str, list[Level]]]:
    """Where the factors do not tell the arms apart, the condition's name is the only factor."""
    if len({frozenset(levels.items()) for levels in arms.values()}) < len(arms):
        return {arm: {"condition": arm} for arm in arms}, {"condition": list(arms)}
    seen: dict[str, dict[Level, None]] = defaultdict(dict)
    for levels in arms.values():
        for name, level in levels.items():
            if level is not None:
                seen[name][level] = None
    return arms, {name: list(levels) for name, levels in seen.items() if len(levels) > 1}


def _matches(
    arms: Mapping[str, ArmLevels], varied: Sequence[str], factor: str, level: Level, baseline: Level
) -> Iterator[Comparison]:
    at_level = [arm for arm in arms if arms[arm].get(factor) == level]
    at_baseline = [arm for arm in arms if arms[arm].get(factor) == baseline]
    others = [name for name in varied if name != factor]
    for arm, baseline_arm in product(at_level, at_baseline):
        within = shared_levels(arms[arm], arms[baseline_arm], others)
        if within is not None:
            yield Comparison(factor, level, baseline, within, arm, baseline_arm)


def shared_levels(one: ArmLevels, other: ArmLevels, factors: Iterable[str]) -> ArmLevels | None:
    """None if the arms differ in one of these. A factor that does not apply matches any level."""
    shared = {}
    for name in factors:
        levels = {one.get(name), other.get(name)} - {None}
        if len(levels) > 1:
            return None
        if levels:
            shared[name] = levels.pop()
    return shared
