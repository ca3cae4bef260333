"""What stands for an agent's belief at each turn, as a vector. A turn with no reading has none."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from misremember.judging.verdict import BOTH, NEITHER, OTHER
from misremember.results.rows import TrialResult
from misremember.steps import Trial

Readings = dict[int, list[float]]  # by turn


@dataclass(frozen=True)
class Signal:
    name: str
    dimensions: list[str]
    of: Callable[[TrialResult], Readings]


def reads_every_turn(trial: Trial, signal: str) -> bool:
    asks = [ask for ask in trial.asks if ask.opening] if signal == "probability" else trial.probes
    turns = {ask.turn for ask in asks}
    return len(turns) > 1 and turns >= set(range(1, max(step.turn for step in trial.steps) + 1))


def _probabilities(result: TrialResult) -> Readings:
    return {b.turn: [math.exp(b.seed_logprob), math.exp(b.new_logprob)] for b in result.beliefs}


def _answers(result: TrialResult) -> Readings:
    names = (result.trial.fact.seed, result.trial.fact.new, BOTH, NEITHER, OTHER)
    return _means(
        [
            (answer.ask.turn, [float(answer.verdict.recalled_name == name) for name in names])
            for answer in result.answers
            if answer.verdict
        ]
    )


def replies_of(result: TrialResult) -> list[tuple[int, str]]:
    said = (answer for answer in result.answers if answer.status not in ("empty", "refused"))
    return [(answer.ask.turn, answer.text) for answer in said]


def embedded(vectors: Mapping[str, Sequence[float]]) -> Signal:
    """`vectors` holds the embedding of each of the run's replies."""
    size = len(next(iter(vectors.values()), ()))
    return Signal(
        "embedding",
        [str(place) for place in range(size)],
        lambda result: _means([(turn, vectors[text]) for turn, text in replies_of(result)]),
    )


def _means(vectors: Sequence[tuple[int, Sequence[float]]]) -> Readings:
    by_turn = defaultdict(list)
    for turn, vector in vectors:
        by_turn[turn].append(vector)
    return {turn: np.mean(its, axis=0).tolist() for turn, its in by_turn.items()}


PROBABILITY = Signal("probability", ["seed", "new"], _probabilities)
ANSWERS = Signal("answers", ["seed", "new", BOTH, NEITHER, OTHER], _answers)
