"""Fixes joints of a description in place."""

from collections.abc import Mapping
from dataclasses import replace

from rl_lab.physics.description import Description


def with_locked(robot: Description, positions: Mapping[str, float]) -> Description:
    """These joints, and those that mimic them, become fixed at these positions."""
    if not positions:
        return robot
    locks = dict(positions)
    for joint in robot.movable:
        if (mimic := joint.mimic) and mimic.joint in positions:
            locks[joint.name] = mimic.multiplier * positions[mimic.joint] + mimic.offset
    joints = [joint.fixed_at(locks[joint.name]) if joint.name in locks else joint for joint in robot.joints]
    return replace(robot, joints=tuple(joints))
