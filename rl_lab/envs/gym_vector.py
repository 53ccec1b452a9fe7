"""Gymnasium envs, stepped one after another, as a vector env."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from rl_lab.envs.spaces import stack, unstack
from rl_lab.envs.vector import Step, VectorEnv


class GymVectorEnv(VectorEnv):
    def __init__(self, envs: list[gymnasium.Env[Any, Any]]) -> None:
        self.envs, self.num_envs = envs, len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        self.infos: list[dict[str, Any]] = [{} for _ in envs]

    def reset(self, indices: np.ndarray, seeds: Sequence[int]) -> Any:
        observations = []
        for index, seed in zip(indices, seeds, strict=True):
            observation, self.infos[index] = self.envs[index].reset(seed=seed)
            observations.append(observation)
        return stack(self.observation_space, observations)

    def step(self, actions: Any) -> Step:
        observations, reward = [], np.empty(self.num_envs)
        terminated, truncated = np.empty(self.num_envs, bool), np.empty(self.num_envs, bool)
        for index, env in enumerate(self.envs):
            action = unstack(self.action_space, actions, index)
            observation, earned, terminated[index], truncated[index], self.infos[index] = env.step(action)
            reward[index] = earned if isinstance(earned, float) else np.asarray(earned, float).item()
            observations.append(observation)
        return stack(self.observation_space, observations), reward, terminated, truncated

    def info(self, index: int) -> dict[str, Any]:
        return self.infos[index]

    def attribute(self, name: str) -> Any:
        return attribute(self.envs[0], name)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def attribute(env: gymnasium.Env[Any, Any], name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def layers(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    """An env's wrappers, outermost first, and then the env inside them."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)
