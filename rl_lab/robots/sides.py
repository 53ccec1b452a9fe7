"""How a robot's joints, actions and feet swap when left and right do."""

from dataclasses import dataclass

import numpy as np

from rl_lab.core.errors import UserError, listed
from rl_lab.core.mirror import Mirror
from rl_lab.robots.model.guesses.twins import twin_joints, twin_points
from rl_lab.robots.robot import Robot

VECTOR = Mirror.of_signs([1, -1, 1])
"""Of a position or a velocity along the base's axes."""
_ODD_CHANNELS = ("y", "roll", "yaw", "roll_rate", "yaw_rate", "sideways")
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Sides:
    """What a sensor needs in order to say how its reading looks in a mirror.

    joints: For the actuated joints' velocities and torques.
    angles: For their positions.
    feet: For one number at each foot.
    clock: For the sine and cosine of the gait's phase. None if no shift in time mirrors the gait.
    """

    joints: Mirror
    angles: Mirror
    actions: Mirror
    feet: Mirror
    clock: Mirror | None


def sides_of(robot: Robot, mode: str) -> Sides:
    """For this `env.action.mode`. Raises a UserError that gives the cause, if the robot is lopsided."""
    if robot.fixed_base:
        raise UserError("it is for robots that walk or roll, and this one's base is fixed")
    twins, signs = twin_joints(robot.description, robot.pose)
    places = {index: place for place, index in enumerate(robot.indices.tolist())}
    source = np.array([places.get(twin, -1) for twin in twins[robot.indices].tolist()])
    if lone := np.array(robot.joint_names)[source < 0].tolist():
        raise UserError(f"in the rest pose, no actuated joint is the mirror image of {listed(lone)}")
    sign = signs[robot.indices] * robot.directions * robot.directions[source]
    joints = Mirror(source, sign, np.zeros(len(source)))

    feet = twin_points(robot.legs.places, robot.size)
    if lone := np.array(list(robot.feet))[feet < 0].tolist():
        raise UserError(f"in the rest pose, no foot is the mirror image of {listed(lone)}")
    shifts = np.cos(2 * np.pi * (robot.legs.offsets[feet] - robot.legs.offsets))
    clock = next((Mirror.of_signs([turn, turn]) for turn in (-1, 1) if np.allclose(shifts, turn)), None)
    if robot.legs.duty == 1:
        clock = Mirror.of_signs([1, 1])
    actions = _position_actions(robot, joints) if mode == "position" else joints
    return Sides(joints, joints.about(robot.rest), actions, Mirror.of_order(feet), clock)


def in_base_frame(names: list[str]) -> Mirror:
    """For channels that are named after the base's axes and angles."""
    return Mirror.of_signs([-1 if name in _ODD_CHANNELS else 1 for name in names])


def _position_actions(robot: Robot, joints: Mirror) -> Mirror:
    names, _, matrix = robot.position_map()
    image = np.linalg.pinv(matrix) @ joints(matrix.T).T
    source = np.abs(image).argmax(axis=1)
    sign = np.sign(image[np.arange(len(names)), source])
    unlike = np.abs(image - sign[:, None] * np.eye(len(names))[source]).max(axis=1) > _TOLERANCE
    if unlike.any():
        raise UserError(
            f"env.robot.travel differs left and right: {listed(np.array(names)[unlike].tolist())}"
        )
    return Mirror(source, sign, np.zeros(len(names)))
