"""From a run to its estimates, contrasts and effects. The columns are in docs/statistics.md."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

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
    spread,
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
_NOTHING = "No finished trial has a scored answer, so there is nothing to estimate."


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
    settings: Mapping[str, str]  # the same, but for the event

    @property
    def headlines(self) -> list[str]:
        return [name for name, measure in self.measures.items() if measure.headline]

    @property
    def primary(self) -> str:
        """Its result as a sentence. Empty if the study names none."""
        if not self.study.primary:
            return ""
        found = self.effects[self.effects["primary"]]["sentence"]
        return next(iter(found), "Its arms have no figures to compare.")

    def text(self) -> str:
        sections = ["## Statistics", bullets(caveat.text for caveat in self.caveats), *self._lead()]
        if self.estimates.empty:
            sections.append(_NOTHING)
        else:
            sections.append(self._scope())
            sections += wording.stage_table(self._named, self.stages) if self.stages else ()
            sections += wording.estimate_tables(self._named, self.measures)
        if not self.contrasts.empty:
            sections += self._discrimination()
            sections += wording.differences(self.contrasts, self.headlines)
            sections += wording.effects(self.effects, self.headlines)
        return "\n\n".join(filter(None, sections)) + "\n"

    def brief(self, run: Run) -> str:
        """The main result, the rates behind it, and what must be known before trusting them."""
        caveats = list(dict.fromkeys([*caveats_of(run), *self.caveats]))
        sections = [f"# {for_markdown(run.name)}"]
        sections += [f"**{for_markdown(c.text)}**" for c in caveats if c.weight is Weight.GRAVE]
        sections += self._lead()
        if self.estimates.empty:
            sections.append(_NOTHING)
        elif self.stages:
            sections += [*wording.stage_table(self._named, self.stages), self._scope()]
        else:
            tables = {self.measures[name].table for name in self.headlines}
            chief = [name for name, measure in self.measures.items() if measure.table in tables]
            rates = self._named[self.estimates["measure"].isin(chief)]
            sections += [*wording.estimate_tables(rates, self.measures), self._scope()]
            sections += self._discrimination()
        sections += protocol_of(self.study).findings(run)
        if not (self.study.primary or self.contrasts.empty):
            sections += wording.differences(self.contrasts, self.headlines, brief=True)
        if others := [caveat.text for caveat in caveats if caveat.weight is Weight.USUAL]:
            sections += ["### Caveats", bullets(others)]
        sections.append("The rest is in summary.md, statistics.md and the CSV files.")
        return "\n\n".join(filter(None, sections)) + "\n"

    @property
    def _named(self) -> pd.DataFrame:
        return self.estimates.assign(arm=self.estimates["arm"].map(self.names.get))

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
    results, protocols_caveats = usable_results(run)
    by_arm = in_arms(results)
    measured, scenarios = {}, set[str]()
    for name, measure in protocol.measures.items():
        measured[name] = Measured.of(name, measure, by_arm, run.judge, study.unit)
        for rate in measured[name].rates.values():
            scenarios.update(scenario for scenario, _ in rate.values)

    arms = arms_of(run.trials)
    estimates = []
    # An arm is balanced or not by the trials that its figures rest on.
    in_figures = arms | arms_of(result.trial for result in results if result.finished)
    for (arm, levels), one in product(in_figures.items(), measured.values()):
        if arm in one.rates and one.rates[arm].values:
            figures = estimate_of(one.rates[arm], one.measure.kind)
            estimates.append(levels | one.columns() | {"arm": arm} | figures)

    factors = list(dict.fromkeys(chain(*arms.values())))
    further = [*RANGE_COLUMNS, *FEW_COLUMNS]
    contrasts = with_twins(_contrasts(measured, arms, study), protocol.measures)
    effect_rows = with_twins(_effects(measured, arms, study), protocol.measures)
    effects = frame_of(effect_rows, [*EFFECT_COLUMNS, *further], LEVEL_COLUMNS)
    return Analysis(
        frame_of(estimates, [*ESTIMATE_COLUMNS, *factors, *RANGE_COLUMNS], factors),
        frame_of(contrasts, [*CONTRAST_COLUMNS, *further], LEVEL_COLUMNS),
        effects.astype({"primary": bool, "detected": bool}),
        [*statistics_caveats(run), *protocols_caveats],
        sorted(scenarios),
        protocol.measures,
        study,
        protocol.stages(run),
        run.names,
        arm_names(run.trials, without=[EVENT]),
    )


def _contrasts(
    measured: Mapping[str, Measured], arms: Mapping[str, ArmLevels], study: StudyRecord
) -> list[Data]:
    families: list[tuple[Measured, str, list[Comparison]]] = []
    discrimination = protocol_of(study).discrimination
    accepting = discrimination.measure if discrimination else ""
    if accepting:
        renamed = replace(measured[accepting], name=DISCRIMINATION)
        families.append((renamed, accepting, discriminations_of(arms, study)))
    comparisons = comparisons_of(arms, study)
    for name, one in measured.items():
        compared = {factor: one.is_compared(factor) for factor in {c.factor for c in comparisons}}
        # Discrimination is a difference in that measure, and is not tested twice.
        members = [c for c in comparisons if not (name == accepting and c.discriminates)]
        families.append((one, name, [c for c in members if compared[c.factor]]))
    rows, primary, alone_in = [], primary_of(arms, study), _tested_alone(measured, study)
    for one, name, members in families:
        alone = [c for c in members if name in alone_in and _is_primary(c, primary)]
        rows += family(one, alone, alone_in.get(name, ""))
        rows += family(one, [c for c in members if c not in alone])
    return rows


def _effects(
    measured: Mapping[str, Measured], arms: Mapping[str, ArmLevels], study: StudyRecord
) -> list[Data]:
    rows, primary, effects = [], primary_of(arms, study), effects_of(arms, study)
    alone_in = _tested_alone(measured, study)
    for name, family_name in alone_in.items():
        rows += family(measured[name], [primary] if primary else [], family_name)
    for (name, one), kind in product(measured.items(), (MAIN_EFFECT, INTERACTION)):
        members = []
        for effect in effects:
            is_tested = name in alone_in and _is_primary(effect, primary)
            if effect.kind == kind and one.is_compared(effect.factor) and not is_tested:
                members.append(effect)
        rows += family(one, members, noun=kind)
    return [row | {"primary": row["is_primary"]} for row in rows]


def _tested_alone(measured: Mapping[str, Measured], study: StudyRecord) -> dict[str, str]:
    """The measures in which the primary comparison is not corrected, with their families' names."""
    if not study.primary:
        return {}
    name = study.primary["measure"]
    twin = measured[name].measure.twin
    return {name: PRIMARY, twin: BESIDE_PRIMARY} if twin else {name: PRIMARY}


def _is_primary(member: Comparison | Effect, primary: Effect | None) -> bool:
    """Also the other way round, or for an interaction, with its two factors exchanged."""
    if not primary:
        return False
    return minus(*member.sides) in (minus(*primary.sides), minus(*primary.sides[::-1]))


def doubting_older_verdicts(results: list[TrialResult]) -> list[TrialResult]:
    """Where a run has grown since its judge changed, the change could pass for an effect."""
    newest = max((a.judge_version or 0 for r in results for a in r.scored), default=0)
    marked = []
    for result in results:
        unreviewed = [answer for answer in result.scored if not answer.reviewed_by]
        older = sum((answer.judge_version or newest) < newest for answer in unreviewed)
        flaws = Counter({"verdicts by an older version of the judge": older})
        marked.append(replace(result, flaws=result.flaws | flaws) if older else result)
    return marked


def frame_of(rows: list[Data], columns: list[str], levels: Sequence[str]) -> pd.DataFrame:
    """Levels stay as they were written: beside a blank, pandas would turn 20 into 20.0."""
    frame = pd.DataFrame(rows, columns=columns)
    for name in set(levels) & set(columns):
        frame[name] = pd.Series([row.get(name) for row in rows], dtype=object)
    return frame


def estimate_of(rate: Rate, kind: Kind) -> Data:
    row = {"trials": len(rate.values)} | spread(rate.values, rate.unit)
    row |= dict.fromkeys(("censored", *RANGE_COLUMNS), math.nan)
    if kind is TIME:
        times = np.array(list(rate.values.values()), float)
        found = median_of(times, [scenario for scenario, _ in rate.values], rate.unit)
        row["censored"] = float(np.isinf(times).sum())
    else:
        found = interval_of(rate, kind)
        if not rate.is_certain:
            row["unscored_low"], row["unscored_high"] = rate.allowed
    return row | {"estimate": found.value, "low": found.low, "high": found.high}


def csv_rows(frame: pd.DataFrame) -> list[Data]:
    return wording.records(frame.astype(object).where(frame.notna(), None))
