"""A run with its statistics, which is all that a protocol needs to word its page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

from misremember.core.caveats import Caveat
from misremember.core.digest import Data
from misremember.core.trial import EVENT, Trial
from misremember.protocols.arm_names import arm_names
from misremember.protocols.outcomes import Run
from misremember.protocols.rates import Measure
from misremember.protocols.reporting.rows import twin_of
from misremember.protocols.reporting.words import Words, figure_of, rate_words


@dataclass(frozen=True)
class Detected:
    """How the detectors of drift did in one arm."""

    trial: Trial  # the arm's first
    rows: list[Data]  # as in detection.csv, one for each detector


@dataclass(frozen=True)
class Subject:
    path: Path
    run: Run
    measures: Mapping[str, Measure]
    words: Words
    rates: Mapping[tuple[str, str], Data]  # the rows of estimates.csv, by arm and measure
    contrast_rows: Sequence[Data]
    effect_rows: Sequence[Data]
    detections: Sequence[Detected]  # only if the run was read at every turn and has controls
    failed_controls: set[str]  # the measures that show nothing, since their control failed
    caveats: Sequence[Caveat]  # of the statistics

    @cached_property
    def arms(self) -> dict[str, Trial]:
        """The first trial of each."""
        return {arm: results[0].trial for arm, results in self.run.by_arm().items()}

    @cached_property
    def settings(self) -> dict[str, str]:
        """Each arm in ordinary words, leaving out its event."""
        return arm_names(self.run.trials, without=[EVENT])

    @cached_property
    def headline(self) -> str:
        """The first headline measure that has a figure; empty if none has."""
        measured = {measure for _, measure in self.rates}
        for name, measure in self.measures.items():
            if measure.headline and name in measured:
                return name
        return ""

    @cached_property
    def primary(self) -> Data | None:
        """The comparison that the study named beforehand, if any of its trials could be paired."""
        for row in self.effect_rows:
            if row["primary"] and row["pairs"]:
                return row
        return None

    @cached_property
    def others(self) -> list[str]:
        """The factors that the study varies, besides the event."""
        return [factor for factor in self.run.study.varied or () if factor != EVENT]

    def contrasts(self, measure: str) -> list[Data]:
        return [row for row in self.contrast_rows if row["measure"] == measure and row["pairs"]]

    def twin(self, row: Data) -> Data | None:
        """The same contrast or effect, in the measure that must stand beside this row's."""
        rows = self.effect_rows if "effect" in row else self.contrast_rows
        twin = twin_of(row, rows, self.measures)
        return twin if twin and twin["pairs"] else None

    def twin_mean(self, arms: Sequence[str], measure: str) -> str:
        """The mean of the measure's twin, in words. Empty where it would add nothing."""
        twin = self.measures[measure].twin
        if not twin:
            return ""
        figure = self.mean(arms, twin)
        is_new = figure != self.mean(arms, measure)
        return figure if is_new or self.measures[measure].always_gives_twin else ""

    def estimates(self, arms: Sequence[str], measure: str) -> list[Data]:
        """The rows of those arms that have the measure."""
        return [self.rates[arm, measure] for arm in arms if (arm, measure) in self.rates]

    def mean(self, arms: Sequence[str], measure: str) -> str:
        """In words, such as "62.5%". Empty unless each of the arms has the measure."""
        rows = self.estimates(arms, measure)
        if not rows or len(rows) < len(arms):
            return ""
        if len(rows) == 1:
            return rate_words(rows[0])
        return figure_of(fmean(row["estimate"] for row in rows))
