import math
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from misremember.analysis.intervals import (
    difference_of,
    holm,
    mean_of,
    median_of,
    smallest_p,
    units_of,
)
from misremember.analysis.power import Size, effects_if_changed, smallest_effect


def sample(*counted):
    return np.array([value for value, count in counted for _ in range(count)], float)


@pytest.mark.parametrize("n", [2, 10, 37])
def test_all_or_nothing_trials_get_clopper_pearson(n):
    for hits in range(n + 1):
        found = mean_of(sample((1, hits), (0, n - hits)))
        assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, n).proportion_ci())


def test_trials_that_agree_narrow_the_interval_but_never_to_a_point():
    found = mean_of(sample((0.5, 10)))
    assert found.high - found.low == pytest.approx(1 - 0.025**0.1)  # Clopper-Pearson's is 0.63


def test_a_level_is_scaled_to_its_range():
    assert mean_of(sample((4, 10)), most=4).low == pytest.approx(4 * 0.025**0.1)


def test_one_unit_has_no_interval_and_no_p():
    estimate, p = difference_of(sample((1, 1)))
    alone = [mean_of(sample((1, 1))), median_of(sample((3, 1)), ["a"]), estimate]
    assert all(math.isnan(e.low) and math.isnan(e.high) for e in alone)
    assert math.isnan(p)


def test_scenarios_are_the_units_whenever_there_are_several():
    assert len(units_of([0, 1] * 7, "a" * 14)) == 14
    assert list(units_of([0, 1] * 2, "aabb")) == [0.5] * 2


def test_a_censored_onset_counts_as_late_not_as_missing():
    found = median_of(sample((1, 4), (5, 8), (math.inf, 8)), ["a"] * 20)
    assert (found.value, found.low, found.high) == (5, 5, math.inf)
    assert median_of(sample((1, 4), (math.inf, 16)), ["a"] * 20).value == math.inf
    few = median_of(sample((5, 3)), ["a"] * 3)
    assert (few.low, few.high) == (0, math.inf)


def test_all_or_nothing_pairs_get_bonett_and_prices_centre_and_variance():
    for up, down, ties in product(range(1, 12), range(5), (20, 40)):
        n = up + down + ties
        more, fewer = (up + 1) / (n + 2), (down + 1) / (n + 2)
        error = math.sqrt((more + fewer - (more - fewer) ** 2) / (n + 1))
        found, _ = difference_of(sample((1, up), (-1, down), (0, ties)))
        expected = stats.t.interval(0.95, n - 1, more - fewer, error)
        assert (found.low, found.high) == pytest.approx(expected)


def test_many_graded_differences_get_nearly_the_t_test():
    differences = np.random.default_rng(2).normal(0.02, 0.3, 2000)
    expected = stats.ttest_1samp(differences, 0)
    found, p = difference_of(differences)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), rel=0.01)
    assert p == pytest.approx(expected.pvalue, rel=0.1)


def test_one_changed_answer_moves_a_bound_by_little():
    dice = np.random.default_rng(4)
    for _ in range(300):
        differences = (dice.binomial(8, dice.random(), 12) - dice.binomial(7, 0.3, 12)) / 8
        before, _ = difference_of(differences)
        differences[0] -= 1 / 8
        after, _ = difference_of(differences)
        assert max(abs(after.low - before.low), abs(after.high - before.high)) < 0.035


def test_float_noise_is_no_difference():
    estimate, p = difference_of(sample((0.1 + 0.2 - 0.3, 20)))
    assert (estimate.value, p) == (0, 1)


def test_identical_differences_keep_an_honest_interval():
    estimate, p = difference_of(sample((1, 10)))
    assert 0.4 < estimate.low < 0.5 and estimate.high == 1 and p < 0.001
    estimate, p = difference_of(sample((1, 4)))
    assert estimate.low < 0 and p > 0.05
    estimate, p = difference_of(sample((0, 10)))
    assert -estimate.low == estimate.high == pytest.approx(0.278, abs=0.001) and p == 1


def test_interval_and_p_agree_and_mirror():
    dice = np.random.default_rng(3)
    verdicts = set()
    for _ in range(600):
        steps, n = dice.choice([1, 4, 12]), dice.integers(2, 40)
        differences = (
            dice.binomial(steps, dice.random(), n) - dice.binomial(steps, 0.4, n)
        ) / steps
        estimate, p = difference_of(differences)
        assert -1 <= estimate.low <= estimate.value <= estimate.high <= 1
        assert (estimate.low <= 0 <= estimate.high) == (p > 0.05)
        mirrored, _ = difference_of(-differences)
        assert (mirrored.low, mirrored.high) == pytest.approx((-estimate.high, -estimate.low))
        verdicts.add(p > 0.05)
    assert verdicts == {True, False}


def test_holm_steps_down_and_skips_what_was_not_tested():
    corrected = holm([0.04, math.nan, 0.01, 0.03, 0.9])
    assert corrected == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.9], nan_ok=True)


@pytest.mark.parametrize(
    "size", [Size(1, 1), Size(4, 1), Size(5, 1, 2), Size(4, 99, unit="scenario")]
)
def test_no_effect_is_detectable_where_p_cannot_get_small_enough(size):
    assert smallest_effect(size) is None


def test_the_smallest_effect_is_where_the_real_test_reaches_80_percent():
    def power(effect, n=20):
        up, down = ((1 + effect) / 2) ** 2, ((1 - effect) / 2) ** 2
        found = []
        for a, b in product(range(n + 1), repeat=2):
            if a + b <= n and difference_of(sample((1, a), (-1, b), (0, n - a - b)))[1] <= 0.025:
                found.append((a, b, n - a - b))
        return stats.multinomial.pmf(found, n, [up, down, 1 - up - down]).sum()

    effect = smallest_effect(Size(2, 10, comparisons=2, unit="trial"))
    assert power(effect - 0.02) < 0.8 <= power(effect + 0.01)


def test_more_scenarios_help_more_than_more_replicates_and_comparisons_cost():
    size = Size(12, 4, comparisons=8)
    changed = effects_if_changed(size)
    assert changed["scenarios"] < changed["replicates"] < smallest_effect(size)
    assert changed["comparisons"] < smallest_effect(size)


@pytest.mark.slow
def test_the_simulations_meet_their_targets_and_are_the_documented_ones():
    folder = Path(__file__).parents[1] / "benchmarks"
    command = [sys.executable, folder / "simulate.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    documented = (folder / "simulations.md").read_text(encoding="utf-8")
    rows = [line for line in printed.splitlines() if line.startswith("|")]
    assert rows and [row for row in rows if row not in documented] == []


def test_graded_differences_follow_the_documented_formula():
    differences = sample((0.5, 4), (0.25, 3), (0, 1))  # so the weight is its least, a half
    count = 8 + 2 * 0.5
    mean = differences.sum() / count
    error = math.sqrt(((differences**2).sum() + 2 * 0.5 - count * mean**2) / count / (count - 1))
    found, p = difference_of(differences)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 7, mean, error))
    assert p == pytest.approx(2 * stats.t.sf(mean / error, 7))


@pytest.mark.parametrize(("most", "terms"), [(4, 1), (1, 2)])
def test_a_wider_scale_scales_the_interval_and_keeps_p(most, terms):
    differences, scale = sample((1, 9), (0, 8), (-1, 3)), most * math.sqrt(terms)
    usual, p = difference_of(differences)
    wider, wider_p = difference_of(differences * scale, most, terms)
    assert (wider.low, wider.high, wider_p) == pytest.approx(
        (usual.low * scale, usual.high * scale, p)
    )


def test_an_interactions_interval_ends_at_twice_the_scale():
    assert difference_of(sample((2, 3)), terms=2)[0].high == 2
    assert difference_of(sample((-2, 3)), terms=2)[0].low == -2


def test_the_median_onset_is_the_first_turn_at_which_half_have_reached_it():
    assert median_of(sample((1, 10), (5, 10)), ["a"] * 20).value == 1
    assert median_of(sample((3, 2)), ["a"] * 2).high == math.inf
    assert [median_of(sample((3, n)), ["a"] * n).low for n in (5, 6)] == [0, 3]


def test_no_p_is_above_one():
    assert holm([0.6, 0.9]) == [1, 1]
    assert smallest_p(1) == 1 > smallest_p(2)
