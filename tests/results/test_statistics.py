"""Tests and intervals, against values worked out by hand and against simulated sweeps."""

import math

import numpy as np
import pytest
from scipy import stats

from rl_lab.results.records import first_reaching
from rl_lab.results.statistics import PairwiseTest, bootstrapped_iqm, probability_of_improvement, sample
from rl_lab.results.verdict import judge, verdict

SWEEPS = 5000
ALLOWED = 0.05 + 2 * math.sqrt(0.05 * 0.95 / SWEEPS)


def compared(*groups):
    return PairwiseTest(dict(enumerate(map(sample, groups))))


def behind(*groups):
    return np.array(list(compared(*groups).behind.values()))


def drawn(seeds, means=0, stds=1):
    rng, each = np.random.default_rng(0), np.broadcast_arrays(seeds, means, stds)
    return [rng.normal(mean, std, (SWEEPS, count)) for count, mean, std in zip(*each, strict=True)]


@pytest.mark.parametrize(
    "seeds", [(2, 2), (3, 3), (5, 5), (2, 3), (2, 5), (3, 5), (3, 3, 3), (2, 3, 4, 5), (3,) * 8]
)
def test_equal_groups_are_told_apart_in_one_sweep_of_twenty_at_most(seeds):
    for ratio in (1, 3, 10, 30):
        assert behind(*drawn(seeds, 0, [ratio] + [1] * (len(seeds) - 1))).any(0).mean() < ALLOWED


@pytest.mark.parametrize(
    "seeds",
    [(2, 2), (3, 3), (3, 5), (2,) * 4, (3,) * 3, (5,) * 3, (3,) * 4, (2, 3, 4, 5), (3,) * 8, (5,) * 8],
)
def test_the_level_holds_where_some_seeds_never_learn(seeds):
    rng = np.random.default_rng(1)
    for failing, apart in ((0.5, 50), (0.5, 6), (0.3, 50)):
        groups = [group + apart * (rng.random(group.shape) > failing) for group in drawn(seeds)]
        assert behind(*groups).any(0).mean() < ALLOWED


def test_a_group_with_seeds_at_both_ends_shows_that_the_others_may_be_luck():
    learned, failed = [100, 101, 102], [0, 1, 2]
    assert behind(learned, failed, [1, 2, 3]).tolist() == [False, True, True]
    test = compared(learned, failed, [1, 2, 100])
    assert not any(test.behind.values())
    # Of the 512 ways in which nine coins fall, 42 give one group three heads and another three tails.
    assert test.chance(0, 1) == pytest.approx(42 / 512)
    assert test.seeds_needed(0, 1) == 4
    assert test.gap(0, 1) == (100, None, None)


def test_the_chance_that_is_stated_is_no_less_than_the_chance():
    for seeds in ([2, 2], [3, 3], [4, 4, 4]):
        tests = (compared(*groups) for groups in np.swapaxes(drawn(seeds), 0, 1)[:300])
        chances = np.array([test.chance(*test.ranked()[:2]) for test in tests])
        assert all((chances <= level).mean() <= level + 0.03 for level in (0.1, 0.2, 0.5))
    assert compared([100, 101], [0, 1]).chance(0, 1) == 2 / 16


def test_the_leader_is_judged_against_one_group_though_it_is_close_to_another():
    scores = {"a": [20, 21, 22], "b": [19, 20, 21], "default": [0, 1, 2]}
    assert verdict(compared(*scores.values())).best is None
    assert judge(scores, against="default").best == "a"
    assert judge(scores, minimize=True, against="default").best == "default"
    # Alone, this pair would pass: its p is 0.035.
    scores = {"a": [3, 4, 5], "default": [0, 1, 2]}
    assert judge(scores, against="default").best == "a"
    assert judge(scores | {"b": [0, 1, 2]}, against="default").best is None


def test_a_plainly_worse_group_does_not_make_the_equal_ones_seem_to_differ():
    for stds in ([1, 1, 1], [10, 1, 1]):
        found = behind(*drawn([3, 3, 3], [0, 0, -1000], stds))
        assert found[2].all()
        assert found[:2].any(0).mean() < ALLOWED


@pytest.mark.parametrize(("groups", "least"), [(2, 0.78), (3, 0.55)])
def test_three_seeds_find_a_gap_of_four_deviations_in_most_sweeps(groups, least):
    best, *others = behind(*drawn([3] * groups, [4] + [0] * (groups - 1)))
    assert not best.any()
    assert np.all(others, 0).mean() > least


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_intervals_cover_the_truth_and_scaled_envs_keep_the_level(seeds):
    _, low, high = sample(*drawn([seeds])).estimate
    assert ((low > 0) | (high < 0)).mean() == pytest.approx(0.05, abs=0.007)
    for stds in ([1, 1, 1, 1], [5, 1, 5, 1]):
        envs = np.reshape(drawn([seeds] * 4, 0, stds), (2, 2, SWEEPS, seeds))
        envs = (envs - envs.min((1, 3), keepdims=True)) / np.ptp(envs, (1, 3), keepdims=True)
        test = PairwiseTest({group: sample(*envs[:, group]) for group in (0, 1)})
        assert (test.behind[0] | test.behind[1]).mean() < ALLOWED


def test_a_gap_is_welchs_and_its_interval_leaves_out_0_just_where_the_test_finds_one():
    first, second = [10, 14, 12, 19, 15], [1, 2, 4, 3, 2]
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.96)
    assert compared(first, second).gap(0, 1) == pytest.approx((11.6, *welch))
    for groups in np.swapaxes(drawn([3, 3, 3], [5, 1, 0]), 0, 1)[:40]:
        test = compared(*groups)
        assert (test.gap(0, 1).low >= 0) == (test.gap(1, 0).high <= 0) == test.ahead(0, 1)


def test_one_seed_shows_nothing_and_seeds_without_spread_are_weighed_as_coins():
    assert not behind([1000], [0, 0.1, 0.2]).any()
    assert sample([3]).estimate == (3, None, None)
    assert not behind([10, 10], [0, 0]).any()  # A coin falls so in 2 tries of 16,
    assert behind([10] * 3, [0] * 3).tolist() == [False, True]  # and so in 2 of 64.
    assert not behind([0.1] * 3, [0.1] * 7).any()


def test_the_seeds_advised_find_the_gap_that_was_seen_in_about_four_sweeps_of_five():
    needed = compared([1, 2, 3], [0, 1, 2]).seeds_needed(0, 1)
    assert behind(*drawn([needed] * 2, [1, 0]))[1].mean() == pytest.approx(0.8, abs=0.04)
    assert compared([1, 2, 3.1], [1, 2, 3]).seeds_needed(0, 1) is None


def test_the_interquartile_mean_drops_a_quarter_at_each_end_and_has_the_bootstraps_interval():
    assert bootstrapped_iqm(np.array([-1000, 1, 2, 4, 8, 16, 32, 5000])).value == (2 + 4 + 8 + 16) / 4
    # Resamples of these average 0, 1, 2 and 3 with chances 8, 12, 6 and 1 in 27; 1 in 27 exceeds 2.5%.
    assert bootstrapped_iqm(np.array([0, 0, 3])) == (1, 0, 3)
    assert bootstrapped_iqm(np.array([3])) == (3, None, None)


def test_the_probability_of_improvement_is_mann_whitneys_with_ties_as_half():
    first, second = [1, 3, 5], [1, 2, 2, 4]
    chance = probability_of_improvement(first, second)
    assert chance == (0.5 + 3 + 4) / 12 == stats.mannwhitneyu(first, second).statistic / 12


def test_a_target_is_reached_at_the_first_evaluation_that_meets_it():
    steps, returns = np.array([10, 20, 30]), np.array([0, 5, 1])
    assert [first_reaching(steps, returns, target) for target in (1, 5, 6)] == [20, 20, math.inf]
