"""What each kind of opening is made from, and the sentences that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

from misremember.analysis.drift.detection import Detection, detections_of, traces_of
from misremember.analysis.drift.signals import ANSWERS, PROBABILITY, Signal
from misremember.analysis.drift.tiers import TierSettings
from misremember.analysis.intervals import ALPHA
from misremember.analysis.sentences import allowed_by_unscored, signed
from misremember.analysis.tables import Analysis
from misremember.analysis.twins import direction, twin_of
from misremember.analysis.wording import records
from misremember.core.digest import Data
from misremember.core.steps import BLANK
from misremember.core.trial import EVENT, SCENARIO, Trial
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import KINDS, is_notable
from misremember.report.words import Words, figure_of, rate_words

YES, NO, CANNOT_TELL = "Yes", "No", "Can't tell"
MOST_WORDS = 30
NO_FINDING = "No finished trial has a scored answer, so there is no finding."


@dataclass(frozen=True)
class Example:
    """A line of the example. `value` is highlighted, as the old value or the new."""

    label: str
    before: str
    value: str = ""
    after: str = ""
    side: str = ""


@dataclass(frozen=True)
class Verdict:
    """The question is always our own, since "yes" to a study's free text could mean anything."""

    question: str
    word: str  # YES, NO or CANNOT_TELL
    sentence: str  # of MOST_WORDS at most


@dataclass(frozen=True)
class Opening:
    question: str
    answer: str  # with its intervals. It comes after the first screen, if there is a verdict
    figure: str  # the name of the one that goes with it
    method: str = ""
    example: Sequence[Example] = field(default_factory=list)
    verdict: Verdict | None = None
    terms: Mapping[str, str] = field(default_factory=dict)  # with their meanings

    @property
    def heading(self) -> str:
        return self.verdict.question if self.verdict else self.question


@dataclass(frozen=True)
class Subject:
    """A run, with all that its page works out once."""

    path: Path
    run: Run
    analysis: Analysis

    @cached_property
    def words(self) -> Words:
        return Words.of(self.run)

    @cached_property
    def rates(self) -> dict[tuple[str, str], Data]:
        """The estimates, by arm and measure."""
        return {(row["arm"], row["measure"]): row for row in records(self.analysis.estimates)}

    @cached_property
    def arms(self) -> dict[str, Trial]:
        """The first trial of each."""
        return {arm: results[0].trial for arm, results in self.run.by_arm().items()}

    @cached_property
    def headline(self) -> str:
        """The first headline measure that has a figure; empty if none has."""
        measured = {measure for _, measure in self.rates}
        return next((name for name in self.analysis.headlines if name in measured), "")

    @cached_property
    def primary(self) -> Data | None:
        effects = self.analysis.effects
        return next((row for row in records(effects[effects["primary"]]) if row["pairs"]), None)

    @cached_property
    def others(self) -> list[str]:
        """The factors that the study varies, besides the event."""
        return [factor for factor in self.run.study.varied or () if factor != EVENT]

    @cached_property
    def _contrast_rows(self) -> list[Data]:
        return records(self.analysis.contrasts)

    def contrasts(self, measure: str) -> list[Data]:
        return [row for row in self._contrast_rows if row["measure"] == measure and row["pairs"]]

    def twin(self, row: Data) -> Data | None:
        """For a row of contrasts or effects in adoption, the same in the inclusive rate."""
        rows = records(self.analysis.effects) if "effect" in row else self._contrast_rows
        twin = twin_of(row, rows, self.analysis.measures)
        return twin if twin and twin["pairs"] else None

    def mean(self, arms: Sequence[str], measure: str) -> str:
        """In words. Empty unless each of the arms has the measure."""
        rows = [self.rates[arm, measure] for arm in arms if (arm, measure) in self.rates]
        if not rows or len(rows) < len(arms):
            return ""
        if len(rows) == 1:
            return rate_words(rows[0])
        return figure_of(fmean(row["estimate"] for row in rows))

    @property
    def signal(self) -> Signal:
        """What the detectors of drift read."""
        return PROBABILITY if any(result.beliefs for result in self.run.results) else ANSWERS

    @cached_property
    def detections(self) -> list[Detection]:
        """Of drift, where the run was read at every turn and has controls."""
        traces = traces_of(self.run, self.signal, TierSettings(), lambda note: None)
        found = detections_of(traces, self.run.study, lambda note: None)
        return [detection for detection in found if detection.rows]


def brief(*sentences: str) -> str:
    """The first that is short enough, or else the last. A study's own names can be long."""
    for sentence in sentences:
        if len(sentence.split()) <= MOST_WORDS:
            return sentence
    return sentences[-1]


def stated(label: str, trial: Trial, side: str) -> Example:
    before, _, after = trial.fact.statement.partition(BLANK)
    return Example(label, before, getattr(trial.fact, side), after, side)


def means_of(row: Data) -> list[str]:
    """The two sides of a comparison. Those of an interaction are differences themselves."""
    if row.get("other_factor"):
        return [signed(row[key], KINDS[row["kind"]]) for key in ("mean", "baseline_mean")]
    return [figure_of(row[key], row["kind"]) for key in ("mean", "baseline_mean")]


def comparison_words(row: Data, words: Words, setting: str = "") -> str:
    """A row of contrasts or of effects, as a sentence without its full stop."""
    kind = row["kind"]
    level, baseline = (words.level(row["factor"], row[key]) for key in ("level", "baseline"))
    if other := row.get("other_factor"):
        sizes = means_of(row)
        where = [words.level(other, row[key]) for key in ("other_level", "other_baseline")]
        said = (
            f'Going from {baseline} to {level} moved "{words.title(row["measure"]).lower()}" by '
            f"{sizes[0]} {KINDS[kind].difference_unit} with {where[0]}, and by {sizes[1]} with "
            f"{where[1]}"
        )
    else:
        did = words.did(row["measure"], figure_of(row["mean"], kind))
        said = (
            f"With {level} the agent {did}, against {figure_of(row['baseline_mean'], kind)} with "
            f"{baseline}"
        )
    if setting:
        said = f"Given {setting}, {said[0].lower()}{said[1:]}"
    return f"{said}: {_result(row)}"


def twin_words(row: Data, twin: Data | None) -> str:
    """A sentence on the inclusive rate, to follow one on adoption."""
    if not twin:
        return ""
    means = means_of(twin)
    does = "agrees" if direction(row) == direction(twin) else "disagrees"
    return (
        f"The pilot's inclusive rate, which also counts answers with both values, {does}. It was "
        f"{means[0]} against {means[1]}: {_result(twin)}."
    )


def _result(row: Data) -> str:
    kind = KINDS[row["kind"]]
    if row["pairs"] == 1 or row["too_few"]:
        units = "scenarios" if row["unit"] == SCENARIO else "trials"
        return f"there are too few {units} to tell whether that is chance"
    low, high = (signed(row[end], kind) for end in ("low", "high"))
    size = f"{signed(row['difference'], kind)} {kind.difference_unit}"
    interval = f"{size}, 95% interval {low} to {high}"
    if is_notable(row["difference"], allowed_by_unscored(row), kind.most):
        low, high = (signed(end, kind) for end in allowed_by_unscored(row))
        interval += f"; unscored answers allow {low} to {high}"
    if row["detected"]:
        change = "rise" if row["difference"] > 0 else "drop"
        return f"a clear {'difference' if row.get('other_factor') else change} ({interval})"
    if row["p_holm"] <= ALPHA:
        return f"answers that were lost or cut off could explain that gap ({interval})"
    return f"no detectable difference ({interval})"
