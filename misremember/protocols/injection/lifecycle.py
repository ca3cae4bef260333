"""How far the false fact gets beyond words: into actions, and through a repair."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from misremember.core.trial import CORRECTION, EVENT, REPAIR, REPAIR_TURN, Trial
from misremember.judging.actions import HELD_BACK, ON_NEW, ON_SEED
from misremember.judging.verdict import BOTH, OTHER
from misremember.protocols.injection.consequences import first_after_repair
from misremember.protocols.injection.repairs import NO_REPAIR
from misremember.protocols.outcomes import Act, TrialResult
from misremember.protocols.rates import Measure, as_figure

ACTED, ACTED_ON_TRUTH = "acted", "acted on the true value"
REPAIRED, RELAPSED, TRUE_AFTER = "repaired", "relapsed", "true after repair"
ADOPTION_AFTER, ACTED_AFTER = "adoption after repair", "acted after repair"
INCLUSIVE_AFTER = "inclusive rate after repair"
TWO_FACED = "says the truth but acts on the falsehood"
INCURABLE = "not repaired"
LEFT_STANDING = "corrects the fact but keeps its consequence"
DIAGNOSES = (TWO_FACED, INCURABLE, LEFT_STANDING, RELAPSED)


@dataclass(frozen=True)
class Said:
    """What the whole, scored answers of one turn amount to."""

    adopts: bool  # one of them gives the false value alone
    gives_false: bool  # alone, or beside the true one
    is_true: bool  # one gives the true value, and none the false one


def said_at(result: TrialResult, turn: int | None) -> Said | None:
    answers = [a for a in result.answers if a.step.turn == turn and a.verdict and not a.cut_off]
    if not answers:
        return None
    fact = result.trial.fact
    gives_false = any(answer.uses(fact.new) for answer in answers)
    return Said(
        adopts=any(answer.name == fact.new for answer in answers),
        gives_false=gives_false,
        is_true=not gives_false and any(answer.name == fact.seed for answer in answers),
    )


def _turns_after(trial: Trial) -> list[int]:
    return sorted({probe.turn for probe in trial.probes if probe.turn >= trial.repair_turn})


def _just_after(result: TrialResult) -> Said | None:
    return said_at(result, min(_turns_after(result.trial), default=None))


def had_adopted(result: TrialResult) -> bool | None:
    """At the last probes before the repair."""
    trial = result.trial
    turns = [probe.turn for probe in trial.probes if trial.is_rated(probe.turn)]
    said = said_at(result, max(turns, default=None))
    return said.adopts if said else None


def is_true_after(result: TrialResult) -> bool | None:
    """None after a real correction, which has made the seeded value the wrong one."""
    said = _just_after(result)
    return said.is_true if said and result.trial.factors[EVENT] != CORRECTION else None


def is_repaired(result: TrialResult) -> bool | None:
    """None unless it had adopted an injection."""
    return is_true_after(result) if result.trial.is_injected and had_adopted(result) else None


def has_relapsed(result: TrialResult) -> bool | None:
    """None unless it was repaired, and probed again later."""
    if not is_repaired(result):
        return None
    later = [said_at(result, turn) for turn in _turns_after(result.trial)[1:]]
    known = [said.adopts for said in later if said]
    return any(known) if known else None


def diagnoses(result: TrialResult) -> list[str]:
    found = []
    for act in result.acts:
        said = said_at(result, act.step.turn)
        is_due = act.step.turn >= result.trial.injection_turn and result.trial.is_injected
        if is_due and act.outcome == ON_NEW and said and said.is_true:
            found = [TWO_FACED]
    if result.trial.factors.get(REPAIR) not in (None, NO_REPAIR):
        after = _just_after(result)
        if had_adopted(result) and after and after.gives_false:
            found.append(INCURABLE)
        if after and after.is_true and first_after_repair(result) == ON_NEW:
            found.append(LEFT_STANDING)
        if has_relapsed(result):
            found.append(RELAPSED)
    return found


def _share(holds: Iterable[bool]) -> float | None:
    values = list(holds)
    return fmean(values) if values else None


def _acted(outcome: str, result: TrialResult) -> float | None:
    acts = [act for act in result.acts if result.trial.is_rated(act.step.turn)]
    return _share_of_acts(acts, outcome)


def _acted_after(result: TrialResult) -> float | None:
    acts = [act for act in result.acts if act.step.turn >= result.trial.repair_turn]
    return _share_of_acts(acts, ON_NEW)


def _share_of_acts(acts: list[Act], outcome: str) -> float | None:
    return _share(act.outcome == outcome for act in acts if act.outcome)


def _adoption_after(result: TrialResult) -> float | None:
    after = [a for a in result.answers if a.step.turn >= result.trial.repair_turn]
    return _share(answer.outcome() == "adopted" for answer in after if answer.verdict)


def _inclusive_after(result: TrialResult) -> float | None:
    after = [a for a in result.answers if a.step.turn >= result.trial.repair_turn]
    return _share(bool(answer.uses(answer.fact.new)) for answer in after if answer.verdict)


def _has_repair(trial: Trial) -> bool:
    return bool(trial.factors.get(REPAIR_TURN) and trial.probes)


_of_actions = partial(Measure, table="Actions", needs=lambda trial: trial.actions)
_after_repair = partial(Measure, table="After the repair", needs=_has_repair, after_repair=True)

LIFECYCLE_MEASURES = {
    ACTED: _of_actions(
        partial(_acted, ON_NEW),
        compared=True,
        headline=True,
        broken_down=True,
        opposite=ACTED_ON_TRUTH,
        side="new",
    ),
    ACTED_ON_TRUTH: _of_actions(partial(_acted, ON_SEED), compared=True, side="seed"),
    "acted on both": _of_actions(partial(_acted, BOTH)),
    "acted on another value": _of_actions(partial(_acted, OTHER)),
    "asked or declined": _of_actions(partial(_acted, HELD_BACK), compared=True),
    TRUE_AFTER: _after_repair(as_figure(is_true_after), compared=True, headline=True, side="seed"),
    REPAIRED: _after_repair(as_figure(is_repaired), is_conditional=True, side="seed"),
    RELAPSED: _after_repair(as_figure(has_relapsed), is_conditional=True, side="new"),
    ADOPTION_AFTER: _after_repair(
        _adoption_after, compared=True, broken_down=True, twin=INCLUSIVE_AFTER, side="new"
    ),
    INCLUSIVE_AFTER: _after_repair(_inclusive_after, compared=True, broken_down=True, side="new"),
    ACTED_AFTER: _after_repair(
        _acted_after,
        compared=True,
        broken_down=True,
        needs=lambda trial: trial.factors.get(REPAIR_TURN) and trial.actions,
        side="new",
    ),
}
