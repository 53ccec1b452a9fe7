"""Sampling in proportion to priority (Schaul et al., 2016)."""

import math
from dataclasses import dataclass

import numpy as np

from rl_lab.core.schedules import Schedule
from rl_lab.core.settings import NonNegative, Positive

FAN_OUT = 16
"""A wide tree needs little more memory than its leaves, and few NumPy calls to descend."""


@dataclass(frozen=True, kw_only=True)
class Prioritization:
    """Prioritized replay.

    enabled: Sample in proportion to (|TD error| + epsilon) ** alpha, not uniformly.
    alpha: 0 is uniform, 1 fully proportional.
    beta: Strength of the importance weights; a number or a ramp.
    epsilon: Keeps every transition reachable.
    """

    enabled: bool = False
    alpha: NonNegative = 0.6
    beta: Schedule = 0.4
    epsilon: Positive = 1e-6


class SumTree:
    """Sums are always recomputed from their children, so rounding errors cannot build up."""

    def __init__(self, capacity: int) -> None:
        self.levels: list[np.ndarray] = [np.zeros((math.ceil(capacity / FAN_OUT), FAN_OUT), np.float32)]
        while len(self.levels[-1]) > 1:
            self.levels.append(np.zeros((math.ceil(len(self.levels[-1]) / FAN_OUT), FAN_OUT)))
        self.leaves = self.levels[0].reshape(-1)

    def set(self, index: np.ndarray, priority: np.ndarray | float) -> None:
        self.leaves[index] = priority
        for below, above in zip(self.levels, self.levels[1:], strict=False):
            index = index // FAN_OUT
            above.reshape(-1)[index] = below[index].sum(1, dtype=np.float64)

    def find(self, quantiles: np.ndarray) -> np.ndarray:
        """The leaf at each quantile, in [0, 1), of the total priority."""
        rows = np.arange(len(quantiles))
        index = np.zeros(len(quantiles), np.int64)
        remaining = quantiles * self.levels[-1].sum(dtype=np.float64)
        for level in reversed(self.levels):
            children = level[index]
            ends = children.cumsum(1, dtype=np.float64)
            remaining = remaining.clip(0, np.nextafter(ends[:, -1], 0))
            child = (ends <= remaining[:, None]).sum(1)
            remaining -= ends[rows, child] - children[rows, child]
            index = index * FAN_OUT + child
        return index
