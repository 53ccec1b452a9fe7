"""A biped's rest pose and the stiffness of its legs."""

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses.limbs import Limb

KNEE_BEND = 0.6
"""In rad. A straight knee cannot lift its foot, or give under a landing."""
HIP_STIFFNESS, KNEE_STIFFNESS, ANKLE_STIFFNESS = 0.37, 0.55, 0.15
"""kp over the robot's weight times a leg's length. Unitree deploys its G1 with these: 100, 150 and 40."""
_LEAST_SEGMENT = 0.2
"""Of a leg's length. What is shorter is part of a hip or a foot, and no thigh or shin."""


def knee_of(robot: Description, leg: Limb) -> int | None:
    """The hinge across the leg that is nearest to halfway down, if it has a thigh above it."""
    across = _pitch_joints(robot, leg)
    places = {joint: leg.points[leg.chain.index(joint)] for joint in across}
    segments = {
        joint: min(_side_view(places[across[0]] - places[joint]), _side_view(leg.points[-1] - places[joint]))
        for joint in across[1:]
    }
    knee = max(segments, key=segments.__getitem__, default=None)
    return knee if knee is not None and segments[knee] > _LEAST_SEGMENT * leg.length else None


def stiffness_of(robot: Description, leg: Limb) -> np.ndarray:
    """The kp of each hinge in `leg.chain`."""
    shares = np.full(len(leg.chain), KNEE_STIFFNESS)
    if (knee := knee_of(robot, leg)) is not None:
        place = leg.chain.index(knee)
        shares[:place], shares[place + 1 :] = HIP_STIFFNESS, ANKLE_STIFFNESS
    return shares * mechanics.GRAVITY * robot.mass * leg.length


def with_bent_knees(robot: Description, legs: list[Limb], pose: np.ndarray) -> np.ndarray:
    """The pose with straight knees bent, the soles as level as they were, and the weight above them."""
    bends = [_bend(robot, leg, pose) for leg in legs]
    if not all(bend.any() for bend in bends):
        return pose
    lower, upper = np.array([(joint.lower, joint.upper) for joint in robot.movable]).T
    swing = sum(_turn(robot, leg, _pitch_joints(robot, leg)[0], pose) for leg in legs)
    tried = pose + sum(bends) + np.linspace(-KNEE_BEND, KNEE_BEND, 61)[:, None] * swing
    tried = robot.with_mimics(np.clip(tried, lower, upper))
    frames = robot.forward_kinematics(tried)
    soles = np.mean([frames[:, link, 0] @ point for link, point in _soles(robot, legs, pose)], axis=0)
    lean = np.abs(mechanics.centre_of_mass(robot, frames)[:, 0] - soles)
    return tried[lean.argmin()].round(3) + 0.0


def sole_corners(robot: Description, links: list[int], pose: np.ndarray) -> np.ndarray:
    """(4, 3) The points of these links that a slight tilt towards each corner would bring lowest."""
    downs = np.array([(x, y, -5.0) for x in (1, -1) for y in (1, -1)]) / 27**0.5
    frames = robot.forward_kinematics(pose)
    points = np.array(
        [
            mechanics.support(shape, frames[link], downs)
            for link in links
            for shape in robot.links[link].collisions
        ]
    )
    return points[(points * downs).sum(axis=-1).argmax(axis=0), np.arange(4)]


def _soles(robot: Description, legs: list[Limb], pose: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each leg's last link, and the middle of its sole as a homogeneous point of that link."""
    frames, soles = robot.forward_kinematics(pose), []
    for leg in legs:
        middle = np.append(sole_corners(robot, leg.links, pose).mean(axis=0), 1.0)
        soles.append((leg.tip_link, np.linalg.solve(frames[leg.tip_link], middle)))
    return soles


def _bend(robot: Description, leg: Limb, pose: np.ndarray) -> np.ndarray:
    """The change of pose that bends this knee: forwards if its limits allow, else backwards like a bird's."""
    if (knee := knee_of(robot, leg)) is None:
        return np.zeros(len(pose))
    across = _pitch_joints(robot, leg)
    frames = robot.forward_kinematics(pose)
    anchors, _ = mechanics.joint_axes(robot, frames)
    foot = (
        frames[leg.tip_link, :3] @ leg.tip if knee == across[-1] else anchors[across[across.index(knee) + 1]]
    )
    thigh, shin = anchors[knee] - anchors[across[0]], foot - anchors[knee]
    bent = np.arctan2(thigh[0], -thigh[2]) - np.arctan2(shin[0], -shin[2])
    if abs(bent) < KNEE_BEND / 2:
        limits = robot.movable[knee]
        for wanted in (KNEE_BEND, -KNEE_BEND):
            change = (wanted - bent) * _turn(robot, leg, knee, pose)
            if limits.lower < pose[knee] + change[knee] < limits.upper:
                return change
    return np.zeros(len(pose))


def _turn(robot: Description, leg: Limb, joint: int, pose: np.ndarray) -> np.ndarray:
    """The change of pose that turns a joint by 1 rad about +y, and the ankle back, if there is one."""
    _, axes = mechanics.joint_axes(robot, robot.forward_kinematics(pose))
    across, change = _pitch_joints(robot, leg), np.zeros(len(pose))
    change[joint] = np.sign(axes[joint, 1])
    knee = knee_of(robot, leg)
    if knee is not None and knee != across[-1]:
        ankle = across[across.index(knee) + 1]
        change[ankle] = -np.sign(axes[ankle, 1])
    return change


def _pitch_joints(robot: Description, leg: Limb) -> list[int]:
    return [
        joint
        for joint, axis in zip(leg.chain, leg.axes, strict=True)
        if joint in leg.own and abs(axis[1]) > 0.8 and not robot.movable[joint].slides
        if not robot.movable[joint].mimic
    ]


def _side_view(vector: np.ndarray) -> float:
    return float(np.hypot(vector[0], vector[2]))
