"""A study's arms, and which of them are compared. This needs the trials alone, no reply."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from misremember.core.trial import CORRECTION, EVENT, INJECTION, Level, StudyRecord, Trial
from misremember.protocols.base import BALANCED

ArmLevels = dict[str, Level]
UNBALANCED = "unbalanced"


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
    """Each later level against the first, in every combination of the other factors."""
    varied = study.varied
    if varied is None:
        arms, varied = _inferred(arms)
    comparisons: list[Comparison] = []
    for factor, (first, *later) in varied.items():
        for level in later:
            comparisons += _matches(arms, list(varied), factor, level, first)
    return comparisons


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
