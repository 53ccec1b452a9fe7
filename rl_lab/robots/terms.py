"""The reward and termination terms of a task. Each is a function of the true state, never of the sensors.

The packaged ones index from the last axis, so a subclass that is written for one env can call them too.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, Positive
from rl_lab.robots.batching import batched
from rl_lab.robots.state import GOAL_ERROR, TO_OBJECT, RobotState


class Term(ABC):
    """What rewards and terminations share."""

    weight: float
    needs: ClassVar[str | None] = None
    """A channel that one of the task's commands must have."""
    needs_feet: ClassVar[bool] = False

    def reset(self, env_ids: np.ndarray) -> None:  # noqa: B027
        """Forget these envs' last episodes, at first all of them.

        A term that is not `@batched` has an instance for each env, and `env_ids` then holds that one's index.
        """

    @abstractmethod
    def __call__(self, state: RobotState) -> Any:
        """One value, or if `@batched` one for each env."""


@dataclass(kw_only=True)
class Reward(Term):
    """A reward rate. A step earns `weight` times the value times the control period.

    weight: Negative for a cost.
    """

    weight: float = 1.0


@dataclass(kw_only=True)
class Ending(Term):
    """A termination: a condition that ends the episode.

    weight: A reward, earned once when it does.
    """

    weight: float = 0.0


def _square(vectors: np.ndarray) -> np.ndarray:
    return (vectors * vectors).sum(axis=-1)


class Alive(Reward):
    """1, always."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return np.ones(state.time.shape)


@dataclass(kw_only=True)
class ForwardSpeed(Reward):
    """Speed along the world's x axis, in m/s.

    target: The speed that earns most; the value falls again beyond it. Null has no such peak.
    """

    target: Positive | None = None

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        speed = state.mean_world_velocity[..., 0]
        return speed if self.target is None else np.minimum(speed, 2 * self.target - speed)


class Heading(Reward):
    """The squared angle between the base's heading and the world's x axis, for small angles: 2 - 2 cos."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return 2 - 2 * np.cos(state.roll_pitch_yaw[..., 2])


class Tilt(Reward):
    """The squared angle between the base's z axis and the ground's normal, for small angles: 2 - 2 cos."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return 2 - 2 * state.upright


class VerticalSpeed(Reward):
    """The base's squared vertical speed."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.world_velocity[..., 2] ** 2


class Rocking(Reward):
    """The sum of the squared roll and pitch rates."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return _square(state.angular_velocity[..., :2])


class Torque(Reward):
    """The sum of the squared motor torques."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return _square(state.motor_torques)


class Power(Reward):
    """The motors' mechanical power in watts, driving and braking alike."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return np.abs(state.motor_torques * state.motor_velocities).sum(axis=-1)


class ActionChange(Reward):
    """The mean squared change of the action's entries since the last step."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return _square(state.action - state.previous_action) / state.action.shape[-1]


class FootSlip(Reward):
    """The sum of the speeds at which feet slide over the ground, in m/s."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.foot_slips.sum(axis=-1)


class BodyContacts(Reward):
    """The number of links, feet aside, that touched the ground within the step."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.body_contacts


@dataclass(kw_only=True)
class TrackVelocity(Reward):
    """exp(-(error / width)²) for the base's forward and sideways velocity.

    width: In m/s.
    """

    width: Positive = 0.5
    needs = "forward"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        velocity = state.along_base(state.mean_world_velocity)
        return np.exp(-_square(velocity[..., :2] - state.commanded("forward", "sideways")) / self.width**2)


@dataclass(kw_only=True)
class TrackYawRate(Reward):
    """exp(-(error / width)²) for the base's yaw rate.

    width: In rad/s.
    """

    width: Positive = 0.5
    needs = "yaw_rate"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        error = state.angular_velocity[..., 2] - state.commanded("yaw_rate")[..., 0]
        return np.exp(-((error / self.width) ** 2))


class GoalTerm(Term):
    """A term of the distance to the goal alone, so that hindsight can work it out for another goal."""

    needs = "error.x"

    @abstractmethod
    def at(self, distance: np.ndarray) -> np.ndarray: ...

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return self.at(np.sqrt(_square(state.commanded(*GOAL_ERROR))))


class GoalDistance(GoalTerm, Reward):
    """Metres from the reaching link, or the pushed object, to the goal."""

    def at(self, distance: np.ndarray) -> np.ndarray:
        return distance


class GoalMissed(GoalTerm, Reward):
    """A sparse cost: 1 while that is at least the task's `radius`, and else 0."""

    radius = 0.0

    def at(self, distance: np.ndarray) -> np.ndarray:
        return distance >= self.radius


class ObjectDistance(Reward):
    """Metres from the pushing link to the object."""

    needs = "object.x"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return np.sqrt(_square(state.commanded(*TO_OBJECT)))


@dataclass(kw_only=True)
class Tilted(Ending):
    """The base leans too far from the ground's normal.

    angle: In radians.
    """

    angle: Positive = 0.55

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.upright < math.cos(min(self.angle, math.pi))


@dataclass(kw_only=True)
class Low(Ending):
    """The base is too near the ground.

    height: In metres. Null is half the starting height.
    share: The same as a share of the starting height, in its place.
    """

    height: Positive | None = None
    share: Fraction | None = None

    def __post_init__(self) -> None:
        if self.height and self.share is not None:
            raise UserError(f"Low has height={self.height} and share={self.share}. Set one of them to null.")

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        if self.share is not None:
            return state.height < self.share * state.robot.start[2]
        return state.height < (self.height or state.collapsed_height)


class BodyContact(Ending):
    """A link other than a foot touched the ground within the step."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.body_contacts > 0


@dataclass(kw_only=True)
class Reached(GoalTerm, Ending):
    """The reaching link, or the pushed object, is at the goal.

    radius: In metres.
    """

    radius: Positive = 0.02

    def at(self, distance: np.ndarray) -> np.ndarray:
        return distance < self.radius
