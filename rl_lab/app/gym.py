"""Registers the packaged robots with Gymnasium, for other libraries to train on.

gymnasium.make("rl_lab.app.gym:rl_lab/A1-v0", overrides=["env/sensors=[motors,imu]"])
"""

from collections.abc import Sequence
from functools import partial
from importlib import resources
from typing import Any

import gymnasium
import yaml
from omegaconf import OmegaConf

from rl_lab.app.hydra.composer import Composer
from rl_lab.core.errors import UserError
from rl_lab.core.settings import configure
from rl_lab.envs.robots import RobotEnv, RobotVectorEnv

ROBOTS = {
    "rl_lab/Minitaur-v0": "minitaur",
    "rl_lab/A1-v0": "a1",
    "rl_lab/Urdf-v0": "urdf",
    "rl_lab/Mjcf-v0": "mjcf",
}


def make(robot: str, overrides: Sequence[str] = (), render_mode: str | None = None) -> RobotEnv:
    """The env that `env=ROBOT` and the overrides describe, with no time limit and no wrappers."""
    return RobotEnv(render_mode, **_factory(robot, overrides).keywords)


def make_vector(
    robot: str, overrides: Sequence[str] = (), num_envs: int = 1, render_mode: str | None = None
) -> RobotVectorEnv:
    """A batch of the same, as the trainer steps it."""
    return _factory(robot, overrides)(render_mode, num_envs)


def _factory(robot: str, overrides: Sequence[str]) -> partial[Any]:
    node = _compose(robot, [overrides] if isinstance(overrides, str) else overrides)
    if (steps := node.pop("max_episode_steps")) != _time_limit(robot):
        raise UserError(f"env.max_episode_steps={steps}: pass max_episode_steps to gymnasium.make instead.")
    return configure(node, "env")


# Gymnasium looks here for the render modes before it builds anything.
make.metadata = RobotEnv.metadata  # type: ignore[attr-defined]


def _compose(robot: str, overrides: Sequence[str]) -> Any:
    composed = Composer().compose_group([f"+env={robot}", *overrides])
    return OmegaConf.to_container(composed.env, resolve=True)


def _time_limit(robot: str) -> int:
    packaged = resources.files("rl_lab.conf") / "env" / f"{robot}.yaml"
    return yaml.safe_load(packaged.read_bytes())["max_episode_steps"]


for env_id, option in ROBOTS.items():
    gymnasium.register(
        env_id, f"{__name__}:make", max_episode_steps=_time_limit(option), kwargs={"robot": option}
    )
