"""A trained policy at work in the env that a config describes. Call these inside `Origin.restored()`."""

import contextlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.runs.load import TrainedPolicy
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed, stream
from rl_lab.core.settings import Natural, check
from rl_lab.core.signatures import signature
from rl_lab.core.specs import Transition
from rl_lab.core.system.opengl import drawing
from rl_lab.envs.build import build_eval_env
from rl_lab.envs.codec.logs import LogCodec
from rl_lab.envs.extras import RobotExtras, require
from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.envs.vector import OWN_RETURN
from rl_lab.models.controller import Driver
from rl_lab.robots.state import RobotState
from rl_lab.runtime import video
from rl_lab.runtime.evaluation import Act, play, start
from rl_lab.runtime.loop import EvalSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Settings:
    seed: Natural
    eval: EvalSettings


class _Recorder:
    """Keeps an env's steps, with the rewards beneath any wrapper that rescales them."""

    def __init__(self, env: FlatEnv) -> None:
        self._env = env
        self._steps: list[Transition] = []
        self._diverged: list[np.ndarray] = []
        self._returns = np.zeros(env.num_envs)

    def add(self, step: Transition) -> None:
        if self._env.vector.reward_scalers:
            step = step._replace(reward=self._own_rewards())
        self._steps.append(step)
        self._diverged.append(np.isin(np.arange(self._env.num_envs), self._env.diverged))

    def _own_rewards(self) -> np.ndarray:
        env = self._env
        # An env whose episode has ended is already reset, and reports no return yet.
        returns = np.array([env.vector.info(index).get(OWN_RETURN, 0.0) for index in range(env.num_envs)])
        rewards = returns - self._returns
        for episode in env.finished:
            rewards[episode.env_index] += episode.reward
        self._returns = returns
        return rewards.astype(np.float32)

    def steps(self, episodes: int) -> Transition:
        """Those of the first episodes, one episode after another, as `play` numbers them."""
        steps, envs = Transition(*map(np.stack, zip(*self._steps, strict=True))), self._env.num_envs
        ends = steps.terminated | steps.truncated
        numbers = ((ends.cumsum(0) - ends) * envs + np.arange(envs)).ravel()
        order = np.argsort(numbers, kind="stable")[: np.count_nonzero(numbers < episodes)]
        steps = Transition(*(column.reshape(len(numbers), *column.shape[2:])[order] for column in steps))
        return _without(steps, np.concatenate(self._diverged)[order])


def _without(steps: Transition, diverged: np.ndarray) -> Transition:
    """A step on which the simulation diverged is void, so its episode is cut before it."""
    if diverged.all():
        raise UserError(
            "--record: every episode diverged at its first step. Lower the env's forces or gains."
        )
    steps.truncated[:-1] |= diverged[1:] & ~steps.terminated[:-1]
    return Transition(*(column[~diverged] for column in steps))


class Player:
    """Episodes start from the states that the run's own evaluations did, unless the seed is changed."""

    def __init__(self, policy: TrainedPolicy, config: dict[str, Any], sample: bool = False) -> None:
        self.policy, self.sample = policy, sample
        settings = _Settings(**check(_Settings, {key: config[key] for key in ("seed", "eval")}, ""))
        self.seed = settings.seed
        self.episodes = (
            settings.eval.episodes or EvalSettings.episodes
        )  # The run may have made no evaluation.
        self.env_settings, self.make_env = plan_env(config["env"])

    @contextlib.contextmanager
    def env(self, render_mode: str | None = None, episodes: int = 1) -> Iterator[FlatEnv]:
        if render_mode:
            try:
                signature(self.make_env).bind_partial(render_mode=render_mode)
            except TypeError:
                raise UserError(
                    f"env._target_: {self.make_env.func.__name__} takes no render_mode, so it cannot be "
                    "watched. Give it that parameter."
                ) from None
        GlobalStreams().seed(self.seed)
        with drawing() if render_mode else contextlib.nullcontext():
            env = build_eval_env(self.make_env, self.env_settings, episodes, render_mode)
        if unsaved := env.vector.unsaved_state():
            log.warning(unsaved)
        with contextlib.closing(env):
            yield env

    def play(self, window: bool = False, record: Path | None = None) -> list[Episode]:
        """`record` is a file to write the episodes to, as a log."""
        with self.env("human" if window else None, self.episodes) as env:
            act = video.paced(env, self.act()) if window else self.act()
            if not record:
                return play(env, act, self.episodes, stream(self.seed, "evaluation"))
            recorder = _Recorder(env)
            played = play(env, act, self.episodes, stream(self.seed, "evaluation"), recorder.add)
            LogCodec(env.codec, env.vector.reward_scalers).write(record, recorder.steps(self.episodes))
            return played

    def film(self, file: Path, seconds: float = math.inf) -> None:
        with self.env("rgb_array") as env:
            video.record(env, self.act(), stream(self.seed, "evaluation"), file, seconds)

    def footfalls(self, seconds: float) -> list[RobotState]:
        """A walking robot's state after each step of the first episode, for at most `seconds`."""
        with self.env() as env:
            act, robot, states = self.act(), require(env.vector, RobotExtras), []
            start(env, 1, stream(self.seed, "evaluation"))
            while True:
                env.step(act(env.observation, env.lengths == 0))
                states.append(robot.robot_state().each_copy[0])
                if env.finished or states[-1].time >= seconds:
                    return states

    def act(self) -> Act:
        noise = Noise(draw_seed(stream(self.seed, "sampling"))) if self.sample else None
        visible = self.policy.codec.observations.policy_size
        driver = Driver(self.policy.driver.controller, noise)
        return lambda observation, first: driver(observation[:, :visible], first)
