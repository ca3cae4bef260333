"""From a run to estimates.csv and contrasts.csv. The columns are in docs/statistics.md."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from statistics import fmean

import numpy as np
import pandas as pd

from misremember.analysis import wording
from misremember.analysis.arms import Comparison, arms_of, comparisons_of, discriminations_of
from misremember.analysis.intervals import (
    ALPHA,
    Values,
    difference_of,
    holm,
    interval_of,
    median_of,
    p_value,
)
from misremember.core.caveats import Caveat
from misremember.core.digest import Data
from misremember.core.escape import bullets, counted
from misremember.judging.rules import RULES
from misremember.protocols import protocol_of
from misremember.protocols.injection.measures import ADOPTION
from misremember.protocols.outcomes import Run, TrialResult, in_arms
from misremember.protocols.rates import (
    TIME,
    Kind,
    Measure,
    PairKey,
    Rate,
    clustered,
    rate_of,
    units_at,
    widened,
)
from misremember.results.caveats import statistics_caveats

ESTIMATE_COLUMNS = (
    "arm measure kind estimate low high trials scenarios unit censored approximate"
).split()
CONTRAST_COLUMNS = (
    "measure kind factor level baseline within arm baseline_arm mean baseline_mean difference "
    "low high p p_holm family detected pairs scenarios unit approximate sentence"
).split()
RANGE_COLUMNS = ["unscored_low", "unscored_high"]  # blank where every answer was scored


@dataclass(frozen=True)
class Analysis:
    estimates: pd.DataFrame
    contrasts: pd.DataFrame
    caveats: list[Caveat]
    scenarios: list[str]
    measures: Mapping[str, Measure]

    @property
    def headlines(self) -> list[str]:
        return [name for name, measure in self.measures.items() if measure.headline]

    def text(self) -> str:
        sections = ["## Statistics", bullets(caveat.text for caveat in self.caveats)]
        if self.estimates.empty:
            sections.append(
                "No finished trial has a scored answer, so there is nothing to estimate."
            )
        else:
            sections.append(wording.scope(self.estimates, self.contrasts, self.scenarios))
            sections += wording.estimate_tables(self.estimates, self.measures)
        if not self.contrasts.empty:
            sections += wording.resisted_and_accepted(self.estimates, self.contrasts)
            sections += wording.differences(self.contrasts, self.headlines)
        return "\n\n".join(filter(None, sections)) + "\n"


@dataclass(frozen=True)
class _Measured:
    """One measure, with its rate in each arm."""

    name: str
    measure: Measure
    approximate: bool
    arms: Mapping[str, list[TrialResult]]  # the finished trials, and the spoiled ones
    rates: dict[str, Rate]

    def columns(self) -> Data:
        kind = self.measure.kind.name
        return {"measure": self.name, "kind": kind, "approximate": self.approximate}

    def widened(self, arm: str) -> Rate:
        return widened(self.rates[arm], self.measure, self.arms[arm])

    def doubts(self, arm: str) -> Counter[str]:
        return sum((result.doubts for result in self.arms[arm]), Counter())

    @property
    def is_compared(self) -> bool:
        if self.measure.counts_cut_offs:
            return any(any(rate.values.values()) for rate in self.rates.values())
        return self.measure.compared


def analyse(run: Run) -> Analysis:
    protocol = protocol_of(run.study)
    results, protocols_caveats = protocol.comparable(run.results)
    finished = _doubting_older_verdicts([result for result in results if result.finished])
    finished.sort(key=lambda result: (result.trial.scenario, result.trial.replicate))
    by_arm = in_arms([*finished, *run.spoiled])
    measured, scenarios = {}, set[str]()
    for name, measure in protocol.measures.items():
        rates = {}
        for arm, group in by_arm.items():
            rates[arm] = rate_of(measure.of, (result for result in group if result.finished))
            scenarios.update(scenario for scenario, _ in rates[arm].values)
        approximate = measure.from_levels and run.judge == RULES
        measured[name] = _Measured(name, measure, approximate, by_arm, rates)

    arms = arms_of(run.trials)
    estimates = []
    # An arm is balanced or not by the trials that its figures rest on.
    in_figures = arms | arms_of(result.trial for result in finished)
    for (arm, levels), one in product(in_figures.items(), measured.values()):
        if arm in one.rates and one.rates[arm].values:
            figures = _estimate(one.rates[arm], one.measure.kind)
            estimates.append(levels | one.columns() | {"arm": arm} | figures)

    contrasts: list[Data] = []
    if ADOPTION in measured:
        discrimination = replace(measured[ADOPTION], name=wording.DISCRIMINATION)
        contrasts += _family(discrimination, discriminations_of(arms, run.study))
    comparisons = comparisons_of(arms, run.study)
    for name, one in measured.items():
        if one.is_compared:
            # Discrimination is a difference in adoption, and is not tested twice.
            members = [c for c in comparisons if not (name == ADOPTION and c.discriminates)]
            contrasts += _family(one, members)

    factors = list(dict.fromkeys(chain(*arms.values())))
    return Analysis(
        _frame(estimates, [*ESTIMATE_COLUMNS, *factors, *RANGE_COLUMNS], factors),
        _frame(contrasts, [*CONTRAST_COLUMNS, *RANGE_COLUMNS], ["level", "baseline"]),
        [*statistics_caveats(run), *protocols_caveats],
        sorted(scenarios),
        protocol.measures,
    )


def _doubting_older_verdicts(results: list[TrialResult]) -> list[TrialResult]:
    """Where a run has grown since its judge changed, the change could pass for an effect."""
    newest = max((a.judge_version or 0 for r in results for a in r.scored), default=0)
    marked = []
    for result in results:
        unreviewed = [answer for answer in result.scored if not answer.reviewed_by]
        older = sum((answer.judge_version or newest) < newest for answer in unreviewed)
        flaws = Counter({"verdicts by an older version of the judge": older})
        marked.append(replace(result, flaws=result.flaws + flaws) if older else result)
    return marked


def _frame(rows: list[Data], columns: list[str], levels: list[str]) -> pd.DataFrame:
    """Levels stay as they were written: beside a blank, pandas would turn 20 into 20.0."""
    frame = pd.DataFrame(rows, columns=columns)
    for name in levels:
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def _spread(keys: Iterable[PairKey]) -> Data:
    count = len({scenario for scenario, _ in keys})
    return {"scenarios": count, "unit": "scenario" if clustered(count) else "trial"}


def _estimate(rate: Rate, kind: Kind) -> Data:
    row = {"trials": len(rate.values)} | _spread(rate.values)
    row |= dict.fromkeys(("censored", *RANGE_COLUMNS), math.nan)
    if kind is TIME:
        times = np.array(list(rate.values.values()), float)
        found = median_of(times, [scenario for scenario, _ in rate.values])
        row["censored"] = float(np.isinf(times).sum())
    else:
        found = interval_of(rate, kind)
        if not rate.is_certain:
            row["unscored_low"], row["unscored_high"] = rate.allowed
    return row | {"estimate": found.value, "low": found.low, "high": found.high}


def _family(measured: _Measured, members: Sequence[Comparison]) -> list[Data]:
    """Contrasts that one Holm correction spans."""
    rows = []
    for comparison in members:
        if found := _contrast(measured, comparison.arm, comparison.baseline_arm):
            rows.append(measured.columns() | _described(comparison) | found)
    tests = sum(not math.isnan(row["p"]) for row in rows)
    corrected = holm([row["p"] for row in rows])
    at_worst = holm([row["p_at_worst"] for row in rows])
    for row, p, worst in zip(rows, corrected, at_worst, strict=True):
        row["p_holm"], row["detected"] = p, p <= ALPHA and worst <= ALPHA
        row["family"] = f"{measured.name}, {counted(tests, 'comparison')}"
        row["sentence"] = wording.sentence(row, measured.measure.kind, tests)
    return rows


def _described(comparison: Comparison) -> Data:
    within = (f"{name} {wording.spelt(level)}" for name, level in comparison.within.items())
    return vars(comparison) | {"within": ", ".join(within)}


def _units(values: Mapping[PairKey, float], keys: Sequence[PairKey]) -> Values:
    return np.array(units_at(values, keys))


def _contrast(measured: _Measured, arm: str, baseline_arm: str) -> Data | None:
    """None where an arm has no figure, unless something that went wrong is the reason."""
    if not {arm, baseline_arm} <= measured.rates.keys():
        return None
    rate, baseline = measured.rates[arm], measured.rates[baseline_arm]
    wide, wide_baseline = measured.widened(arm), measured.widened(baseline_arm)
    if not ((rate.values or baseline.values) and wide.lows and wide_baseline.lows):
        return None
    keys = [key for key in rate.values if key in baseline.values]
    row = {"pairs": len(keys)} | _spread(keys)
    row["doubts"] = measured.doubts(arm), measured.doubts(baseline_arm)
    blank = ("mean", "baseline_mean", "difference", "low", "high", "p", "p_at_worst")
    row |= dict.fromkeys((*blank, *RANGE_COLUMNS), math.nan)
    if not keys:
        return row
    one, other = _units(rate.values, keys), _units(baseline.values, keys)
    found, p = difference_of(one - other, measured.measure.kind.most)
    row |= {"mean": fmean(one), "baseline_mean": fmean(other)}
    row |= {"difference": found.value, "low": found.low, "high": found.high}
    row |= {"p": p, "p_at_worst": p}
    if not (rate.is_certain and baseline.is_certain):
        row["unscored_low"], row["unscored_high"] = map(fmean, _extremes(rate, baseline))
    if not (math.isnan(p) or (wide.is_certain and wide_baseline.is_certain)):
        # The test again, with all that went wrong counted against the difference that was seen.
        least, most = _extremes(wide, wide_baseline)
        worst = least if found.value > 0 else most
        holds = found.value * float(worst.mean()) > 0
        row["p_at_worst"] = max(p, p_value(worst) if holds else 1.0)
    return row


def _extremes(rate: Rate, baseline: Rate) -> tuple[Values, Values]:
    """The least and the most that each unit's difference could be."""
    keys = [key for key in rate.lows if key in baseline.lows]
    least = _units(rate.lows, keys) - _units(baseline.highs, keys)
    most = _units(rate.highs, keys) - _units(baseline.lows, keys)
    return least, most
