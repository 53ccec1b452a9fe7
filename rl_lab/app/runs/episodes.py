"""A trained policy at work in the env that a config describes. Call these inside `Origin.restored()`."""

import contextlib
import inspect
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rl_lab.app.runs.load import TrainedPolicy
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed, stream
from rl_lab.core.settings import Natural, check
from rl_lab.envs.build import build_eval_env
from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.models.controller import Driver
from rl_lab.runtime import video
from rl_lab.runtime.evaluation import Act, play
from rl_lab.runtime.loop import EvalSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Settings:
    seed: Natural
    eval: EvalSettings


class Player:
    """Episodes start from the states that the run's own evaluations did, unless the seed is changed."""

    def __init__(self, policy: TrainedPolicy, config: dict[str, Any], sample: bool = False) -> None:
        self.policy, self.sample = policy, sample
        settings = _Settings(**check(_Settings, {key: config[key] for key in ("seed", "eval")}, ""))
        self.seed, self.episodes = settings.seed, settings.eval.episodes
        self.env_settings, self.make_env = plan_env(config["env"])

    @contextlib.contextmanager
    def env(self, render_mode: str | None = None, episodes: int = 1) -> Iterator[FlatEnv]:
        if render_mode:
            try:
                inspect.signature(self.make_env).bind_partial(render_mode=render_mode)
            except TypeError:
                raise UserError(
                    f"env._target_: {self.make_env.func.__name__} takes no render_mode, so it cannot be "
                    "watched. Give it that parameter."
                ) from None
        GlobalStreams().seed(self.seed)
        env = build_eval_env(self.make_env, self.env_settings, episodes, render_mode)
        if unsaved := env.vector.unsaved_state():
            log.warning(unsaved)
        with contextlib.closing(env):
            yield env

    def play(self, window: bool = False) -> list[Episode]:
        with self.env("human" if window else None, self.episodes) as env:
            act = video.paced(env, self._act()) if window else self._act()
            return play(env, act, self.episodes, stream(self.seed, "evaluation"))

    def film(self, file: Path, seconds: float = math.inf) -> None:
        with self.env("rgb_array") as env:
            video.record(env, self._act(), stream(self.seed, "evaluation"), file, seconds)

    def _act(self) -> Act:
        noise = Noise(draw_seed(stream(self.seed, "sampling"))) if self.sample else None
        visible = self.policy.codec.observations.policy_size
        driver = Driver(self.policy.actor, noise)
        return lambda observation, first: driver(observation[:, :visible], first)
