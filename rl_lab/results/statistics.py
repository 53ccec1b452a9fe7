"""Estimates over seeds, after Agarwal et al., "Deep RL at the Edge of the Statistical Precipice" (2021)."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import import_extra

stats = import_extra("scipy.stats", "report")

RESAMPLES = 2000
CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A number, or an array of them, with its interval. There is none if any sample has a single seed."""

    value: Any
    low: Any = None
    high: Any = None


def interquartile_mean(*strata: ArrayLike) -> Estimate:
    """Over the last axis of all the strata together. Each stratum's seeds are resampled among themselves."""

    def pooled(*samples: np.ndarray, axis: int) -> np.ndarray:
        return stats.trim_mean(np.concatenate(samples, axis), 0.25, axis)

    return _estimate(pooled, strata)


def probability_of_improvement(pairs: Sequence[tuple[ArrayLike, ArrayLike]]) -> Estimate:
    """The chance that a run of the first beats one of the second, ties as half, averaged over the pairs."""

    def wins(*samples: np.ndarray, axis: int) -> np.ndarray:
        margins = [
            x[..., :, None] - y[..., None, :] for x, y in zip(samples[::2], samples[1::2], strict=True)
        ]
        return np.mean([(np.sign(margin).mean((-2, -1)) + 1) / 2 for margin in margins], 0)

    return _estimate(wins, [sample for pair in pairs for sample in pair])


def difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The first's interquartile mean less the second's."""

    def gap(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        return stats.trim_mean(x, 0.25, axis) - stats.trim_mean(y, 0.25, axis)

    return _estimate(gap, (first, second))


def _estimate(statistic: Callable[..., np.ndarray], samples: Sequence[ArrayLike]) -> Estimate:
    arrays = [np.asarray(sample, float) for sample in samples]
    value = statistic(*arrays, axis=-1) if arrays[0].size else None
    if min(array.shape[-1] for array in arrays) < 2:
        return Estimate(value)
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        interval = stats.bootstrap(
            arrays,
            statistic,
            n_resamples=RESAMPLES,
            confidence_level=CONFIDENCE,
            vectorized=True,
            axis=-1,
            method="percentile",
            random_state=np.random.default_rng(0),  # The same runs always give the same report.
        ).confidence_interval
    return Estimate(value, interval.low, interval.high)
