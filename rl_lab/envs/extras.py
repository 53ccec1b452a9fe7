"""What an env may offer beyond its spaces and its steps, and how to find that beneath its wrappers.

An env need not subclass a protocol to offer it. If it does, mypy checks it.
"""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import gymnasium
import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.core.meaning import Meaning
from rl_lab.core.mirror import Mirror

if TYPE_CHECKING:
    from rl_lab.physics.engine import Engine
    from rl_lab.robots.camera import Camera
    from rl_lab.robots.robot import Robot
    from rl_lab.robots.state import RobotState
    from rl_lab.robots.tasks import Task

Extra = TypeVar("Extra")


class NamedObservations(Protocol):
    observation_channels: Any
    """Nested like the space, with a list of `Channel` for each leaf."""


class NamedActions(Protocol):
    action_channels: Sequence[Channel]


class Timed(Protocol):
    dt: float
    """Seconds from one action to the next."""


class Deployable(Protocol):
    deployment: dict[str, Any]
    """What a real robot must do to its readings and its actions. An export records it."""


class WeightedReward(Protocol):
    reward_weights: Mapping[str, float]
    """Of the terms that the reward sums, by name."""


class Modelled(Protocol):
    modelled_meaning: Meaning
    """What the rows meant in the env that this one is a learned model of."""


class GoalReward(Protocol):
    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any, /) -> Any: ...


class GoalTermination(Protocol):
    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any, /) -> Any: ...


class Staged(Protocol):
    """See `VectorEnv.set_stages`."""

    has_curriculum: bool

    def set_stages(self, indices: np.ndarray, stages: Sequence[Sequence[int]]) -> None: ...


class BulletScene(Protocol):
    """The tasks of pybullet_envs_gymnasium keep their `dt` in a scene."""

    scene: Timed


class BulletCamera(Protocol):
    def camera_adjust(self) -> None:
        """Move the window's camera to the body."""


class RobotExtras(Protocol):
    robot: "Robot"

    def robot_state(self) -> "RobotState": ...

    def measure_locomotion(self) -> None: ...

    def hindsight_obstacle(self) -> str | None: ...


class SimulatedRobot(Protocol):
    """What `rl-lab play` draws, steers and pushes."""

    robot: "Robot"
    engine: "Engine"
    task: "Task"
    camera: "Camera"
    dt: float

    def robot_state(self) -> "RobotState": ...


class Mirrored(Protocol):
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]

    def mirrors(self) -> tuple[Any, Mirror]:
        """Those of the observation's arrays, nested like it, and the action's. UserError if it has none."""


class GymAdapter:
    """A vector env made of Gymnasium envs. What the first of them offers, it offers."""

    envs: list[gymnasium.Env[Any, Any]]


def layers(env: object) -> Iterator[object]:
    """An env, and then each wrapper and env inside it, outermost first."""
    yield env
    if isinstance(env, GymAdapter):
        yield from layers(env.envs[0])
    elif isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def layers_of(env: object, kind: type[Extra] | tuple[type[Extra], ...]) -> list[Extra]:
    return [layer for layer in layers(env) if isinstance(layer, kind)]


def find(env: object, protocol: type[Extra]) -> Extra | None:
    """The outermost layer that has the protocol's members. A layer hides one by setting it to None."""
    # Not isinstance, which from Python 3.12 on misses what an env forwards through __getattr__.
    members = [name for name in (*protocol.__annotations__, *vars(protocol)) if not name.startswith("_")]
    for layer in layers(env):
        if all(hasattr(layer, name) for name in members):
            is_hidden = any(getattr(layer, name) is None for name in members)
            return None if is_hidden else cast(Extra, layer)
    return None


def require(env: object, protocol: type[Extra]) -> Extra:
    found = find(env, protocol)
    if found is None:
        raise TypeError(f"This env does not offer {protocol.__name__}.")
    return found


def observation_channels(env: object) -> Any:
    named = find(env, NamedObservations)
    return None if named is None else named.observation_channels


def action_channels(env: object, size: int) -> Sequence[Channel] | None:
    """None too if a wrapper has changed the action's size and left the names."""
    named = find(env, NamedActions)
    if named is None or not isinstance(named.action_channels, Sequence):
        return None
    return named.action_channels if len(named.action_channels) == size else None


def deployment(env: object) -> dict[str, Any]:
    """A copy, which is empty if the env has none."""
    found = find(env, Deployable)
    return dict(found.deployment) if found is not None and isinstance(found.deployment, Mapping) else {}


def control_period(env: object) -> float | None:
    timed = find(env, Timed)
    if timed is None and (task := find(env, BulletScene)) is not None:
        timed = find(task.scene, Timed)
    period: Any = None if timed is None else timed.dt
    return float(period) if isinstance(period, Real) and float(period) > 0 else None
