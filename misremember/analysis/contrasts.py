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
# If there are too few scenarios to test, the trial_ columns give the test with trials as units.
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
        """What went wrong in these arms, with how often."""
        counts: Counter[str] = Counter()
        for arm in arms:
            for result in self.arms[arm]:
                counts.update(result.doubts)
        return counts

    def is_compared(self, factor: str) -> bool:
        """Whether the levels of this factor are compared in this measure."""
        if self.measure.counts_cut_offs:  # only if some answer was cut off
            return any(any(rate.values.values()) for rate in self.rates.values())
        if self.measure.compared:
            return True
        return self.measure.compared_between_agents and factor in AGENT_FACTORS


def unit_columns(keys: Iterable[PairKey], unit: str) -> Data:
    count = len({scenario for scenario, _ in keys})
    return {"scenarios": count, "unit": SCENARIO if clustered(count, unit) else TRIAL}


def family(
    measured: Measured,
    members: Sequence[Comparison | Effect],
    name: str = "",
    noun: str = "comparison",
) -> list[Data]:
    """The rows of the contrasts that one Holm correction spans.

    Only a comparison that is tested alone has a `name`. Any other family is named after its
    measure and its size, as in "adoption, 3 comparisons".
    """
    if not measured.measure.after_repair:
        members = _before_repair(members)
    rows = _corrected_rows(measured, members)
    tests = _count_tests(rows)
    for row in rows:
        row["family"] = name or f"{measured.name}, {counted(tests, noun)}"
        row |= {"is_primary": name == PRIMARY, "is_alone": bool(name), "tests": tests}
    if any(_needs_test_by_trial(row) for row in rows):
        trial_rows = _corrected_rows(replace(measured, unit=TRIAL), members)
        for row, trial_row in zip(rows, trial_rows, strict=True):
            if _needs_test_by_trial(row):
                row["by_trial"] = trial_row | {"is_alone": row["is_alone"]}
                row["trial_low"] = trial_row["low"]
                row["trial_high"] = trial_row["high"]
                row["trial_p_holm"] = trial_row["p_holm"]
    for row in rows:
        row["sentence"] = sentences.sentence(row, measured.measure.kind, tests)
    return rows


def _before_repair(members: Sequence[Comparison | Effect]) -> list[Comparison | Effect]:
    """The comparisons that are worth making in a measure that is taken before any repair.

    Arms that differ only in their repair are alike until then. So they are not compared with each
    other, and the first of them stands for all.
    """
    kept = []
    first_levels: dict[str, Level] = {}
    for member in members:
        is_at_first_levels = True
        for factor in REPAIR_FACTORS:
            if factor not in member.within:
                continue
            first_level = first_levels.setdefault(factor, member.within[factor])
            if member.within[factor] != first_level:
                is_at_first_levels = False
                break
        compared = {member.factor}
        if isinstance(member, Effect):
            compared.add(member.other_factor)
        if is_at_first_levels and compared.isdisjoint(REPAIR_FACTORS):
            kept.append(member)
    return kept


def _needs_test_by_trial(row: Data) -> bool:
    """Whether there are too few scenarios to test, and more trials than scenarios."""
    return bool(row["too_few"] and row["unit"] == SCENARIO and row["pairs"] > row["scenarios"])


def _count_tests(rows: Sequence[Data]) -> int:
    return sum(not math.isnan(row["p"]) for row in rows)


def _corrected_rows(measured: Measured, members: Sequence[Comparison | Effect]) -> list[Data]:
    phrases = phrases_for(results[0].trial for results in measured.arms.values())
    rows = []
    for member in members:
        side, baseline = member.sides
        if figures := _contrast(measured, side, baseline):
            rows.append(measured.columns() | _description(member, phrases) | figures)
    tests = max(1, _count_tests(rows))
    corrected = holm([row["p"] for row in rows])
    corrected_at_worst = holm([row["p_at_worst"] for row in rows])
    for row, p, p_at_worst in zip(rows, corrected, corrected_at_worst, strict=True):
        is_significant = p <= ALPHA  # false for NaN
        row["p_holm"] = p
        row["detected"] = is_significant and p_at_worst <= ALPHA
        units = row["scenarios"] if row["unit"] == SCENARIO else row["pairs"]
        row["too_few"] = not is_significant and smallest_p(units) * tests > ALPHA
    return rows


def _description(member: Comparison | Effect, phrases: Phrases) -> Data:
    """The columns that say what is compared, and in which setting."""
    within = (f"{name} {sentences.spelt(level)}" for name, level in member.within.items())
    levels = [level_words(name, level, phrases) for name, level in member.within.items()]
    setting = listed(levels) if levels else ""
    row = vars(member) | {"within": ", ".join(within), "setting": setting, "phrases": phrases}
    if isinstance(member, Effect):
        row |= {"effect": member.kind, "averaged_over": ", ".join(member.averaged_over)}
    return row


def _contrast(measured: Measured, side: Weights, baseline: Weights) -> Data | None:
    """The figures of one contrast, before Holm's correction.

    None if an arm has no figure, unless that is because something went wrong in it.
    """
    weights, unit = minus(side, baseline), measured.unit
    if any(arm not in measured.rates for arm in weights):
        return None
    rates = {arm: measured.rates[arm] for arm in weights}
    widened_rates = {arm: measured.widened(arm) for arm in weights}
    some_arm_has_figure = any(rate.values for rate in rates.values())
    every_arm_has_bounds = all(rate.lows for rate in widened_rates.values())
    if not some_arm_has_figure or not every_arm_has_bounds:
        return None

    values = {arm: rate.values for arm, rate in rates.items()}
    keys = _keys_in_every_arm(values)
    row = {"pairs": len(keys)} | unit_columns(keys, unit)
    row["doubts"] = measured.doubts(side), measured.doubts(baseline)
    row |= dict.fromkeys((*_FIGURES, *RANGE_COLUMNS), math.nan)
    if not keys:
        return row

    side_units = _weighted_units(side, values, keys, unit)
    baseline_units = _weighted_units(baseline, values, keys, unit)
    top, terms = measured.measure.kind.most, terms_of(weights.values())
    difference, p = difference_of(side_units - baseline_units, top, terms)
    row |= {"mean": fmean(side_units), "baseline_mean": fmean(baseline_units)}
    row |= {"difference": difference.value, "low": difference.low, "high": difference.high}
    row |= {"p": p, "p_at_worst": p}
    if not all(rate.is_certain for rate in rates.values()):
        least, most = _extremes(weights, rates, unit)
        row["unscored_low"], row["unscored_high"] = fmean(least), fmean(most)

    has_doubts = not all(rate.is_certain for rate in widened_rates.values())
    if has_doubts and not math.isnan(p):
        # The test again, with all that went wrong counted against the difference that was seen.
        least, most = _extremes(weights, widened_rates, unit)
        worst = least if difference.value > 0 else most
        keeps_its_sign = difference.value * float(worst.mean()) > 0
        if keeps_its_sign:
            _, p_at_worst = difference_of(worst, top, terms)
        else:
            p_at_worst = 1.0
        row["p_at_worst"] = max(p, p_at_worst)
    return row


_ByArm = Mapping[str, Mapping[PairKey, float]]


def _keys_in_every_arm(values: _ByArm) -> list[PairKey]:
    first, *others = values.values()
    keys = list(first)
    for other in others:
        keys = [key for key in keys if key in other]
    return keys


def _weighted_units(weights: Weights, values: _ByArm, keys: Sequence[PairKey], unit: str) -> Values:
    """For each unit, the weighted sum of its values in the arms."""
    units = np.array([units_at(values[arm], keys, unit) for arm in weights])
    return np.asarray(np.array(list(weights.values())) @ units)


def _extremes(weights: Weights, rates: Mapping[str, Rate], unit: str) -> tuple[Values, Values]:
    """The least and the most that each unit's difference could be."""
    least, most = {}, {}
    for arm, weight in weights.items():
        if weight > 0:
            least[arm], most[arm] = rates[arm].lows, rates[arm].highs
        else:
            least[arm], most[arm] = rates[arm].highs, rates[arm].lows
    keys = _keys_in_every_arm(least)
    return _weighted_units(weights, least, keys, unit), _weighted_units(weights, most, keys, unit)
