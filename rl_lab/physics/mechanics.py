"""Rigid-body mechanics of a description, in NumPy. Everything is in the base link's frame.

`positions` are those of all movable joints, and may have leading axes where a function says so.
"""

import math
from itertools import product

import numpy as np

from rl_lab.physics.description import Description, Shape

GRAVITY = 9.81


def joint_axes(robot: Description, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point on each movable joint's axis, and its direction, for the links' frames: (..., movable, 3)."""
    children = frames[..., [robot.link_index[joint.child] for joint in robot.movable], :3, :]
    axes = np.reshape([joint.axis for joint in robot.movable], (-1, 3, 1))
    return children[..., 3], (children[..., :3] @ axes)[..., 0]


def jacobians(robot: Description, frames: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a point on each link: its velocity, and the link's spin, per joint. (..., links, movable, 3)."""
    anchors, axes = (part[..., None, :, :] for part in joint_axes(robot, frames))
    slides = np.array([joint.slides for joint in robot.movable], dtype=bool)[:, None]
    moves = robot.moves.T[..., None]
    linear = np.where(slides, axes, np.cross(axes, points[..., None, :] - anchors))
    return linear * moves, axes * (moves & ~slides)


def centres_of_mass(robot: Description, frames: np.ndarray) -> np.ndarray:
    """Each link's: (..., links, 3)."""
    return (frames @ np.array([link.inertial.origin.matrix[:, 3:] for link in robot.links]))[..., :3, 0]


def centre_of_mass(robot: Description, frames: np.ndarray) -> np.ndarray:
    """The whole robot's."""
    return masses(robot) @ centres_of_mass(robot, frames) / robot.mass


def masses(robot: Description) -> np.ndarray:
    return np.array([link.inertial.mass for link in robot.links])


def mass_matrix(robot: Description, positions: np.ndarray, fixed_base: bool) -> np.ndarray:
    """The joint-space inertia with armature, over leading axes. A floating base's velocity and spin lead."""
    frames = robot.forward_kinematics(positions)
    inertial = frames @ np.array([link.inertial.origin.matrix for link in robot.links])
    centres = inertial[..., :3, 3]
    linear, angular = jacobians(robot, frames, centres)
    if not fixed_base:
        eye = np.broadcast_to(np.eye(3), (*centres.shape[:-1], 3, 3))
        linear = np.concatenate((eye, np.cross(eye, centres[..., None, :]), linear), axis=-2)
        angular = np.concatenate((0 * eye, eye, angular), axis=-2)
    weights = np.sqrt([[link.inertial.mass] * 3 + list(link.inertial.moments) for link in robot.links])
    roots = np.concatenate((linear, angular @ inertial[..., :3, :3]), axis=-1) * weights[:, None, :]
    roots = np.moveaxis(roots, -3, -2).reshape(*roots.shape[:-3], roots.shape[-2], 6 * len(robot.links))
    armature = [joint.armature for joint in robot.movable]
    if not fixed_base:
        armature = [0.0] * 6 + armature
    return roots @ np.swapaxes(roots, -1, -2) + np.diag(armature)


def inverse_inertia(robot: Description, positions: np.ndarray, fixed_base: bool) -> np.ndarray:
    """The movable joints' accelerations for unit torques, clear of the ground."""
    first = 0 if fixed_base else 6
    return np.linalg.inv(mass_matrix(robot, positions, fixed_base))[..., first:, first:]


def gravity_torques(robot: Description, positions: np.ndarray) -> np.ndarray:
    """What each movable joint must exert to hold its links up from an upright base, over leading axes."""
    frames = robot.forward_kinematics(positions)
    linear, _ = jacobians(robot, frames, centres_of_mass(robot, frames))
    return GRAVITY * masses(robot) @ linear[..., 2]


def support(shape: Shape, frame: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A collision shape's furthest point along each unit direction, (n, 3), with its link at `frame`."""
    frame = frame @ shape.origin.matrix
    local = directions @ frame[:3, :3]
    signs = np.sign(local.round(9))  # Zero on a face, whose middle then counts.
    if shape.vertices is not None:
        points = shape.vertices[np.argmax(shape.vertices @ local.T, axis=0)]
    elif shape.kind == "box":
        points = signs * shape.size / 2
    else:
        if shape.kind == "cylinder":
            local = local * np.abs(signs) * (1, 1, 0)
            local /= np.maximum(np.linalg.norm(local, axis=1, keepdims=True), 1e-12)
        points = shape.size[0] * local + signs * (0, 0, sum(shape.size[1:]) / 2)
    return points @ frame[:3, :3].T + frame[:3, 3]


def surface_points(shape: Shape, spacing: float) -> np.ndarray:
    """Points all over a collision shape, in its link's frame: its corners, and more `spacing` apart."""
    from scipy.spatial import ConvexHull  # Slow to import, and only uneven ground needs it.

    directions = np.array([each for each in product(range(-2, 3), repeat=3) if any(each)])
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    corners = np.unique(support(shape, np.eye(4), directions @ shape.origin.matrix[:3, :3].T), axis=0)
    between = []
    for triangle in corners[ConvexHull(corners, qhull_options="QJ").simplices]:  # QJ takes flat shapes too.
        longest = np.linalg.norm(triangle - np.roll(triangle, 1, axis=0), axis=1).max()
        parts = max(math.ceil(longest / spacing), 1)
        first, second = np.triu_indices(parts + 1)
        between.append(np.column_stack((first, second - first, parts - second)) / parts @ triangle)
    points = np.concatenate((corners, *between))
    one_in_each_cell = np.unique(np.rint(points / spacing), axis=0, return_index=True)[1]
    return points[np.union1d(np.arange(len(corners)), one_in_each_cell)]


def bounds(shapes: tuple[Shape, ...], frame: np.ndarray) -> np.ndarray:
    """The lower and upper corner of the axis-aligned box around collision shapes."""
    directions = np.concatenate((-np.eye(3), np.eye(3)))
    points = np.concatenate([support(shape, frame, directions) for shape in shapes])
    return np.array((points.min(axis=0), points.max(axis=0)))


def lowest_points(robot: Description, positions: np.ndarray) -> np.ndarray:
    """The height of each link's lowest point; infinite for a link without a collision shape."""
    pairs = zip(robot.links, robot.forward_kinematics(positions), strict=True)
    return np.array([bounds(link.collisions, at)[0, 2] if link.collisions else np.inf for link, at in pairs])


def lowest_point(robot: Description, frames: np.ndarray) -> float:
    """The height of the lowest point of all, with the links at these frames."""
    pairs, down = zip(robot.links, frames, strict=True), np.array([[0.0, 0.0, -1.0]])
    return min(support(shape, at, down)[0, 2] for link, at in pairs for shape in link.collisions)


def extent(robot: Description, positions: np.ndarray) -> float:
    """The robot's size: the longest side of the box around its frames and collision shapes."""
    frames = robot.forward_kinematics(positions)
    pairs = zip(robot.links, frames, strict=True)
    corners = [bounds(link.collisions, frame) for link, frame in pairs if link.collisions]
    return max(float(np.ptp(np.concatenate((frames[:, :3, 3], *corners)), axis=0).max()), 0.01)
