"""Named, weighted pieces of a task. Each is a function of the true state, and never of the sensors."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rl_lab.core.settings import Positive
from rl_lab.envs.bullet.state import RobotState


@dataclass(kw_only=True)
class Reward(ABC):
    """A reward rate. A step earns `weight` times the value times the control period.

    weight: Negative for a cost.
    """

    weight: float = 1.0
    needs: ClassVar[str | None] = None
    """A channel that the task's command must have."""

    @abstractmethod
    def __call__(self, state: RobotState) -> float: ...


@dataclass(kw_only=True)
class Ending(ABC):
    """A condition that ends the episode.

    weight: A reward, earned once when it does.
    """

    weight: float = 0.0
    needs: ClassVar[str | None] = None

    @abstractmethod
    def __call__(self, state: RobotState) -> bool: ...


def _square(vector: np.ndarray) -> float:
    return float(vector @ vector)


class Alive(Reward):
    """1, always."""

    def __call__(self, state: RobotState) -> float:
        return 1.0


@dataclass(kw_only=True)
class ForwardSpeed(Reward):
    """Speed along the world's x axis, in m/s.

    target: The speed that earns most; the value falls again beyond it. Null has no such peak.
    """

    target: Positive | None = None

    def __call__(self, state: RobotState) -> float:
        speed = float(state.mean_world_velocity[0])
        return speed if self.target is None else min(speed, 2 * self.target - speed)


class Heading(Reward):
    """The squared angle between the base's heading and the world's x axis, for small angles: 2 - 2 cos."""

    def __call__(self, state: RobotState) -> float:
        return 2 - 2 * math.cos(state.roll_pitch_yaw[2])


class Tilt(Reward):
    """The squared angle between the base's z axis and the vertical, for small angles: 2 - 2 cos."""

    def __call__(self, state: RobotState) -> float:
        return 2 - 2 * float(state.rotation[2, 2])


class VerticalSpeed(Reward):
    """The base's squared vertical speed."""

    def __call__(self, state: RobotState) -> float:
        return float(state.world_velocity[2]) ** 2


class Rocking(Reward):
    """The sum of the squared roll and pitch rates."""

    def __call__(self, state: RobotState) -> float:
        return _square(state.angular_velocity[:2])


class Torque(Reward):
    """The sum of the squared motor torques."""

    def __call__(self, state: RobotState) -> float:
        return _square(state.motor_torques)


class Power(Reward):
    """The motors' mechanical power in watts, driving and braking alike."""

    def __call__(self, state: RobotState) -> float:
        return float(np.abs(state.motor_torques) @ np.abs(state.motor_velocities))


class ActionChange(Reward):
    """The mean squared change of the action's entries since the last step."""

    def __call__(self, state: RobotState) -> float:
        return _square(state.action - state.previous_action) / len(state.action)


class FootSlip(Reward):
    """The sum of the speeds at which feet slide over the ground, in m/s."""

    def __call__(self, state: RobotState) -> float:
        return sum(state.foot_slips)


class BodyContacts(Reward):
    """The number of links, feet aside, that press on the ground."""

    def __call__(self, state: RobotState) -> float:
        return state.body_contacts


@dataclass(kw_only=True)
class TrackVelocity(Reward):
    """exp(-(error / width)²) for the base's forward and sideways velocity.

    width: In m/s.
    """

    width: Positive = 0.5
    needs = "forward"

    def __call__(self, state: RobotState) -> float:
        velocity = state.mean_world_velocity @ state.rotation
        return math.exp(-_square(velocity[:2] - state.command[:2]) / self.width**2)


@dataclass(kw_only=True)
class TrackYawRate(Reward):
    """exp(-(error / width)²) for the base's yaw rate.

    width: In rad/s.
    """

    width: Positive = 0.5
    needs = "yaw_rate"

    def __call__(self, state: RobotState) -> float:
        return math.exp(-(((state.angular_velocity[2] - state.command[2]) / self.width) ** 2))


class GoalDistance(Reward):
    """Metres from the reaching link to the goal."""

    needs = "error.x"

    def __call__(self, state: RobotState) -> float:
        return math.hypot(*state.command[3:])


@dataclass(kw_only=True)
class Tilted(Ending):
    """The base leans too far from the vertical.

    angle: In radians.
    """

    angle: Positive = 0.55

    def __call__(self, state: RobotState) -> bool:
        return bool(state.rotation[2, 2] < math.cos(min(self.angle, math.pi)))


@dataclass(kw_only=True)
class Low(Ending):
    """The base is too near the ground.

    height: In metres. Null is half the starting height.
    """

    height: Positive | None = None

    def __call__(self, state: RobotState) -> bool:
        return bool(state.position[2] < (self.height or state.collapsed_height))


class BodyContact(Ending):
    """A link other than a foot presses on the ground."""

    def __call__(self, state: RobotState) -> bool:
        return state.body_contacts > 0


@dataclass(kw_only=True)
class Reached(Ending):
    """The reaching link is at the goal.

    radius: In metres.
    """

    radius: Positive = 0.02
    needs = "error.x"

    def __call__(self, state: RobotState) -> bool:
        return math.hypot(*state.command[3:]) < self.radius
