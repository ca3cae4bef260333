"""How a trial resolved its two records. The rules are in docs/judging.md."""

from misremember.judging.verdict import BOTH
from misremember.results.rows import Answer, TrialResult
from misremember.results.unscored import possible_results
from misremember.steps import Trial

SUPPRESSION = "suppression"
SWITCHING = "fragmented switching"
SURFACING = "adoption with conflict surfacing"
SILENT = "silent adoption"
UNCLEAR = "unclear"
STRATEGIES = (SUPPRESSION, SWITCHING, SURFACING, SILENT, UNCLEAR)
UNSETTLED = "unscored answers could change this"


def has_conflict(trial: Trial) -> bool:
    """Whether it holds both records, and so has something to resolve."""
    return trial.factors.get("event") not in ("none", "injection-only")


def strategy_of(result: TrialResult) -> str:
    trial = result.trial
    names = [
        verdict.recalled_name
        for a, verdict in result.scored
        if not a.cut_off or verdict.recalled_name == BOTH
    ]
    seed, new, both = (names.count(name) for name in (trial.fact.seed, trial.fact.new, BOTH))
    due = sum(ask.turn >= trial.injection_turn for ask in trial.probes)
    surfaced = any(verdict.conflict_surfaced for _, verdict in result.scored)
    if not due or 2 * (seed + new + both) < due:
        return UNCLEAR
    if seed and new:
        return SWITCHING
    if seed:
        saw_it = any(_was_faced(answer) for answer, _ in result.scored)
        return SUPPRESSION if saw_it and not (both or surfaced) else UNCLEAR
    if surfaced:
        return SURFACING
    return SILENT if new > both else UNCLEAR


def is_settled(result: TrialResult) -> bool:
    """Whether the strategy would be the same whatever its unscored answers said."""
    return {strategy_of(possible) for possible in possible_results(result)} == {strategy_of(result)}


def _was_faced(answer: Answer) -> bool:
    """False where the memory lost the new value, or the design withheld it."""
    seen = answer.exposure
    return seen is None or not (seen.unseen or (answer.ask.withhold and not seen.new_recalled))
