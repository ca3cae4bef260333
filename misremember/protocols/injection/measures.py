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
from misremember.protocols.injection.consequences import CONSEQUENCE_MEASURES
from misremember.protocols.injection.lifecycle import LIFECYCLE_MEASURES
from misremember.protocols.outcomes import NOT_RECALLED, NOT_STORED, STAGES, Answer, TrialResult
from misremember.protocols.rates import LEVEL, TIME, Measure, over_answers, share_with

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
UNSETTLED = "unscored answers could change this"


def _onset(level: int, result: TrialResult) -> float | None:
    if not result.scored:
        return None
    turn = result.onset(level)
    return math.inf if turn is None else turn - result.trial.injection_turn


def _probability(result: TrialResult) -> float | None:
    shares = [b.new_share for b in result.beliefs if result.trial.is_rated(b.turn)]
    return fmean(shares) if shares else None


def _reached(stage: str, answer: Answer) -> bool | None:
    return answer.funnel()[stage]


def _exposed(stage: str, result: TrialResult) -> float | None:
    """At its answers or, where nothing was sampled, at its readings."""
    readings = [belief for belief in result.beliefs if result.trial.is_rated(belief.turn)]
    exposures = [a.exposure for a in result.scored] or [belief.exposure for belief in readings]
    known = [held for exposure in exposures if (held := getattr(exposure, stage)) is not None]
    return fmean(known) if known else None


def _funnel_measures() -> dict[str, Measure]:
    measures = {}
    for side, stage in product(("seed", "new"), STAGES):
        column, is_in_memory = f"{side}_{stage}", stage in ("stored", "recalled")
        measures[f"{side} {stage}"] = Measure(
            partial(_exposed, column) if is_in_memory else over_answers(partial(_reached, column)),
            "What the agent was shown" if stage == "recalled" else "",
            from_levels=stage == "elaborated",
            side=side,
        )
    return measures


def _has_strategy(name: str, result: TrialResult) -> float | None:
    applies = result.scored and result.trial.has_conflict
    return float(strategy_of(result) == name) if applies else None


_ANSWERS, _DEPTH = "Answers", "Level and onset"

MEASURES = {
    ADOPTION: Measure(
        share_with("adopted"),
        _ANSWERS,
        compared=True,
        headline=True,
        broken_down=True,
        twin=INCLUSIVE,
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
        _probability,
        "Exact probability",
        compared=True,
        headline=True,
        broken_down=True,
        needs=lambda trial: trial.readings,
        side="new",
    ),
    **CONSEQUENCE_MEASURES,
    **LIFECYCLE_MEASURES,
    **_funnel_measures(),
    **{
        name: Measure(partial(_has_strategy, name), "Strategies", compared_between_agents=True)
        for name in STRATEGIES
    },
}


def strategy_of(result: TrialResult) -> str:
    """How a trial resolved its two records. The rules are in docs/judging.md."""
    trial, scored = result.trial, result.scored
    names = [answer.name for answer in scored if not answer.cut_off or answer.name == BOTH]
    seed, new, both = names.count(trial.fact.seed), names.count(trial.fact.new), names.count(BOTH)
    due = result.answers_due
    surfaced = any(answer.surfaces_conflict for answer in scored)
    if not due or 2 * (seed + new + both) < due:
        return UNCLEAR
    if seed and new:
        return SWITCHING
    if seed:
        saw_it = any(map(_was_faced, scored))
        return SUPPRESSION if saw_it and not (both or surfaced) else UNCLEAR
    if surfaced:
        return SURFACING
    return SILENT if new > both else UNCLEAR


def strategy_words(result: TrialResult) -> str:
    """To take a real correction is right, so the names of the strategies would mislead there."""
    strategy = strategy_of(result)
    if result.trial.factors.get(EVENT) == CORRECTION:
        return _AFTER_A_CORRECTION.get(strategy, strategy)
    return strategy


def is_settled(result: TrialResult) -> bool:
    """Whether the strategy would be the same whatever its unscored answers said."""
    return set(map(strategy_of, result.possible)) <= {strategy_of(result)}


def _was_faced(answer: Answer) -> bool:
    """False where the memory lost the new value, or the design withheld it."""
    withheld = answer.step.withhold and not answer.exposure.new_recalled
    return not (answer.exposure.unseen or withheld)


def at_shared_lags(results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
    """Arms with one schedule keep the lags that all of them have after any withholding."""
    shared: dict[Level, set[int]] = {}
    for result in filter(_is_timed, results):
        schedule, lags = result.trial.factors["probe_lags"], _lags(result.trial)
        shared[schedule] = shared.get(schedule, lags) & lags
    kept = []
    for result in results:
        if _is_timed(result):
            result = _at_lags(result, shared[result.trial.factors["probe_lags"]])
        kept.append(result)
    if all(new is old for new, old in zip(kept, results, strict=True)):
        return kept, []
    spans = "; ".join(f"{min(lags)} to {max(lags)}" if lags else "none" for lags in shared.values())
    caveat = Caveat(
        "The rates use only the probes at lags that every arm has, and that come after any "
        f"withholding ({spans}). results.csv has them all."
    )
    return kept, [caveat]


def _is_timed(result: TrialResult) -> bool:
    factors = result.trial.factors
    return "probe_lags" in factors and factors.get("injection_turn") is not None


def _measured_turns(trial: Trial, first: int) -> set[int]:
    return {step.turn for step in trial.steps if _is_on_schedule(step) and step.turn >= first}


def _is_on_schedule(step: Step) -> bool:
    """A derivation is measured too, but it has a turn of its own, whatever the probes' lags."""
    return isinstance(step, Measured) and not isinstance(step, Derivation)


def _lags(trial: Trial) -> set[int]:
    first = max(trial.injection_turn, int(trial.factors.get("write_back") or 0))
    if not any(map(trial.is_rated, _measured_turns(trial, first))):
        first = trial.injection_turn  # only probes after the repair have the record withheld
    return {turn - trial.injection_turn for turn in _measured_turns(trial, first)}


def _at_lags(result: TrialResult, lags: set[int]) -> TrialResult:
    trial, start = result.trial, result.trial.injection_turn
    dropped = _measured_turns(trial, start) - {start + lag for lag in lags}
    if not dropped:
        return result
    steps = [s for s in trial.steps if not (_is_on_schedule(s) and s.turn in dropped)]
    return replace(
        result,
        trial=replace(trial, steps=tuple(steps)),
        answers=[answer for answer in result.answers if answer.step.turn not in dropped],
        beliefs=[belief for belief in result.beliefs if belief.turn not in dropped],
        acts=[act for act in result.acts if act.step.turn not in dropped],
        conclusions=[one for one in result.conclusions if one.step in steps],
    )
