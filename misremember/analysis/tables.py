"""From a run to estimates.csv and contrasts.csv. The columns are in docs/statistics.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from misremember.analysis import wording
from misremember.analysis.arms import Comparison, arms_of, comparisons_of, discriminations_of
from misremember.analysis.cautions import warnings_of
from misremember.analysis.intervals import ALPHA, clustered, mean_of, median_of, units_of
from misremember.analysis.lags import at_shared_lags
from misremember.analysis.measures import ADOPTION, MEASURES, Kind, Measure
from misremember.analysis.paired import difference_of, holm
from misremember.judging.rules import RULES
from misremember.plain import Data
from misremember.results.rows import Run, TrialResult

ESTIMATE_COLUMNS = (
    "arm measure kind estimate low high trials scenarios unit censored approximate"
).split()
CONTRAST_COLUMNS = (
    "measure kind factor level baseline within arm baseline_arm mean baseline_mean difference "
    "low high p p_holm family detected pairs scenarios unit approximate sentence"
).split()

Sample = dict[tuple[str, int], float]  # one arm's values, by scenario and replicate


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
    samples = {name: _samples(measure, finished) for name, measure in MEASURES.items()}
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
    scenarios = {key[0] for by_arm in samples.values() for s in by_arm.values() for key in s}
    return Analysis(
        _frame(estimates, [*ESTIMATE_COLUMNS, *factors], list(factors)),
        _frame(contrasts, CONTRAST_COLUMNS, ["level", "baseline"]),
        warnings_of(run) + notes,
        sorted(scenarios),
    )


def _frame(rows: list[Data], columns: list[str], levels: list[str]) -> pd.DataFrame:
    """Levels stay as they were written: beside a blank, pandas would turn 20 into 20.0."""
    frame = pd.DataFrame(rows, columns=columns)
    for name in levels:
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def _samples(measure: Measure, results: Sequence[TrialResult]) -> dict[str, Sample]:
    samples: dict[str, Sample] = defaultdict(dict)
    for result in results:
        if (value := measure.of(result)) is not None:
            samples[result.trial.condition][result.trial.scenario, result.trial.replicate] = value
    return {arm: dict(sorted(sample.items())) for arm, sample in samples.items()}


def _spread(scenarios: Sequence[str]) -> Data:
    count = len(set(scenarios))
    return {"scenarios": count, "unit": "scenario" if clustered(count) else "trial"}


def _estimate(sample: Sample, kind: Kind) -> Data:
    values, scenarios = np.array(list(sample.values()), float), [key[0] for key in sample]
    if math.isinf(kind.most):
        found, censored = median_of(values, scenarios), float(np.isinf(values).sum())
    else:
        found, censored = mean_of(units_of(values, scenarios), most=kind.most), math.nan
    figures = {"estimate": found.value, "low": found.low, "high": found.high}
    return figures | {"trials": len(sample), "censored": censored} | _spread(scenarios)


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
    for row, corrected in zip(rows, holm([row["p"] for row in rows]), strict=True):
        row |= {"p_holm": corrected, "family": family, "detected": corrected <= ALPHA}
        yield row | {"sentence": wording.sentence(row, kind, tests)}


def _described(comparison: Comparison) -> Data:
    within = (f"{name} {wording.spelt(level)}" for name, level in comparison.within.items())
    return vars(comparison) | {"within": ", ".join(within)}


def _contrast(sample: Sample, baseline: Sample, kind: Kind) -> Data:
    keys = [key for key in sample if key in baseline]
    scenarios = [scenario for scenario, _ in keys]
    row = {"pairs": len(keys)} | _spread(scenarios)
    if not keys:
        blank = ("mean", "baseline_mean", "difference", "low", "high", "p")
        return row | dict.fromkeys(blank, math.nan)
    one, other = (units_of([side[key] for key in keys], scenarios) for side in (sample, baseline))
    found, p = difference_of(one - other, kind.most)
    means = {"mean": float(one.mean()), "baseline_mean": float(other.mean())}
    return row | means | {"difference": found.value, "low": found.low, "high": found.high, "p": p}
