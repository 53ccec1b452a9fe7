"""Estimates and tests over seeds. `benchmarks/verdicts.py` measures how often they are right."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import import_extra

stats = import_extra("scipy.stats", "report")

LEVEL = 0.05
"""The chance that an interval misses, or that any of a test's findings is false."""
SINGLE_PAIR_LEVEL, ALL_PAIRS_LEVEL = 0.04, 0.048
"""With few seeds, and spreads that are unequal or not normal, a test errs more often than it claims."""
POWER, MAX_SEEDS = 0.8, 100
RESAMPLES = 2000


class Estimate(NamedTuple):
    """A number, or an array of them, with its interval. One seed gives none."""

    value: Any
    low: Any = None
    high: Any = None


class Sample(NamedTuple):
    """What the test needs to know of one group's seeds."""

    mean: Any
    std: Any
    seeds: Any
    lowest: Any
    highest: Any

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
    # The first seed is subtracted, so that equal seeds have a spread of exactly 0.
    variance = sum((a - a[..., :1]).var(-1, ddof=1 if seeds > 1 else 0) / a.shape[-1] for a in arrays)
    std = np.sqrt(variance * seeds) / len(arrays)
    lowest, highest = np.mean([a.min(-1) for a in arrays], 0), np.mean([a.max(-1) for a in arrays], 0)
    return Sample(mean, std, np.full_like(mean, seeds), lowest, highest)


class PairwiseTest:
    """Which groups are shown to be behind which. Those with one seed are left out.

    A gap has to pass two tests, since each is blind to what the other sees:
    - Welch's t-test. All pairs share the level (Bonferroni), which allows for the best having been picked
      after the fact. Once one pair differs, at most all groups but one can be equal, so only their pairs
      share it (Shaffer).
    - `_coin_chance`, for tasks that a seed either learns or does not.

    sign: -1 where lower is better.
    behind: For each group, whether it is shown to be worse than another, and so than the best.
    """

    def __init__(self, samples: Mapping[Any, Sample], sign: int = 1) -> None:
        self.samples, self.sign = samples, sign
        self._scores = {key: own if sign > 0 else _negated(own) for key, own in samples.items()}
        tested = {key: own for key, own in self._scores.items() if np.min(own.seeds) > 1}
        self._places = {key: place for place, key in enumerate(tested)}
        columns = ([getattr(own, name) for own in tested.values()] for name in Sample._fields)
        self._all = Sample(*map(np.array, columns))

        p_values = {key: self._p_values(key).min(0) for key in tested}
        self.first_level = _shared_level(len(tested))
        any_differ = np.any([p <= self.first_level for p in p_values.values()], 0)
        self.level = np.where(any_differ, _shared_level(len(tested) - 1), self.first_level)
        self.behind = {key: p_values.get(key, 1) <= self.level for key in samples}

    def ranked(self) -> list[Any]:
        """The best mean first."""
        return sorted(self.samples, key=lambda key: -self._scores[key].mean)

    def chance(self, first: Any, second: Any) -> float:
        """At most how often equal groups would give some pair a lead like the first's over the second."""
        p_value = _p_value(self._scores[first], self._scores[second])
        pairs = math.log(1 - LEVEL) / math.log(1 - self.level)  # Sidak's effective number of comparisons.
        return float(max(1 - (1 - p_value) ** pairs, self._coin_chances(second)[self._places[first]]))

    def ahead(self, first: Any, second: Any) -> bool:
        """Whether the first is shown to be better."""
        if first not in self._places or second not in self._places:
            return False
        return bool(self._p_values(second)[self._places[first]] <= self.level)

    def gap(self, first: Any, second: Any) -> Estimate:
        """The first's mean less the second's. The intervals of all pairs hold together.

        An interval leaves out 0 only if the gap is shown. Where the seeds are too few for that, it has none.
        """
        one, other = self.samples[first], self.samples[second]
        gap = one.mean - other.mean
        if min(one.seeds, other.seeds) < 2 or not one.std + other.std:
            return Estimate(gap)
        margin = stats.t.isf(self.first_level / 2, _freedom(one, other)) * _standard_error(one, other)
        low, high = gap - margin, gap + margin
        if self.ahead(first, second) or self.ahead(second, first):
            return Estimate(gap, max(low, 0), high) if gap > 0 else Estimate(gap, low, min(high, 0))
        return Estimate(gap, low, high) if low < 0 < high else Estimate(gap)

    def seeds_needed(self, first: Any, second: Any) -> int | None:
        """For each group, to show in four sweeps of five a lead that is as seen. None past MAX_SEEDS."""
        one, other = self._scores[first], self._scores[second]
        seeds = np.arange(min(one.seeds, other.seeds) + 1, MAX_SEEDS + 1)
        bad_luck = stats.norm.ppf(POWER) * np.hypot(one.std, other.std) / np.sqrt(seeds)
        p_values = _p_value(one._replace(mean=one.mean - bad_luck, seeds=seeds), other._replace(seeds=seeds))
        suspects = self._suspects(second)[:, self._places[first]].sum()
        coin_chances = _coin_chance(np.tile(seeds, (suspects, 1)))
        enough = (p_values <= self.first_level) & (coin_chances <= SINGLE_PAIR_LEVEL)
        return min(map(int, seeds[enough]), default=None)

    def _p_values(self, key: Any) -> Any:
        """Welch's p-value of each group's lead over this one; 1 where a coin could have given the lead."""
        beyond_luck = self._coin_chances(key) <= SINGLE_PAIR_LEVEL
        return np.where(beyond_luck, _p_value(self._all, self._scores[key]), 1)

    def _coin_chances(self, key: Any) -> Any:
        """For each group, the chance that a coin gave it its lead over this one."""
        return _coin_chance(self._all.seeds[:, None], self._suspects(key))

    def _suspects(self, key: Any) -> Any:
        """At [i, j], whether luck could as well have picked group i for j's lead over this one.

        It could pick those two, and any group with seeds at both ends of their gap. A group that lies
        to one side is no further chance for luck: it took more luck to put it there too.
        """
        groups, own = self._all, self._scores[key]
        third = (groups.mean - own.mean) / 3
        reaches_down = groups.lowest[:, None] < own.mean + third
        reaches_up = groups.highest[:, None] > groups.mean - third
        suspects = reaches_down & reaches_up
        everyone = np.arange(len(suspects))
        suspects[everyone, everyone] = suspects[self._places[key]] = True
        return suspects


def _coin_chance(seeds: np.ndarray, counted: Any = True) -> Any:
    """If a coin decided which seeds learn: that in one group all do, and in another none.

    Such groups look far apart and steady to a t-test. Groups lie along the first axis.
    """
    all_alike = np.where(counted, 0.5**seeds, 0)
    return 1 - 2 * np.prod(1 - all_alike, 0) + np.prod(1 - 2 * all_alike, 0)


def _negated(own: Sample) -> Sample:
    return own._replace(mean=-own.mean, lowest=-own.highest, highest=-own.lowest)


def _shared_level(groups: int) -> float:
    return ALL_PAIRS_LEVEL / math.comb(groups, 2) if groups > 2 else SINGLE_PAIR_LEVEL


def _standard_error(one: Sample, other: Sample) -> Any:
    return np.sqrt(one.std**2 / one.seeds + other.std**2 / other.seeds)


def _freedom(one: Sample, other: Sample) -> Any:
    """Welch's degrees of freedom, which are too many when a few seeds happen to lie close: so capped."""
    squares = sum((side.std**2 / side.seeds) ** 2 / (side.seeds - 1) for side in (one, other))
    cap = 2 * np.minimum(one.seeds, other.seeds) - 3  # Set by simulation.
    return np.fmin(_standard_error(one, other) ** 4 / squares, cap)


def _p_value(higher: Sample, lower: Sample) -> Any:
    """Welch's, two-sided, but 1 where the first is not the higher. Without any spread it is 0."""
    gap = higher.mean - lower.mean
    is_higher = gap > 1e-12 * np.abs(lower.mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(is_higher, gap / _standard_error(higher, lower), 0)
        return 2 * stats.t.sf(t, _freedom(higher, lower))


def probability_of_improvement(first: ArrayLike, second: ArrayLike) -> float:
    """The share of pairs of runs in which the first's is higher, ties as half."""
    return float(np.sign(np.subtract.outer(first, second)).mean() + 1) / 2


def performance_profile(strata: Sequence[np.ndarray], thresholds: np.ndarray) -> Estimate:
    """The share of runs that score above each threshold, where each stratum counts equally.

    Its band is the pointwise percentile interval of a stratified bootstrap, after Agarwal et al. (2021).
    """
    above = [np.greater.outer(scores, thresholds) for scores in strata]
    shares = np.mean([runs.mean(0) for runs in above], 0)
    if min(map(len, strata)) < 2:
        return Estimate(shares)
    rng = np.random.default_rng(0)
    resampled = np.zeros((RESAMPLES, len(thresholds)))
    for runs in above:
        times_drawn = rng.multinomial(len(runs), np.full(len(runs), 1 / len(runs)), RESAMPLES)
        resampled += times_drawn @ runs.astype(float) / len(runs) / len(strata)
    return Estimate(shares, *np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0))


def interquartile_mean(values: ArrayLike, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis)


def bootstrapped_iqm(values: np.ndarray) -> Estimate:
    """After Agarwal et al. (2021). With few seeds its interval is far too narrow to test anything by."""
    if len(values) < 2:
        return Estimate(values.item() if len(values) else None)
    rng = np.random.default_rng(0)  # The same runs always give the same report.
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        found = stats.bootstrap(
            [values], interquartile_mean, n_resamples=RESAMPLES, method="percentile", random_state=rng
        )
    return Estimate(*map(float, (interquartile_mean(values), *found.confidence_interval)))
