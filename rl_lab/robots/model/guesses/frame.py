"""Which way a robot is drawn, and how far from its base link's origin."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Frame
from rl_lab.robots.model.guesses.limbs import LEG_WORDS, Limb, legs, straight_pose, wheels
from rl_lab.robots.model.guesses.rolling import free_joints, without_motors

T = TypeVar("T")

QUARTER = np.pi / 2
# The names of limbs on each side, and the direction of that side.
_SIDES = (("left|(?<![a-z])[frbh]?l(?![a-z])", (0, 1)), ("front|(?<![a-z])(f[lr]|[lr]f)(?![a-z])", (1, 0)))


def turned(robot: Description, rpy: list[float], origin: np.ndarray | None = None) -> Description:
    """The robot turned within its base link's frame, whose origin then moves to the point `origin`."""
    x, y, z = (0.0, 0.0, 0.0) if origin is None else (-origin).tolist()
    if not any((*rpy, x, y, z)):
        return robot
    change, base = Frame((x, y, z), (rpy[0], rpy[1], rpy[2])).matrix, robot.links[0]

    def moved(part: T) -> T:
        return replace(part, origin=Frame.of(change @ part.origin.matrix))  # type: ignore[attr-defined,type-var]

    link = replace(
        base,
        inertial=moved(base.inertial),
        collisions=tuple(map(moved, base.collisions)),
        visuals=tuple(map(moved, base.visuals)),
    )
    joints = tuple(moved(joint) if joint.parent == base.name else joint for joint in robot.joints)
    return replace(robot, links=(link, *robot.links[1:]), joints=joints)


def turn_onto_legs(robot: Description) -> list[float] | None:
    """The roll, pitch and yaw for a robot whose legs point along -y."""
    if robot.anchored or legs(robot) or wheels(robot):
        return None
    found = legs(turned(robot, [QUARTER, 0.0, 0.0]))
    if not found or not all(LEG_WORDS.search(leg.names) for leg in found):
        return None
    return [QUARTER, 0.0, QUARTER if _hips_face_y(found) else 0.0]


def wheels_are_along_y(robot: Description) -> bool:
    """Whether more of its wheels are on the ground with y up than with z up."""
    found = wheels(turned(robot, [QUARTER, 0.0, 0.0]))
    named = all("wheel" in wheel.names.lower() for wheel in found)
    return named and len(found) > len(wheels(robot)) and not legs(robot)


def yaw_to_face_x(robot: Description) -> float:
    """Zero unless an upright robot's wheels roll, or its legs swing, in another direction than x."""
    robot = without_motors(robot, free_joints(robot))
    if found := legs(robot):
        axes = np.abs(np.concatenate([leg.axes for leg in found]))
        about_x, about_y = (axes[:, :2] > 0.9).sum(axis=0)
        if about_x <= about_y or not _hips_face_y(found):
            return 0.0
        yaw, forwards = -QUARTER, 0.0
    elif found := wheels(robot):
        axles = np.array([wheel.axes[-1] for wheel in found])
        if np.abs(axles @ axles[0]).min() < 0.95 or np.abs(axles[:, 0]).min() < 0.1:
            return 0.0
        axle = axles[0] * np.sign(axles[0, 0])
        yaw = float(np.arctan2(axle[0], axle[1])) - np.pi
        forwards = -float(np.sign(axles @ axle).sum())  # Wheels usually turn forwards about +y.
    else:
        return 0.0
    places = np.array([limb.hip for limb in found]) @ Frame(rpy=(0, 0, yaw)).matrix[:2, :3].T
    for words, direction in _SIDES:
        named = np.array([bool(re.search(words, limb.names, re.IGNORECASE)) for limb in found])
        if named.any() and not named.all():
            forwards = (places[named].mean(axis=0) - places[~named].mean(axis=0)) @ direction
            break
    return round(yaw if forwards >= 0 else yaw + np.pi, 6)


def _hips_face_y(found: list[Limb]) -> bool:
    """Two hips lie side by side, and a body on more is longer than it is wide."""
    along_x, along_y = np.ptp([leg.hip[:2] for leg in found], axis=0)
    return bool(along_x > along_y if len(found) == 2 else along_y > along_x)


def box_around(robot: Description, pose: np.ndarray, links: np.ndarray | None = None) -> np.ndarray:
    """The lower and upper corner around the collision shapes of these links, or of all if they have none."""
    frames = robot.forward_kinematics(pose)
    solid = [index for index, link in enumerate(robot.links) if link.collisions]
    chosen = [index for index in solid if links is None or links[index]] or solid
    corners = np.concatenate([mechanics.bounds(robot.links[i].collisions, frames[i]) for i in chosen])
    return np.array((corners.min(axis=0), corners.max(axis=0)))


def middle_of_body(robot: Description) -> np.ndarray:
    """Of the links that no joint moves."""
    return box_around(robot, straight_pose(robot), robot.moves.sum(axis=0) == 0).mean(axis=0).round(6)


def origin_is_off_the_body(robot: Description) -> bool:
    """Whether it is outside the robot, or out on one side. On the ground or on an axle is usual."""
    pose = straight_pose(robot)
    lower, upper = box_around(robot, pose)
    size = (upper - lower).max()
    outside = np.maximum(lower, -upper).max()
    aside = min(
        abs(middle_of_body(robot)[1]), abs(mechanics.centre_of_mass(robot, robot.forward_kinematics(pose))[1])
    )
    return bool(outside > 0.1 * size or aside > 0.2 * size)
