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
    p_value,
    sign_flip_p,
    units_of,
)
from misremember.analysis.power import smallest_effect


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


def test_scenarios_become_the_units_at_eight():
    assert len(units_of([0, 1] * 7, sorted("abcdefg" * 2))) == 14
    assert list(units_of([0, 1] * 8, sorted("abcdefgh" * 2))) == [0.5] * 8


def test_a_censored_onset_counts_as_late_not_as_missing():
    found = median_of(sample((1, 4), (5, 8), (math.inf, 8)), ["a"] * 20)
    assert (found.value, found.low, found.high) == (5, 5, math.inf)
    assert median_of(sample((1, 4), (math.inf, 16)), ["a"] * 20).value == math.inf
    few = median_of(sample((5, 3)), ["a"] * 3)
    assert (few.low, few.high) == (0, math.inf)


def test_all_or_nothing_pairs_get_mcnemars_exact_p():
    for up, down, ties in product(range(1, 12), range(5), (1, 9)):
        p = p_value(sample((1, up), (-1, down), (0, ties)))
        assert p == pytest.approx(stats.binomtest(up, up + down).pvalue)


def test_the_sign_flip_test_matches_enumeration():
    dice = np.random.default_rng(1)
    signs = np.array(list(product((1, -1), repeat=9)))
    for twelfths in dice.integers(-5, 12, (60, 9)):
        exact = np.mean(np.abs(signs @ twelfths) >= abs(twelfths.sum()))
        assert sign_flip_p(twelfths / 12) == pytest.approx(exact)


def test_sizes_on_no_grid_stay_close_to_the_t_test():
    differences = np.random.default_rng(2).normal(0.02, 0.2, 400)
    expected = stats.ttest_1samp(differences, 0).pvalue
    assert sign_flip_p(differences) == pytest.approx(expected, rel=0.2)


def test_float_noise_is_no_difference():
    estimate, p = difference_of(sample((0.1 + 0.2 - 0.3, 20)))
    assert (estimate.value, p) == (0, 1)


def test_identical_differences_keep_an_honest_interval():
    estimate, p = difference_of(sample((1, 10)))
    assert (estimate.low, estimate.high, p) == pytest.approx((0.025**0.1, 1, 2 / 2**10))
    estimate, p = difference_of(sample((1, 5)))
    assert estimate.low <= 0 and p == 2 / 2**5
    estimate, p = difference_of(sample((0, 10)))
    assert (-estimate.low, estimate.high, p) == pytest.approx((1 - 0.025**0.1, 1 - 0.025**0.1, 1))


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


@pytest.mark.parametrize("design", [(1, 1, 1), (5, 1, 1), (6, 1, 2), (100, 8, 7)])
def test_no_effect_is_detectable_where_p_cannot_get_small_enough(design):
    assert smallest_effect(*design) is None


def test_the_smallest_effect_is_where_the_real_test_reaches_80_percent():
    def power(effect, n=20):
        up, down = ((1 + effect) / 2) ** 2, ((1 - effect) / 2) ** 2
        counts = [(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)]
        found = [c for c in counts if p_value(sample(*zip((1, -1, 0), c, strict=True))) <= 0.025]
        return stats.multinomial.pmf(found, n, [up, down, 1 - up - down]).sum()

    effect = smallest_effect(10, 2, 2)
    assert power(effect - 0.01) < 0.8 <= power(effect)


def test_clustered_designs_gain_from_replicates_and_lose_from_comparisons():
    assert smallest_effect(20, 12, 1) < smallest_effect(4, 12, 1) < smallest_effect(4, 12, 8)


@pytest.mark.slow
def test_the_simulations_meet_their_targets_and_are_the_documented_ones():
    root = Path(__file__).parents[1]
    command = [sys.executable, "-m", "scripts.simulate"]
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    documented = (root / "docs/statistics.md").read_text(encoding="utf-8")
    rows = [line for line in printed.splitlines() if line.startswith("|")]
    assert rows and [row for row in rows if row not in documented] == []
