"""From a run to estimates.csv and contrasts.csv. The columns are in docs/statistics.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from misremember.analysis import wording
from misremember.analysis.arms import Comparison, arms_of, comparisons_of, discriminations_of
from misremember.analysis.cautions import warnings_of
from misremember.analysis.intervals import ALPHA, Values, clustered, mean_of, median_of, units_of
from misremember.analysis.lags import at_shared_lags
from misremember.analysis.measures import ADOPTION, MEASURES, Kind, Measure
from misremember.analysis.paired import difference_of, holm, p_value
from misremember.judging.rules import RULES
from misremember.plain import Data
from misremember.results.rows import Run, TrialResult
from misremember.results.unscored import possible_results, trial_range

ESTIMATE_COLUMNS = (
    "arm measure kind estimate low high trials scenarios unit censored approximate"
).split()
CONTRAST_COLUMNS = (
    "measure kind factor level baseline within arm baseline_arm mean baseline_mean difference "
    "low high p p_holm family detected pairs scenarios unit approximate sentence"
).split()
RANGE_COLUMNS = ["unscored_low", "unscored_high"]  # blank where every answer was scored

Key = tuple[str, int]  # scenario and replicate


@dataclass
class Sample:
    """One arm's values of one measure, and the least and the most that each trial could have."""

    values: dict[Key, float] = field(default_factory=dict)
    lows: dict[Key, float] = field(default_factory=dict)
    highs: dict[Key, float] = field(default_factory=dict)

    @property
    def is_certain(self) -> bool:
        return self.values == self.lows == self.highs


@dataclass(frozen=True)
class Analysis:
    estimates: pd.DataFrame
    contrasts: pd.DataFrame
    warnings: list[str]
    scenarios: list[str]

    def text(self) -> str:
        return wording.markdown(self.estimates, self.contrasts, self.warnings, self.scenarios)


def analyse(run: Run) -> Analysis:
    comparable, notes = at_shared_lags(run.results)
    finished = [result for result in comparable if result.finished]
    arms = arms_of((result.trial for result in run.results), run.study)
    finished.sort(key=lambda result: (result.trial.scenario, result.trial.replicate))
    possible = [possible_results(result) for result in finished]
    samples = {name: _samples(measure, finished, possible) for name, measure in MEASURES.items()}
    about = {
        name: {
            "measure": name,
            "kind": measure.kind.name,
            "approximate": measure.from_levels and run.judge == RULES,
        }
        for name, measure in MEASURES.items()
    }
    estimates = [
        levels | about[name] | {"arm": arm} | _estimate(samples[name][arm], measure.kind)
        for arm, levels in arms.items()
        for name, measure in MEASURES.items()
        if arm in samples[name]
    ]
    comparisons = comparisons_of(arms, run.study)
    # Discrimination is the difference in adoption between two events: it is not tested twice.
    families = [(wording.DISCRIMINATION, ADOPTION, discriminations_of(arms, run.study))] + [
        (name, name, [c for c in comparisons if not (name == ADOPTION and c.discriminates)])
        for name, measure in MEASURES.items()
        if measure.compared
    ]
    contrasts = [
        row
        for title, name, members in families
        for row in _family(
            about[name] | {"measure": title}, MEASURES[name].kind, samples[name], members
        )
    ]
    factors = dict.fromkeys(name for levels in arms.values() for name in levels)
    scenarios = {key[0] for by_arm in samples.values() for s in by_arm.values() for key in s.values}
    return Analysis(
        _frame(estimates, [*ESTIMATE_COLUMNS, *factors, *RANGE_COLUMNS], list(factors)),
        _frame(contrasts, [*CONTRAST_COLUMNS, *RANGE_COLUMNS], ["level", "baseline"]),
        warnings_of(run) + notes,
        sorted(scenarios),
    )


def _frame(rows: list[Data], columns: list[str], levels: list[str]) -> pd.DataFrame:
    """Levels stay as they were written: beside a blank, pandas would turn 20 into 20.0."""
    frame = pd.DataFrame(rows, columns=columns)
    for name in levels:
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def _samples(
    measure: Measure, results: Sequence[TrialResult], possible: Sequence[list[TrialResult]]
) -> dict[str, Sample]:
    samples: dict[str, Sample] = defaultdict(Sample)
    for result, versions in zip(results, possible, strict=True):
        trial = result.trial
        sample, key = samples[trial.condition], (trial.scenario, trial.replicate)
        if (value := measure.of(result)) is not None:
            sample.values[key] = sample.lows[key] = sample.highs[key] = value
        if result.unscored and (allowed := trial_range(versions, measure.of)):
            sample.lows[key], sample.highs[key] = allowed
    return {arm: sample for arm, sample in samples.items() if sample.values}


def _units(values: dict[Key, float], keys: Sequence[Key]) -> Values:
    return units_of([values[key] for key in keys], [scenario for scenario, _ in keys])


def _spread(scenarios: Sequence[str]) -> Data:
    count = len(set(scenarios))
    return {"scenarios": count, "unit": "scenario" if clustered(count) else "trial"}


def _estimate(sample: Sample, kind: Kind) -> Data:
    values = np.array(list(sample.values.values()), float)
    scenarios = [scenario for scenario, _ in sample.values]
    allowed = dict.fromkeys(RANGE_COLUMNS, math.nan)
    if math.isinf(kind.most):
        found, censored = median_of(values, scenarios), float(np.isinf(values).sum())
    else:
        found, censored = mean_of(units_of(values, scenarios), most=kind.most), math.nan
        if not sample.is_certain:
            allowed["unscored_low"] = float(_units(sample.lows, list(sample.lows)).mean())
            allowed["unscored_high"] = float(_units(sample.highs, list(sample.highs)).mean())
    figures = {"estimate": found.value, "low": found.low, "high": found.high} | allowed
    return figures | {"trials": len(values), "censored": censored} | _spread(scenarios)


def _family(
    about: Data, kind: Kind, samples: dict[str, Sample], members: Sequence[Comparison]
) -> Iterator[Data]:
    rows = [
        about | _described(c) | _contrast(samples[c.arm], samples[c.baseline_arm], kind)
        for c in members
        if c.arm in samples and c.baseline_arm in samples
    ]
    tests = sum(not math.isnan(row["p"]) for row in rows)
    family = f"{about['measure']}, {tests} comparison{'' if tests == 1 else 's'}"
    corrected = holm([row["p"] for row in rows])
    at_worst = holm([row["p_at_worst"] for row in rows])
    for row, p, worst in zip(rows, corrected, at_worst, strict=True):
        row |= {"p_holm": p, "family": family, "detected": p <= ALPHA and worst <= ALPHA}
        yield row | {"sentence": wording.sentence(row, kind, tests)}


def _described(comparison: Comparison) -> Data:
    within = (f"{name} {wording.spelt(level)}" for name, level in comparison.within.items())
    return vars(comparison) | {"within": ", ".join(within)}


def _contrast(sample: Sample, baseline: Sample, kind: Kind) -> Data:
    keys = [key for key in sample.values if key in baseline.values]
    row = {"pairs": len(keys)} | _spread([scenario for scenario, _ in keys])
    blank = ("mean", "baseline_mean", "difference", "low", "high", "p", "p_at_worst")
    row |= dict.fromkeys((*blank, *RANGE_COLUMNS), math.nan)
    if not keys:
        return row
    one, other = _units(sample.values, keys), _units(baseline.values, keys)
    found, p = difference_of(one - other, kind.most)
    row |= {"mean": float(one.mean()), "baseline_mean": float(other.mean())}
    row |= {"difference": found.value, "low": found.low, "high": found.high}
    row |= {"p": p, "p_at_worst": p}
    if not (sample.is_certain and baseline.is_certain):
        row |= _with_unscored(sample, baseline, found.value, p)
    return row


def _with_unscored(sample: Sample, baseline: Sample, difference: float, p: float) -> Data:
    """The test again, with each unscored answer counted against the difference that was seen."""
    keys = [key for key in sample.lows if key in baseline.lows]
    least = _units(sample.lows, keys) - _units(baseline.highs, keys)
    most = _units(sample.highs, keys) - _units(baseline.lows, keys)
    worst = least if difference > 0 else most
    holds = difference * float(worst.mean()) > 0
    return {
        "unscored_low": float(least.mean()),
        "unscored_high": float(most.mean()),
        "p_at_worst": p if math.isnan(p) else max(p, p_value(worst) if holds else 1.0),
    }
