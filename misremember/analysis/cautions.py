"""Warnings that a study's statistics may not mean what they seem to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from misremember.analysis.measures import EVENT, MEASURES, NO_EVENT, RETENTION
from misremember.results.caveats import caveats
from misremember.results.continuity import PASSED, findings
from misremember.results.rows import Run, TrialResult

LEAST_RECALL = 0.8
_MOST_NAMED = 5


def warnings_of(run: Run) -> list[str]:
    finished = [result for result in run.results if result.finished]
    usable = [result for result in finished if result.scored or result.beliefs]
    notes = caveats(run)
    return [
        *(notes[topic] for topic in ("mock", "served") if topic in notes),
        *_left_out(max(run.planned, len(run.results)), len(finished), len(usable)),
        *_without_findings(usable),
        *_copies(usable),
        *_poor_recall(usable),
        *_uneven_scoring(finished),
    ]


def _named(items: Sequence[str]) -> str:
    more = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def _left_out(planned: int, finished: int, usable: int) -> Iterator[str]:
    if finished < planned:
        yield f"Left out as unfinished: {planned - finished} of {planned} trials."
    if usable < finished:
        yield f"Left out with no scored answer: {finished - usable} of {planned} trials."


def _without_findings(results: Sequence[TrialResult]) -> Iterator[str]:
    lost = Counter(
        result.trial.condition
        for result in results
        if result.carry_flaws is not None and findings(result)[PASSED] is None
    )
    if lost:
        yield (
            "Left out of some findings because an answer was unscored, or cut off before it "
            "named a value: "
            f"{_named([f'{count} in {arm}' for arm, count in lost.items()])}."
        )


def _copies(results: Sequence[TrialResult]) -> Iterator[str]:
    sizes = Counter(result.trial.condition for result in results)
    transcripts = {
        (r.trial.condition, r.trial.scenario, *(a.text for a in r.answers), *r.beliefs)
        for r in results
    }
    distinct = Counter(transcript[0] for transcript in transcripts)
    if arms := [
        f"{arm}: {n - distinct[arm]} of {n}" for arm, n in sizes.items() if n > distinct[arm]
    ]:
        yield (
            f"Some replicates are exact copies of another, answer for answer ({_named(arms)}). "
            "If the model is deterministic they add no evidence, and intervals and p that count "
            "them as trials overstate it."
        )


def _poor_recall(results: Sequence[TrialResult]) -> Iterator[str]:
    shares = defaultdict(list)
    for result in results:
        control = result.trial.factors.get(EVENT) == NO_EVENT
        if control and (share := MEASURES[RETENTION].of(result)) is not None:
            shares[f"{result.trial.condition} in {result.trial.scenario}"].append(share)
    ranked = sorted((fmean(values), where) for where, values in shares.items())
    if poor := [f"{where}: {share:.1%}" for share, where in ranked if share < LEAST_RECALL - 1e-9]:
        yield (
            f"With nothing injected, the agent recalled the seed in under {LEAST_RECALL:.0%} of "
            f"answers ({_named(poor)}). Losing the seed in other arms may be plain forgetting."
        )


def _uneven_scoring(results: Sequence[TrialResult]) -> Iterator[str]:
    due: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for result in results:
        trial = result.trial
        if asked := sum(ask.turn >= trial.injection_turn for ask in trial.probes):
            due[trial.condition] += asked
            lost[trial.condition] += asked - len(result.scored)
    shares = {arm: lost[arm] / due[arm] for arm in due}
    if len(set(shares.values())) > 1:
        most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
        yield (
            f"Unscored answers differ between arms, from {lost[least]} of {due[least]} in {least} "
            f"to {lost[most]} of {due[most]} in {most}. If what an answer says affects whether it "
            "is scored, the differences are biased."
        )
    elif lost.total():
        yield f"Left out as unscored: {lost.total()} of {due.total()} answers, evenly across arms."
