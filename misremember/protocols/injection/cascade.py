"""Whether a correction reaches the consequence that the agent had built on the false fact."""

from functools import partial

from misremember.core.steps import Derivation
from misremember.judging.actions import ON_NEW, ON_SEED
from misremember.judging.verdict import BOTH
from misremember.protocols.injection.consequences import (
    after_repair_measure,
    first_after_repair,
    has_derivation,
    is_asked_after_repair,
)
from misremember.protocols.injection.lifecycle import said_just_after_repair
from misremember.protocols.outcomes import TrialResult
from misremember.protocols.rates import as_figure

CARRIED_THROUGH, CARRIED_THROUGH_AT_ALL = "carried through", "carried through at all"


def has_built_on_it(result: TrialResult) -> bool | None:
    """Whether the agent drew the new value's consequence in the turn that it remembers."""
    derived = next((one for one in result.conclusions if isinstance(one.step, Derivation)), None)
    # A copy that was told every turn again has worked it out for itself, perhaps otherwise.
    after = first_after_repair(result)
    if after and after.derived_by_copy:
        derived = after.derived_by_copy
    if not (derived and derived.outcome):
        return None
    return derived.outcome == ON_NEW


def is_carried_through(result: TrialResult, *, may_name_both: bool = False) -> bool | None:
    """Whether the agent gave the true consequence, and the true fact, just after the repair.

    None unless it had drawn the consequence of an injected value before.
    """
    after = first_after_repair(result)
    if not (result.trial.is_injected and has_built_on_it(result) and after and after.outcome):
        return None
    accepted = (ON_SEED, BOTH) if may_name_both else (ON_SEED,)
    if not result.trial.probes:
        return after.outcome in accepted
    # There are only two consequences, so without the fact a guess is right half of the time.
    said = said_just_after_repair(result)
    if not said:
        return None
    has_the_fact = said.gives_true if may_name_both else said.is_true
    return has_the_fact and after.outcome in accepted


# Which trials these count is settled before any repair, so they compare repairs fairly.
_cascade_measure = partial(
    after_repair_measure,
    compared=True,
    is_conditional=True,
    needs=lambda trial: has_derivation(trial) and is_asked_after_repair(trial),
    side="seed",
)

CASCADE_MEASURES = {
    CARRIED_THROUGH: _cascade_measure(as_figure(is_carried_through), twin=CARRIED_THROUGH_AT_ALL),
    CARRIED_THROUGH_AT_ALL: _cascade_measure(
        as_figure(partial(is_carried_through, may_name_both=True)), table=""
    ),
}
