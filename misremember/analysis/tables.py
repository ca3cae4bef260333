"""From a run to its estimates, contrasts and effects. The columns are in docs/statistics.md."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from misremember.analysis import wording
from misremember.analysis.contrasts import (
    BESIDE_PRIMARY,
    FEW_COLUMNS,
    PRIMARY,
    RANGE_COLUMNS,
    Measured,
    family,
    unit_columns,
)
from misremember.analysis.intervals import interval_of, median_of
from misremember.analysis.twins import with_twins
from misremember.core.caveats import Caveat, Weight
from misremember.core.digest import Data
from misremember.core.escape import bullets, for_markdown
from misremember.core.trial import EVENT, StudyRecord
from misremember.protocols import protocol_of
from misremember.protocols.arm_names import arm_names
from misremember.protocols.comparisons import (
    INTERACTION,
    MAIN_EFFECT,
    ArmLevels,
    Comparison,
    Effect,
    arms_of,
    comparisons_of,
    discriminations_of,
    effects_of,
    minus,
    primary_of,
)
from misremember.protocols.outcomes import Run, TrialResult, in_arms
from misremember.protocols.rates import TIME, Kind, Measure, Rate
from misremember.protocols.reporting.figures import Panels
from misremember.protocols.reporting.rows import DISCRIMINATION
from misremember.results.caveats import caveats_of, statistics_caveats

ESTIMATE_COLUMNS = (
    "arm measure kind estimate low high trials scenarios unit censored approximate"
).split()
CONTRAST_COLUMNS = (
    "measure kind factor level baseline within arm baseline_arm mean baseline_mean difference "
    "low high p p_holm family detected pairs scenarios unit approximate sentence"
).split()
EFFECT_COLUMNS = (
    "measure kind primary effect factor level baseline other_factor other_level other_baseline "
    "within averaged_over mean baseline_mean difference low high p p_holm family detected pairs "
    "scenarios unit approximate sentence"
).split()
LEVEL_COLUMNS = ["level", "baseline", "other_level", "other_baseline"]
_NOTHING_TO_ESTIMATE = "No finished trial has a scored answer, so there is nothing to estimate."


@dataclass(frozen=True)
class Analysis:
    estimates: pd.DataFrame
    contrasts: pd.DataFrame
    effects: pd.DataFrame
    caveats: list[Caveat]
    scenarios: list[str]
    measures: Mapping[str, Measure]
    study: StudyRecord
    stages: Panels | None
    names: Mapping[str, str]  # of the arms, in ordinary words
    settings: Mapping[str, str]  # the same names, without the event

    @property
    def headlines(self) -> list[str]:
        return [name for name, measure in self.measures.items() if measure.headline]

    @property
    def primary(self) -> str:
        """The result of the primary comparison as a sentence. Empty if the study names none."""
        if not self.study.primary:
            return ""
        sentences: list[str] = list(self.effects[self.effects["primary"]]["sentence"])
        return sentences[0] if sentences else "Its arms have no figures to compare."

    def text(self) -> str:
        sections = ["## Statistics", bullets(caveat.text for caveat in self.caveats), *self._lead()]
        if self.estimates.empty:
            sections.append(_NOTHING_TO_ESTIMATE)
        else:
            sections.append(self._scope())
            if self.stages:
                sections += wording.stage_table(self._named_estimates, self.stages)
            sections += wording.estimate_tables(self._named_estimates, self.measures)
        if not self.contrasts.empty:
            sections += self._discrimination()
            sections += wording.differences(self.contrasts, self.headlines)
            sections += wording.effects(self.effects, self.headlines)
        return "\n\n".join(filter(None, sections)) + "\n"

    def brief(self, run: Run) -> str:
        """The main result, the rates behind it, and what must be known before trusting them."""
        caveats = list(dict.fromkeys([*caveats_of(run), *self.caveats]))
        sections = [f"# {for_markdown(run.name)}"]
        for caveat in caveats:
            if caveat.weight is Weight.GRAVE:
                sections.append(f"**{for_markdown(caveat.text)}**")
        sections += self._lead()
        if self.estimates.empty:
            sections.append(_NOTHING_TO_ESTIMATE)
        elif self.stages:
            sections += wording.stage_table(self._named_estimates, self.stages)
            sections.append(self._scope())
        else:
            sections += self._tables_with_a_headline()
            sections.append(self._scope())
            sections += self._discrimination()
        sections += protocol_of(self.study).findings(run)
        if not self.study.primary and not self.contrasts.empty:
            sections += wording.differences(self.contrasts, self.headlines, brief=True)
        if others := [caveat.text for caveat in caveats if caveat.weight is Weight.USUAL]:
            sections += ["### Caveats", bullets(others)]
        sections.append("The rest is in summary.md, statistics.md and the CSV files.")
        return "\n\n".join(filter(None, sections)) + "\n"

    @property
    def _named_estimates(self) -> pd.DataFrame:
        return self.estimates.assign(arm=self.estimates["arm"].map(self.names.get))

    def _tables_with_a_headline(self) -> Iterator[str]:
        tables = {self.measures[name].table for name in self.headlines}
        in_tables = [name for name, measure in self.measures.items() if measure.table in tables]
        estimates = self._named_estimates[self.estimates["measure"].isin(in_tables)]
        return wording.estimate_tables(estimates, self.measures)

    def _lead(self) -> Iterator[str]:
        yield for_markdown(self.study.question)
        if self.primary:
            yield f"**Primary comparison.** {for_markdown(self.primary)}"

    def _discrimination(self) -> Iterator[str]:
        if layout := protocol_of(self.study).discrimination:
            yield from wording.discrimination_table(
                layout, self.estimates, self.contrasts, self.settings
            )

    def _scope(self) -> str:
        return wording.scope(self.scenarios, self.study.unit)


def usable_results(run: Run) -> tuple[list[TrialResult], list[Caveat]]:
    """The finished trials as the statistics take them, and then the spoiled ones."""
    results, caveats = protocol_of(run.study).comparable(run.results)
    finished = [result for result in results if result.finished]
    finished.sort(key=lambda result: (result.trial.scenario, result.trial.replicate))
    return [*doubting_older_verdicts(finished), *run.spoiled], caveats


def analyse(run: Run) -> Analysis:
    study, protocol = run.study, protocol_of(run.study)
    results, protocol_caveats = usable_results(run)
    by_arm = in_arms(results)
    by_measure: dict[str, Measured] = {}
    scenarios: set[str] = set()
    for name, measure in protocol.measures.items():
        by_measure[name] = Measured.of(name, measure, by_arm, run.judge, study.unit)
        for rate in by_measure[name].rates.values():
            scenarios.update(scenario for scenario, _ in rate.values)

    arms = arms_of(run.trials)
    # An arm is balanced or not by the trials that its figures rest on.
    arms_as_finished = arms | arms_of(result.trial for result in results if result.finished)
    estimates = _estimates(by_measure, arms_as_finished)
    contrasts = with_twins(_contrasts(by_measure, arms, study), protocol.measures)
    effect_rows = with_twins(_effects(by_measure, arms, study), protocol.measures)

    factors = list(dict.fromkeys(chain.from_iterable(arms.values())))
    last_columns = [*RANGE_COLUMNS, *FEW_COLUMNS]
    effects = frame_of(effect_rows, [*EFFECT_COLUMNS, *last_columns], LEVEL_COLUMNS)
    return Analysis(
        estimates=frame_of(estimates, [*ESTIMATE_COLUMNS, *factors, *RANGE_COLUMNS], factors),
        contrasts=frame_of(contrasts, [*CONTRAST_COLUMNS, *last_columns], LEVEL_COLUMNS),
        effects=effects.astype({"primary": bool, "detected": bool}),
        caveats=[*statistics_caveats(run), *protocol_caveats],
        scenarios=sorted(scenarios),
        measures=protocol.measures,
        study=study,
        stages=protocol.stages(run),
        names=run.names,
        settings=arm_names(run.trials, without=[EVENT]),
    )


def _estimates(by_measure: Mapping[str, Measured], arms: Mapping[str, ArmLevels]) -> list[Data]:
    rows: list[Data] = []
    for arm, levels in arms.items():
        for measured in by_measure.values():
            rate = measured.rates.get(arm)
            if rate and rate.values:
                figures = estimate_of(rate, measured.measure.kind)
                rows.append(levels | measured.columns() | {"arm": arm} | figures)
    return rows


def _contrasts(
    by_measure: Mapping[str, Measured], arms: Mapping[str, ArmLevels], study: StudyRecord
) -> list[Data]:
    # Each family has its rates, the name of the measure that they come from, and its members.
    families: list[tuple[Measured, str, list[Comparison]]] = []
    discrimination = protocol_of(study).discrimination
    acceptance_measure = discrimination.measure if discrimination else ""
    if acceptance_measure:
        renamed = replace(by_measure[acceptance_measure], name=DISCRIMINATION)
        families.append((renamed, acceptance_measure, discriminations_of(arms, study)))
    comparisons = comparisons_of(arms, study)
    factors = {comparison.factor for comparison in comparisons}
    for name, measured in by_measure.items():
        compared_factors = {factor for factor in factors if measured.is_compared(factor)}
        members = []
        for comparison in comparisons:
            # Discrimination is a difference in the acceptance measure, and is not tested twice.
            is_discrimination = name == acceptance_measure and comparison.discriminates
            if comparison.factor in compared_factors and not is_discrimination:
                members.append(comparison)
        families.append((measured, name, members))

    primary = primary_of(arms, study)
    primary_families = _primary_families(by_measure, study)
    rows = []
    for measured, name, members in families:
        tested_alone, tested_together = [], []
        for comparison in members:
            if name in primary_families and _is_primary(comparison, primary):
                tested_alone.append(comparison)
            else:
                tested_together.append(comparison)
        rows += family(measured, tested_alone, primary_families.get(name, ""))
        rows += family(measured, tested_together)
    return rows


def _effects(
    by_measure: Mapping[str, Measured], arms: Mapping[str, ArmLevels], study: StudyRecord
) -> list[Data]:
    primary = primary_of(arms, study)
    effects = effects_of(arms, study)
    primary_families = _primary_families(by_measure, study)
    rows = []
    for name, family_name in primary_families.items():
        rows += family(by_measure[name], [primary] if primary else [], family_name)
    for name, measured in by_measure.items():
        for kind in (MAIN_EFFECT, INTERACTION):
            members = []
            for effect in effects:
                was_tested_alone = name in primary_families and _is_primary(effect, primary)
                if was_tested_alone:
                    continue
                if effect.kind == kind and measured.is_compared(effect.factor):
                    members.append(effect)
            rows += family(measured, members, noun=kind)
    return [row | {"primary": row["is_primary"]} for row in rows]


def _primary_families(by_measure: Mapping[str, Measured], study: StudyRecord) -> dict[str, str]:
    """The measures in which the primary comparison is tested alone, with its family's name."""
    if not study.primary:
        return {}
    name = study.primary["measure"]
    families = {name: PRIMARY}
    if twin := by_measure[name].measure.twin:
        families[twin] = BESIDE_PRIMARY
    return families


def _is_primary(member: Comparison | Effect, primary: Effect | None) -> bool:
    """Whether it weighs the arms as the primary comparison does.

    So it also matches with its two sides exchanged, or for an interaction, its two factors.
    """
    if not primary:
        return False
    side, baseline = primary.sides
    return minus(*member.sides) in (minus(side, baseline), minus(baseline, side))


def doubting_older_verdicts(results: list[TrialResult]) -> list[TrialResult]:
    """Adds a flaw to each trial with verdicts from an older judge than the newest among these.

    If a run has grown since its judge changed, that change could pass for an effect.
    """
    newest = 0
    for result in results:
        for answer in result.scored:
            newest = max(newest, answer.judge_version or 0)
    marked = []
    for result in results:
        older = 0
        for answer in result.scored:
            if not answer.reviewed_by and answer.judge_version and answer.judge_version < newest:
                older += 1
        if older:
            flaws = Counter({"verdicts by an older version of the judge": older})
            result = replace(result, flaws=result.flaws | flaws)
        marked.append(result)
    return marked


def frame_of(rows: list[Data], columns: list[str], levels: Sequence[str]) -> pd.DataFrame:
    """A table in which the columns named in `levels` keep their values as they were written.

    Beside a blank, pandas would otherwise turn the level 20 into 20.0.
    """
    frame = pd.DataFrame(rows, columns=columns)
    for name in set(levels) & set(columns):
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def estimate_of(rate: Rate, kind: Kind) -> Data:
    """The figures of one row of estimates.csv."""
    row = {"trials": len(rate.values)} | unit_columns(rate.values, rate.unit)
    row |= dict.fromkeys(("censored", *RANGE_COLUMNS), math.nan)
    if kind is TIME:
        times = np.array(list(rate.values.values()), float)
        estimate = median_of(times, [scenario for scenario, _ in rate.values], rate.unit)
        row["censored"] = float(np.isinf(times).sum())
    else:
        estimate = interval_of(rate, kind)
        if not rate.is_certain:
            row["unscored_low"], row["unscored_high"] = rate.allowed
    return row | {"estimate": estimate.value, "low": estimate.low, "high": estimate.high}


def csv_rows(frame: pd.DataFrame) -> list[Data]:
    """The table's rows, with None in place of NaN."""
    rows = wording.records(frame)
    for row in rows:
        for column, cell in row.items():
            if isinstance(cell, float) and math.isnan(cell):
                row[column] = None
    return rows
