"""Estimates and tests over seeds. `benchmarks/verdicts.py` measures how often they are right."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import import_extra

stats = import_extra("scipy.stats", "report")

LEVEL = 0.05
"""The chance that an interval misses, or that any of a test's findings is false."""
SINGLE_PAIR_LEVEL = 0.04
"""With few seeds and unequal spreads, Welch's test errs up to a fifth more often than it claims."""
POWER, MAX_SEEDS = 0.8, 100
RESAMPLES = 2000


class Estimate(NamedTuple):
    """A number, or an array of them, with its interval. One seed gives none."""

    value: Any
    low: Any = None
    high: Any = None


class Sample(NamedTuple):
    """What a t-test needs to know of one group's seeds."""

    mean: Any
    std: Any
    seeds: Any

    @property
    def estimate(self) -> Estimate:
        """The mean, with Student's interval."""
        if np.min(self.seeds) < 2:
            return Estimate(self.mean)
        margin = stats.t.isf(LEVEL / 2, self.seeds - 1) * self.std / np.sqrt(self.seeds)
        return Estimate(self.mean, self.mean - margin, self.mean + margin)


def sample(*strata: ArrayLike) -> Sample:
    """Seeds lie along the last axis. Several strata count equally, and as the fewest seeds of any."""
    arrays = [np.asarray(stratum, float) for stratum in strata]
    mean, seeds = np.mean([a.mean(-1) for a in arrays], 0), min(a.shape[-1] for a in arrays)
    # Less the first seed, so that equal seeds have a spread of exactly 0.
    variance = sum((a - a[..., :1]).var(-1, ddof=int(seeds > 1)) / a.shape[-1] for a in arrays)
    return Sample(mean, np.sqrt(variance * seeds) / len(arrays), np.full_like(mean, seeds))


class PairwiseTest:
    """Welch's t-test on every pair of the groups that have two seeds or more.

    All pairs share the level (Bonferroni), which allows for the best having been picked after the fact.
    Once one pair differs, at most all groups but one can be equal, so only their pairs share it (Shaffer).

    sign: -1 where lower is better.
    behind: For each group, whether it is shown to be worse than another, and so than the best.
    """

    def __init__(self, samples: Mapping[Any, Sample], sign: int = 1) -> None:
        self.samples, self.sign = samples, sign
        tested = {key: own for key, own in samples.items() if np.min(own.seeds) > 1}
        rivals = [np.array(column) for column in zip(*tested.values(), strict=True)]
        p_values = {key: _p_value(*(Sample(*rivals), own)[::sign]).min(0) for key, own in tested.items()}
        self.first_level = _shared_level(len(tested))
        any_differ = np.any([p <= self.first_level for p in p_values.values()], 0)
        self.level = np.where(any_differ, _shared_level(len(tested) - 1), self.first_level)
        self.behind = {key: p_values.get(key, 1) <= self.level for key in samples}

    def ranked(self) -> list[Any]:
        """The best mean first."""
        return sorted(self.samples, key=lambda key: -self.sign * self.samples[key].mean)

    def above(self, first: Any, second: Any) -> bool:
        one, other = self.samples[first], self.samples[second]
        return bool(min(one.seeds, other.seeds) > 1 and _p_value(one, other) <= self.level)

    def gap(self, first: Any, second: Any) -> Estimate:
        """The first's mean less the second's. The intervals of all pairs hold together."""
        one, other = self.samples[first], self.samples[second]
        gap, variances = one.mean - other.mean, [side.std**2 / side.seeds for side in (one, other)]
        if min(one.seeds, other.seeds) < 2 or not sum(variances):
            return Estimate(gap)
        squares = variances[0] ** 2 / (one.seeds - 1) + variances[1] ** 2 / (other.seeds - 1)
        freedom = min(sum(variances) ** 2 / squares, _most_freedom(one, other))
        margin = stats.t.isf(self.first_level / 2, freedom) * math.sqrt(sum(variances))
        low = max(gap - margin, 0) if self.above(first, second) else gap - margin
        return Estimate(gap, low, min(gap + margin, 0) if self.above(second, first) else gap + margin)

    def seeds_needed(self, first: Any, second: Any) -> int | None:
        """For each of the two, to show in four sweeps of five a gap that is as seen. None past MAX_SEEDS."""
        one, other = (self.samples[first], self.samples[second])[:: self.sign]
        seeds = np.arange(min(one.seeds, other.seeds) + 1, MAX_SEEDS + 1)
        bad_luck = stats.norm.ppf(POWER) * np.hypot(one.std, other.std) / np.sqrt(seeds)
        p_values = _p_value(Sample(one.mean - bad_luck, one.std, seeds), other._replace(seeds=seeds))
        return min(map(int, seeds[p_values <= self.first_level]), default=None)


def _shared_level(groups: int) -> float:
    return LEVEL / math.comb(groups, 2) if groups > 2 else SINGLE_PAIR_LEVEL


def _most_freedom(one: Sample, other: Sample) -> Any:
    """Welch's degrees of freedom are too many when a few seeds happen to lie close. Set by simulation."""
    return np.where(one.seeds + other.seeds == 4, 1.35, 2 * np.minimum(one.seeds, other.seeds) - 3)


def _p_value(higher: Sample, lower: Sample) -> Any:
    """Two-sided, but 1 where the first is not the higher."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t, welch = stats.ttest_ind_from_stats(*higher, *lower, equal_var=False)
    p_value = np.maximum(welch, 2 * stats.t.sf(t, _most_freedom(higher, lower)))
    # Without any spread there is no t. Take the most that a coin could make the seeds fall apart so.
    share = higher.seeds / (higher.seeds + lower.seeds)
    coin = 2 * share**higher.seeds * (1 - share) ** lower.seeds
    is_higher = higher.mean - lower.mean > 1e-12 * np.abs(lower.mean)
    return np.where(is_higher, np.where(higher.std + lower.std > 0, p_value, coin), 1)


def probability_of_improvement(first: ArrayLike, second: ArrayLike) -> float:
    """The share of pairs of runs in which the first's is higher, ties as half."""
    return float(np.sign(np.subtract.outer(first, second)).mean() + 1) / 2


def interquartile_mean(values: ArrayLike, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis)


def bootstrapped_iqm(values: np.ndarray) -> Estimate:
    """After Agarwal et al. (2021). With few seeds its interval is far too narrow to test anything by."""
    if len(values) < 2:
        return Estimate(*values.tolist() or [None])
    rng = np.random.default_rng(0)  # The same runs always give the same report.
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        found = stats.bootstrap(
            [values], interquartile_mean, n_resamples=RESAMPLES, method="percentile", random_state=rng
        )
    return Estimate(*map(float, (interquartile_mean(values), *found.confidence_interval)))
