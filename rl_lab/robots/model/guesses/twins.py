"""Pairs a robot's left joints with its right ones, by their places and not their names."""

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses.limbs import carries

REFLECT = np.array([1.0, -1.0, 1.0])
NEAR = 0.03
"""How far a part may be from its twin's image, as a share of the robot's size."""
PARALLEL = 0.98
"""The least cosine between a joint's axis and its twin's image."""


def twin_joints(robot: Description, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each movable joint, the one at its mirror image in this pose, and 1 or -1 for that one's direction.

    A joint in the middle is its own twin. One that has none gets -1.
    """
    anchors, axes = mechanics.joint_axes(robot, robot.forward_kinematics(pose))
    slides = np.array([joint.slides for joint in robot.movable])
    # A mirror reverses a turn.
    images = np.where(slides[:, None], axes, -axes) * REFLECT
    cosines = images @ axes.T
    depth = carries(robot).sum(axis=0)
    alike = (depth == depth[:, None]) & (slides == slides[:, None]) & (np.abs(cosines) > PARALLEL)
    # A joint's origin may be anywhere along its axis, so a shift that way only settles a tie.
    shifts = (anchors * REFLECT)[:, None] - anchors
    across = np.linalg.norm(np.cross(shifts, axes), axis=-1)
    alike &= across < NEAR * mechanics.extent(robot, pose)
    distances = np.linalg.norm(shifts, axis=-1) + _distances_of_loads(robot, pose)
    twins, own = np.where(alike, distances, np.inf).argmin(axis=1), np.arange(len(depth))
    found = alike[own, twins] & (twins[twins] == own)
    return np.where(found, twins, -1), np.sign(cosines[own, twins])


def _distances_of_loads(robot: Description, pose: np.ndarray) -> np.ndarray:
    """From the image of the centre of mass that each joint carries, to that of each other joint."""
    carried = robot.moves * mechanics.masses(robot)
    centres = carried @ mechanics.centres_of_mass(robot, robot.forward_kinematics(pose))
    centres /= carried.sum(axis=1, keepdims=True)
    return np.linalg.norm((centres * REFLECT)[:, None] - centres, axis=-1)


def twin_points(points: np.ndarray, size: float) -> np.ndarray:
    """For each point, the one at its mirror image, or -1."""
    distances = np.linalg.norm((points * REFLECT)[:, None] - points, axis=-1)
    return np.where(distances.min(axis=1) < NEAR * size, distances.argmin(axis=1), -1)
