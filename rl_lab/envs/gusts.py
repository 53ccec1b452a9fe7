"""A task that a model cannot predict, to check that Dyna then does no harm."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

SIZE = 4


class Gusts(gymnasium.Env[np.ndarray, np.ndarray]):
    """Push a point back to the origin; then a heavy-tailed gust throws it anywhere again.

    The reward is 1 at the origin. Nine tenths and more of the next position's variance is the gust's.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = Box(-np.inf, np.inf, (SIZE,))
        self.action_space = Box(-2, 2, (SIZE,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._blown(np.zeros(SIZE)), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        pushed = self.position + action
        return self._blown(pushed), float(np.exp(-np.abs(pushed).mean())), False, False, {}

    def _blown(self, position: np.ndarray) -> np.ndarray:
        self.position = (0.2 * position + self.np_random.laplace(0, 0.7, SIZE)).astype(np.float32)
        return self.position.copy()
