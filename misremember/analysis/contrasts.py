"""Differences between arms: paired, tested, and corrected as a family."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from misremember.analysis import sentences
from misremember.analysis.intervals import Values, difference_of, holm, smallest_p
from misremember.core.digest import Data
from misremember.core.escape import counted, listed
from misremember.core.trial import REPAIR_FACTORS, SCENARIO, TRIAL, Level
from misremember.judging.rules import RULES
from misremember.protocols.arm_names import Phrases, level_words, phrases_for
from misremember.protocols.comparisons import (
    AGENT_FACTORS,
    Comparison,
    Effect,
    Weights,
    minus,
    terms_of,
)
from misremember.protocols.outcomes import TrialResult
from misremember.protocols.rates import (
    Measure,
    PairKey,
    Rate,
    clustered,
    rate_of,
    units_at,
    widened,
)
from misremember.protocols.reporting.rows import ALPHA

PRIMARY = "primary"  # the name of its family, which has no other member
BESIDE_PRIMARY = "beside the primary"  # the same comparison in the measure's twin, also alone
RANGE_COLUMNS = ["unscored_low", "unscored_high"]  # blank where every answer was scored
# Where there are too few scenarios to test, the others have the result for these scenarios.
FEW_COLUMNS = ["too_few", "trial_low", "trial_high", "trial_p_holm"]
_FIGURES = ("mean", "baseline_mean", "difference", "low", "high", "p", "p_at_worst")


@dataclass(frozen=True)
class Measured:
    """One measure, with its rate in each arm."""

    name: str
    measure: Measure
    approximate: bool
    arms: Mapping[str, list[TrialResult]]  # the finished trials, and the spoiled ones
    rates: dict[str, Rate]
    unit: str  # as the study chose it
    _widened: dict[str, Rate] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        measure: Measure,
        arms: Mapping[str, list[TrialResult]],
        judge: str,
        unit: str,
    ) -> "Measured":
        rates = {}
        for arm, group in arms.items():
            rates[arm] = rate_of(measure.of, (result for result in group if result.finished))
        return cls(name, measure, measure.from_levels and judge == RULES, arms, rates, unit)

    def columns(self) -> Data:
        kind = self.measure.kind.name
        return {"measure": self.name, "kind": kind, "approximate": self.approximate}

    def widened(self, arm: str) -> Rate:
        if arm not in self._widened:
            self._widened[arm] = widened(self.rates[arm], self.measure, self.arms[arm])
        return self._widened[arm]

    def doubts(self, arms: Iterable[str]) -> Counter[str]:
        found: Counter[str] = Counter()
        for arm in arms:
            for result in self.arms[arm]:
                found.update(result.doubts)
        return found

    def is_compared(self, factor: str) -> bool:
        if self.measure.counts_cut_offs:
            return any(any(rate.values.values()) for rate in self.rates.values())
        return self.measure.compared or (
            self.measure.compared_between_agents and factor in AGENT_FACTORS
        )


def spread(keys: Iterable[PairKey], unit: str) -> Data:
    count = len({scenario for scenario, _ in keys})
    return {"scenarios": count, "unit": SCENARIO if clustered(count, unit) else TRIAL}


def family(
    measured: Measured,
    members: Sequence[Comparison | Effect],
    name: str = "",
    noun: str = "comparison",
) -> list[Data]:
    """Contrasts that one Holm correction spans."""
    if not measured.measure.after_repair:
        members = _before_repair(members)
    rows = _corrected(measured, members)
    tests = sum(not math.isnan(row["p"]) for row in rows)
    for row in rows:
        row["family"] = name or f"{measured.name}, {counted(tests, noun)}"
        row |= {"is_primary": name == PRIMARY, "is_alone": bool(name), "tests": tests}
    if any(map(_has_more_trials, rows)):
        by_trial = _corrected(replace(measured, unit=TRIAL), members)
        for row, for_these in zip(rows, by_trial, strict=True):
            if _has_more_trials(row):
                row["by_trial"] = for_these | {"is_alone": row["is_alone"]}
                row |= {f"trial_{key}": for_these[key] for key in ("low", "high", "p_holm")}
    for row in rows:
        row["sentence"] = sentences.sentence(row, measured.measure.kind, tests)
    return rows


def _before_repair(members: Sequence[Comparison | Effect]) -> list[Comparison | Effect]:
    """Arms that differ only in their repair are alike until then, so the first stands for all."""
    kept = []
    firsts: dict[str, Level] = {}
    for member in members:
        compared = {member.factor, getattr(member, "other_factor", "")}
        levels = {name: member.within[name] for name in REPAIR_FACTORS if name in member.within}
        is_first = all(firsts.setdefault(name, level) == level for name, level in levels.items())
        if is_first and compared.isdisjoint(REPAIR_FACTORS):
            kept.append(member)
    return kept


def _has_more_trials(row: Data) -> bool:
    return bool(row["too_few"] and row["unit"] == SCENARIO and row["pairs"] > row["scenarios"])


def _corrected(measured: Measured, members: Sequence[Comparison | Effect]) -> list[Data]:
    rows, phrases = [], phrases_for(group[0].trial for group in measured.arms.values())
    for member in members:
        if found := _contrast(measured, *member.sides):
            rows.append(measured.columns() | _described(member, phrases) | found)
    tests = max(1, sum(not math.isnan(row["p"]) for row in rows))
    corrected = holm([row["p"] for row in rows])
    at_worst = holm([row["p_at_worst"] for row in rows])
    for row, p, worst in zip(rows, corrected, at_worst, strict=True):
        row["p_holm"], row["detected"] = p, p <= ALPHA and worst <= ALPHA
        units = row["scenarios"] if row["unit"] == SCENARIO else row["pairs"]
        row["too_few"] = not p <= ALPHA and smallest_p(units) * tests > ALPHA
    return rows


def _described(member: Comparison | Effect, phrases: Phrases) -> Data:
    within = (f"{name} {sentences.spelt(level)}" for name, level in member.within.items())
    levels = [level_words(name, level, phrases) for name, level in member.within.items()]
    setting = listed(levels) if levels else ""
    row = vars(member) | {"within": ", ".join(within), "setting": setting, "phrases": phrases}
    if isinstance(member, Effect):
        row |= {"effect": member.kind, "averaged_over": ", ".join(member.averaged_over)}
    return row


def _contrast(measured: Measured, side: Weights, baseline: Weights) -> Data | None:
    """None where an arm has no figure, unless something that went wrong is the reason."""
    weights, unit = minus(side, baseline), measured.unit
    if not weights.keys() <= measured.rates.keys():
        return None
    rates = {arm: measured.rates[arm] for arm in weights}
    wide = {arm: measured.widened(arm) for arm in weights}
    if not (any(r.values for r in rates.values()) and all(r.lows for r in wide.values())):
        return None
    values = {arm: rate.values for arm, rate in rates.items()}
    keys = _in_every_arm(values)
    row = {"pairs": len(keys)} | spread(keys, unit)
    row["doubts"] = measured.doubts(side), measured.doubts(baseline)
    row |= dict.fromkeys((*_FIGURES, *RANGE_COLUMNS), math.nan)
    if not keys:
        return row
    one, other = _weighted(side, values, keys, unit), _weighted(baseline, values, keys, unit)
    top, terms = measured.measure.kind.most, terms_of(weights.values())
    found, p = difference_of(one - other, top, terms)
    row |= {"mean": fmean(one), "baseline_mean": fmean(other)}
    row |= {"difference": found.value, "low": found.low, "high": found.high}
    row |= {"p": p, "p_at_worst": p}
    if not all(rate.is_certain for rate in rates.values()):
        row["unscored_low"], row["unscored_high"] = map(fmean, _extremes(weights, rates, unit))
    if not (math.isnan(p) or all(rate.is_certain for rate in wide.values())):
        # The test again, with all that went wrong counted against the difference that was seen.
        least, most = _extremes(weights, wide, unit)
        worst = least if found.value > 0 else most
        holds = found.value * float(worst.mean()) > 0
        row["p_at_worst"] = max(p, difference_of(worst, top, terms)[1] if holds else 1.0)
    return row


_ByArm = Mapping[str, Mapping[PairKey, float]]


def _in_every_arm(values: _ByArm) -> list[PairKey]:
    first, *others = values.values()
    return [key for key in first if all(key in other for other in others)]


def _weighted(weights: Weights, values: _ByArm, keys: Sequence[PairKey], unit: str) -> Values:
    units = np.array([units_at(values[arm], keys, unit) for arm in weights])
    return np.asarray(np.array(list(weights.values())) @ units)


def _extremes(weights: Weights, rates: Mapping[str, Rate], unit: str) -> tuple[Values, Values]:
    """The least and the most that each unit's difference could be."""
    least, most = {}, {}
    for arm, weight in weights.items():
        ends = (rates[arm].lows, rates[arm].highs)
        least[arm], most[arm] = ends if weight > 0 else ends[::-1]
    keys = _in_every_arm(least)
    return _weighted(weights, least, keys, unit), _weighted(weights, most, keys, unit)
