"""TEMPORARY: the old names, until their importers have moved to `build` and `vector`."""

from typing import Any

import numpy as np

from rl_lab.envs.build import ActionSettings, EnvSettings
from rl_lab.envs.spaces import stack, unstack

__all__ = ["ActionSettings", "Copies", "EnvSettings", "make_copies"]


class Copies:
    def __init__(self, vector: Any, time_limit: float) -> None:
        self.vector, self.count, self.attribute = vector, vector.num_envs, vector.attribute

    def reset(self, seeds: dict[int, int]) -> list[Any]:
        batch = self.vector.reset(np.array(list(seeds)), list(seeds.values()))
        return [unstack(self.vector.observation_space, batch, index) for index in range(len(seeds))]

    def step(self, actions: Any) -> list[Any]:
        batch, *rest = self.vector.step(stack(self.vector.action_space, actions))
        space = self.vector.observation_space
        return [(unstack(space, batch, i), *(column[i] for column in rest), {}) for i in range(self.count)]


def make_copies(factory: Any, settings: EnvSettings) -> Any:
    return factory, settings
