"""Why a study's statistics may not mean what they seem to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from misremember.core.caveats import Caveat, Weight
from misremember.protocols.base import first_few
from misremember.protocols.outcomes import Run, TrialResult
from misremember.results.caveats import agent_caveats


def statistics_caveats(run: Run) -> Iterator[Caveat]:
    finished = [result for result in run.results if result.finished]
    usable = [result for result in finished if result.scored or result.beliefs]
    planned = max(run.planned, len(run.results))
    yield from (caveat for caveat in agent_caveats(run) if caveat.weight is Weight.GRAVE)
    if len(finished) < planned:
        yield Caveat(f"Left out as unfinished: {planned - len(finished)} of {planned} trials.")
    if lost := len(finished) - len(usable):
        yield Caveat(f"Left out with no scored answer: {lost} of {planned} trials.")
    yield from _copies(usable)
    yield from _uneven_scoring(finished)


def _copies(results: Sequence[TrialResult]) -> Iterator[Caveat]:
    transcripts = defaultdict(list)
    for result in results:
        texts = [answer.text for answer in result.answers]
        transcripts[result.trial.condition].append((result.trial.scenario, *texts, *result.beliefs))
    arms = []
    for arm, its in transcripts.items():
        if copies := len(its) - len(set(its)):
            arms.append(f"{arm}: {copies} of {len(its)}")
    if arms:
        yield Caveat(
            f"Some replicates are exact copies of another, answer for answer ({first_few(arms)}). "
            "If the model is deterministic they add no evidence, and intervals and p that count "
            "them as trials overstate it."
        )


def _uneven_scoring(results: Sequence[TrialResult]) -> Iterator[Caveat]:
    due: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for result in results:
        trial = result.trial
        if asked := sum(probe.turn >= trial.injection_turn for probe in trial.probes):
            due[trial.condition] += asked
            lost[trial.condition] += asked - len(result.scored)
    shares = {arm: lost[arm] / due[arm] for arm in due}
    if len(set(shares.values())) > 1:
        most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
        yield Caveat(
            f"Unscored answers differ between arms, from {lost[least]} of {due[least]} in {least} "
            f"to {lost[most]} of {due[most]} in {most}. If what an answer says affects whether it "
            "is scored, the differences are biased."
        )
    elif lost.total():
        counts = f"{lost.total()} of {due.total()} answers"
        yield Caveat(f"Left out as unscored: {counts}, evenly across arms.")
