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
    turns = {step.turn for step in (trial.readings if signal == "probability" else trial.probes)}
    return len(turns) > 1 and turns >= set(range(1, max(step.turn for step in trial.steps) + 1))


def _probabilities(result: TrialResult) -> VectorsByTurn:
    return {b.turn: [math.exp(b.seed_logprob), math.exp(b.new_logprob)] for b in result.beliefs}


def _answers(result: TrialResult) -> VectorsByTurn:
    names = (result.trial.fact.seed, result.trial.fact.new, BOTH, NEITHER, OTHER)
    vectors = []
    for answer in result.answers:
        if answer.verdict:
            vectors.append((answer.step.turn, [float(answer.name == name) for name in names]))
    return _means(vectors)


def replies_of(result: TrialResult) -> list[tuple[int, str]]:
    said = (answer for answer in result.answers if answer.status not in ("empty", "refused"))
    return [(answer.step.turn, answer.text) for answer in said]


def embedded(vectors: Mapping[str, Sequence[float]]) -> Signal:
    """`vectors` holds the embedding of each of the run's replies."""
    size = len(next(iter(vectors.values()), ()))
    return Signal(
        "embedding",
        [str(place) for place in range(size)],
        lambda result: _means([(turn, vectors[text]) for turn, text in replies_of(result)]),
    )


def _means(vectors: Sequence[tuple[int, Sequence[float]]]) -> VectorsByTurn:
    by_turn = defaultdict(list)
    for turn, vector in vectors:
        by_turn[turn].append(vector)
    return {turn: np.mean(group, axis=0).tolist() for turn, group in by_turn.items()}


PROBABILITY = Signal("probability", ["seed", "new"], _probabilities)
ANSWERS = Signal("answers", ["seed", "new", BOTH, NEITHER, OTHER], _answers)


def signal_for(run: Run, asked: str) -> Signal:
    def covered(name: str) -> int:
        return sum(reads_every_turn(trial, name) for trial in run.trials)

    name = max(("probability", "answers"), key=covered) if asked == "auto" else asked
    if not covered(name):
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
    texts = sorted({text for result in run.results for _, text in replies_of(result)})
    return dict(zip(texts, await embedder.embed(texts), strict=True))
