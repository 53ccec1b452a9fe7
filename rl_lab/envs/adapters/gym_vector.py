"""Gymnasium envs, stepped one after another, as a vector env."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from rl_lab.envs.codec.spaces import stack, unstack
from rl_lab.envs.vector import OWN_RETURN, Step, VectorEnv

log = logging.getLogger(__name__)

RUNNING_STATISTICS = (
    "gymnasium.wrappers.NormalizeObservation keeps its statistics outside the policy, so evaluation, a "
    "resume and an export see other numbers than training did. Take it out of env.wrappers, or of the env's "
    "own code, and set model.normalize_observations=true."
)
_REWARD_SCALERS = wrappers.NormalizeReward | wrappers.ClipReward
_LIBRARIES = ("gymnasium", "pybullet_envs_gymnasium", "rl_lab")


class GymVectorEnv(VectorEnv):
    truncates = True

    def __init__(self, envs: list[gymnasium.Env[Any, Any]]) -> None:
        self.envs, self.num_envs = envs, len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        self.infos: list[dict[str, Any]] = [{} for _ in envs]
        for env in envs:
            if scalers := _layers_of(env, _REWARD_SCALERS):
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
            attribute(self.envs[index], "set_stages")(np.zeros(1, int), [stage])

    def info(self, index: int) -> dict[str, Any]:
        return self.infos[index]

    def attribute(self, name: str) -> Any:
        return attribute(self.envs[0], name)

    def unsaved_state(self) -> str | None:
        normalizers = _layers_of(self.envs[0], wrappers.NormalizeObservation)
        return RUNNING_STATISTICS if any(layer.update_running_mean for layer in normalizers) else None

    def persistent_state(self) -> list[Any]:
        return [
            {
                "reward_scales": [
                    [layer.discounted_reward, vars(layer.return_rms)]
                    for layer in _layers_of(env, wrappers.NormalizeReward)
                ],
                "numbers": _numbers(env),
            }
            for env in self.envs
        ]

    def load_persistent_state(self, state: list[Any]) -> None:
        unsaved = not state and _layers_of(self.envs[0], wrappers.NormalizeReward)
        lost = {"NormalizeReward's statistics"} if unsaved else set()
        for env, saved in zip(self.envs, state, strict=False):
            scalers = _layers_of(env, wrappers.NormalizeReward)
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


def reward_scalers(env: VectorEnv) -> list[str]:
    """The wrappers that rescale its rewards for learning. Under any, its `info` has `OWN_RETURN`."""
    scalers = _layers_of(env.envs[0], _REWARD_SCALERS) if isinstance(env, GymVectorEnv) else []
    return [type(scaler).__name__ for scaler in scalers]


def _numbers(env: gymnasium.Env[Any, Any]) -> dict[str, str]:
    """The plain numbers that the user's own env and wrappers hold, such as a curriculum's step count."""
    return {
        f"{type(layer).__name__}.{name}": str(value)  # As text, a NaN equals itself.
        for layer in layers(env)
        if type(layer).__module__.partition(".")[0] not in _LIBRARIES
        for name, value in vars(layer).items()
        if isinstance(value, int | float | np.number)
    }


def _layers_of(env: gymnasium.Env[Any, Any], kind: Any) -> list[Any]:
    return [layer for layer in layers(env) if isinstance(layer, kind)]


def attribute(env: gymnasium.Env[Any, Any], name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def layers(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    """An env's wrappers, outermost first, and then the env inside them."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)
