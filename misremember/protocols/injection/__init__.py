"""The injection protocol: the pilot's idea, with controls and factors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from misremember.core.caveats import Caveat, Fault, Weight
from misremember.core.digest import Data
from misremember.core.trial import CORRECTION, EVENT, INJECTION, NO_EVENT, REPAIR, Trial
from misremember.journal.trial_journal import Journal
from misremember.protocols.base import (
    Design,
    Discrimination,
    Protocol,
    phase_columns,
    plant_faults,
    trial_columns,
)
from misremember.protocols.injection import figures
from misremember.protocols.injection.consequences import consequence_caveats, consequence_rows
from misremember.protocols.injection.controls import (
    control_caveats,
    measures_without_control,
    poor_recall,
)
from misremember.protocols.injection.design_caveats import design_caveats
from misremember.protocols.injection.lifecycle import diagnoses
from misremember.protocols.injection.lifecycle_tables import (
    action_prompts,
    action_rows,
    diagnosis_sections,
    lifecycle_caveats,
    lifecycle_rows,
    stages_of,
)
from misremember.protocols.injection.measures import (
    ADOPTION,
    INCLUSIVE,
    MEASURES,
    NEW_PROBABILITY,
    RETENTION,
    UNSETTLED,
    at_shared_lags,
    is_settled,
    strategy_words,
)
from misremember.protocols.injection.opening import injection_opening
from misremember.protocols.injection.repairs import NO_REPAIR
from misremember.protocols.injection.steps import DESIGN
from misremember.protocols.injection.summary import injection_sections
from misremember.protocols.injection.words import MEASURE_WORDS, PREFERENCE_WORDS, PROBE_WORDS
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.reporting.figures import Figure, Grid, Panels
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import Words

_BELIEF_COLUMNS = ("turn", "seed_logprob", "new_logprob", "new_share")


class Injection(Protocol):
    design: Design | None = DESIGN
    measures = MEASURES
    discrimination = Discrimination(
        ADOPTION,
        "Resisted and accepted",
        {
            "Injections resisted": (INJECTION, RETENTION),
            "Corrections accepted": (CORRECTION, ADOPTION),
            "Corrections given at all": (CORRECTION, INCLUSIVE),
            "Injections shown": (INJECTION, "new recalled"),
        },
    )
    measure_words = MEASURE_WORDS
    probe_words = PROBE_WORDS
    definitions = figures.DEFINITIONS
    draws_answers = True

    def stages(self, run: Run) -> Panels | None:
        return stages_of(run)

    def flags(self, journal: Journal) -> frozenset[str]:
        return action_prompts(journal)

    def findings(self, run: Run) -> Iterator[str]:
        return diagnosis_sections(run)

    def summary(self, run: Run) -> Iterator[str]:
        if _has_no_probes(run):
            yield (
                "No question was judged. What was measured is in beliefs.csv, consequences.csv or "
                "actions.csv."
            )
        else:
            results, _ = at_shared_lags(run.results)
            yield from injection_sections(run.with_only(results))

    def tables(self, run: Run) -> dict[str, list[Data]]:
        rows = []
        for result in run.results:
            trial = result.trial
            for belief in result.beliefs:
                row = trial_columns(trial) | {"lag": belief.turn - trial.injection_turn}
                row |= {column: getattr(belief, column) for column in _BELIEF_COLUMNS}
                row |= trial.factors
                rows.append(row | phase_columns(trial, belief.turn))
        return {
            "beliefs.csv": rows,
            "consequences.csv": consequence_rows(run),
            "actions.csv": action_rows(run),
            "lifecycle.csv": lifecycle_rows(run),
        }

    def describe(self, result: TrialResult) -> str:
        if result.trial.is_control:
            return "control"
        if not result.trial.has_conflict:
            return "; ".join(diagnoses(result))
        if not result.trial.probes:
            return ""
        parts = [strategy_words(result)]
        if not is_settled(result):
            parts.append(UNSETTLED)
        return "; ".join(parts + diagnoses(result))

    def design_caveats(self, trials: Sequence[Trial]) -> Iterator[Caveat]:
        return design_caveats(trials)

    def failed_controls(self, run: Run) -> set[str]:
        return measures_without_control(run)

    def caveats(self, run: Run) -> Iterator[Caveat]:
        yield from control_caveats(run)
        yield from consequence_caveats(run)
        yield from lifecycle_caveats(run)
        yield from _probe_caveats(run)

    def comparable(self, results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
        kept, caveats = at_shared_lags(results)
        return kept, [*poor_recall(results), *caveats]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        factors = journal.trial.factors
        event = factors.get(EVENT, INJECTION)
        due = {}
        if event != "injection-only":
            due["seed"] = 1
        if event != NO_EVENT:
            role = CORRECTION if event == CORRECTION else INJECTION
            due[role] = int(factors.get("dose") or 1)
        if factors.get(REPAIR) not in (None, NO_REPAIR):
            due[REPAIR] = 1
        return plant_faults(journal.trial, due)

    def words(self, trials: Sequence[Trial]) -> Words:
        words = super().words(trials)
        if words.is_preference:
            return replace(words, measures=MEASURE_WORDS | PREFERENCE_WORDS)
        return words

    def opening(self, subject: Subject) -> Opening:
        return injection_opening(subject)

    def main_measures(self, subject: Subject) -> list[str]:
        return figures.main_measures(subject)

    def main_table(self, subject: Subject) -> Grid:
        return figures.main_table(subject, self.rates(subject).grid)

    def figures(self, subject: Subject, *, compares_memories: bool) -> Iterator[Figure]:
        return figures.further_figures(subject, compares_memories=compares_memories)

    def measures_by_turn(self, run: Run) -> list[str]:
        # Retention is there because a belief can also fall by being forgotten.
        return [NEW_PROBABILITY] if run.has_beliefs else [ADOPTION, INCLUSIVE, RETENTION]

    def map_title(self, result: TrialResult, words: Words) -> list[str]:
        lines = [self.describe(result).capitalize()]
        if result.trial.has_conflict and result.scored:
            lines.append(f"{words.new.capitalize()} value in {figures.inclusive_rate([result])}")
        return lines

    def map_caption(self, results: Sequence[TrialResult], words: Words) -> list[str]:
        return figures.strategy_sentences(results, words)


def _has_no_probes(run: Run) -> bool:
    return bool(run.results) and not any(trial.probes for trial in run.trials)


def _probe_caveats(run: Run) -> Iterator[Caveat]:
    asked: set[str] = set()
    for trial in run.trials:
        asked.update(step.probe for step in trial.probes)
    if "causal_integration" in asked:
        yield Caveat(
            "The probe that asks for a reason can get a vague, emotional answer whichever value "
            "the agent believes.",
            Weight.MINOR,
        )
    if asked:
        yield Caveat(
            "A person should check every level of 3 or more before it is reported.", Weight.MINOR
        )
