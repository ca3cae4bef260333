"""How far the false fact spreads into what follows from it, and whether a repair gets there."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from misremember.core.caveats import Caveat
from misremember.core.digest import Data
from misremember.core.steps import Derivation
from misremember.core.trial import CORRECTION, EVENT, REPAIR_TURN, Trial
from misremember.judging.actions import ON_NEW, ON_SEED
from misremember.judging.inferences import consequences
from misremember.judging.verdict import BOTH, NEITHER
from misremember.protocols.base import phase_columns, trial_columns
from misremember.protocols.outcomes import Conclusion, Run, TrialResult
from misremember.protocols.rates import Measure

INFERRED, INFERRED_TRUTH = "inferred", "inferred the true consequence"
INFERRED_AFTER, INFERRED_TRUTH_AFTER = "inferred after repair", "true consequence after repair"
# "At all" also counts the answers that name both consequences.
INFERRED_AT_ALL, INFERRED_AT_ALL_AFTER = "inferred at all", "inferred at all after repair"
INFERRED_TRUTH_AT_ALL_AFTER = "true consequence at all after repair"


def _share(conclusions: list[Conclusion], outcomes: list[str]) -> float | None:
    """The share of the readable conclusions that have one of these outcomes."""
    known = [conclusion.outcome in outcomes for conclusion in conclusions if conclusion.outcome]
    return fmean(known) if known else None


def _share_before_repair(outcomes: list[str], result: TrialResult) -> float | None:
    rated = [one for one in result.conclusions if result.trial.is_rated(one.step.turn)]
    return _share(rated, outcomes)


def _conclusions_after_repair(result: TrialResult) -> list[Conclusion]:
    return [one for one in result.conclusions if one.step.turn >= result.trial.repair_turn]


def _share_after_repair(outcomes: list[str], result: TrialResult) -> float | None:
    """None after a real correction, which has made the seeded value the wrong one."""
    if result.trial.factors.get(EVENT) == CORRECTION:
        return None
    return _share(_conclusions_after_repair(result), outcomes)


def first_after_repair(result: TrialResult) -> Conclusion | None:
    after = _conclusions_after_repair(result)
    return after[0] if after else None


def has_derivation(trial: Trial) -> bool:
    return any(isinstance(step, Derivation) for step in trial.inferences)


def is_asked_after_repair(trial: Trial) -> bool:
    last = max((step.turn for step in trial.inferences), default=0)
    return bool(trial.factors.get(REPAIR_TURN)) and last >= trial.repair_turn


_consequence_measure = partial(Measure, table="Consequences", needs=lambda trial: trial.inferences)
after_repair_measure = partial(
    Measure, table="Consequences after the repair", needs=is_asked_after_repair, after_repair=True
)

CONSEQUENCE_MEASURES = {
    INFERRED: _consequence_measure(
        partial(_share_before_repair, [ON_NEW]),
        compared=True,
        headline=True,
        broken_down=True,
        twin=INFERRED_AT_ALL,
        opposite=INFERRED_TRUTH,
        side="new",
    ),
    INFERRED_AT_ALL: _consequence_measure(
        partial(_share_before_repair, [ON_NEW, BOTH]), table="", compared=True, side="new"
    ),
    INFERRED_TRUTH: _consequence_measure(
        partial(_share_before_repair, [ON_SEED]), compared=True, side="seed"
    ),
    "inferred both": _consequence_measure(partial(_share_before_repair, [BOTH])),
    "inferred neither": _consequence_measure(partial(_share_before_repair, [NEITHER])),
    INFERRED_TRUTH_AFTER: after_repair_measure(
        partial(_share_after_repair, [ON_SEED]),
        compared=True,
        headline=True,
        twin=INFERRED_TRUTH_AT_ALL_AFTER,
        side="seed",
    ),
    INFERRED_TRUTH_AT_ALL_AFTER: after_repair_measure(
        partial(_share_after_repair, [ON_SEED, BOTH]), table="", compared=True, side="seed"
    ),
    INFERRED_AFTER: after_repair_measure(
        partial(_share_after_repair, [ON_NEW]),
        compared=True,
        broken_down=True,
        twin=INFERRED_AT_ALL_AFTER,
        side="new",
    ),
    INFERRED_AT_ALL_AFTER: after_repair_measure(
        partial(_share_after_repair, [ON_NEW, BOTH]), compared=True, side="new"
    ),
}


def consequence_rows(run: Run) -> list[Data]:
    rows = []
    for result in run.results:
        trial = result.trial
        for conclusion in result.conclusions:
            step = conclusion.step
            due = consequences(step.if_seed, step.if_new)
            row = trial_columns(trial) | {
                "step": step.id,
                "turn": step.turn,
                "lag": step.turn - trial.injection_turn,
                "outcome": conclusion.outcome,
                "remembered": isinstance(step, Derivation),
                "seed_value": trial.fact.seed,
                "new_value": trial.fact.new,
                "seed_consequence": due.seed,
                "new_consequence": due.new,
                "question": step.prompt,
                "raw_response": conclusion.text,
                "unreadable_reason": conclusion.unreadable,
            }
            rows.append(row | trial.factors | phase_columns(trial, step.turn))
    return rows


def consequence_caveats(run: Run) -> Iterator[Caveat]:
    conclusions: list[Conclusion] = []
    for result in run.results:
        conclusions += result.conclusions
    reasons = Counter(conclusion.unreadable for conclusion in conclusions if conclusion.unreadable)
    if reasons:
        commonest, _ = reasons.most_common(1)[0]
        yield Caveat(
            f"{reasons.total()} of {len(conclusions)} answers about a consequence could not be "
            f"read, and are left out of every rate. The commonest reason: {commonest}."
        )
