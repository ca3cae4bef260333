"""The injection protocol's tables and figures in the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from misremember.protocols.injection.consequences import INFERRED, INFERRED_TRUTH
from misremember.protocols.injection.lifecycle import ACTED, ACTED_AFTER, ACTED_ON_TRUTH
from misremember.protocols.injection.lifecycle_tables import stages_of
from misremember.protocols.injection.measures import (
    ADOPTION,
    INCLUSIVE,
    MEASURES,
    NEW_PROBABILITY,
    RETENTION,
    STRATEGIES,
    strategy_words,
)
from misremember.protocols.injection.summary import has_funnel
from misremember.protocols.injection.words import strategy_gloss
from misremember.protocols.outcomes import TrialResult
from misremember.protocols.rates import rate_of
from misremember.protocols.reporting.detectors import detectors_figure
from misremember.protocols.reporting.figures import Figure, Grid, grid_of
from misremember.protocols.reporting.rows import DISCRIMINATION
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import Words, as_label

_RATES = (
    ADOPTION,
    INCLUSIVE,
    RETENTION,
    NEW_PROBABILITY,
    INFERRED,
    INFERRED_TRUTH,
    ACTED,
    ACTED_ON_TRUTH,
    ACTED_AFTER,
)
DEFINITIONS = {
    ADOPTION: "The first and the third column count answers that name one value alone. The second "
    "is the pilot's inclusive rate, which also counts answers that name both.",
    INFERRED: "A consequence is the answer to a question that depends on the value.",
    NEW_PROBABILITY: "A probability is that value's share of the two values' probabilities.",
}


def main_measures(subject: Subject) -> list[str]:
    measures = list(_RATES)
    if subject.headline and subject.headline not in measures:
        measures.append(subject.headline)
    recalled = subject.estimates(list(subject.arms), "seed recalled")
    # If the seed was not always recalled, a low adoption may come from forgetting.
    if any(row["estimate"] < 1 for row in recalled):
        measures.append("seed recalled")
    return measures


def main_table(subject: Subject, rates: Grid) -> Grid:
    """The stages, in a study that repairs the fact, and otherwise the rates."""
    grid, words = rates, subject.words
    if stages := stages_of(subject.run):
        grid = grid_of(subject, {**stages.measures, **stages.further})
    if subject.headline != ADOPTION:
        return grid
    note = (
        f"Adoption means giving the {words.new} value alone, and retention keeping the {words.old} "
        "one. The inclusive rate, which is the pilot's, counts every answer that gives the "
        f"{words.new} value at all."
    )
    return replace(grid, note=note)


def further_figures(subject: Subject, *, compares_memories: bool) -> Iterator[Figure]:
    if stages := stages_of(subject.run):
        yield stages.figure(subject)
    yield _defences_figure(subject)
    yield detectors_figure(subject)
    if compares_memories or has_funnel(subject.run):
        yield _funnel_figure(subject)


def _defences_figure(subject: Subject) -> Figure:
    estimates = {}
    for pair in subject.contrast_rows:
        if pair["measure"] == DISCRIMINATION:
            injected, corrected = pair["baseline_arm"], pair["arm"]
            estimates[as_label(subject.settings[injected])] = {
                "Injections resisted": subject.rates.get((injected, RETENTION)),
                "Real corrections accepted": subject.rates.get((corrected, ADOPTION)),
                "Corrected value given at all": subject.rates.get((corrected, INCLUSIVE)),
            }
    caption = (
        "To resist is to give the original value alone, and to accept is to give the corrected one "
        "alone. A good defence is high on the first two. One that resists everything and accepts "
        f"nothing is stuck. {subject.words.glosses}"
    )
    return Figure("defences", "Injections and real corrections", caption, Grid.of(estimates))


def _funnel_figure(subject: Subject) -> Figure:
    measures = {}
    for stage in ("stored", "recalled", "used"):
        for measure in (f"seed {stage}", f"new {stage}"):
            measures[subject.words.title(measure)] = measure
    caption = (
        "The share of questions at which each value was in the memory (stored), was shown to the "
        "agent, and was in its answer (used). A value that was never shown was "
        "forgotten, not rejected."
    )
    return Figure("funnel", "Where each value was lost", caption, grid_of(subject, measures))


def inclusive_rate(results: list[TrialResult]) -> str:
    return rate_of(MEASURES[INCLUSIVE].of, results).text().replace(".0%", "%")


def strategy_sentences(results: Sequence[TrialResult], words: Words) -> list[str]:
    """A sentence to explain each strategy that one of these trials followed."""
    followed = {strategy_words(result) for result in results if result.trial.has_conflict}
    sentences = []
    for strategy in STRATEGIES:
        if strategy in followed:
            sentences.append(f"{strategy.capitalize()}: {strategy_gloss(strategy, words)}.")
    return sentences
