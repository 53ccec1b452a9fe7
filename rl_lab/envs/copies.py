"""Several copies of an environment, in its own spaces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, SupportsFloat

import gymnasium
from gymnasium.wrappers import TimeLimit
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Count
from rl_lab.envs.actions import ActionDtype, Bounds

DEFAULT_TIME_LIMIT = 1000
Outcome = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
Wrapper = Callable[..., gymnasium.Env[Any, Any]]


@dataclass(frozen=True, kw_only=True)
class ActionSettings:
    """How actions reach any environment.

    dtype: Cast actions to this, within their bounds; null keeps the space's own.
    bounds: `[low, high]`, numbers or lists, to narrow the action space or bound an unbounded one.
    """

    dtype: ActionDtype | None = None
    bounds: Bounds | None = None


@dataclass(frozen=True, kw_only=True)
class EnvSettings:
    """What applies to any environment.

    name: Labels the env in folder names and reports.
    num_envs: Copies that step together, each with its own random stream.
    max_episode_steps: The time limit; null keeps the env's own, or sets 1,000 if it has none.
    wrappers: Gymnasium wrappers, innermost first: a list of `_target_` nodes, or a mapping of named ones.
    """

    name: str = "env"
    num_envs: Annotated[int, Field(ge=1, le=4096)] = 1
    max_episode_steps: Count | None = None
    wrappers: dict[str, Wrapper | None] | list[Wrapper] = field(default_factory=dict)
    action: ActionSettings = field(default_factory=ActionSettings)


class Copies(ABC):
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]
    count: int
    time_limit: int
    has_own_time_limit = True

    @abstractmethod
    def reset(self, seeds: dict[int, int]) -> list[Any]:
        """Reset the copies that are keys of `seeds`, and return their observations in that order."""

    @abstractmethod
    def step(self, actions: Sequence[Any]) -> list[Outcome]: ...

    @abstractmethod
    def close(self) -> None: ...

    def retrace(self, index: int, seed: int, actions: Sequence[Any]) -> Any:
        """The observation after playing an episode again, or None where that cannot be done."""
        return None

    def attribute(self, name: str) -> Any:
        """An optional attribute of the environment, or None."""
        return None


class GymCopies(Copies):
    def __init__(self, envs: list[gymnasium.Env[Any, Any]], settings: EnvSettings) -> None:
        wrappers = settings.wrappers.values() if isinstance(settings.wrappers, dict) else settings.wrappers
        self.envs = []
        for bare in envs:
            env = self._limited(bare, settings.max_episode_steps)
            for wrapper in filter(None, wrappers):
                env = wrapper(env)
            self.envs.append(env)
        self.count = len(envs)
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space

    def _limited(self, env: gymnasium.Env[Any, Any], steps: int | None) -> gymnasium.Env[Any, Any]:
        layer = env
        while isinstance(layer, gymnasium.Wrapper):
            if isinstance(layer, TimeLimit):  # Changed in place, since a second limit could only shorten it.
                self.time_limit = layer._max_episode_steps = steps or layer._max_episode_steps
                return env
            layer = layer.env
        self.has_own_time_limit = False
        self.time_limit = steps or DEFAULT_TIME_LIMIT
        return TimeLimit(env, self.time_limit)

    def reset(self, seeds: dict[int, int]) -> list[Any]:
        return [self.envs[index].reset(seed=seed)[0] for index, seed in seeds.items()]

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        return [env.step(action) for env, action in zip(self.envs, actions, strict=True)]

    def retrace(self, index: int, seed: int, actions: Sequence[Any]) -> Any:
        [observation] = self.reset({index: seed})
        for action in actions:
            observation, _, terminated, truncated, _ = self.envs[index].step(action)
            if terminated or truncated:
                return None
        return observation

    def attribute(self, name: str) -> Any:
        return self.envs[0].get_wrapper_attr(name) if self.envs[0].has_wrapper_attr(name) else None

    def close(self) -> None:
        for env in self.envs:
            env.close()


class LockedCopies(Copies):
    """A simulator that steps a batch of its own size."""

    def configure(self, settings: EnvSettings) -> None:
        if settings.num_envs not in (1, self.count):
            raise UserError(
                f"env.num_envs={settings.num_envs}: this env is locked to a batch of {self.count}."
            )
        if settings.wrappers:
            raise UserError(
                "env.wrappers take single Gymnasium envs. Transform a batched env in its factory."
            )
        self.has_own_time_limit = False
        self.time_limit = settings.max_episode_steps or DEFAULT_TIME_LIMIT


def make_copies(factory: Callable[[], Any], settings: EnvSettings) -> Copies:
    first = factory()
    if isinstance(first, gymnasium.Env):
        return GymCopies([first, *(factory() for _ in range(settings.num_envs - 1))], settings)
    if isinstance(first, LockedCopies):
        first.configure(settings)
        return first
    raise UserError(f"env._target_ gave a {type(first).__name__}. It should return one gymnasium.Env.")
