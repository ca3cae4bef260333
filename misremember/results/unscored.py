"""How far a figure could move if its unscored answers had verdicts.

A judge fails more often on some kinds of answer than on others, so the scored ones are no fair
sample. Each figure is therefore worked out again with the unscored answers filled in every way.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Verdict, uses
from misremember.results.rows import UNJUDGED, Answer, TrialResult

NOTABLE = 0.05  # of a figure's whole scale: 5 points of a rate
Range = tuple[float, float]


def possible_answers(answer: Answer) -> list[Answer]:
    """With each name, at its lowest level and no conflict, and at its highest with one."""
    if answer.status not in UNJUDGED:
        return [answer]
    filled = []
    for name in (answer.fact.seed, answer.fact.new, BOTH, NEITHER, OTHER, *answer.fact.others):
        for level, conflict in ((1, False), (max(LEVELS), True)):
            verdict = Verdict(name, level if uses(name, answer.fact.new) else 0, 2, conflict, "")
            filled.append(replace(answer, status="scored", verdict=verdict, seed_level=level))
    return filled


def possible_results(result: TrialResult) -> list[TrialResult]:
    """All of a trial's unscored answers filled in alike, and once with the two values in turn."""
    if not result.unscored:
        return [result]
    options = [possible_answers(answer) for answer in result.answers]
    fillings = []
    for way in range(max(map(len, options))):
        fillings.append([its[way % len(its)] for its in options])
    mixed, turn = [], 0
    for its in options:
        mixed.append(its[0] if turn % 2 or len(its) == 1 else its[2])
        turn += len(its) > 1
    return [replace(result, answers=answers) for answers in (*fillings, mixed)]


def trial_range(
    possible: Sequence[TrialResult], figure: Callable[[TrialResult], float | None]
) -> Range | None:
    values = [value for value in map(figure, possible) if value is not None]
    return (min(values), max(values)) if values else None


def mean_range(ranges: Sequence[Range]) -> Range:
    return fmean(low for low, _ in ranges), fmean(high for _, high in ranges)


def pooled_range(answers: Sequence[Answer], figure: Callable[[Answer], float]) -> Range:
    """Of a mean over answers, scored or not."""
    values = [list(map(figure, possible_answers(answer))) for answer in answers]
    return mean_range([(min(its), max(its)) for its in values])


def is_notable(value: float, allowed: Range, most: float = 1.0) -> bool:
    low, high = allowed
    return not math.isnan(low) and max(value - low, high - value) > NOTABLE * most + 1e-9


def range_note(value: float, allowed: Range, form: str = ".1%", most: float = 1.0) -> str:
    """What follows a figure in print. Empty where unscored answers could hardly move it."""
    if not is_notable(value, allowed, most):
        return ""
    low, high = (format(end, form) for end in allowed)
    if low == high:
        return f"; with the unscored answers it would be {low}"
    return f"; unscored answers allow {low} to {high}"
