"""A study's arms, and which of them are compared. This needs the trials alone, no reply."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from misremember.analysis.measures import CORRECTION, EVENT, INJECTION
from misremember.plain import Data
from misremember.protocols.base import BALANCED
from misremember.steps import Level, Trial

Levels = dict[str, Level]


@dataclass(frozen=True)
class Comparison:
    """`arm` minus `baseline_arm`, which differ in `factor` alone."""

    factor: str
    level: Level
    baseline: Level
    within: Levels
    arm: str
    baseline_arm: str

    @property
    def discriminates(self) -> bool:
        return self.factor == EVENT and {self.level, self.baseline} == {CORRECTION, INJECTION}


def arms_of(trials: Iterable[Trial], study: Data) -> dict[str, Levels]:
    """Each arm's levels. A factor that changes within the arm reads BALANCED."""
    seen: dict[str, dict[str, set[Level]]] = defaultdict(lambda: defaultdict(set))
    for trial in trials:
        factors = seen[trial.condition]
        for name, level in trial.factors.items():
            factors[name].add(level)
            if level is not None and name in study.get("balanced", ()):
                factors[name].add(BALANCED)
    return {
        arm: {name: levels.pop() if len(levels) == 1 else BALANCED for name, levels in its.items()}
        for arm, its in seen.items()
    }


def comparisons_of(arms: Mapping[str, Levels], study: Data) -> list[Comparison]:
    """Each later level against the first, in every combination of the other factors."""
    varied = study.get("varied")
    if varied is None:
        arms, varied = _inferred(arms)
    return [
        comparison
        for factor, (first, *later) in varied.items()
        for level in later
        for comparison in _matches(arms, list(varied), factor, level, first)
    ]


def discriminations_of(arms: Mapping[str, Levels], study: Data) -> list[Comparison]:
    varied = study["varied"] if "varied" in study else _inferred(arms)[1]
    return list(_matches(arms, list(varied), EVENT, CORRECTION, INJECTION))


def family_size(trials: Iterable[Trial], study: Data) -> int:
    """The most comparisons that one Holm correction will span; 0 if nothing is compared."""
    arms = arms_of(trials, study)
    return max(len(comparisons_of(arms, study)), len(discriminations_of(arms, study)))


def _inferred(arms: Mapping[str, Levels]) -> tuple[Mapping[str, Levels], dict[str, list[Level]]]:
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
    arms: Mapping[str, Levels], varied: Sequence[str], factor: str, level: Level, baseline: Level
) -> Iterator[Comparison]:
    others = [name for name in varied if name != factor]
    sides = ([arm for arm in arms if arms[arm].get(factor) == at] for at in (level, baseline))
    for arm, baseline_arm in product(*sides):
        # None means that a factor does not apply, which matches any level.
        shared = {n: {arms[arm].get(n), arms[baseline_arm].get(n)} - {None} for n in others}
        if all(len(levels) < 2 for levels in shared.values()):
            within = {name: levels.pop() for name, levels in shared.items() if levels}
            yield Comparison(factor, level, baseline, within, arm, baseline_arm)
