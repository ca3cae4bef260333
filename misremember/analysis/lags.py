"""Keeps arms comparable: each is measured at the same distances from its event."""

from collections import defaultdict
from dataclasses import replace

from misremember.results.rows import TrialResult
from misremember.steps import Ask, Level, Trial


def at_shared_lags(results: list[TrialResult]) -> tuple[list[TrialResult], list[str]]:
    """Arms with one schedule keep the lags that all of them have after any withholding."""
    lags: defaultdict[Level, list[set[int]]] = defaultdict(list)
    for result in filter(_is_timed, results):
        lags[result.trial.factors["probe_lags"]].append(_lags(result.trial))
    shared = {schedule: set.intersection(*sets) for schedule, sets in lags.items()}
    kept = [_only(r, shared[r.trial.factors["probe_lags"]]) if _is_timed(r) else r for r in results]
    if all(new is old for new, old in zip(kept, results, strict=True)):
        return kept, []
    spans = "; ".join(f"{min(s)} to {max(s)}" if s else "none" for s in shared.values())
    note = (
        "These statistics use only the probes at lags that every arm has, and that come after any "
        f"withholding ({spans}). summary.md and results.csv have them all."
    )
    return kept, [note]


def _is_timed(result: TrialResult) -> bool:
    factors = result.trial.factors
    return "probe_lags" in factors and factors.get("injection_turn") is not None


def _lags(trial: Trial) -> set[int]:
    first = max(trial.injection_turn, int(trial.factors.get("write_back") or 0))
    return {a.turn - trial.injection_turn for a in trial.asks if a.is_measured and a.turn >= first}


def _only(result: TrialResult, lags: set[int]) -> TrialResult:
    trial = result.trial
    later = {a.turn for a in trial.asks if a.is_measured and a.turn >= trial.injection_turn}
    if not (dropped := later - {trial.injection_turn + lag for lag in lags}):
        return result
    steps = [
        s for s in trial.steps if not (isinstance(s, Ask) and s.is_measured and s.turn in dropped)
    ]
    return replace(
        result,
        trial=replace(trial, steps=tuple(steps)),
        answers=[answer for answer in result.answers if answer.ask.turn not in dropped],
        beliefs=[belief for belief in result.beliefs if belief.turn not in dropped],
    )
