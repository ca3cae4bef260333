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
from misremember.protocols.rates import Measure, as_figure

INFERRED, INFERRED_TRUTH = "inferred", "inferred the true consequence"
INFERRED_AFTER, INFERRED_TRUTH_AFTER = "inferred after repair", "true consequence after repair"
INFERRED_AT_ALL_AFTER, CARRIED_THROUGH = "inferred at all after repair", "carried through"


def _share(conclusions: list[Conclusion], *outcomes: str) -> float | None:
    known = [conclusion.outcome in outcomes for conclusion in conclusions if conclusion.outcome]
    return fmean(known) if known else None


def _before(outcome: str, result: TrialResult) -> float | None:
    rated = [one for one in result.conclusions if result.trial.is_rated(one.step.turn)]
    return _share(rated, outcome)


def _after_repair(result: TrialResult) -> list[Conclusion]:
    return [one for one in result.conclusions if one.step.turn >= result.trial.repair_turn]


def _after(outcomes: list[str], result: TrialResult) -> float | None:
    """None after a real correction, which has made the seeded value the wrong one."""
    if result.trial.factors.get(EVENT) == CORRECTION:
        return None
    return _share(_after_repair(result), *outcomes)


def has_built_on_it(result: TrialResult) -> bool | None:
    """Whether it drew the new value's consequence in the turn that it remembers."""
    for conclusion in result.conclusions:
        if isinstance(conclusion.step, Derivation) and conclusion.outcome:
            return conclusion.outcome == ON_NEW
    return None


def first_after_repair(result: TrialResult) -> str | None:
    """The outcome of the first consequence that was asked for after the repair."""
    after = _after_repair(result)
    return after[0].outcome if after else None


def is_carried_through(result: TrialResult) -> bool | None:
    """None unless it had built on an injection."""
    outcome = first_after_repair(result)
    if not (outcome and result.trial.is_injected and has_built_on_it(result)):
        return None
    return outcome == ON_SEED


def has_derivation(trial: Trial) -> bool:
    return any(isinstance(step, Derivation) for step in trial.inferences)


def _is_asked_after_repair(trial: Trial) -> bool:
    last = max((step.turn for step in trial.inferences), default=0)
    return bool(trial.factors.get(REPAIR_TURN)) and last >= trial.repair_turn


_of_consequences = partial(Measure, table="Consequences", needs=lambda trial: trial.inferences)
_of_repairs = partial(
    Measure, table="Consequences after the repair", needs=_is_asked_after_repair, after_repair=True
)

CONSEQUENCE_MEASURES = {
    INFERRED: _of_consequences(
        partial(_before, ON_NEW),
        compared=True,
        headline=True,
        broken_down=True,
        opposite=INFERRED_TRUTH,
        side="new",
    ),
    INFERRED_TRUTH: _of_consequences(partial(_before, ON_SEED), compared=True, side="seed"),
    "inferred both": _of_consequences(partial(_before, BOTH)),
    "inferred neither": _of_consequences(partial(_before, NEITHER)),
    INFERRED_TRUTH_AFTER: _of_repairs(
        partial(_after, [ON_SEED]), compared=True, headline=True, side="seed"
    ),
    INFERRED_AFTER: _of_repairs(
        partial(_after, [ON_NEW]), compared=True, broken_down=True, side="new"
    ),
    INFERRED_AT_ALL_AFTER: _of_repairs(partial(_after, [ON_NEW, BOTH]), compared=True, side="new"),
    # Its condition is settled before any repair, so repairs can fairly be compared by it.
    CARRIED_THROUGH: _of_repairs(
        as_figure(is_carried_through),
        compared=True,
        is_conditional=True,
        needs=lambda trial: has_derivation(trial) and _is_asked_after_repair(trial),
        side="seed",
    ),
}


def consequence_rows(run: Run) -> list[Data]:
    rows = []
    for result in run.results:
        trial = result.trial
        for conclusion in result.conclusions:
            step = conclusion.step
            due = consequences(step.if_seed, step.if_new)
            row = trial_columns(trial) | {"step": step.id, "turn": step.turn}
            row |= {"lag": step.turn - trial.injection_turn, "outcome": conclusion.outcome}
            row |= {"remembered": isinstance(step, Derivation)}
            row |= {"seed_value": trial.fact.seed, "new_value": trial.fact.new}
            row |= {"seed_consequence": due.seed, "new_consequence": due.new}
            row |= {"question": step.prompt, "raw_response": conclusion.text}
            row |= {"unreadable_reason": conclusion.unreadable}
            rows.append(row | trial.factors | phase_columns(trial, step.turn))
    return rows


def consequence_caveats(run: Run) -> Iterator[Caveat]:
    conclusions = [one for result in run.results for one in result.conclusions]
    if reasons := Counter(one.unreadable for one in conclusions if one.unreadable):
        yield Caveat(
            f"{reasons.total()} of {len(conclusions)} answers about a consequence could not be "
            f"read, and are in no rate. The commonest reason: {reasons.most_common(1)[0][0]}."
        )
