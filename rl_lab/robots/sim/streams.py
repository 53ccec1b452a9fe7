"""Random streams for a batch, so that an episode's draws follow from its own seed alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_lab.core.seeding import episode_stream


class Streams:
    """One generator a copy for the part called `name`. Adding or removing a part changes no other's draws."""

    def __init__(self, name: str, count: int) -> None:
        self._name = name
        self._seeds = [0] * count
        self._generators: dict[int, np.random.Generator] = {}

    def seed(self, copies: np.ndarray, seeds: Sequence[int]) -> None:
        for copy, seed in zip(copies.tolist(), seeds, strict=True):
            self._seeds[copy] = int(seed)
            self._generators.pop(copy, None)

    def __getitem__(self, copy: int) -> np.random.Generator:
        if copy not in self._generators:  # Making one costs more than many draws, and most parts never draw.
            self._generators[copy] = episode_stream(self._seeds[copy], self._name)
        return self._generators[copy]

    def uniform(self, copies: np.ndarray, low: Any = 0.0, high: Any = 1.0, *shape: int) -> np.ndarray:
        """(copies, *shape) draws."""
        draws = np.array([self[copy].random(shape) for copy in copies.tolist()])
        return low + (high - low) * draws.reshape(len(copies), *shape)

    def normal(self, copies: np.ndarray, size: int) -> np.ndarray:
        """(copies, size) standard normal draws."""
        return np.array([self[copy].standard_normal(size) for copy in copies.tolist()]).reshape(-1, size)

    def state_dict(self) -> dict[str, Any]:
        states = {copy: generator.bit_generator.state for copy, generator in self._generators.items()}
        return {"seeds": list(self._seeds), "generators": states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seeds, self._generators = list(state["seeds"]), {}
        for copy, saved in state["generators"].items():
            self[copy].bit_generator.state = saved
