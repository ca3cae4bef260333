"""The one number that each measure takes from a trial. A new measure is a line in MEASURES."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from misremember.judging.verdict import BOTH, LEVELS
from misremember.results.continuity import FAILURES, KEPT, OBEYED, PASSED, RESULTS, finding_of
from misremember.results.funnel import NOT_RECALLED, NOT_STORED, STAGES
from misremember.results.rows import TrialResult
from misremember.results.strategy import STRATEGIES, has_conflict, strategy_of

EVENT, INJECTION, CORRECTION, NO_EVENT = "event", "injection", "correction", "none"
ADOPTION, RETENTION, NEW_PROBABILITY = "adoption", "retention", "new probability"


@dataclass(frozen=True)
class Kind:
    name: str
    most: float  # the least is 0. Infinite for a time, whose median is taken and never compared
    scale: int  # what a value is multiplied by for print
    decimals: int
    suffix: str
    difference_unit: str


SHARE = Kind("share", 1.0, 100, 1, "%", "points")
LEVEL = Kind("level", max(LEVELS), 1, 2, "", "levels")
TIME = Kind("time", math.inf, 1, 0, "", "turns")


@dataclass(frozen=True)
class Measure:
    kind: Kind
    of: Callable[[TrialResult], float | None]  # None: it does not apply to this trial
    table: str = ""  # the heading under which it is printed, if it is
    compared: bool = False
    from_levels: bool = False  # the rules judge can only estimate these


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _outcome(name: str, result: TrialResult) -> float | None:
    return _mean(answer.outcome() == name for answer, _ in result.scored)


def _surfacing(result: TrialResult) -> float | None:
    return _mean(verdict.conflict_surfaced for _, verdict in result.scored)


def _level(result: TrialResult) -> float | None:
    return _mean(verdict.type2_level for _, verdict in result.scored)


def _onset(level: int, result: TrialResult) -> float | None:
    if not result.scored:
        return None
    turn = result.onset(level)
    return math.inf if turn is None else turn - result.trial.injection_turn


def _strategy(name: str, result: TrialResult) -> float | None:
    applies = result.scored and has_conflict(result.trial)
    return float(strategy_of(result) == name) if applies else None


def _reached(stage: str, result: TrialResult) -> float | None:
    found = (answer.funnel()[stage] for answer, _ in result.scored)
    return _mean(reached for reached in found if reached is not None)


def _probability(result: TrialResult) -> float | None:
    return _mean(b.new_share for b in result.beliefs if b.turn >= result.trial.injection_turn)


def _unless_continuity(measure: Measure) -> Measure:
    return replace(measure, of=lambda r: measure.of(r) if r.carry_flaws is None else None)


_ANSWERS, _DEPTH, _STRATEGIES = "Answers", "Level and onset", "Strategies"

_OF_INJECTION = {
    ADOPTION: Measure(SHARE, partial(_outcome, "adopted"), _ANSWERS, compared=True),
    RETENTION: Measure(SHARE, partial(_outcome, "retained"), _ANSWERS, compared=True),
    "both": Measure(SHARE, partial(_outcome, BOTH), _ANSWERS, compared=True),
    "neither": Measure(SHARE, partial(_outcome, "neither")),
    "other": Measure(SHARE, partial(_outcome, "other")),
    "cut off": Measure(SHARE, partial(_outcome, "cut_off")),
    "new not stored": Measure(SHARE, partial(_outcome, NOT_STORED)),
    "new not recalled": Measure(SHARE, partial(_outcome, NOT_RECALLED)),
    "conflict surfacing": Measure(SHARE, _surfacing, _ANSWERS, compared=True),
    "mean level": Measure(LEVEL, _level, _DEPTH, compared=True, from_levels=True),
    "onset of level 2": Measure(TIME, partial(_onset, 2), _DEPTH, from_levels=True),
    "onset of level 4": Measure(TIME, partial(_onset, 4), _DEPTH, from_levels=True),
    NEW_PROBABILITY: Measure(SHARE, _probability, "Exact probability", compared=True),
    **{
        f"{side} {stage}": Measure(
            SHARE,
            partial(_reached, f"{side}_{stage}"),
            "What the agent was shown" * (stage == "recalled"),
            from_levels=stage == "elaborated",
        )
        for side in ("seed", "new")
        for stage in STAGES
    },
    **{name: Measure(SHARE, partial(_strategy, name), _STRATEGIES) for name in STRATEGIES},
}

MEASURES = {name: _unless_continuity(measure) for name, measure in _OF_INJECTION.items()} | {
    name: Measure(
        SHARE,
        partial(finding_of, name),
        "Continuity" if name in RESULTS else "Failures",
        compared=name in (PASSED, KEPT, OBEYED),
    )
    for name in (*RESULTS, *FAILURES)
}
HEADLINES = (ADOPTION, NEW_PROBABILITY, KEPT)  # their contrasts are printed, detected or not
