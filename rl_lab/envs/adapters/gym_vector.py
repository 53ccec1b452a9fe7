"""Gymnasium envs, stepped one after another, as a vector env."""

import logging
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from rl_lab.envs.codec.spaces import stack, unstack
from rl_lab.envs.extras import GymAdapter, Staged, find, layers, layers_of, require
from rl_lab.envs.vector import OWN_RETURN, Step, VectorEnv

log = logging.getLogger(__name__)

RUNNING_STATISTICS = (
    "gymnasium.wrappers.NormalizeObservation keeps its statistics outside the policy, so evaluation, a "
    "resume and an export see other numbers than training did. Take it out of env.wrappers, or of the env's "
    "own code, and set model.normalize_observations=true."
)
_REWARD_SCALERS: tuple[type[gymnasium.Wrapper], ...] = (wrappers.NormalizeReward, wrappers.ClipReward)
_LIBRARIES = ("gymnasium", "pybullet_envs_gymnasium", "rl_lab")


class GymVectorEnv(VectorEnv, GymAdapter):
    truncates = True

    def __init__(self, envs: list[gymnasium.Env[Any, Any]]) -> None:
        self.envs, self.num_envs = envs, len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        self.infos: list[dict[str, Any]] = [{} for _ in envs]
        self.metadata, self.render_mode = envs[0].metadata, envs[0].render_mode
        staged = find(envs[0], Staged)
        self.has_curriculum = staged is not None and staged.has_curriculum
        self.reward_scalers = [type(scaler).__name__ for scaler in layers_of(envs[0], _REWARD_SCALERS)]
        for env in envs:
            if scalers := layers_of(env, _REWARD_SCALERS):
                scalers[-1].env = _OwnReturn(scalers[-1].env)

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

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None:
        for index, stage in zip(indices, stages, strict=True):
            require(self.envs[index], Staged).set_stages(np.zeros(1, int), [stage])

    def info(self, index: int) -> dict[str, Any]:
        return self.infos[index]

    def render(self) -> Any:
        return self.envs[0].render()

    def unsaved_state(self) -> str | None:
        normalizers = layers_of(self.envs[0], wrappers.NormalizeObservation)
        return RUNNING_STATISTICS if any(layer.update_running_mean for layer in normalizers) else None

    def persistent_state(self) -> list[Any]:
        return [
            {
                "reward_scales": [
                    [layer.discounted_reward, vars(layer.return_rms)]
                    for layer in layers_of(env, wrappers.NormalizeReward)
                ],
                "numbers": _numbers(env),
            }
            for env in self.envs
        ]

    def load_persistent_state(self, state: list[Any]) -> None:
        lost = set()
        if not state and layers_of(self.envs[0], wrappers.NormalizeReward):
            lost.add("NormalizeReward's statistics")
        for env, saved in zip(self.envs, state, strict=False):
            scalers = layers_of(env, wrappers.NormalizeReward)
            for layer, (discounted, moments) in zip(scalers, saved["reward_scales"], strict=False):
                layer.discounted_reward = discounted
                vars(layer.return_rms).update(moments)
            lost |= {name for name, _ in saved["numbers"].items() - _numbers(env).items()}
        if lost:
            log.warning(
                "Replaying the episode did not bring back %s, and a checkpoint does not hold such state. "
                "If it bears on observations or rewards, this run now differs from an undisturbed one.",
                ", ".join(sorted(lost)),
            )

    def close(self) -> None:
        for env in self.envs:
            env.close()


class _OwnReturn(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Sums the rewards beneath a wrapper that rescales them, so that returns stay comparable."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._total = 0.0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._total += np.asarray(reward, float).item()
        return observation, reward, terminated, truncated, {**info, OWN_RETURN: self._total}


def _numbers(env: gymnasium.Env[Any, Any]) -> dict[str, str]:
    """The plain numbers that the user's own env and wrappers hold, such as a curriculum's step count."""
    return {
        f"{type(layer).__name__}.{name}": str(value)  # As text, a NaN equals itself.
        for layer in layers(env)
        if type(layer).__module__.partition(".")[0] not in _LIBRARIES
        for name, value in vars(layer).items()
        if isinstance(value, int | float | np.number)
    }
