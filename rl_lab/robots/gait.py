"""Reward terms that shape a gait. Their values have no units, so one weight suits robots of any size.

Lengths are in leg lengths L, times in sqrt(L / g) and speeds in sqrt(L g). See `Legs`.
"""

from dataclasses import dataclass

import numpy as np

from rl_lab.core.settings import Fraction, NonNegative, Positive
from rl_lab.core.state import Stateful
from rl_lab.robots.batching import batched
from rl_lab.robots.state import RobotState
from rl_lab.robots.terms import Ending, Reward


class VelocityError(Reward):
    """The size of the error in the base's forward and sideways velocity."""

    needs = "forward"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        error = state.along_base(state.mean_world_velocity)[..., :2] - state.commanded("forward", "sideways")
        return np.hypot(error[..., 0], error[..., 1]) / state.robot.legs.speed


class YawRateError(Reward):
    """The size of the error in the base's yaw rate."""

    needs = "yaw_rate"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        error = state.angular_velocity[..., 2] - state.commanded("yaw_rate")[..., 0]
        return np.abs(error) * state.robot.legs.seconds


class GaitClock(Reward):
    """The share of feet that are up in their part of the clock's cycle, and down otherwise."""

    needs_feet = True

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return (state.foot_contacts == (state.swing == 0)).mean(axis=-1)


@dataclass(kw_only=True)
class SwingHeight(Reward):
    """The feet's mean distance above or below the clock's arcs, as a share of `height`.

    height: The top of an arc, in leg lengths, above the highest ground near the foot.
    """

    height: Positive = 0.15
    needs_feet = True

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        top, swing = self.height * state.robot.legs.length, state.swing
        return np.abs((state.foot_heights - swing * state.foot_obstacles) / top - swing).mean(axis=-1)


class _AtLanding(Reward, Stateful):
    """Earned once as a foot lands, from a number that was kept while it was in the air."""

    saved = ("_kept",)
    needs_feet = True
    _kept = np.zeros((0, 0))

    def reset(self, env_ids: np.ndarray) -> None:
        if self._kept.ndim == 1:  # In a subclass that is written for one env.
            self._kept[:] = 0.0
        elif self._kept.size:
            self._kept[env_ids] = 0.0

    def _last(self, state: RobotState) -> np.ndarray:
        return self._kept if self._kept.size else np.zeros(state.foot_contacts.shape)


@dataclass(kw_only=True)
class AirTime(_AtLanding):
    """For each landing while told to move: the swing's duration less `least`, over the number of feet.

    least: In cycles of the clock, like the duration, which counts up to the clock's own swing.
    """

    least: NonNegative = 0.25

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        aloft, down = self._last(state), state.foot_contacts
        cycles = state.period * state.robot.legs.frequency
        self._kept = np.where(down, 0.0, aloft + cycles)
        earned = np.where(down & (aloft > 0), np.minimum(aloft, 1 - state.robot.legs.duty) - self.least, 0.0)
        return np.where(state.told_to_step, earned.mean(axis=-1) / cycles, 0.0)


class HardLanding(_AtLanding):
    """For each landing: the foot's squared downward speed a step before, over the number of feet."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        falling, down, legs = self._last(state), state.foot_contacts, state.robot.legs
        self._kept = np.where(down, 0.0, np.minimum(state.foot_climb_rates / legs.speed, 0.0))
        return np.where(down, falling * falling, 0.0).mean(axis=-1) / (state.period * legs.frequency)


@dataclass(kw_only=True)
class BaseHeight(Reward):
    """The squared error of the base's height, in leg lengths.

    share: The height to keep, as a share of the starting height.
    """

    share: Positive = 1.0

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return ((state.height - self.share * state.robot.start[2]) / state.robot.legs.length) ** 2


class Pose(Reward):
    """The joints' mean squared distance from the rest pose, in radians or leg lengths. Wheels are spared."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        offsets = np.where(state.robot.wheels, 0.0, _unitless(state, state.motor_angles - state.robot.rest))
        return (offsets * offsets).mean(axis=-1)


@dataclass(kw_only=True)
class FeetTogether(Reward):
    """How far a left and a right foot are within `width` of each other sideways, as a share of it.

    width: As a share of their distance in the rest pose. Crossed feet count more than 1.
    """

    width: Positive = 0.6
    needs_feet = True

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        at_rest, sideways = state.robot.legs.places[:, 1], state.to_base(state.soles)[..., 1]
        left, right = at_rest.argmax(), at_rest.argmin()
        least = max(self.width * (at_rest[left] - at_rest[right]), 1e-6)
        return np.maximum(1 - (sideways[..., left] - sideways[..., right]) / least, 0.0)


class FootTwist(Reward):
    """The feet's mean squared angle from how they lie in the rest pose: level, and along the heading."""

    needs_feet = True

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        robot = state.robot
        feet = state.links.rotation[..., 1 : 1 + len(robot.feet), :, :]
        turns = feet @ robot.legs.rotations.swapaxes(-1, -2)
        yaw = np.arctan2(turns[..., 1, 0], turns[..., 0, 0]) - state.roll_pitch_yaw[..., 2:]
        tilt = 2 - 2 * turns[..., 2, 2] if robot.legs.corners.shape[1] > 1 else 0.0
        return (tilt + 2 - 2 * np.cos(yaw)).mean(axis=-1)


@dataclass(kw_only=True)
class JointLimits(Reward):
    """The sum of how far joints are into the margins at their stops, each 1 at the stop.

    margin: At each end, as a share of the joint's range.
    """

    margin: Fraction = 0.05

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        robot = state.robot
        angles, lower, upper = (
            each[..., robot.limited] for each in (state.motor_angles, robot.lower, robot.upper)
        )
        room = np.minimum(angles - lower, upper - angles) / np.maximum(self.margin * (upper - lower), 1e-6)
        return np.clip(1 - room, 0.0, 1.0).sum(axis=-1)


class MotionAtRest(Reward):
    """The joints' mean speed while the command is zero."""

    needs = "forward"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        speeds = np.abs(_unitless(state, state.motor_velocities)).mean(axis=-1)
        return np.where(state.told_to_move, 0.0, speeds * state.robot.legs.seconds)


class ActionAtRest(Reward):
    """The action's mean square while the command is zero. A position action of zero holds the rest pose."""

    needs = "forward"

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return np.where(state.told_to_move, 0.0, (state.action * state.action).mean(axis=-1))


class TrunkContact(Ending):
    """The base, or a link that is fixed to it, touched the ground within the step."""

    @batched
    def __call__(self, state: RobotState) -> np.ndarray:
        return state.trunk_contact


def _unitless(state: RobotState, per_joint: np.ndarray) -> np.ndarray:
    return per_joint / np.where(state.robot.slides, state.robot.legs.length, 1.0)
