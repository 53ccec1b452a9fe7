"""Random streams for a batch, so that an episode's draws follow from its own seed alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_lab.core.seeding import episode_stream


class Streams:
    """A generator in each env for the part `name`. Adding or removing a part changes no other's draws."""

    def __init__(self, name: str, num_envs: int) -> None:
        self._name = name
        self._seeds = [0] * num_envs
        self._generators: dict[int, np.random.Generator] = {}

    def seed(self, env_ids: np.ndarray, seeds: Sequence[int]) -> None:
        for env_id, seed in zip(env_ids.tolist(), seeds, strict=True):
            self._seeds[env_id] = int(seed)
            self._generators.pop(env_id, None)

    def __getitem__(self, env_id: int) -> np.random.Generator:
        # Made on demand: that costs more than many draws, and most parts never draw.
        if env_id not in self._generators:
            self._generators[env_id] = episode_stream(self._seeds[env_id], self._name)
        return self._generators[env_id]

    def uniform(self, env_ids: np.ndarray, low: Any = 0.0, high: Any = 1.0, *shape: int) -> np.ndarray:
        """(envs, *shape) draws."""
        draws = np.array([self[env_id].random(shape) for env_id in env_ids.tolist()])
        return low + (high - low) * draws.reshape(len(env_ids), *shape)

    def normal(self, env_ids: np.ndarray, size: int) -> np.ndarray:
        """(envs, size) standard normal draws."""
        return np.array([self[env_id].standard_normal(size) for env_id in env_ids.tolist()]).reshape(-1, size)

    def state_dict(self) -> dict[str, Any]:
        states = {env_id: generator.bit_generator.state for env_id, generator in self._generators.items()}
        return {"seeds": list(self._seeds), "generators": states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seeds, self._generators = list(state["seeds"]), {}
        for env_id, saved in state["generators"].items():
            self[env_id].bit_generator.state = saved
