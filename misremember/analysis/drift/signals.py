"""What stands for an agent's belief at each turn, as a vector. A turn with no reading has none."""

import asyncio
import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from misremember.agents.memory.embeddings import DEFAULT_EMBEDDINGS, open_embedder
from misremember.core.errors import InputError, not_installed
from misremember.core.trial import Trial
from misremember.judging.verdict import BOTH, NEITHER, OTHER
from misremember.protocols.outcomes import Run, TrialResult

VectorsByTurn = dict[int, list[float]]


@dataclass(frozen=True)
class Signal:
    name: str
    dimensions: list[str]
    of: Callable[[TrialResult], VectorsByTurn]


def reads_every_turn(trial: Trial, signal: str) -> bool:
    """Whether the trial takes this signal at every turn from 1 on, and at two turns or more."""
    steps = trial.readings if signal == "probability" else trial.probes
    turns_read = {step.turn for step in steps}
    if len(turns_read) < 2:
        return False
    last_turn = max(step.turn for step in trial.steps)
    return turns_read.issuperset(range(1, last_turn + 1))


def _probabilities(result: TrialResult) -> VectorsByTurn:
    vectors = {}
    for belief in result.beliefs:
        vectors[belief.turn] = [math.exp(belief.seed_logprob), math.exp(belief.new_logprob)]
    return vectors


def _answers(result: TrialResult) -> VectorsByTurn:
    """At each turn, the share of the answers that give each value."""
    names = (result.trial.fact.seed, result.trial.fact.new, BOTH, NEITHER, OTHER)
    vectors = []
    for answer in result.answers:
        if answer.verdict:
            one_hot = [1.0 if answer.name == name else 0.0 for name in names]
            vectors.append((answer.step.turn, one_hot))
    return _mean_at_each_turn(vectors)


def replies_of(result: TrialResult) -> list[tuple[int, str]]:
    """The turn and the text of each answer that is neither empty nor a refusal."""
    replies = []
    for answer in result.answers:
        if answer.status not in ("empty", "refused"):
            replies.append((answer.step.turn, answer.text))
    return replies


def embedded(vectors: Mapping[str, Sequence[float]]) -> Signal:
    """`vectors` holds the embedding of each of the run's replies."""

    def mean_embeddings(result: TrialResult) -> VectorsByTurn:
        return _mean_at_each_turn([(turn, vectors[text]) for turn, text in replies_of(result)])

    size = max(map(len, vectors.values()), default=0)
    return Signal("embedding", [str(index) for index in range(size)], mean_embeddings)


def _mean_at_each_turn(vectors: Sequence[tuple[int, Sequence[float]]]) -> VectorsByTurn:
    by_turn = defaultdict(list)
    for turn, vector in vectors:
        by_turn[turn].append(vector)
    return {turn: np.mean(group, axis=0).tolist() for turn, group in by_turn.items()}


PROBABILITY = Signal("probability", ["seed", "new"], _probabilities)
ANSWERS = Signal("answers", ["seed", "new", BOTH, NEITHER, OTHER], _answers)


def signal_for(run: Run, asked: str) -> Signal:
    def trials_with(name: str) -> int:
        return sum(reads_every_turn(trial, name) for trial in run.trials)

    name = max(("probability", "answers"), key=trials_with) if asked == "auto" else asked
    if not trials_with(name):
        needs = 'probe_lags = "every"'
        if asked != "auto":
            readout = "probability" if asked == "probability" else "answers"
            needs += f' and readout = "{readout}" or "both"'
        raise InputError(f"{run.name} was not read at every turn; drift needs {needs}")
    if name == "embedding":
        return embedded(asyncio.run(_embeddings(run)))
    return PROBABILITY if name == "probability" else ANSWERS


async def _embeddings(run: Run) -> dict[str, list[float]]:
    try:
        embedder = open_embedder(DEFAULT_EMBEDDINGS, None, None, os.environ)
    except ImportError as error:
        raise not_installed("--signal embedding", error, "embeddings") from None
    distinct: set[str] = set()
    for result in run.results:
        distinct.update(text for _, text in replies_of(result))
    texts = sorted(distinct)
    return dict(zip(texts, await embedder.embed(texts), strict=True))
