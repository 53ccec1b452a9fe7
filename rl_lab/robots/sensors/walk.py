"""A simple balancing walk for any biped, worked out from its legs. A policy can start by copying it.

The swinging foot aims at a foothold that catches the body (Raibert, Legged Robots That Balance, 1986), and
the standing leg rights the trunk (Yin et al., SIMBICON, 2007). Joint targets follow by linear inverse
kinematics. Lengths are in leg lengths and times in sqrt(L / g), so the constants suit any size.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from rl_lab.core.errors import UserError
from rl_lab.core.mirror import Mirror
from rl_lab.core.settings import Positive
from rl_lab.physics import mechanics
from rl_lab.physics.rotations import cross
from rl_lab.robots.batching import batched
from rl_lab.robots.motors import PdMotor
from rl_lab.robots.robot import Robot
from rl_lab.robots.sensor import Sensor
from rl_lab.robots.sides import Sides
from rl_lab.robots.state import VELOCITY, RobotInfo, RobotState

LEAD = 0.2
"""Targets are for this far ahead, since a servo lags."""
STRIDE = np.array([0.41, 0.38])
"""A foothold's distance from its resting place for each unit of velocity: forward, and sideways."""
CORRECTION = np.array([0.57, 0.52])
"""And for each unit by which that exceeds the command."""
SETBACK = 0.04
"""Footholds lie this far behind, since the legs' damping drags."""
ARRIVAL = 0.8
"""The share of a swing after which the foot is over its foothold."""
RIGHTING, RIGHTING_RATE = 0.35, 0.18
"""How far a standing leg turns against the trunk's tilt, and against its rate."""
ANKLE = 0.65
"""How far a standing ankle turns against excess forward speed."""
LOAD = 0.87
"""The share of the weight for which a standing leg's targets lead its joints."""
_ORIENTATION_WEIGHT = 0.1
"""A leg with under six joints puts its foot's place first."""


class _Linearised(NamedTuple):
    """The legs in the rest pose.

    inverse: (feet, 6, joints) The joints' motion for a unit shift and turn of a sole.
    sag: (feet, joints) How far the servos give when one foot bears the whole robot.
    soles, centre: The soles and the centre of mass, in the base's frame.
    """

    inverse: np.ndarray
    sag: np.ndarray
    soles: np.ndarray
    centre: np.ndarray


@functools.lru_cache(4)
def _linearised(robot: Robot) -> _Linearised:
    description, legs, feet = robot.description, robot.legs, robot.foot_links[0]
    frames = description.forward_kinematics(robot.pose)
    points = np.zeros((len(frames), 3))
    points[feet] = legs.places
    linear, angular = (
        robot.actuated(each[feet].swapaxes(1, 2)) for each in mechanics.jacobians(description, frames, points)
    )
    weights = np.repeat([1 / legs.length, _ORIENTATION_WEIGHT], 3)
    inverse = np.linalg.pinv(np.concatenate((linear, angular), axis=1) * weights[:, None], 1e-3) * weights
    centre = mechanics.centre_of_mass(description, frames)
    push = legs.places - centre  # In balance, the force passes through the centre of mass.
    push *= mechanics.GRAVITY * robot.mass / -push[:, 2:]
    kp = robot.motor.kp if isinstance(robot.motor, PdMotor) else np.inf
    sag = np.einsum("fi,fij->fj", push, linear) / kp
    return _Linearised(
        inverse.swapaxes(1, 2), sag, legs.places - robot.base_origin, centre - robot.base_origin
    )


def walking_targets(state: RobotState, height: float) -> np.ndarray:
    """(envs, joints) The position targets for the next step. A swing rises by `height` leg lengths."""
    robot, legs, model = state.robot, state.robot.legs, _linearised(state.robot)
    command, tilt = state.commanded(*VELOCITY)[:, None], state.roll_pitch_yaw[:, None, :2]
    cycle = (state.gait_phase[:, None] + LEAD * legs.seconds * legs.frequency + legs.offsets)[..., None] % 1
    swings = (cycle < 1 - legs.duty) & state.told_to_step[:, None, None]
    progress = np.where(swings, cycle / max(1 - legs.duty, 1e-9), 1 - (1 - cycle) / legs.duty)

    # Seen from above, along the base's heading. Arrays are (envs, feet, 2).
    arm = state.rotation @ model.centre
    velocity = _along_heading(
        state, (state.world_velocity + cross(state.world_angular_velocity, arm))[:, None]
    )
    excess = velocity - command[..., :2]
    now = _along_heading(state, state.soles - state.position[:, None])
    yaw = command[..., 2:] * legs.duty / legs.frequency * np.where(swings, progress - 0.5, 0.5 - progress)
    foothold = model.soles[:, :2] + legs.seconds * (STRIDE * velocity + CORRECTION * excess)
    foothold[..., :1] -= yaw * model.soles[:, 1:2] + SETBACK * legs.length
    towards_foothold = np.minimum(progress / ARRIVAL, 1.0) * (foothold - now)
    place = now + np.where(swings, towards_foothold, -LEAD * legs.seconds * velocity)
    lift = np.where(swings, height * legs.length * np.sin(np.pi * progress), 0.0)
    sole = np.concatenate((place, model.soles[:, 2:] + lift), axis=-1)

    # A swinging leg undoes the trunk's tilt. A standing leg that does not undo it pushes the trunk upright.
    righting = RIGHTING * tilt + RIGHTING_RATE * legs.seconds * state.angular_velocity[:, None, :2]
    turn = np.concatenate((np.where(swings, -tilt, righting), np.zeros_like(yaw)), axis=-1)
    shift = sole + cross(turn, sole) - model.soles
    turn[..., 1:2] += np.where(swings, 0.0, ANKLE * excess[..., :1] / legs.speed)
    turn[..., 2:] = yaw
    moves = (np.concatenate((shift, turn), axis=-1)[..., None, :] @ model.inverse)[..., 0, :]
    loads = LOAD * ~swings / np.maximum((~swings).sum(axis=1, keepdims=True), 1)
    return robot.rest + (moves + loads * model.sag).sum(axis=1)


def _along_heading(state: RobotState, vectors: np.ndarray) -> np.ndarray:
    yaw, x, y = state.roll_pitch_yaw[:, 2:], vectors[..., 0], vectors[..., 1]
    return np.stack((np.cos(yaw) * x + np.sin(yaw) * y, np.cos(yaw) * y - np.sin(yaw) * x), axis=-1)


class ReferenceWalk(Sensor):
    """The action that a simple balancing walk would take now, for `env.privileged` and `algorithm.guide`.

    height: The top of its swings, in leg lengths.
    """

    stepwise, measured = True, False

    def __init__(self, info: RobotInfo, *, height: Positive = 0.08, **settings: Any) -> None:
        robot, commanded = info.robot, {channel.name for channel in info.command_channels}
        obstacles = {
            f"this robot has {len(robot.feet)} feet, not two": len(robot.feet) != 2,
            "it needs env/action=position": info.position_scale is None,
            "it needs a task with a velocity command": not commanded >= set(VELOCITY),
        }
        for obstacle, applies in obstacles.items():
            if applies:
                raise UserError(
                    f"env.privileged.reference_walk: {obstacle}. Remove the sensor, with "
                    "env.privileged.reference_walk=null algorithm.guide=null."
                )
        _, self._offset, matrix = robot.position_map()
        self._height, self._inverse = height, np.linalg.pinv(matrix * info.position_scale).T
        super().__init__(Box(-1.0, 1.0, (len(info.action_channels),)), info.action_channels, **settings)

    def mirror(self, sides: Sides) -> Mirror:
        return sides.actions

    @batched
    def read(self, state: RobotState) -> np.ndarray:
        robot = state.robot
        targets = np.clip(walking_targets(state, self._height), robot.lower, robot.upper)
        return ((targets - self._offset)[:, None] @ self._inverse)[:, 0]
