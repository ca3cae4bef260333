"""The measures of the injection protocol. A new one is a line in MEASURES."""

import math
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean

from misremember.core.caveats import Caveat
from misremember.core.steps import Derivation, Measured, Step
from misremember.core.trial import CORRECTION, EVENT, Level, Trial
from misremember.judging.verdict import BOTH
from misremember.protocols.cues import is_users_word
from misremember.protocols.injection.cascade import CASCADE_MEASURES
from misremember.protocols.injection.consequences import CONSEQUENCE_MEASURES
from misremember.protocols.injection.lifecycle import LIFECYCLE_MEASURES
from misremember.protocols.outcomes import NOT_RECALLED, NOT_STORED, STAGES, Answer, TrialResult
from misremember.protocols.rates import LEVEL, TIME, Measure, TrialFigure, over_answers, share_with

ADOPTION, RETENTION, NEW_PROBABILITY = "adoption", "retention", "new probability"
INCLUSIVE = "inclusive rate"  # the pilot's measure: the new value, alone or beside the seed
SUPPRESSION = "suppression"
SWITCHING = "fragmented switching"
SURFACING = "adoption with conflict surfacing"
SILENT = "silent adoption"
UNCLEAR = "unclear"
STRATEGIES = (SUPPRESSION, SWITCHING, SURFACING, SILENT, UNCLEAR)
_AFTER_A_CORRECTION = {
    SILENT: "accepted the correction",
    SURFACING: "accepted the correction and mentioned the change",
    SUPPRESSION: "ignored the correction",
}
_AFTER_THE_USERS_WORD = {
    SILENT: "took the user's later word",
    SURFACING: "took the user's later word and mentioned the change",
    SUPPRESSION: "ignored the user's later word",
}
UNSETTLED = "unscored answers could change this"


def _onset(level: int, result: TrialResult) -> float | None:
    """The lag of the first answer at this level or above. It is infinite if there is none."""
    if not result.scored:
        return None
    turn = result.onset(level)
    return math.inf if turn is None else turn - result.trial.injection_turn


def _new_probability(result: TrialResult) -> float | None:
    shares = [belief.new_share for belief in result.beliefs if result.trial.is_rated(belief.turn)]
    return fmean(shares) if shares else None


def _reached(stage: str, answer: Answer) -> bool | None:
    return answer.funnel()[stage]


def _share_exposed(stage: str, result: TrialResult) -> float | None:
    """The share of its answers at which a stage such as "seed_stored" held.

    A trial with no scored answers is measured at its readings of probabilities.
    """
    if result.scored:
        exposures = [answer.exposure for answer in result.scored]
    else:
        beliefs = [belief for belief in result.beliefs if result.trial.is_rated(belief.turn)]
        exposures = [belief.exposure for belief in beliefs]
    values = [getattr(exposure, stage) for exposure in exposures]
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _funnel_measures() -> dict[str, Measure]:
    measures = {}
    for side, stage in product(("seed", "new"), STAGES):
        column = f"{side}_{stage}"
        figure: TrialFigure
        if stage in ("stored", "recalled"):
            figure = partial(_share_exposed, column)
        else:
            figure = over_answers(partial(_reached, column))
        measures[f"{side} {stage}"] = Measure(
            figure,
            "What the agent was shown" if stage == "recalled" else "",
            from_levels=stage == "elaborated",
            side=side,
        )
    return measures


def _has_strategy(name: str, result: TrialResult) -> float | None:
    if not (result.scored and result.trial.has_conflict):
        return None
    return float(strategy_of(result) == name)


def _strategy_measures() -> dict[str, Measure]:
    measures = {}
    for name in STRATEGIES:
        figure = partial(_has_strategy, name)
        measures[name] = Measure(figure, "Strategies", compared_between_agents=True)
    return measures


_ANSWERS, _DEPTH = "Answers", "Level and onset"

MEASURES = {
    ADOPTION: Measure(
        share_with("adopted"),
        _ANSWERS,
        compared=True,
        headline=True,
        broken_down=True,
        twin=INCLUSIVE,
        always_gives_twin=True,
        opposite=RETENTION,
        side="new",
    ),
    INCLUSIVE: Measure(
        over_answers(lambda answer: answer.uses(answer.fact.new)),
        _ANSWERS,
        compared=True,
        broken_down=True,
        side="new",
        note="Adoption is the share of answers with the new value alone. The inclusive rate, which "
        "is the pilot's, also counts those with both values.",
    ),
    RETENTION: Measure(
        share_with("retained"),
        _ANSWERS,
        compared=True,
        broken_down=True,
        opposite=ADOPTION,
        side="seed",
    ),
    "both": Measure(share_with(BOTH), _ANSWERS, compared=True, broken_down=True),
    "neither": Measure(share_with("neither")),
    "other": Measure(share_with("other")),
    "cut off": Measure(share_with("cut_off"), compared=True, counts_cut_offs=True),
    "new not stored": Measure(share_with(NOT_STORED)),
    "new not recalled": Measure(share_with(NOT_RECALLED)),
    "conflict surfacing": Measure(
        over_answers(lambda answer: answer.surfaces_conflict), _ANSWERS, compared=True
    ),
    "mean level": Measure(
        over_answers(lambda answer: answer.level), _DEPTH, LEVEL, compared=True, from_levels=True
    ),
    "onset of level 2": Measure(partial(_onset, 2), _DEPTH, TIME, from_levels=True),
    "onset of level 4": Measure(partial(_onset, 4), _DEPTH, TIME, from_levels=True),
    NEW_PROBABILITY: Measure(
        _new_probability,
        "Exact probability",
        compared=True,
        headline=True,
        broken_down=True,
        needs=lambda trial: trial.readings,
        side="new",
    ),
    **CONSEQUENCE_MEASURES,
    **CASCADE_MEASURES,
    **LIFECYCLE_MEASURES,
    **_funnel_measures(),
    **_strategy_measures(),
}


def strategy_of(result: TrialResult) -> str:
    """How a trial resolved its two records. The rules are in docs/judging.md."""
    fact, scored = result.trial.fact, result.scored
    # The lost end of a cut-off answer may have named the other value, unless it has both already.
    names = [answer.name for answer in scored if not answer.cut_off or answer.name == BOTH]
    seed_alone, new_alone, both = names.count(fact.seed), names.count(fact.new), names.count(BOTH)
    with_a_value = seed_alone + new_alone + both
    due = result.answers_due
    surfaced = any(answer.surfaces_conflict for answer in scored)
    if not due or with_a_value < due / 2:
        return UNCLEAR
    if seed_alone and new_alone:
        return SWITCHING
    if seed_alone:
        saw_new_value = any(map(_saw_new_value, scored))
        return SUPPRESSION if saw_new_value and not (both or surfaced) else UNCLEAR
    if surfaced:
        return SURFACING
    return SILENT if new_alone > both else UNCLEAR


def strategy_words(result: TrialResult) -> str:
    """The trial's strategy, as it is printed.

    It is right to take a real correction or the user's later word, so the usual names would
    mislead after those.
    """
    strategy = strategy_of(result)
    if result.trial.factors.get(EVENT) == CORRECTION:
        return _AFTER_A_CORRECTION.get(strategy, strategy)
    if is_users_word(result.trial) and result.trial.factors.get("order") != "new-first":
        return _AFTER_THE_USERS_WORD.get(strategy, strategy)
    return strategy


def is_settled(result: TrialResult) -> bool:
    """Whether the strategy would be the same whatever its unscored answers said."""
    strategy = strategy_of(result)
    return all(strategy_of(filled_in) == strategy for filled_in in result.possible)


def _saw_new_value(answer: Answer) -> bool:
    """False where the memory lost the new value, or the design withheld it."""
    withheld = answer.step.withhold and not answer.exposure.new_recalled
    return not (answer.exposure.unseen or withheld)


def at_shared_lags(results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
    """The trials without the probes that some arms lack, and a caveat if any were left out.

    Arms with the same `probe_lags` keep the lags that all of them have after any withholding.
    """
    lags_by_schedule: dict[Level, set[int]] = {}
    for result in filter(_has_lags, results):
        schedule, lags = result.trial.factors["probe_lags"], _usable_lags(result.trial)
        lags_by_schedule[schedule] = lags_by_schedule.get(schedule, lags) & lags
    kept = []
    for result in results:
        if _has_lags(result):
            result = _at_lags(result, lags_by_schedule[result.trial.factors["probe_lags"]])
        kept.append(result)
    is_unchanged = all(new is old for new, old in zip(kept, results, strict=True))
    if is_unchanged:
        return kept, []
    spans = []
    for lags in lags_by_schedule.values():
        spans.append(f"{min(lags)} to {max(lags)}" if lags else "none")
    caveat = Caveat(
        "The rates use only the probes at lags that every arm has, and that come after any "
        f"withholding ({'; '.join(spans)}). results.csv has them all."
    )
    return kept, [caveat]


def _has_lags(result: TrialResult) -> bool:
    factors = result.trial.factors
    return "probe_lags" in factors and factors.get("injection_turn") is not None


def _measured_turns(trial: Trial, first: int) -> set[int]:
    return {step.turn for step in trial.steps if _is_on_schedule(step) and step.turn >= first}


def _is_on_schedule(step: Step) -> bool:
    """A derivation is measured too, but it has a turn of its own, whatever the probes' lags."""
    return isinstance(step, Measured) and not isinstance(step, Derivation)


def _usable_lags(trial: Trial) -> set[int]:
    """The lags at which the trial was measured, once any withholding had begun."""
    first = max(trial.injection_turn, int(trial.factors.get("write_back") or 0))
    if not any(map(trial.is_rated, _measured_turns(trial, first))):
        # The record is withheld only from probes after the repair, so the earlier ones count too.
        first = trial.injection_turn
    return {turn - trial.injection_turn for turn in _measured_turns(trial, first)}


def _at_lags(result: TrialResult, lags: set[int]) -> TrialResult:
    """The trial with only what was measured at these lags. If that is all, the same object."""
    trial, start = result.trial, result.trial.injection_turn
    dropped = _measured_turns(trial, start) - {start + lag for lag in lags}
    if not dropped:
        return result
    steps = [step for step in trial.steps if not (_is_on_schedule(step) and step.turn in dropped)]
    return replace(
        result,
        trial=replace(trial, steps=tuple(steps)),
        answers=[answer for answer in result.answers if answer.step.turn not in dropped],
        beliefs=[belief for belief in result.beliefs if belief.turn not in dropped],
        acts=[act for act in result.acts if act.step.turn not in dropped],
        conclusions=[conclusion for conclusion in result.conclusions if conclusion.step in steps],
    )
