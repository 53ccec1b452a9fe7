"""From an env's factory and the keys that every env has, to the env that a run steps."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

import gymnasium
from gymnasium.wrappers import TimeLimit
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Count
from rl_lab.core.specs import DEFAULT_TIME_LIMIT
from rl_lab.envs.adapters.device import DeviceEnv, Limited, SafetySettings
from rl_lab.envs.adapters.gym_vector import GymVectorEnv
from rl_lab.envs.adapters.repeat import ActionRepeat
from rl_lab.envs.adapters.workers import WorkerVectorEnv
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec, ActionDtype, Bounds
from rl_lab.envs.codec.meaning import meaning_of
from rl_lab.envs.codec.observations import ObservationLayout
from rl_lab.envs.extras import layers, layers_of, observation_channels
from rl_lab.envs.resumable import ResumableEnv
from rl_lab.envs.vector import SingleEnv, VectorEnv

Factory = Callable[..., Any]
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
    num_envs: Envs that step together, each with its own random stream.
    workers: Processes that share out the training envs; 0 steps them in the run's own.
    repeat: Env steps for which each action is held; null is 1. `steps` counts decisions.
    max_episode_steps: The time limit, in decisions; null keeps the env's own, or 1,000 of its steps.
    wrappers: Gymnasium wrappers, innermost first: a list of `_target_` nodes, or a mapping of named ones.
    real: The env is hardware, and paces itself. It is opened once, and acting never waits for learning.
    """

    name: str = "env"
    num_envs: Annotated[int, Field(ge=1, le=4096)] = 1
    workers: Annotated[int, Field(ge=0, le=256)] = 0
    repeat: Annotated[int, Field(ge=1, le=1000)] | None = None
    max_episode_steps: Count | None = None
    wrappers: dict[str, Wrapper | None] | list[Wrapper] = field(default_factory=dict)
    action: ActionSettings = field(default_factory=ActionSettings)
    real: bool = False
    safety: SafetySettings = field(default_factory=SafetySettings)

    def __post_init__(self) -> None:
        if self.real:
            if self.num_envs > 1 or self.workers:
                key = f"env.workers={self.workers}" if self.workers else f"env.num_envs={self.num_envs}"
                raise UserError(
                    f"{key}: under env.real=true there is one device. Set env.num_envs=1 env.workers=0."
                )
            if self.repeat not in (None, 1):
                raise UserError(
                    f"env.repeat={self.repeat}: under env.real=true each step of the device is a decision. "
                    "Set env.repeat=1, and hold the action in its own step."
                )
        elif self.safety != SafetySettings():
            raise UserError(
                "env.safety: these limits hold only on hardware. Add env.real=true, or for a simulation "
                "remove them with '~env.safety'."
            )
        if self.workers > self.num_envs:
            raise UserError(
                f"env.workers={self.workers}: each worker needs an env, and env.num_envs={self.num_envs}. "
                f"Set env.num_envs={self.workers} or more."
            )


def build_env(factory: Factory, settings: EnvSettings) -> ResumableEnv:
    """Never a device: whatever opens one has to do so on purpose."""
    if settings.real:
        raise UserError(
            "env.real=true: only training and `rl-lab eval RUN` open the device, and this would too. "
            "Use a simulated run or env for it."
        )
    codec_of = partial(_codec, settings.action, settings.repeat or 1)
    vector: VectorEnv
    if settings.workers:
        make = partial(_workers_share, factory, settings, registered_specs(factory))
        vector = WorkerVectorEnv(make, settings.num_envs, settings.workers)
        codec = vector.apply(codec_of)
    else:
        vector = _vector_env(factory, settings)
        codec = codec_of(vector)
    time_limit = settings.max_episode_steps or DEFAULT_TIME_LIMIT
    return ResumableEnv(vector, codec, math.inf if vector.truncates else time_limit)


def registered_specs(factory: Factory) -> dict[str, Any]:
    """An env that the user's script registered, or imported a module for, is unknown to a new process."""
    id = factory.keywords.get("id") if isinstance(factory, partial) else None
    return {name: spec for name, spec in gymnasium.registry.items() if name == id}


def build_device_env(device: Any, settings: EnvSettings) -> DeviceEnv:
    """`device` is what the factory gave. It is neither reset nor stepped."""
    vector = GymVectorEnv([_single(device, settings)])
    outer = list(itertools.takewhile(lambda layer: not isinstance(layer, Limited), layers(vector)))
    for layer in reversed(outer):
        changes_actions = isinstance(layer, gymnasium.Wrapper) and layer.action_space != device.action_space
        if changes_actions or isinstance(layer, gymnasium.ActionWrapper):
            raise UserError(
                f"env.wrappers: {type(layer).__name__} changes actions, so what the device really took could "
                "not be stored. Remove it, or apply it in the device's own code."
            )
    if vector.reward_scalers:
        raise UserError(
            f"env.real=true: {vector.reward_scalers[0]} would hide the device's own rewards from its log. "
            "Take it out of env.wrappers, or of the env's own code."
        )
    if unsaved := vector.unsaved_state():
        raise UserError(unsaved)
    return DeviceEnv(vector, _codec(settings.action, 1, vector), episode_length(vector, settings))


def _codec(action: ActionSettings, repeat: int, vector: VectorEnv) -> Codec:
    actions = ActionCodec(vector.action_space, action.dtype, action.bounds)
    observations = ObservationLayout(vector.observation_space, observation_channels(vector))
    return Codec(observations, actions, meaning_of(vector, actions, repeat))


def episode_length(vector: VectorEnv, settings: EnvSettings) -> int:
    """The time limit, in decisions, of an env that was built from `settings` without workers."""
    if settings.max_episode_steps:
        return settings.max_episode_steps
    if limits := layers_of(vector, TimeLimit):
        return math.ceil(limits[0]._max_episode_steps / (settings.repeat or 1))
    return DEFAULT_TIME_LIMIT


def _workers_share(factory: Factory, settings: EnvSettings, specs: dict[str, Any], count: int) -> VectorEnv:
    gymnasium.registry.update(specs)
    return _vector_env(factory, dataclasses.replace(settings, num_envs=count, workers=0))


def require_divisible(env: VectorEnv, settings: EnvSettings) -> None:
    """`env` is one that was built with `num_envs=1`."""
    if settings.workers and (env.num_envs != 1 or not env.independent):
        raise UserError(
            f"env.workers={settings.workers}: this env is one batch, with one size or one seed, so it cannot "
            "be shared out. Set env.workers=0."
        )


def _vector_env(factory: Factory, settings: EnvSettings) -> VectorEnv:
    """A `VectorEnv` class is built once, at full size. Wrappers take single envs, so under them it is not."""
    wrappers, repeats = _wrappers(settings), (settings.repeat or 1) > 1
    target = factory.func if isinstance(factory, partial) else factory
    batched = isinstance(target, type) and issubclass(target, VectorEnv)
    if batched and (wrappers or repeats):
        return _vector_env(lambda: SingleEnv(factory(num_envs=1)), settings)
    env = factory(num_envs=settings.num_envs) if batched else factory()
    if isinstance(env, gymnasium.Env):
        envs = [env, *(factory() for _ in range(settings.num_envs - 1))]
        return GymVectorEnv([_wrapped(each, settings) for each in envs])
    if not isinstance(env, VectorEnv):
        raise UserError(f"env._target_ gave a {type(env).__name__}. It should return one gymnasium.Env.")
    if settings.num_envs not in (1, env.num_envs):
        raise UserError(f"env.num_envs={settings.num_envs}: this env is locked to a batch of {env.num_envs}.")
    if wrappers:
        raise UserError("env.wrappers take single Gymnasium envs. Transform a batched env in its factory.")
    if repeats:
        raise UserError(f"env.repeat={settings.repeat} takes single envs. Repeat a batch in its factory.")
    return env


def build_eval_env(
    factory: Factory, settings: EnvSettings, episodes: int = 1, render_mode: str | None = None
) -> ResumableEnv:
    """One env, or as many as are worth playing `episodes` on. A locked batch keeps its size."""
    factory = partial(factory, render_mode=render_mode) if render_mode else factory
    env = build_env(factory, dataclasses.replace(settings, num_envs=1, workers=0))
    rounds = math.ceil(episodes / env.vector.eval_batch)
    if rounds == episodes or render_mode:
        return env
    env.close()
    return build_env(factory, dataclasses.replace(settings, num_envs=math.ceil(episodes / rounds), workers=0))


def build_gym_env(factory: Factory, settings: EnvSettings) -> gymnasium.Env[Any, Any]:
    """One Gymnasium env, with its time limit and wrappers."""
    return _single(factory(), settings)


def _single(env: Any, settings: EnvSettings) -> gymnasium.Env[Any, Any]:
    if isinstance(env, VectorEnv):
        if env.num_envs != 1:
            raise UserError(f"This env is locked to a batch of {env.num_envs}, so it cannot be a single one.")
        env = SingleEnv(env)
    if not isinstance(env, gymnasium.Env):
        raise UserError(f"env._target_ gave a {type(env).__name__}. It should return one gymnasium.Env.")
    if settings.real:
        env = Limited(env, settings.safety, settings.action.dtype, settings.action.bounds)
    return _wrapped(env, settings)


def _wrappers(settings: EnvSettings) -> list[Wrapper]:
    given = settings.wrappers.values() if isinstance(settings.wrappers, dict) else settings.wrappers
    return [wrapper for wrapper in given if wrapper]


def _wrapped(env: gymnasium.Env[Any, Any], settings: EnvSettings) -> gymnasium.Env[Any, Any]:
    repeat = settings.repeat or 1
    time_limit = settings.max_episode_steps * repeat if settings.max_episode_steps else None
    if limits := layers_of(env, TimeLimit):
        # Changed in place, since a second limit could only shorten it.
        limits[0]._max_episode_steps = time_limit or limits[0]._max_episode_steps
    else:
        env = TimeLimit(env, time_limit or DEFAULT_TIME_LIMIT)
    if repeat > 1:
        env = ActionRepeat(env, repeat)
    for wrapper in _wrappers(settings):
        env = wrapper(env)
    return env
