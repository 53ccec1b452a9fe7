import math

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from rl_lab.results.records import first_reaching
from rl_lab.results.statistics import (
    difference,
    interquartile_mean,
    probability_of_improvement,
)


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean([-1000, 1, 2, 4, 8, 16, 32, 5000]).value == (2 + 4 + 8 + 16) / 4
    assert interquartile_mean([1, 2, 9]).value == 4


def test_the_interval_is_that_of_the_exact_bootstrap_distribution():
    # Resamples of these average 0, 1, 2 and 3 with chances 8, 12, 6 and 1 in 27; 1 in 27 exceeds 2.5%.
    assert interquartile_mean([0, 0, 3]) == (1, 0, 3)


def test_the_interval_narrows_as_theory_says():
    # The 25% trimmed mean of n standard normals has variance 1.195 / n.
    estimate = interquartile_mean(np.random.default_rng(1).normal(size=1000))
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * math.sqrt(1.195 / 1000), rel=0.12)


def test_seeds_are_resampled_within_their_stratum():
    assert interquartile_mean([0, 0], [10, 10]) == (5, 5, 5)
    assert interquartile_mean([0, 0, 10, 10]) == (5, 0, 10)


def test_one_seed_anywhere_gives_no_interval():
    assert interquartile_mean([3]) == (3, None, None)
    assert interquartile_mean([1, 2], [3]).low is None
    assert difference([1, 3], [1]) == (1, None, None)


def test_a_curve_has_an_estimate_at_each_step():
    estimate = interquartile_mean([[0, 0, 3], [5, 5, 5]])
    assert np.array_equal(estimate, [[1, 5], [0, 5], [3, 5]])


def test_the_probability_of_improvement_is_mann_whitneys_with_ties_as_half():
    first, second = [1, 3, 5], [1, 2, 2, 4]
    chance = probability_of_improvement([(first, second)]).value
    assert chance == (0.5 + 3 + 4) / 12 == mannwhitneyu(first, second).statistic / 12


def test_envs_count_equally_in_the_probability_whatever_their_scale_and_seeds():
    assert probability_of_improvement([([1000, 2000, 3000], [0, 1]), ([0, 1], [2, 3])]) == (0.5, 0.5, 0.5)


def test_a_target_is_reached_at_the_first_evaluation_that_meets_it():
    steps, returns = np.array([10, 20, 30]), np.array([0, 5, 1])
    assert [first_reaching(steps, returns, target) for target in (1, 5, 6)] == [20, 20, math.inf]
